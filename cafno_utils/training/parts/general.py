"""Where the data cannot settle a question, `auto` takes the answer that assumes less."""

from dataclasses import replace

import torch

from cafno_utils.model.operator import RidgeBranch, evaluate
from cafno_utils.spectral.boundaries import edge_jump
from cafno_utils.spectral.noise import relative_noise
from cafno_utils.training.domain import Domain
from cafno_utils.training.part import Part
from cafno_utils.training.parts.rate import LOUD
from cafno_utils.training.parts.weight_decay import strength
from cafno_utils.training.plan import Plan
from cafno_utils.training.trainer import Trainer

UNASKED_DECAY = 2  # of coordinates that nothing asked for, over the spectral weights' decay


class HiddenWalls(Part):
    """Rough fields jump from every point to the next, and so hide a jump at the edge. Look for one
    in what the linear fit leaves, which is large where that fit wrongly wraps round."""

    def plan(self, plan: Plan) -> Plan:
        task, held = plan.task, plan.task.held
        if plan.config.padding is not None or all(plan.domain.bounded):
            return plan
        left = held.targets - evaluate(RidgeBranch.fit(task.spectrum), held.inputs)
        independent = len(held if held.groups is None else held.groups.unique())
        jumps = edge_jump(left) > max(1.25, 1 + 4 / independent**0.5)
        bounded = tuple(map(max, plan.domain.bounded, jumps.tolist()))
        return replace(plan, domain=Domain.of(task, plan.config, bounded))


class Position(Part):
    """Give the network coordinates, even if the data shows no need of them. Without them it treats
    all places alike, and a medium that is the same in every sample may leave no trace in the mean.

    They also help it to memorise noise, so where that is loud, their weights decay.
    """

    def plan(self, plan: Plan) -> Plan:
        self.unasked = plan.config.coordinates is None and not plan.domain.coordinates
        self.noise = relative_noise(plan.task.spectrum)
        return replace(plan, domain=plan.domain.with_coordinates()) if self.unasked else plan

    def before_epoch(self, trainer: Trainer) -> None:
        decays = self.unasked and self.noise >= LOUD and trainer.config.weight_decay is None
        self.strength = UNASKED_DECAY * strength(trainer, self.noise) if decays else 0

    @torch.no_grad()
    def before_update(self, trainer: Trainer) -> None:
        lift = trainer.network.lift.weight
        if self.strength and lift.requires_grad:
            rate = self.strength * trainer.optimiser.param_groups[0]["lr"]
            lift[:, trainer.network.in_channels :] /= 1 + rate


class TrainingGrid(Part):
    """Serve other grids by interpolation. A network fits its own grid's quadrature and aliasing,
    and has never seen the finer waves that another grid holds."""

    def plan(self, plan: Plan) -> Plan:
        return replace(plan, domain=replace(plan.domain, resamples=True))
