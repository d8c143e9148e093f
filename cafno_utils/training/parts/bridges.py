"""Three ways for the penalty λ_k of Eq. 1 to reach a network.

Eq. 1 is about C_k, which maps inputs to targets. A network has no such matrix, and the write-up
does not say how the one bears on the other. The option `bridge` chooses among these readings.
"""

import math
from dataclasses import replace

import torch
from torch import Tensor

from cafno_utils.data.missing import filled
from cafno_utils.data.pairs import Pairs
from cafno_utils.model.operator import RidgeBranch
from cafno_utils.modes import ModeSet
from cafno_utils.spectral.analysis import analyze
from cafno_utils.spectral.regularisation import learn_lambda
from cafno_utils.training.part import Batch, Part
from cafno_utils.training.plan import Plan
from cafno_utils.training.precondition import as_real, feature_hessians
from cafno_utils.training.trainer import Trainer

FFT_NORMS = {"forward": 0, "ortho": 0.5, "backward": 1}  # powers of n by which they exceed ours


def lambdas(plan: Plan) -> Tensor:
    """λ_k for each mode of the data, in the units of the raw spectrum: the fixed `lam`, or else
    Algorithm 1's. With `fft_norm` the algorithm sees fields of unit variance, through a transform
    with that normalisation."""
    task, norm = plan.task, plan.config.fft_norm
    if plan.config.lam:
        return plan.config.lam * torch.ones_like(task.raw_spectrum.multiplicity)
    if norm is None:
        return learn_lambda(task.raw_spectrum, task.held_val, as_written=True)
    gain, val = math.prod(task.train.grid) ** FFT_NORMS[norm], task.held_val
    x, y = (gain / float(filled(side).std()) for side in (task.held.inputs, task.held.targets))
    spectrum = analyze(((x * v, y * u) for v, u in task.train.batches()), standardize=False)
    val = Pairs(x * val.inputs, y * val.targets, missing=True)
    return learn_lambda(spectrum, val, as_written=True) / x**2


class PenaltyBridge(Part):
    """Add Σ λ_k ‖M(k)‖² to the loss, for every layer."""

    def plan(self, plan: Plan) -> Plan:
        # Eq. 1, summed over modes and divided by what turns its first term into the mean squared
        # error on standardised fields. The cap keeps a λ that ran off finite in float32.
        task = plan.task
        unit = len(task.train) * task.train.channels[1] * task.inputs.std.square().mean()
        self.of_data = (lambdas(plan) * task.raw_spectrum.multiplicity / unit).clamp_max(1e6)
        self.sets: list[ModeSet] = []
        return plan

    def before_epoch(self, trainer: Trainer) -> None:
        if self.sets != trainer.network.modes:
            self.sets, lookup = trainer.network.modes, trainer.plan.domain.lookup
            self.of_layers = [lookup(s, self.of_data).float().to(trainer.device) for s in self.sets]

    def penalty(self, trainer: Trainer, batch: Batch, output: Tensor) -> Tensor:
        sizes = [conv.weight.square().sum((1, 2, 3)) for conv in trainer.network.spectral]
        return torch.cat(self.of_layers) @ torch.cat(sizes)


class RidgeBridge(Part):
    """Solve Eq. 1 on the kept modes, and let the network learn what that fit leaves."""

    def plan(self, plan: Plan) -> Plan:
        lam = lambdas(plan)
        every = torch.arange(len(lam))
        kept = torch.isin(every, torch.cat([plan.domain.lookup(s, every) for s in plan.sets]))
        lam = lam.where(kept.to(lam.device), torch.inf)
        return replace(plan, ridge=RidgeBranch.fit(plan.task.raw_spectrum, lam))


class HessianBridge(Part):
    """Multiply the gradient of each M(k) by λ (XᴴX + λI)⁻¹, where X holds the layer's features on
    the training set at the start of the epoch. The factor λ makes λ → ∞ the plain gradient."""

    def plan(self, plan: Plan) -> Plan:
        self.lam = lambdas(plan).clamp(1e-12, 1e12)  # a learned λ can run off to 0 or ∞
        return plan

    def before_epoch(self, trainer: Trainer) -> None:
        x = trainer.model.network_input(trainer.task.held.inputs).float()
        hessians, self.inverses = feature_hessians(trainer.network, x), []
        for conv in trainer.network.spectral:
            H = len(trainer.task.train) * hessians[conv].to(torch.complex128)
            lam = trainer.plan.domain.lookup(conv.modes, self.lam).to(H.device)[:, None, None]
            inverse = torch.linalg.inv(H / lam + torch.eye(H.shape[1], device=H.device))
            self.inverses.append(as_real(inverse).float().to(trainer.device))

    def before_update(self, trainer: Trainer) -> None:
        for inverse, conv in zip(self.inverses, trainer.network.spectral, strict=True):
            gradient = conv.weight.grad
            gradient.copy_((inverse @ gradient.flatten(1, 2)).view_as(gradient))
