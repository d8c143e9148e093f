"""Viscous Burgers' equation on a periodic interval: u_t + u u_x = ν u_xx.

u₀ → u(T), in 1D. u₀ ~ N(0, 625(-Δ + 25)⁻²) on (0, 1), whose RMS is the default `rms`.

The interval's `length` is 2π. The FNO paper says 1, but only 2π gives the statistics of its data
file: with 1, viscosity leaves about 2% of the input.
"""

import math
from dataclasses import dataclass
from typing import ClassVar

from torch import Tensor

from cafno_utils.data.fields import Draws
from cafno_utils.data.pdes.fourier import Torus
from cafno_utils.data.pdes.stepping import Stepped, Term
from cafno_utils.modes import Grid
from cafno_utils.options import Points, Positive, Real


def advection(torus: Torus, k: Tensor, kept: Tensor) -> Term:
    """û → the coefficients of -u u_x, which is the slope of -u²/2."""
    flux = -0.5j * k * kept
    return lambda u: flux * torus.fft(torus.ifft(u) ** 2)


@dataclass(frozen=True, kw_only=True)
class Burgers(Stepped):
    alpha: Real = 4.0
    rms: Positive = 0.59357
    nu: Positive = 0.1
    length: Positive = 2 * math.pi
    solve_grid: Points = 192
    tolerance: Positive = 1e-4

    corner = 5 / (2 * math.pi)
    cutoffs: ClassVar = {1: 4095}

    def draw(self, draws: Draws, grid: Grid) -> Tensor:
        return self.rms * self.field(draws, grid)

    def pace(self, inputs: Tensor) -> Tensor:
        return inputs.flatten(1).abs().amax(1) / self.length  # the maximum never grows

    def equation(self, inputs: Tensor, torus: Torus, kept: Tensor) -> tuple[Tensor, Tensor, Term]:
        k = torus.k[0] / self.length
        return torus.fft(inputs), -self.nu * k**2, advection(torus, k, kept)
