"""Anisotropic diffusion on the unit torus: u_t = ∇·(D∇u).

u₀ → u(T), in 2D or 3D. Exact: û = û₀ exp(-4π² kᵀDk t).

D is `nu` along one direction and `nu / ratio` across it. That direction lies in the plane of the
first two axes, `angle` degrees from the first towards the second.
"""

from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor

from cafno_utils.data.pdes.fourier import Torus, rotate
from cafno_utils.data.pdes.problem import Evolution
from cafno_utils.options import Positive, Real


@dataclass(frozen=True, kw_only=True)
class AnisotropicDiffusion(Evolution):
    nu: Positive = 0.05
    ratio: Positive = 25.0
    angle: Real = 0.0
    T: Positive = 0.05

    cutoffs: ClassVar = {2: 31, 3: 15}

    def evolve(self, inputs: Tensor, times: Tensor) -> Tensor:
        torus = Torus.of(inputs)
        k2 = rotate(torus.k, self.angle).square()
        rate = self.nu * (k2[0] + k2[1:].sum(0) / self.ratio)
        return torus.ifft(torus.fft(inputs) * torch.exp(-rate * torus.along_first(times)))
