"""A steady tone in a square room: -Δu - ω²(1 + i damping) u / c² = f, with u = 0 on the walls.

c → (Re u, Im u), in 2D, on a grid that includes the walls. Every sample has its own speed of sound,
c = exp(contrast × g), where g has unit variance and is not periodic. The source f is one Gaussian
spot, the same in every sample.

It is solved by Galerkin's method, with `terms` sines along each axis.
"""

import math
from dataclasses import dataclass
from typing import Annotated, ClassVar

import torch
from pydantic import Field
from torch import Tensor

from cafno_utils.data.fields import Draws
from cafno_utils.data.pdes.problem import Problem
from cafno_utils.modes import Grid
from cafno_utils.options import Count, NonNegative, Positive, Real

SOURCE, RADIUS = (0.3, 0.4), 0.07
MAX_TERMS = 64  # the matrix then takes 256 MiB


@dataclass(frozen=True, kw_only=True)
class Helmholtz(Problem):
    alpha: Real = 3.0
    contrast: NonNegative = 0.1
    omega: Positive = 15.0
    damping: Positive = 0.1
    terms: Annotated[Count, Field(le=MAX_TERMS)] = 20

    slow = True
    corner = 2.0
    cutoffs: ClassVar = {2: 7}

    def draw(self, draws: Draws, grid: Grid) -> Tensor:
        g = self.field(draws, tuple(2 * (n - 1) for n in grid))  # the room is a quarter of a torus
        return torch.exp(self.contrast * g[..., : grid[0], : grid[1]])

    def solve(self, inputs: Tensor) -> Tensor:
        """The integrals are sums over the inputs' own grid."""
        if min(inputs.shape[2:]) < self.terms + 2:
            raise ValueError(f"{self.terms} terms need {self.terms + 2} points an axis, or more")
        return self._on(inputs.shape[2:], self._coefficients(inputs))

    def sample(self, draws: Draws, grid: Grid) -> tuple[Tensor, Tensor]:
        points = 2 * self.terms + self.reach(2) + 1  # enough to integrate a product of three waves
        c = self.draw(draws, (points, points))
        return self.draw(draws, grid), self._on(grid, self._coefficients(c))

    def _sines(self, n: int, like: Tensor) -> Tensor:
        """(terms, n): the orthonormal sines, at n points from wall to wall."""
        x = _points(n, like)
        half_waves = torch.arange(1, self.terms + 1).to(x)
        return math.sqrt(2) * torch.sin(math.pi * torch.outer(half_waves, x))

    def _on(self, grid: Grid, U: Tensor) -> Tensor:
        sx, sy = (self._sines(n, U) for n in grid)
        return sx.T @ torch.stack([U.real, U.imag], 1) @ sy

    def _coefficients(self, c: Tensor) -> Tensor:
        """(samples, terms, terms), complex."""
        half_waves = self.omega / float(c.min()) / math.pi  # the most that fit across the room
        if self.terms < 2 * half_waves:
            raise ValueError(
                f"omega={self.omega:g} needs terms={math.ceil(2 * half_waves)} or more at this "
                f"contrast, and the limit is {MAX_TERMS}"
            )
        products, sources = [], []
        for n, centre in zip(c.shape[2:], SOURCE, strict=True):
            s, x = self._sines(n, c), _points(n, c)
            products.append((s[:, None] * s).flatten(0, 1) / (n - 1))
            spot = torch.exp(-(((x - centre) / RADIUS) ** 2) / 2) / (math.tau**0.5 * RADIUS)
            sources.append(s @ spot / (n - 1))
        k2 = (math.pi * torch.arange(1, self.terms + 1).to(c)) ** 2
        laplacian, f = (k2[:, None] + k2).flatten(), torch.outer(*sources).flatten() + 0j
        solutions = []
        for speed in c[:, 0]:  # one at a time, since each has a large matrix of its own
            mass = (products[0] @ speed**-2 @ products[1].T).view([self.terms] * 4)
            mass = mass.transpose(1, 2).reshape(len(f), len(f))
            A = -(self.omega**2) * (1 + 1j * self.damping) * mass
            A.diagonal().add_(laplacian)
            solutions.append(torch.linalg.solve(A, f))
        return torch.stack(solutions).unflatten(1, (self.terms, self.terms))


def _points(n: int, like: Tensor) -> Tensor:
    return torch.linspace(0, 1, n, dtype=torch.float64, device=like.device)
