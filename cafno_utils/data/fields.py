"""Gaussian random fields that are the same functions on every grid.

A power law such as |k|⁻¹ has infinite variance: it defines no function until it is cut off. So the
cutoff belongs to the spectrum, never to the grid. A grid that is fine enough holds the whole
function; a coarser one holds the same coefficients, without those that it cannot represent.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor

from cafno_utils.data.pdes.fourier import rotate
from cafno_utils.modes import Grid
from cafno_utils.options import Count, NonNegative, Options, Positive, Real

MAX_COEFFICIENTS = 2**23


@dataclass(frozen=True)
class Draws:
    """Random numbers for some samples of a seed. Every sample has streams of its own."""

    seed: int
    samples: range
    device: torch.device | str = "cpu"

    def normal(self, stream: int, count: int) -> Tensor:
        """(samples, count), drawn on the host so that they do not depend on the device."""
        keys = (np.random.SeedSequence(self.seed, spawn_key=(i, stream)) for i in self.samples)
        draws = [np.random.default_rng(key).standard_normal(count) for key in keys]
        return torch.from_numpy(np.stack(draws)).to(self.device)

    def split(self, size: int) -> Iterator["Draws"]:
        for start in range(0, len(self.samples), size):
            yield replace(self, samples=self.samples[start : start + size])


def lattice(first: int, last: int, dim: int) -> tuple[Tensor, Tensor]:
    """The integer points (dim, count) of a cube, and the order that lists them shell by shell.

    Taking random numbers in that order makes those of a small cube a prefix of a large one's.
    """
    k = torch.cartesian_prod(*[torch.arange(first, last + 1)] * dim).reshape(-1, dim).T
    return k, k.abs().amax(0).argsort(stable=True)


@dataclass(frozen=True, kw_only=True)
class RandomField(Options):
    """Zero mean, unit variance, and power (|k|² + corner²)^(-alpha/2), k in cycles per length."""

    alpha: Real = 1.0
    band: tuple[NonNegative, NonNegative] | None = None
    stretch: Positive = 1.0
    stretch_angle: Real = 0.0
    cutoff: Count | None = None

    corner: ClassVar[float] = 0.0
    # The default cutoff in each dimension that is supported: what 128, 64² and 32³ points hold.
    cutoffs: ClassVar[dict[int, int]] = {1: 63, 2: 31, 3: 15}

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.band and self.band[0] > self.band[1]:
            raise ValueError(f"band must be (lo, hi) with lo ≤ hi, not {self.band}")

    def reach(self, dim: int) -> int:
        """The largest |k_i| in the function."""
        reach = self.cutoff or (math.ceil(self.band[1]) if self.band else self.cutoffs[dim])
        if (2 * reach + 1) ** dim > MAX_COEFFICIENTS:
            raise ValueError(
                f"wavenumbers up to {reach} in {dim}D pass the limit of {MAX_COEFFICIENTS:,} "
                "coefficients a field: lower cutoff or the top of band"
            )
        return reach

    def power(self, k: Tensor) -> Tensor:
        """Each wavenumber's share of the variance, for k of shape (dim, count)."""
        k2 = k.square().sum(0)
        lo, hi = self.band or (0, math.inf)
        excluded = (k2 == 0) | (k2.sqrt() < lo) | (k2.sqrt() > hi)
        if excluded.all():
            raise ValueError(f"no wavenumber lies in band {self.band}: widen it, or raise cutoff")
        if self.stretch != 1:
            if len(k) == 1:
                raise ValueError("stretch needs a 2D or 3D grid")
            along = rotate(k, self.stretch_angle)[0].square()
            k2 = along * self.stretch + (k2 - along).clamp(min=0) / self.stretch
        log_power = -self.alpha / 2 * (k2 + self.corner**2).log()
        return log_power.masked_fill(excluded, -math.inf).softmax(0)

    def field(self, draws: Draws, grid: Grid, stream: int = 0) -> Tensor:
        """(samples, 1, *grid), in float64. Fields from different streams are independent."""
        k, position, deviation = (x.to(draws.device) for x in _held_modes(self, grid))
        z = deviation.new_zeros(len(draws.samples), *grid)
        z[:, *k] = deviation * draws.normal(stream, int(position[-1]) + 1)[:, position]
        # A Hartley series: real weights on cos + sin give independent, uniform phases.
        u = torch.fft.ifftn(z, dim=tuple(range(1, z.ndim)), norm="forward")
        return (u.real + u.imag)[:, None]


@lru_cache(maxsize=4)
def _held_modes(spectrum: RandomField, grid: Grid) -> tuple[Tensor, Tensor, Tensor]:
    """The wavenumbers that `grid` holds, their places in the random stream, their deviations."""
    reach = spectrum.reach(len(grid))
    k, order = lattice(-reach, reach, len(grid))
    k = k[:, order]
    power = spectrum.power(k.double())
    held = (2 * k.abs() < torch.tensor(grid)[:, None]).all(0) & (power > 0)
    if not held.any():
        raise ValueError(f"grid {grid} holds no wavenumber of band {spectrum.band}: refine it")
    return k[:, held], held.nonzero()[:, 0], power[held].sqrt()
