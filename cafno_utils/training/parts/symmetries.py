"""More samples for nothing, where the data shows that reflecting a pair gives another true pair.

The evidence is the model itself: having never seen reflected samples, it predicts the reflected
validation set as well as the real one.
"""

from collections.abc import Callable
from functools import partial
from itertools import combinations, product
from typing import Any

import numpy as np
import torch
from torch import Tensor

from cafno_utils.data.pairs import Pairs
from cafno_utils.model.axis import Axis
from cafno_utils.model.operator import evaluate
from cafno_utils.training.loss import channel_errors
from cafno_utils.training.part import Part
from cafno_utils.training.trainer import Run, Trainer

# A flaw in a symmetry that is well below the model's error cannot be seen. So the rise allowed
# follows the gap, and training ends on real samples alone, where it can still learn a small flaw.
REAL_FROM = 0.75  # of the run
LEAST_GAP, MOST_GAP = 0.05, 0.2
RISE = 0.25  # of the validation error under a symmetry, per unit of gap
DISPROVED = 1.05  # times the error at which a shift would be accepted
MOST_LEFT = 0.5  # of the first error: a network that has learned little fails alike on anything
LEAST_SAMPLES = 10  # for validation
SCREEN, SCREEN_RISE = 8, 1.5  # most candidates fail badly, which a few samples show
Map = Callable[[Tensor], Tensor]


def _reflect(axes: list[int], shifts: list[int], fields: Tensor) -> Tensor:
    return fields.flip(axes).roll(shifts, axes)


def _mirror_shift(axis: Axis, shift: int) -> int:
    """Walls leave one mirror, midway between them. That is the grid's middle, unless only the
    first wall has a point on it. Two mirrors would make a shift, which walls forbid."""
    return shift if axis.periodic else int(axis.gaps[0] == 0 and axis.gaps[1] != 0)


def _negated(move: Map, fields: Tensor) -> Tensor:
    return -move(fields)


def candidates(trainer: Trainer, share: float = 0.4) -> dict[str, tuple[Map, Map]]:
    """What each does to inputs and to targets: swaps of equal axes, reflections of one axis or all
    about the grid's middle or its first point, changes of sign, and shifts by `share` of it."""
    model, grid = trainer.model, trainer.plan.domain.grid
    assert model.origin is not None
    axes, alike = dict(zip("xyz", range(2, 2 + len(grid)), strict=False)), dict[str, Map]()
    for a, b in combinations(axes, 2):
        if grid[axes[a] - 2] == grid[axes[b] - 2]:
            alike[f"swap {a}{b}"] = partial(torch.transpose, dim0=axes[a], dim1=axes[b])
    for names in [*axes, "".join(axes)]:
        for shift, about in enumerate(("middle", "origin")):
            turned = [axes[name] for name in names]
            shifts = [_mirror_shift(model.origin.axes[dim - 2], shift) for dim in turned]
            if shift in shifts:
                alike[f"reflect {names} about {about}"] = partial(_reflect, turned, shifts)
    # A velocity or a vorticity changes sign in a mirror.
    alike |= {f"{name}, negated": partial(_negated, move) for name, move in alike.items()}
    # Only coordinates make a network tell places apart, and a forcing may do so along one line.
    for line in product((0, 1, -1), repeat=len(grid)) if trainer.network.coordinates else ():
        if line > (0,) * len(grid) and not np.dot(trainer.plan.domain.bounded, np.abs(line)):
            cells = [step * round(share * n) for step, n in zip(line, grid, strict=True)]
            alike[f"shift along {line}"] = partial(torch.roll, shifts=cells, dims=[*axes.values()])
    # A state varies about zero and changes sign; a medium has an offset and does not.
    signs = torch.where(model.x_shift.abs() < model.x_scale / 2, -1, 1)
    return {name: (g, g) for name, g in alike.items()} | {"negate": (signs.mul, torch.neg)}


def _ending(trainer: Trainer) -> bool:
    return trainer.progress >= REAL_FROM


class Symmetries(Part):
    def __init__(self) -> None:
        self.names: list[str] = []  # of those found so far

    def before_epoch(self, trainer: Trainer) -> None:
        self.rng = np.random.default_rng([trainer.config.seed, trainer.epoch, 1])
        known = candidates(trainer)  # a checkpoint from an earlier recipe may name others
        self.names = [name for name in self.names if name in known]

    def samples(self, trainer: Trainer, pairs: Pairs) -> Pairs:
        """Apply each symmetry to a random half of the samples."""
        if not self.names or _ending(trainer):
            return pairs
        inputs, targets = pairs.inputs.clone(), pairs.targets.clone()
        for name in self.rng.permutation(self.names):
            f, g = candidates(trainer, self.rng.spawn(1)[0].random())[name]
            half = torch.as_tensor(self.rng.random(len(pairs)) < 0.5)
            inputs[half], targets[half] = f(inputs[half]), g(targets[half])
        return Pairs.of_checked(inputs, targets, pairs.groups, pairs.about)

    def after_epoch(self, trainer: Trainer) -> None:
        """Test the candidates, if the model is good enough to judge and would gain by them."""
        val = trainer.task.held_val
        learned = trainer.history[-1]["val_error"] <= MOST_LEFT * trainer.first_error
        if _ending(trainer) or trainer.gap < LEAST_GAP or not learned or len(val) < LEAST_SAMPLES:
            return

        def errors(data: Pairs, f: Map = torch.clone, g: Map = torch.clone) -> Tensor:
            """One for each channel: a symmetry must hold for all."""
            return channel_errors(evaluate(trainer.model, f(data.inputs)), g(data.targets)).mean(0)

        few = val[:SCREEN]
        screen = SCREEN_RISE * errors(few)
        allowed = (1 + RISE * min(trainer.gap, MOST_GAP)) * errors(val)
        for name, maps in candidates(trainer).items():
            if name not in self.names:
                if (errors(few, *maps) <= screen).all() and (errors(val, *maps) <= allowed).all():
                    self.names.append(name)
            # The unshifted samples still teach a faint pattern in space, which then shows here.
            elif name.startswith("shift") and (errors(val, *maps) > DISPROVED * allowed).any():
                self.names.remove(name)

    def after_training(self, trainer: Trainer, run: Run) -> None:
        run.symmetries = self.names

    def state_dict(self) -> dict[str, Any]:
        return {"names": self.names}
