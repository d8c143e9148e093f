"""FitzHugh and Nagumo's reaction on the unit torus, with diffusion:

    u_t = νΔu + u - u³ - v,    v_t = ratio × νΔv + u - v

(u₀, v₀) → (u(T), v(T)), in 1D or 2D. The activator u makes more of itself, and the inhibitor v,
which spreads faster, holds it back. The nonlinear term is cubic, where most others here are
quadratic.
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
class ReactionDiffusion(Stepped):
    alpha: Real = 4.0
    rms: Positive = 0.5
    nu: Positive = 1e-3
    ratio: Positive = 5.0
    T: Positive = 2.0
    solve_grid: Points = 64

    corner = 2.0
    cutoffs: ClassVar = {1: 15, 2: 15}

    def draw(self, draws: Draws, grid: Grid) -> Tensor:
        return self.rms * torch.cat([self.field(draws, grid, stream) for stream in (0, 1)], 1)

    def pace(self, inputs: Tensor) -> Tensor:
        rate = 2 + 3 * inputs.flatten(1).square().amax(1).clamp(min=1)  # of the reaction
        return rate / self.solve_grid

    def equation(self, inputs: Tensor, torus: Torus, kept: Tensor) -> tuple[Tensor, Tensor, Term]:
        def N(state: Tensor) -> Tensor:
            u, v = state.unbind(1)
            return torch.stack([u - v - kept * torus.fft(torus.ifft(u) ** 3), u - v], 1)

        diffusion = -self.nu * torch.stack([torus.k2, self.ratio * torus.k2])
        return torus.fft(inputs), diffusion, N
