"""The Kuramoto-Sivashinsky equation on a periodic interval: u_t + u u_x = -u_xx - u_xxxx.

u₀ → u(T), in 1D. Waves longer than 2π grow, shorter ones die, and the nonlinear term passes energy
from the first to the second. On an interval whose `length` holds a few such waves, that is chaotic.
"""

from dataclasses import dataclass
from typing import ClassVar

from torch import Tensor

from cafno_utils.data.fields import Draws
from cafno_utils.data.pdes.burgers import advection
from cafno_utils.data.pdes.fourier import Torus
from cafno_utils.data.pdes.stepping import Stepped, Term
from cafno_utils.modes import Grid
from cafno_utils.options import Points, Positive, Real

SPEED = 3  # about the largest |u| that the chaos reaches


@dataclass(frozen=True, kw_only=True)
class KuramotoSivashinsky(Stepped):
    alpha: Real = 4.0
    rms: Positive = 1.0
    length: Positive = 32.0
    T: Positive = 5.0
    solve_grid: Points = 96

    corner = 4.0
    cutoffs: ClassVar = {1: 31}

    def draw(self, draws: Draws, grid: Grid) -> Tensor:
        return self.rms * self.field(draws, grid)

    def pace(self, inputs: Tensor) -> Tensor:
        return inputs.flatten(1).abs().amax(1).clamp(min=SPEED) / self.length

    def equation(self, inputs: Tensor, torus: Torus, kept: Tensor) -> tuple[Tensor, Tensor, Term]:
        k = torus.k[0] / self.length
        return torus.fft(inputs), k**2 - k**4, advection(torus, k, kept)
