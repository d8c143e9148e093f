"""A network obeys a symmetry only roughly, so it makes other errors on a sample's mirror image.
The mean of the two predictions is better than either, and takes twice as long."""

import time
from dataclasses import replace

from torch import Tensor

from cafno_utils.data.pairs import Pairs
from cafno_utils.model.operator import Operator, evaluate
from cafno_utils.model.symmetry import Symmetry
from cafno_utils.spectral.noise import relative_noise
from cafno_utils.training.candidates import mirrors
from cafno_utils.training.loss import channel_errors
from cafno_utils.training.part import Part
from cafno_utils.training.parts.rate import LOUD
from cafno_utils.training.plan import Plan
from cafno_utils.training.trainer import Run, Trainer

MOST = 3  # symmetries, which make eight passes
# The share of the error that each must remove, and the samples that show it. Loud noise is most of
# the error and stays, so there a gain is faint and takes more samples to see.
GAIN, SAMPLES = 0.04, 16
GAIN_IN_NOISE, SAMPLES_IN_NOISE = 4e-4, 256
ROUND_OFF = 1e-5  # an error that is not worth a second pass
MINUTES = 0.05  # as a share of the whole fit's


class Averaging(Part):
    def plan(self, plan: Plan) -> Plan:
        self.deadline, loud = plan.deadline, relative_noise(plan.task.spectrum) >= LOUD
        self.gain, self.count = (GAIN_IN_NOISE, SAMPLES_IN_NOISE) if loud else (GAIN, SAMPLES)
        self.wanted = plan.config.keep == "best"
        reserved = 60 * MINUTES * (plan.config.minutes or 0) * self.wanted
        return replace(plan, deadline=plan.deadline - reserved)

    def after_training(self, trainer: Trainer, run: Run) -> None:
        if not self.wanted or trainer.progress < 1:
            return
        model, val = run.model, trainer.task.held_val
        chosen = self._choose(trainer, val.spread(self.count)[: self.count])
        if chosen:  # the few samples may have missed a flaw, so all of them have the last word
            before = trainer.score(model)
            _average(model, chosen)
            if trainer.score(model) >= before:
                _average(model, [])

    def _choose(self, trainer: Trainer, few: Pairs) -> list[Symmetry]:
        model, chosen = trainer.model, list[Symmetry]()

        def gains(s: Symmetry, prediction: Tensor) -> Tensor | None:
            """The mean with the model's prediction by way of `s`, if that is clearly better."""
            mean = (prediction + s.undone(evaluate(model, s.on_inputs(few.inputs)))) / 2
            new, old = (channel_errors(u, few.targets).mean(0) for u in (mean, prediction))
            falls = new.sum() <= (1 - self.gain) * old.sum() and old.sum() > ROUND_OFF
            return mean if falls and (new <= old + ROUND_OFF).all() else None

        plain = best = evaluate(model, few.inputs)
        for s in mirrors(trainer).values():
            if len(chosen) == MOST or time.perf_counter() > self.deadline:
                break
            if (mean := gains(s, plain)) is not None and chosen:  # it may add nothing to those
                _average(model, chosen)
                mean = gains(s, best)
                _average(model, [])
            if mean is not None:
                chosen, best = [*chosen, s], mean
        return chosen


def _average(model: Operator, symmetries: list[Symmetry]) -> None:
    assert model.origin is not None
    model.origin = replace(model.origin, averaged=tuple(symmetries))
