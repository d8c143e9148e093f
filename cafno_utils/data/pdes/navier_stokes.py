"""Incompressible flow on the unit torus, for the vorticity w: w_t + v·∇w = νΔw + f.

w₀ → w(T), in 2D; with `variables="velocity"`, v₀ → v(T), two channels each.
f = forcing × (sin 2π(x+y) + cos 2π(x+y)), and w₀ ~ N(0, 2·7³(-Δ + 49)^-2.5), whose RMS is the
default `rms`.

`shear` adds two opposite streams of that speed along the first axis, which roll up into vortices.
The mean velocity is zero. Long runs at small ν are chaotic: no affordable grid converges, and
they need a larger `tolerance`.
"""

import math
from dataclasses import dataclass
from typing import ClassVar, Literal

import torch
from torch import Tensor

from cafno_utils.data.fields import Draws
from cafno_utils.data.pdes.fourier import Torus, resize
from cafno_utils.data.pdes.stepping import Stepped, Term
from cafno_utils.modes import Grid
from cafno_utils.options import NonNegative, Positive, Real


def velocity(w: Tensor) -> Tensor:
    """The divergence-free field (N, 2, *grid) whose curl is w."""
    torus = Torus.of(w)
    return torus.ifft(_biot_savart(torus) * torus.fft(w))


def curl(v: Tensor) -> Tensor:
    torus = Torus.of(v)
    vx, vy = torus.fft(v).split(1, 1)
    return torus.ifft(1j * (torus.k[0] * vy - torus.k[1] * vx))


def _biot_savart(torus: Torus) -> Tensor:
    return 1j * torch.stack([torus.k[1], -torus.k[0]]) * torus.inverse_k2


@dataclass(frozen=True, kw_only=True)
class NavierStokes(Stepped):
    alpha: Real = 5.0
    rms: Positive = 0.26196
    nu: NonNegative = 1e-3
    forcing: Real = 0.1
    shear: Real = 0.0
    variables: Literal["vorticity", "velocity"] = "vorticity"

    corner = 7 / (2 * math.pi)
    cutoffs: ClassVar = {2: 127}

    def draw(self, draws: Draws, grid: Grid) -> Tensor:
        w = self.rms * self.field(draws, grid)
        if self.shear:
            y = torch.arange(255).to(w) * 2 * math.pi / 255
            # The curl of v_x = tanh(3 sin 2πy), cut off at what the grid holds.
            layers = -6 * math.pi * y.cos() / (3 * y.sin()).cosh() ** 2
            w += self.shear * resize(layers, grid[1:])
        return self.observe(w)

    def evolve(self, inputs: Tensor, times: Tensor) -> Tensor:
        return super().evolve(curl(inputs) if self.variables == "velocity" else inputs, times)

    def pace(self, inputs: Tensor) -> Tensor:
        k2 = 8 * math.pi**2  # of the forced mode, which gains speed until viscosity balances it
        gained = abs(self.forcing) * 2 / k2**0.5 * self.T / max(1, self.nu * k2 * self.T)
        return velocity(inputs).abs().sum(1).flatten(1).amax(1) + gained

    def observe(self, state: Tensor) -> Tensor:
        return velocity(state) if self.variables == "velocity" else state

    def equation(self, inputs: Tensor, torus: Torus, kept: Tensor) -> tuple[Tensor, Tensor, Term]:
        kx, ky = torus.k
        x = torch.arange(torus.grid[0]).to(inputs) * 2 * math.pi / torus.grid[0]
        f = self.forcing * torus.fft((x + x[:, None]).sin() + (x + x[:, None]).cos()) * kept
        to_velocity = _biot_savart(torus)
        normal, cross = kx * ky * kept + 0j, (ky**2 - kx**2) * kept + 0j

        def N(w: Tensor) -> Tensor:
            # Basdevant's form takes four transforms, where v·∇w takes five.
            vx, vy = torus.ifft(to_velocity * w).split(1, 1)
            stress = f.addcmul(normal, torus.fft((vy * vy).addcmul_(vx, vx, value=-1)))
            return stress.addcmul_(cross, torus.fft(vx * vy), value=-1)

        return torus.fft(inputs), -self.nu * torus.k2, N
