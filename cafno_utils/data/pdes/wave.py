"""The wave equation on the unit torus: u_tt = c²Δu.

(u₀, v₀) → u(T), where v = u_t, in 1D, 2D or 3D. Exact: û = û₀ cos ωt + v̂₀ sin(ωt)/ω, ω = 2πc|k|.

Trajectories hold both u and v, because u alone does not determine the next step.
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from cafno_utils.data.fields import Draws
from cafno_utils.data.pdes.fourier import Torus
from cafno_utils.data.pdes.problem import Evolution
from cafno_utils.modes import Grid
from cafno_utils.options import Positive, Real


@dataclass(frozen=True, kw_only=True)
class Wave(Evolution):
    alpha: Real = 1.5
    c: Positive = 1.0
    T: Positive = 0.2

    observed = slice(1)

    def draw(self, draws: Draws, grid: Grid) -> Tensor:
        return torch.cat([self.field(draws, grid, stream) for stream in (0, 1)], 1)

    def evolve(self, inputs: Tensor, times: Tensor) -> Tensor:
        torus = Torus.of(inputs)
        t, omega = torus.along_first(times), self.c * torus.k2.sqrt()
        u, v = torus.fft(inputs).split(1, 1)
        cos, sin_over_omega = torch.cos(omega * t), t * torch.sinc(omega * t / math.pi)
        state = [cos * u + sin_over_omega * v, cos * v - omega**2 * sin_over_omega * u]
        return torus.ifft(torch.cat(state, 2))
