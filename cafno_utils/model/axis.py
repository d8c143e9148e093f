"""One axis of the training grid, and how fields pass between it and any other grid."""

from dataclasses import dataclass

import torch
from torch import Tensor

from cafno_utils.data.pdes.fourier import resize
from cafno_utils.spectral.boundaries import ROUND_OFF

STENCIL = 6  # points of the polynomial that interpolates; next to a wall it has four


@dataclass(frozen=True)
class Axis:
    points: int  # without a repeated endpoint
    periodic: bool
    repeats: bool = False  # whether the data had its first point again at the end
    # Between walls: the cells from each wall to its nearest point, where the data shows them.
    gaps: tuple[float | None, float | None] = (None, None)
    # Whether periodic data held plain point values, and not a series cut off to fit the grid.
    sampled: bool = False
    stored: int | None = None  # the points of a file that was read with a stride
    stride: int = 1

    def has_endpoint(self, x: Tensor, dim: int) -> bool:
        """Whether the last point of the fields `x` stands for the first."""
        m = x.shape[dim]
        if not self.periodic or m == self.points or m < 4:
            return False
        if self.repeats and m - 1 in (self.points, self.stored):
            return True
        if torch.compiler.is_compiling():  # a graph cannot depend on values
            return self.repeats
        tolerance = ROUND_OFF * (x.amax(dim) - x.amin(dim)).amax((0, *range(2, x.ndim - 1)), True)
        closes, mirrored = (
            bool(((x.select(dim, i) - x.select(dim, -1 - i)).abs() <= tolerance).all())
            for i in (0, 1)
        )
        # A field that is symmetric about the edge closes on cell centres too.
        return closes and (self.repeats or not mirrored)

    def to_training_grid(self, x: Tensor, dim: int) -> Tensor:
        return self._moved(x, dim, x.shape[dim], self.points)

    def from_training_grid(self, x: Tensor, dim: int, points: int) -> Tensor:
        return self._moved(x, dim, self.points, points)

    def _moved(self, x: Tensor, dim: int, old: int, new: int) -> Tensor:
        if old == new:
            return x
        other = old + new - self.points
        as_stored = other == self.stored
        even = not as_stored or other == self.points * self.stride
        if self.periodic and even and (new > old or not (self.sampled or as_stored)):
            return resize(x, (*x.shape[2:dim], new, *x.shape[dim + 1 :]))
        scale, shift = (1 / self.stride, 0) if as_stored else self._placement(other)
        index = torch.arange(new, dtype=x.dtype, device=x.device)
        places = index * scale + shift if new == other else (index - shift) / scale
        return interpolate(x, dim, places, self.periodic and even)

    def _placement(self, points: int) -> tuple[float, float]:
        """Point j of a grid of `points` lies at the training index scale × j + shift."""
        if self.periodic:
            return self.points / points, 0
        fewer, more = sorted((points, self.points))
        near, far = self.gaps
        if near is None or far is None:  # the counts then tell how one grid refines the other
            by_ends, known = (more - 1) % max(1, fewer - 1) == 0, far if near is None else near
            if known is None:
                near = far = 0 if by_ends else 0.5
            else:
                opposite = 1 - known if more % fewer == 0 and not by_ends else known
                near, far = (opposite, known) if near is None else (known, opposite)
        scale = (self.points - 1 + near + far) / max(0.5, points - 1 + near + far)
        return scale, near * (scale - 1)


def interpolate(x: Tensor, dim: int, places: Tensor, wraps: bool) -> Tensor:
    """The fields at fractional indices along `dim`, by Lagrange's polynomial through the nearest
    points. A whole index gives that point's own value."""
    n = x.shape[dim]
    left = places.floor() if wraps else places.floor().clamp(0, max(0, n - 2))
    nodes = [left + offset for offset in range(1 - STENCIL // 2, 1 + STENCIL // 2)]
    exists = [((node >= 0) & (node < n)) | wraps for node in nodes]
    total = x.new_zeros(())
    for i, node in enumerate(nodes):
        weight = exists[i].to(x.dtype)
        for j, other in enumerate(nodes):
            if j != i:
                weight = weight * torch.where(exists[j], (places - other) / (i - j), 1)
        values = x.index_select(dim, node.long() % n)
        total = total + values * weight.view(-1, *[1] * (x.ndim - 1 - dim))
    return total
