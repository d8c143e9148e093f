"""Advection and diffusion on the unit torus: u_t + b·∇u = νΔu.

u₀ → u(T), in 1D, 2D or 3D. Exact: û = û₀ exp(-(2πi b·k + 4π²ν|k|²) t).

b is the leading components of `velocity`, one for each axis of the grid.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from cafno_utils.data.pdes.fourier import Torus
from cafno_utils.data.pdes.problem import Evolution
from cafno_utils.options import NonNegative, Positive, Real


@dataclass(frozen=True, kw_only=True)
class AdvectionDiffusion(Evolution):
    velocity: tuple[Real, ...] = (1.0, 0.6, 0.3)
    nu: NonNegative = 0.01
    T: Positive = 0.1

    def evolve(self, inputs: Tensor, times: Tensor) -> Tensor:
        torus = Torus.of(inputs)
        if len(self.velocity) < len(torus.k):
            raise ValueError(f"velocity {self.velocity} needs a component for each axis")
        b = inputs.new_tensor(self.velocity[: len(torus.k)])
        rate = 1j * torch.tensordot(b, torus.k, 1) + self.nu * torus.k2
        return torus.ifft(torus.fft(inputs) * torch.exp(-rate * torus.along_first(times)))
