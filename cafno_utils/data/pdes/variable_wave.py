"""Waves in a variable medium on the unit torus: u_tt = c(x)²Δu.

(u₀, v₀, c) → u(T), where v = u_t, in 1D, 2D or 3D. Every sample has its own smooth medium,
c = exp(contrast × g), where g has unit variance and wavenumbers up to 2.

Nothing damps the short waves, and resolving them is costly, so the default cutoffs are lower than
those of `wave`. Trajectories hold u and v, with c as a fixed field.
"""

from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor

from cafno_utils.data.fields import Draws, RandomField
from cafno_utils.data.pdes.fourier import Torus
from cafno_utils.data.pdes.stepping import Stepped, Term
from cafno_utils.modes import Grid
from cafno_utils.options import NonNegative, Points, Positive, Real

MEDIUM = RandomField(alpha=2, band=(1, 2))


@dataclass(frozen=True, kw_only=True)
class VariableWave(Stepped):
    alpha: Real = 1.5
    contrast: NonNegative = 0.1
    T: Positive = 0.2
    solve_grid: Points = 32

    observed = slice(1)
    cutoffs: ClassVar = {1: 31, 2: 7, 3: 3}

    def draw(self, draws: Draws, grid: Grid) -> Tensor:
        u0, v0 = (self.field(draws, grid, stream) for stream in (0, 1))
        return torch.cat([u0, v0, torch.exp(self.contrast * MEDIUM.field(draws, grid, 2))], 1)

    def evolve(self, inputs: Tensor, times: Tensor) -> Tensor:
        # log c has only a few modes, so it moves to the solver's grid without error.
        return super().evolve(torch.cat([inputs[:, :2], inputs[:, 2:].log()], 1), times)

    def pace(self, inputs: Tensor) -> Tensor:
        return 2 * inputs[:, 2].flatten(1).amax(1).exp()  # stability is not enough for the phase

    def equation(self, inputs: Tensor, torus: Torus, kept: Tensor) -> tuple[Tensor, Tensor, Term]:
        c2, laplacian, mask = torch.exp(2 * inputs[:, 2]), -torus.k2 + 0j, kept + 0j

        def N(state: Tensor) -> Tensor:
            u, v = state.unbind(1)
            return torch.stack([v, mask * torus.fft(c2 * torus.ifft(laplacian * u))], 1)

        return torus.fft(inputs[:, :2]), inputs.new_zeros(1), N
