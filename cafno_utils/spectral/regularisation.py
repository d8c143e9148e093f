"""A λ for each mode: Algorithm 1 as written, and a search that no scale or start can mislead."""

from typing import Any

import torch
from torch import Tensor

from cafno_utils.spectral.analysis import Spectrum
from cafno_utils.spectral.ridge import RidgeError

GRID = torch.arange(-12.0, 5.0, dtype=torch.float64)  # log₁₀ of λ / σ²_max


def algorithm_1(error: RidgeError, beta: float = 1.0, steps: int = 100) -> Tensor:
    """Plain gradient steps on α = log λ from λ = 1. Returns λ after each, (steps + 1, modes)."""
    path = [torch.zeros_like(error.spectrum.sigma[:, :1])]
    for _ in range(steps):
        path.append(path[-1] - beta * error.slope(path[-1].exp()))
    return torch.stack(path)[..., 0].exp()


def scale_free(error: RidgeError, steps: int = 8) -> Tensor:
    """λ = t σ²_max with t from a log grid or ∞, then polished where Eq. 3 changes sign."""
    unit = error.spectrum.sigma[:, :1].square().clamp_min(1e-280)
    grid = unit * 10 ** GRID.to(unit.device)
    grid = torch.cat([torch.full_like(unit, torch.inf), grid], 1)  # first, so that ∞ wins ties
    best = grid.gather(1, error(grid).argmin(1, keepdim=True))

    low, high = best / 10, best * 10
    at_low = at_high = torch.full_like(best, torch.nan)
    for _ in range(steps):
        middle = low.sqrt() * high.sqrt()
        slope = error.slope(middle)
        falls = slope < 0
        low, at_low = torch.where(falls, middle, low), torch.where(falls, slope, at_low)
        high, at_high = torch.where(falls, high, middle), torch.where(falls, at_high, slope)
    root = low * (high / low) ** (at_low / (at_low - at_high))  # a secant step ends the bisection
    both = torch.cat([best, torch.where(root.isfinite(), root, best)], 1)
    return both.gather(1, error(both).argmin(1, keepdim=True))[:, 0]


def learn_lambda(
    spectrum: Spectrum, data: Any, *, leave_one_out: bool = False, as_written: bool = False
) -> Tensor:
    """λ_k for `ridge(spectrum, lam)`, chosen on `data`: validation samples, or with
    `leave_one_out` the analysed ones. λ = ∞ means that the mode is better left unfitted.

    The result is (modes,), in the order of `spectrum.wavenumbers`.
    """
    error = RidgeError(spectrum, data, leave_one_out, balanced=not as_written)
    return algorithm_1(error)[-1] if as_written else scale_free(error)
