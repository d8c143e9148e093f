"""Weight decay on M(k), which acts when samples are few or noisy: how much, and on which modes.

Plain decay pulls every M(k) towards zero alike. `auto`'s pulls harder where the targets hold less
signal, and pulls towards a smooth function of k, so that a weak mode borrows from its neighbours.
"""

from itertools import combinations_with_replacement

import torch
from torch import Tensor

from cafno_utils.devices import Device
from cafno_utils.modes import ModeSet

MAX_DECAY = 10.0  # AdamW's, reached if the training error is nothing beside the validation error
SMALL_ERROR = 0.15  # as a share of the error before training
NOISE_DECAY, MAX_NOISE = 20.0, 0.2  # decay per unit of relative noise, and the most that counts
POWER = -0.2  # of a mode's signal: under |k|⁻⁵, decay grows as |k|
FAINTEST = 1e-6  # of the strongest signal; fainter modes all get the same decay
RINGS = 5


def strength(gap: float, left: float, noise: float) -> float:
    """Decay grows with the gap, and fades with the share `left` of the first error, since its bias
    would show. Noise is in both errors and hides the gap, so it sets a least value."""
    by_gap = MAX_DECAY * (gap - 0.05) * min(1, left / SMALL_ERROR)
    by_noise = NOISE_DECAY * min(noise, MAX_NOISE)
    return round(2 * max(by_gap, by_noise)) / 2  # in steps, because a CUDA graph must follow it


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


class ModeDecay:
    """For one layer. `signal` has a value for each of `modes`."""

    def __init__(self, modes: ModeSet, signal: Tensor, device: Device = "cpu") -> None:
        share = (signal / signal.max()).nan_to_num(1).clamp_min(FAINTEST)
        share[~modes.wavenumbers.any(1)] = 1  # hidden features need their mean in any case
        d = share**POWER
        self.d = (d / d.mean()).float()[:, None].to(device)
        self.basis = smooth_basis(modes).to(device)

    @torch.no_grad()
    def __call__(self, weight: Tensor, rate: float | Tensor) -> None:
        """Shrink the rough part of `weight` in place, by `rate` on average over the modes."""
        M = weight.flatten(2).transpose(0, 1)
        rough = torch.baddbmm(M, self.basis, self.basis.mT @ M, alpha=-1)
        M.addcmul_(rough, (rate * self.d).clamp_max(1), value=-1)
