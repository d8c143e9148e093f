"""The learning rate: how large it is at most, and what lowers it on the way."""

import math
from dataclasses import replace

from cafno_utils.spectral.noise import relative_noise
from cafno_utils.training.config import LR
from cafno_utils.training.loss import nonzero
from cafno_utils.training.part import Part
from cafno_utils.training.plan import Plan
from cafno_utils.training.trainer import Trainer

WARMUP = 0.05  # of the steps
HALF_LIFE = 20  # epochs
LOUD, SLOWEST = 0.08, 0.1  # the relative noise from which the rate follows it, and its least share


def cosine(progress: float) -> float:
    """A short rise, and then half a cosine wave down to zero."""
    return min(1, progress / WARMUP) * (1 + math.cos(math.pi * progress)) / 2


class Cosine(Part):
    def rate(self, trainer: Trainer) -> float:
        return cosine(max((trainer.step + 0.5) / trainer.plan.steps, trainer.clock.share))


class Halving(Part):
    """A staircase, as in one version of the author's code."""

    def rate(self, trainer: Trainer) -> float:
        return 0.5 ** (trainer.epoch // HALF_LIFE)


class ScaledRate(Part):
    """Smaller steps in a longer run, and in a wider network."""

    def plan(self, plan: Plan) -> Plan:
        return plan if plan.config.minutes else replace(plan, lr=LR * _scale(plan, plan.steps))

    def rate(self, trainer: Trainer) -> float:
        """Under a time budget, the run's length is known only from its pace so far."""
        if not trainer.config.minutes:
            return 1
        return _scale(trainer.plan, (trainer.step + 1) / max(trainer.progress, 1e-9))


def _scale(plan: Plan, steps: float) -> float:
    return min(2, max(0.25, math.sqrt(2000 / steps * 32 / plan.config.width)))


class NoiseRate(Part):
    """Scale the rate by the share of the validation loss that is not noise. Where that is small,
    large steps only follow the noise. It is back at 1 if the model shows that this was no noise."""

    def plan(self, plan: Plan) -> Plan:
        targets, noise = plan.task.targets, relative_noise(plan.task.spectrum)
        # The spectrum's unit is the variance about the mean field, and the loss's is all of it.
        unit = float((targets.variance_field / nonzero(targets.std) ** 2).mean())
        unit *= targets.samples / (targets.samples - 1)
        self.floor = noise**2 * unit if noise >= LOUD else 0
        return plan

    def rate(self, trainer: Trainer) -> float:
        if not self.floor or not trainer.history:
            return 1
        loss = trainer.history[-1]["val_mse"] or self.floor
        return min(1, max(SLOWEST, abs(1 - self.floor / loss)))
