"""Weight decay on M(k), which acts when samples are few or noisy: how much, and on which modes.

Plain decay pulls every M(k) towards zero alike. `auto`'s pulls harder where the targets hold less
signal, and mostly towards a smooth function of k, so that a weak mode borrows from its neighbours.
"""

from itertools import combinations_with_replacement

import torch
from torch import Tensor

from cafno_utils.devices import Device
from cafno_utils.model.layer import ProductLayer
from cafno_utils.modes import ModeSet
from cafno_utils.spectral.noise import relative_noise, signal
from cafno_utils.spectral.selection import STANDARD_MODES
from cafno_utils.training.part import Part
from cafno_utils.training.plan import Plan
from cafno_utils.training.trainer import Trainer

MAX_DECAY = 10.0  # AdamW's, reached if the training error is nothing beside the validation error
SMALL_ERROR = 0.15  # as a share of the error before training
NOISE_DECAY, MAX_NOISE = 20.0, 0.2  # decay per unit of relative noise, and the most that counts
POWER = -0.2  # of a mode's signal: under |k|⁻⁵, decay grows as |k|
FAINTEST = 1e-6  # of the strongest signal; fainter modes all get the same decay
RINGS = 5
WHOLE = 0.3  # the share of the strength that pulls all of M(k), and W and O, towards zero
# A mode beyond the standard box with under this share of the strongest signal is kept in case it
# is needed. It gives the network room to memorise, so all of it decays, and this many times faster.
DOUBTFUL, DOUBT = 1e-3, 5
TRIAL = 0.2  # of the run, in which such a mode is left to show its use


def strength(trainer: Trainer, noise: float = 0) -> float:
    """For the coming epoch, unless the user fixed it.

    It grows with the gap between the errors, and fades with the share that is left of the first
    error, since its bias would show. Noise is in both errors and hides the gap, so it sets a least
    value.
    """
    if trainer.config.weight_decay is not None:
        return trainer.config.weight_decay
    if not (trainer.history and trainer.first_error):
        return 0
    last = trainer.history[-1]
    left = last["val_error"] / trainer.first_error
    by_gap = MAX_DECAY * (trainer.gap - 0.05) * min(1, left / SMALL_ERROR)
    noise = min(noise, last["train_error"])  # what the model has fitted was not noise
    by_noise = NOISE_DECAY * min(noise, MAX_NOISE)
    return round(2 * max(by_gap, by_noise)) / 2  # in steps, because a CUDA graph must follow it


class WeightDecay(Part):
    """AdamW's own, on the spectral weights."""

    def before_epoch(self, trainer: Trainer) -> None:
        trainer.optimiser.param_groups[0]["weight_decay"] = strength(trainer)


class ModeDecay(Part):
    def plan(self, plan: Plan) -> Plan:
        self.signal, self.noise = signal(plan.task.spectrum), relative_noise(plan.task.spectrum)
        self.sets: list[ModeSet] = []
        return plan

    def before_epoch(self, trainer: Trainer) -> None:
        self.strength = strength(trainer, self.noise)
        self.doubt = DOUBT if trainer.progress >= TRIAL else 0
        if self.sets != trainer.network.modes:
            self.sets, lookup = trainer.network.modes, trainer.plan.domain.lookup
            self.smoothers = [
                Smoother(s, lookup(s, self.signal), trainer.device) for s in self.sets
            ]

    def before_update(self, trainer: Trainer) -> None:
        if self.strength:
            rate = self.strength * trainer.optimiser.param_groups[0]["lr"]
            for smooth, layer in zip(self.smoothers, trainer.network.layers, strict=True):
                if layer.spectral.weight.requires_grad:
                    smooth(layer.spectral.weight, rate, WHOLE, self.doubt)
                if isinstance(layer, ProductLayer):
                    _shrink([layer.pointwise.weight, layer.mix.weight], WHOLE * rate)


@torch.no_grad()
def _shrink(weights: list[Tensor], rate: float | Tensor) -> None:
    for weight in weights:
        if weight.requires_grad:
            weight.div_(1 + rate)


def smooth_basis(modes: ModeSet) -> Tensor:
    """Orthonormal columns (2, modes, count) for the real and imaginary parts of M(k).

    They span what a differential operator's multiplier looks like: a broken line in log |k|, times
    a polynomial in k/|k| that is even in the real part and odd in the imaginary.
    """
    k = modes.wavenumbers.double()
    radius = k.norm(dim=1, keepdim=True)
    odd = k / radius.clamp_min(1)
    pairs = combinations_with_replacement(odd.T, 2)
    even = torch.stack([torch.ones(len(k)), *(a * b for a, b in pairs)], 1)
    # At most a third of the set's freedom is left without decay.
    rings = min(RINGS, len(k) // (3 * (even.shape[1] - 1)))
    place = radius.log1p() - radius.log1p().min()
    place = (rings - 1) * place / place.max().clamp_min(1e-9)
    hats = (1 - (place - torch.arange(rings)).abs()).clamp_min(0)
    parts = k.new_zeros(2, len(k), rings * even.shape[1] + 1)
    for part, angular in zip(parts, (even, odd), strict=True):
        columns = (hats[:, :, None] * angular[:, None]).flatten(1)
        part[:, : columns.shape[1]] = columns
    U, sigma, _ = torch.linalg.svd(parts, full_matrices=False)
    U = U * (sigma > 1e-6)[:, None]
    return U[..., U.any((0, 1))].float()


class Smoother:
    """`ModeDecay` for one layer. `signal` has a value for each of `modes`."""

    def __init__(self, modes: ModeSet, signal: Tensor, device: Device = "cpu") -> None:
        share = (signal / signal.max()).nan_to_num(1).clamp_min(FAINTEST)
        share[~modes.wavenumbers.any(1)] = 1  # hidden features need their mean in any case
        d = share**POWER
        self.d = (d / d[share > FAINTEST].mean().nan_to_num(1)).float()[:, None].to(device)
        beyond = modes.wavenumbers.abs().amax(1) >= STANDARD_MODES
        self.doubtful = (beyond & (share.cpu() < DOUBTFUL)).float()[:, None].to(device)
        self.basis = smooth_basis(modes).to(device)

    @torch.no_grad()
    def __call__(
        self, weight: Tensor, rate: float | Tensor, whole: float = 0, doubt: float = 0
    ) -> None:
        """Shrink the rough part of `weight` in place, by `rate` on average over the modes that
        have signal, and then all of it by `whole` times that."""
        M = weight.flatten(2).transpose(0, 1)
        rough = torch.baddbmm(M, self.basis, self.basis.mT @ M, alpha=-1)
        M.addcmul_(rough, (rate * self.d).clamp_max(1), value=-1)
        M.div_(1 + rate * (whole + doubt * self.doubtful))
