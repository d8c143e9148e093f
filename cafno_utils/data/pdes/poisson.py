"""Poisson's equation on the unit torus: -Δu = f.

f (1 channel) → u (1 channel), in 1D, 2D or 3D. Exact: û = f̂ / |2πk|².

A periodic solution needs f to have zero mean, and u is the one that has zero mean too.
"""

from dataclasses import dataclass

from torch import Tensor

from cafno_utils.data.pdes.fourier import Torus
from cafno_utils.data.pdes.problem import Problem
from cafno_utils.options import Real


@dataclass(frozen=True, kw_only=True)
class Poisson(Problem):
    alpha: Real = 2.0

    def solve(self, inputs: Tensor) -> Tensor:
        torus = Torus.of(inputs)
        return torus.ifft(torus.fft(inputs) * torus.inverse_k2)
