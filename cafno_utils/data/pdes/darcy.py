"""Darcy flow on the unit square: -∇·(a∇u) = 1, with u = 0 on the boundary.

a → u, in 2D, on a grid that includes the boundary. a is `high` where a draw of N(0, (-Δ + 9)⁻²),
a cosine series, is positive and `low` elsewhere.

Five-point differences with arithmetic face averages, on the coarsest refinement of the grid that
has `solve_grid` points an axis, then strided: 85² is solved at 169², and the FNO paper's data is
`solve_grid=421`. The jumps in a make this first-order, so targets depend slightly on that grid.
"""

import math
from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor
from torch.nn.functional import pad

from cafno_utils.data.fields import Draws, lattice
from cafno_utils.data.pdes.problem import Problem
from cafno_utils.modes import Grid
from cafno_utils.options import Points, Positive, Real

CHUNK = 2**17  # points solved at once: more would fall out of the cache
MAX_POINTS, MAX_CONTRAST = 2049, 1e4


def solve_darcy(a: Tensor, f: Tensor | float = 1.0, tolerance: float = 1e-7) -> Tensor:
    """u for coefficients a (N, nx, ny), by conjugate gradients. An array f is the interior's.

    The preconditioner is the inverse Laplacian, by sine transforms, which leaves a condition number
    of at most max a / min a on any grid. It need not be exact, so it runs in float32.
    """
    a = a / (scale := a.amax((1, 2), keepdim=True))
    nx, ny = a.shape[1] - 1, a.shape[2] - 1
    ax = (a[:, 1:, 1:-1] + a[:, :-1, 1:-1]) * nx**2 / 2
    ay = (a[:, 1:-1, 1:] + a[:, 1:-1, :-1]) * ny**2 / 2
    (sx, ex), (sy, ey) = _sine_basis(nx, a.device), _sine_basis(ny, a.device)
    inverse = 1 / (ex[:, None] + ey)

    def dot(x: Tensor, y: Tensor) -> Tensor:
        return (x * y).sum((1, 2), keepdim=True)

    r = torch.zeros_like(a[:, 1:-1, 1:-1]) + f
    u, p, last, goal = torch.zeros_like(r), torch.zeros_like(r), torch.ones_like(scale), None
    for _ in range(2000):
        z = (sx @ ((sx @ r.float() @ sy) * inverse) @ sy).to(r)
        rz = dot(r, z)
        goal = tolerance**2 * rz if goal is None else goal
        if (done := rz <= goal).all():
            return pad(u / scale, (1, 1, 1, 1))
        p = z.addcmul_(p, torch.where(done, 0, rz / last))
        q = pad(p, (1, 1, 1, 1))
        div = (ax * q[:, :, 1:-1].diff(dim=1)).diff(dim=1).add_((ay * q[:, 1:-1].diff()).diff())
        # A finished sample stands still, so that it does not depend on the rest of its batch.
        step, last = torch.where(done, 0, -rz / dot(p, div)), rz
        u.addcmul_(step, p)
        r.addcmul_(step, div)
    raise ValueError("conjugate gradients did not converge: a must be positive, of lower contrast")


def _sine_basis(cells: int, device: torch.device) -> tuple[Tensor, Tensor]:
    """Eigenvectors and eigenvalues of minus the second difference with zero ends."""
    j = torch.arange(1, cells, dtype=torch.float64, device=device)
    vectors = math.sqrt(2 / cells) * torch.sin(j[:, None] * j * math.pi / cells)
    return vectors.float(), ((2 * cells * torch.sin(j * math.pi / (2 * cells))) ** 2).float()


@dataclass(frozen=True, kw_only=True)
class Darcy(Problem):
    alpha: Real = 4.0
    high: Positive = 12.0
    low: Positive = 3.0
    solve_grid: Points = 129

    slow = True
    corner = 3 / (2 * math.pi)
    cutoffs: ClassVar = {2: 63}

    def series(self, grid: Grid) -> tuple[Tensor, Tensor, Tensor]:
        """The standard deviation of each term (j, j), and the cosines (points, j) of each axis."""
        if self.stretch != 1 and self.stretch_angle % 90:
            raise ValueError("a cosine series has no oblique stretch: use stretch_angle 0 or 90")
        terms = 2 * self.reach(2) + 1  # cos πjx has j/2 cycles
        j, _ = lattice(0, terms - 1, 2)
        deviation = (self.power(j.double() / 2) * 2.0 ** (j > 0).sum(0)).sqrt().view(terms, terms)
        x, y = (torch.linspace(0, math.pi, n, dtype=torch.float64) for n in grid)
        cx, cy = (torch.outer(z, torch.arange(terms)).cos() for z in (x, y))
        return deviation, cx, cy

    def medium(self, g: Tensor) -> Tensor:
        return torch.where(g >= 0, g.new_tensor(self.high), self.low)

    def draw(self, draws: Draws, grid: Grid) -> Tensor:
        deviation, cx, cy = (x.to(draws.device) for x in self.series(grid))
        _, order = lattice(0, len(deviation) - 1, 2)
        normal = draws.normal(0, deviation.numel())[:, order.argsort()]
        return self.medium(cx @ (deviation * normal.view(-1, 1, *deviation.shape)) @ cy.T)

    def solve(self, inputs: Tensor) -> Tensor:
        chunks = inputs[:, 0].split(max(1, CHUNK // inputs[0].numel()))
        return torch.cat([solve_darcy(a) for a in chunks])[:, None]

    def sample(self, draws: Draws, grid: Grid) -> tuple[Tensor, Tensor]:
        sx, sy = (math.ceil((self.solve_grid - 1) / (n - 1)) for n in grid)
        fine = ((grid[0] - 1) * sx + 1, (grid[1] - 1) * sy + 1)
        if max(fine) > MAX_POINTS:
            raise ValueError(f"{fine} passes {MAX_POINTS} points an axis: lower grid or solve_grid")
        if not 1 / MAX_CONTRAST <= self.high / self.low <= MAX_CONTRAST:
            raise ValueError(f"high and low must be within a factor of {MAX_CONTRAST:,.0f}")
        if self.band and 8 * self.band[0] > min(fine):
            raise ValueError(f"band {self.band} needs solve_grid={math.ceil(8 * self.band[0])}")
        parts = []
        for part in draws.split(max(1, 8 * CHUNK // math.prod(fine))):
            a, u = super().sample(part, fine)
            parts.append(torch.stack([a[..., ::sx, ::sy], u[..., ::sx, ::sy]]))
        a, u = torch.cat(parts, 1)
        return a, u
