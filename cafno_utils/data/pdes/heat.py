"""The heat equation on the unit torus: u_t = νΔu + f(x).

u₀ → u(T), in 1D, 2D or 3D. With `source` > 0, a random f of that RMS is a second input channel.

`method="crank_nicolson"` takes `steps` steps of the finite-difference scheme. On a periodic grid
its matrices are circulant, so the FFT solves them exactly. Its O(Δx²) error is kept, and makes it
depend on the grid. "as_written" has the write-up's ν/(2Δx)² for ν/(2Δx²), which halves ν.
"""

from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor

from cafno_utils.data.fields import Draws
from cafno_utils.data.pdes.fourier import Torus
from cafno_utils.data.pdes.problem import Evolution
from cafno_utils.modes import Grid
from cafno_utils.options import Count, NonNegative, Positive


@dataclass(frozen=True, kw_only=True)
class Heat(Evolution):
    nu: Positive = 0.01
    T: Positive = 0.05
    source: NonNegative = 0.0
    method: Literal["exact", "crank_nicolson", "as_written"] = "exact"
    steps: Count = 100

    def draw(self, draws: Draws, grid: Grid) -> Tensor:
        u0 = self.field(draws, grid)
        return torch.cat([u0, self.source * self.field(draws, grid, 1)], 1) if self.source else u0

    def evolve(self, inputs: Tensor, times: Tensor) -> Tensor:
        torus = Torus.of(inputs)
        t, spectra = torus.along_first(times), torus.fft(inputs)

        def solution(rate: Tensor, decay: Tensor) -> Tensor:
            u_hat = decay * spectra[:, :1]
            if self.source:
                u_hat += torch.where(rate * t > 1e-8, (1 - decay) / rate, t) * spectra[:, 1:]
            return torus.ifft(u_hat)

        if self.method == "exact":
            return solution(self.nu * torus.k2, torch.exp(-self.nu * torus.k2 * t))
        if self.steps % len(times):
            raise ValueError(f"steps ({self.steps}) must be a multiple of frames ({len(times)})")
        sizes = zip(torus.k, torus.grid, strict=True)
        stencil = [(2 * n * torch.sin(k / (2 * n))) ** 2 for k, n in sizes]
        rate = self.nu * torch.stack(stencil).sum(0) / (2 if self.method == "as_written" else 1)
        dt = self.T / self.steps
        u = solution(rate, ((1 - rate * dt / 2) / (1 + rate * dt / 2)) ** (t / dt).round())
        # The scheme is stable at any step, but a long one makes fast modes ring, not decay.
        if (u - solution(rate, torch.exp(-rate * t))).norm() > 0.02 * u.norm():
            raise ValueError(f"{self.steps} Crank-Nicolson steps are over 2% off: raise steps")
        return u
