"""Shallow water of depth h and discharge q = hu, on the periodic unit interval, with gravity 1:

    h_t + q_x = ν h_xx,    q_t + (q²/h + h²/2)_x = ν q_xx

(h₀, q₀) → (h(T), q(T)), in 1D. A crest outruns the trough before it, so waves steepen into bores.
The viscosity ν gives a bore a thickness, and leaves its height and its speed as they are.

h₀ = exp(contrast × g₁) and u₀ = contrast × g₂, for two fields g of unit variance.
"""

from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor

from cafno_utils.data.fields import Draws
from cafno_utils.data.pdes.fourier import Torus
from cafno_utils.data.pdes.stepping import Stepped, Term
from cafno_utils.modes import Grid
from cafno_utils.options import Points, Positive, Real


@dataclass(frozen=True, kw_only=True)
class ShallowWater(Stepped):
    alpha: Real = 4.0
    contrast: Positive = 0.25
    nu: Positive = 2e-3
    T: Positive = 0.5
    solve_grid: Points = 256

    cutoffs: ClassVar = {1: 7}

    def draw(self, draws: Draws, grid: Grid) -> Tensor:
        log_h, u = (self.contrast * self.field(draws, grid, stream) for stream in (0, 1))
        return torch.cat([log_h.exp(), log_h.exp() * u], 1)

    def pace(self, inputs: Tensor) -> Tensor:
        h, q = inputs.unbind(1)
        return ((q / h).abs() + h.sqrt()).amax(1)

    def equation(self, inputs: Tensor, torus: Torus, kept: Tensor) -> tuple[Tensor, Tensor, Term]:
        divergence = -1j * torus.k[0] * kept

        def N(state: Tensor) -> Tensor:
            h, q = torus.ifft(state).unbind(1)
            return divergence * torch.stack([state[:, 1], torus.fft(q * q / h + h * h / 2)], 1)

        return torus.fft(inputs), -self.nu * torus.k2, N
