"""The waves along one axis, and the points of a grid at which they are taken.

Every axis has length 1. The coefficient of the wave exp(2πi k x / period) is its integral with
the field, divided by the period, and `weights` are the quadrature of that integral.
"""

import math
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from cafno_utils.options import checked

BasisName = Literal["periodic", "ends", "centres"]


class Periodic:
    """The discrete Fourier transform."""

    def points(self, i: Any) -> Any:
        """The positions of the points i = 0 … n - 1, given as an array or a tensor."""
        return i / len(i)

    def turns(self, k: np.ndarray, n: int) -> np.ndarray:
        """The phase of each wave at each point, in whole turns."""
        return np.outer(k, np.arange(n)) % n / n

    def weights(self, n: int) -> np.ndarray:
        return np.full(n, 1 / n)

    def span(self, n: int) -> int:
        """How many wavenumbers, of either sign, n points tell apart."""
        return n


class Bounded:
    """An axis between two walls. Its waves are a little longer than it, so that the walls do not
    meet, and the field counts as zero beyond them. The points are the centres of n cells."""

    period = 1.125

    def points(self, i: Any) -> Any:
        return (i + 0.5) / len(i)

    def turns(self, k: np.ndarray, n: int) -> np.ndarray:
        return np.outer(k, self.points(np.arange(n))) / self.period

    def weights(self, n: int) -> np.ndarray:
        return np.full(n, 1 / (n * self.period))

    def span(self, n: int) -> int:
        """It is odd, since no wave but k = 0 is its own conjugate here."""
        return 2 * math.ceil(n * self.period / 2) - 1


class BoundedWithEnds(Bounded):
    """The first and last points lie on the walls."""

    def points(self, i: Any) -> Any:
        return i / max(1, len(i) - 1)

    def weights(self, n: int) -> np.ndarray:
        """Gregory's rule, of fourth order, or the trapezoid rule where there is no room for it."""
        ends, weights = (3 / 8, 7 / 6, 23 / 24) if n >= 6 else (1 / 2,), np.ones(n)
        weights[: len(ends)], weights[-len(ends) :] = ends, ends[::-1]
        return weights / (weights.sum() * self.period)

    def span(self, n: int) -> int:
        return super().span(max(1, n - 1))


BASES: dict[str, Periodic | Bounded] = {
    "periodic": Periodic(),
    "centres": Bounded(),
    "ends": BoundedWithEnds(),
}


def per_axis(bases: BasisName | Sequence[BasisName], dim: int) -> tuple[str, ...]:
    """A name for each axis, from one name for all or from a list."""
    names = checked(
        "bases", (bases,) * dim if isinstance(bases, str) else bases, tuple[BasisName, ...]
    )
    if len(names) != dim:
        raise ValueError(f"bases must name one basis, or one for each of the {dim} axes")
    return names
