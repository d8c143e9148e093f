"""More samples for nothing, where the data shows that reflecting a pair gives another true pair.

The evidence is the model itself: having never seen reflected samples, it predicts the reflected
validation set as well as the real one.
"""

from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from cafno_utils.data.pairs import Pairs
from cafno_utils.model.operator import evaluate
from cafno_utils.model.symmetry import Symmetry
from cafno_utils.training.candidates import mirrors, shifts
from cafno_utils.training.loss import channel_errors
from cafno_utils.training.part import Part
from cafno_utils.training.trainer import ENOUGH, Run, Trainer

# A flaw in a symmetry that is well below the model's error cannot be seen. So the rise allowed
# follows the gap, and training ends on real samples alone, where it can still learn a small flaw.
REAL_FROM = 0.75  # of the run
LEAST_GAP, MOST_GAP = 0.05, 0.2
RISE = 0.25  # of the validation error under a symmetry, per unit of gap
DISPROVED = 1.05  # times the error at which a shift would be accepted
MOST_LEFT = 0.5  # of the first error: a network that has learned little fails alike on anything
LEAST_SAMPLES = 10  # for validation
SCREEN, SCREEN_RISE = 8, 1.5  # most candidates fail badly, which a few samples show
IDENTITY = Symmetry()


def _ending(trainer: Trainer) -> bool:
    return trainer.progress >= REAL_FROM


class Symmetries(Part):
    def __init__(self) -> None:
        self.names: list[str] = []  # of those found so far

    def before_epoch(self, trainer: Trainer) -> None:
        self.rng = np.random.default_rng([trainer.config.seed, trainer.epoch, 1])
        self.mirrors = mirrors(trainer)
        known = self.mirrors | shifts(trainer)  # an earlier recipe's checkpoint may name others
        self.names = [name for name in self.names if name in known]

    def samples(self, trainer: Trainer, pairs: Pairs) -> Pairs:
        """Apply each symmetry to a random half of the samples."""
        if not self.names or _ending(trainer):
            return pairs
        inputs, targets = pairs.inputs.clone(), pairs.targets.clone()
        for name in self.rng.permutation(self.names):
            s = (self.mirrors | shifts(trainer, self.rng.spawn(1)[0].random()))[name]
            half = torch.as_tensor(self.rng.random(len(pairs)) < 0.5)
            inputs[half], targets[half] = s.on_inputs(inputs[half]), s.on_targets(targets[half])
        return Pairs.of_checked(inputs, targets, pairs.groups, pairs.about)

    def after_epoch(self, trainer: Trainer) -> None:
        """Test the candidates, if the model is good enough to judge and would gain by them."""
        val = trainer.task.held_val.spread(ENOUGH)
        learned = trainer.history[-1]["val_error"] <= MOST_LEFT * trainer.first_error
        if _ending(trainer) or trainer.gap < LEAST_GAP or not learned or len(val) < LEAST_SAMPLES:
            return

        def errors(data: Pairs, s: Symmetry = IDENTITY) -> Tensor:
            """One for each channel: a symmetry must hold for all."""
            prediction = evaluate(trainer.model, s.on_inputs(data.inputs))
            return channel_errors(prediction, s.on_targets(data.targets)).mean(0)

        @cache
        def allowed() -> Tensor:
            """Most epochs have no candidate that gets this far."""
            return (1 + RISE * min(trainer.gap, MOST_GAP)) * errors(val)

        few = val[:SCREEN]
        screen = SCREEN_RISE * errors(few)
        for name, s in (self.mirrors | shifts(trainer)).items():
            if name not in self.names:
                if (errors(few, s) <= screen).all() and (errors(val, s) <= allowed()).all():
                    self.names.append(name)
            # The unshifted samples still teach a faint pattern in space, which then shows here.
            elif name.startswith("shift") and (errors(val, s) > DISPROVED * allowed()).any():
                self.names.remove(name)

    def after_training(self, trainer: Trainer, run: Run) -> None:
        run.symmetries = self.names

    def state_dict(self) -> dict[str, Any]:
        return {"names": self.names}
