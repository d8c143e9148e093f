"""Dynamic truncation: revise the modes during training, from what the model still gets wrong."""

import math
from copy import deepcopy

import torch
from torch import Tensor

from cafno_utils.data.metrics import deviation
from cafno_utils.model.operator import evaluate
from cafno_utils.modes import ModeSet
from cafno_utils.spectral.analysis import Spectrum, coefficients, power
from cafno_utils.spectral.noise import noise_floor, signal
from cafno_utils.spectral.selection import ETA, leading, select
from cafno_utils.training.part import Part
from cafno_utils.training.plan import Plan
from cafno_utils.training.trainer import Trainer

GROWTH = 0.25  # the share of a set that one update may add or drop


def update_epochs(epochs: int, m: int, rho: float = 0.5, as_written: bool = False) -> list[int]:
    """When `dynamic` re-evaluates. The written gaps grow; the recommended ones crowd late."""
    steps = range(1, m + 1)
    times = (rho ** (m - i) if as_written else 0.8 * (1 - rho**i) for i in steps)
    return sorted({math.floor(epochs * t + 1e-9) for t in times} - {0})


def residual_energy(trainer: Trainer, spectrum: Spectrum) -> Tensor:
    """‖R_k‖² on the training set, in the spectrum's units: one forward pass and no SVD."""
    residuals = (deviation(evaluate(trainer.model, v), u) for v, u in trainer.task.train.batches())
    energy = sum(
        power(coefficients(r, spectrum.modes) / spectrum.y_scale).sum((1, 2)) for r in residuals
    )
    return spectrum.multiplicity * energy


def _is_due(trainer: Trainer) -> bool:
    c = trainer.config
    return trainer.epoch in update_epochs(c.epochs, c.updates, c.rho, c.as_written)


class DynamicAsWritten(Part):
    """Eq. 4's ranking of the residual replaces the set."""

    def after_epoch(self, trainer: Trainer) -> None:
        c = trainer.config
        if not _is_due(trainer) or (trainer.epoch == c.epochs and c.final_update is False):
            return
        spectrum, eta = trainer.task.raw_spectrum, c.eta or (None if c.budget else ETA)
        energy = residual_energy(trainer, spectrum)
        ranking = energy if c.rule == "energy" else energy / spectrum.kappa
        chosen = spectrum.wavenumbers[leading(ranking, energy, eta, c.budget)]
        modes = trainer.plan.domain.stretched(ModeSet(chosen))
        trainer.set_modes([modes] * len(trainer.network.layers))
        trainer.history[-1] |= trainer.measure()  # the epoch ends with the new sets


class Dynamic(Part):
    """The recommended rule: prune, and then grow."""

    def after_epoch(self, trainer: Trainer) -> None:
        if not _is_due(trainer):
            return
        spectrum, tried = trainer.task.spectrum, trainer.network.modes
        # Noise is no reason to grow: allow for its energy, and three standard deviations of that.
        n = spectrum.samples
        noise = spectrum.multiplicity * noise_floor(spectrum).sum() * (n + 3 * math.sqrt(2 * n))
        unlearned = (residual_energy(trainer, spectrum) - noise).clamp_min(0)
        pruned = zip(_prune(trainer, signal(spectrum) + unlearned), tried, strict=True)
        trainer.set_modes([_grow(trainer.plan, kept, old, unlearned) for kept, old in pruned])
        trainer.history[-1] |= trainer.measure()


def _prune(trainer: Trainer, worth: Tensor) -> list[ModeSet]:
    """Drop the least worthy modes, a quarter or fewer, if the validation error does not rise.

    Modes that the rule `auto` asks for stay. Midway, the error can be ten times the final one, and
    hides the loss of a weak mode that the end of training needs.
    """
    plan, sets = trainer.plan, trainer.network.modes
    needed = select(plan.task.spectrum, eta=plan.config.eta, budget=plan.config.budget)
    worth = worth.cpu().where(needed.positions(plan.task.spectrum.modes.numpy()) < 0, torch.inf)
    ranked = [plan.domain.lookup(s, worth).sort(stable=True) for s in sets]
    for share in (GROWTH, GROWTH / 2, GROWTH / 4):
        smaller = [
            ModeSet(s.wavenumbers[order[min(int(share * len(s)), values.isfinite().sum()) :]])
            for s, (values, order) in zip(sets, ranked, strict=True)
        ]
        trial, network = deepcopy((trainer.model, trainer.network))
        for conv, modes in zip(network.spectral, smaller, strict=True):
            conv.set_modes(modes)
        if trainer.validate(trial) <= trainer.history[-1]["val_error"]:
            return smaller
    return sets


def _grow(plan: Plan, kept: ModeSet, tried: ModeSet, unlearned: Tensor) -> ModeSet:
    """Add the untried modes among those that hold most of the residual's signal."""
    every = ModeSet.full(plan.domain.padded)
    worth = plan.domain.lookup(every, unlearned.cpu())
    order = leading(worth, worth, ETA)
    order = order[(tried.positions(every.numpy())[order] < 0) & (worth[order] > 0)]
    room = min(math.ceil(GROWTH * len(tried)), (plan.config.budget or len(every)) - len(kept))
    return ModeSet(torch.cat([kept.wavenumbers, every.wavenumbers[order[: max(0, room)]]]))
