"""A set of Fourier modes, held as signed wavenumbers so that it means the same on any grid."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
import torch
from torch import Tensor

Grid = tuple[int, ...]
MAX_MODES = 2**24


def _representatives(k: np.ndarray) -> np.ndarray:
    """Of k and -k, the one whose last non-zero component is positive."""
    last = k.shape[1] - 1 - np.argmax(k[:, ::-1] != 0, axis=1)
    return np.where(k[np.arange(len(k)), last, None] < 0, -k, k)


def _lattice(axes: Sequence[np.ndarray]) -> np.ndarray:
    return np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, len(axes))


def lowpass_order(k: np.ndarray) -> np.ndarray:
    """The order in which a growing box takes these wavenumbers."""
    return np.lexsort(((k**2).sum(1), np.abs(k).max(1)))


class ModeSet:
    """An immutable set of modes in 1, 2 or 3 dimensions.

    A real field's modes k and -k are conjugates, so they count as one mode and either names it.
    `wavenumbers` lists one of each pair, sorted; a layer's weights follow that order.
    """

    def __init__(self, wavenumbers: Any) -> None:
        if isinstance(wavenumbers, Tensor):
            wavenumbers = wavenumbers.cpu().numpy()
        try:
            k = np.asarray(wavenumbers if hasattr(wavenumbers, "shape") else list(wavenumbers))
        except (TypeError, ValueError):
            raise ValueError("wavenumbers must be a list of tuples of one length") from None
        if k.size == 0:
            raise ValueError("a mode set needs at least one mode")
        k = k[:, None] if k.ndim == 1 else k
        if k.ndim != 2 or k.shape[1] > 3:
            raise ValueError(f"wavenumbers must have shape (modes, 1, 2 or 3), not {k.shape}")
        if k.dtype.kind not in "iuf" or not (np.isfinite(k).all() and (k == k.round()).all()):
            raise ValueError("wavenumbers must be whole numbers")
        k = _representatives(k.astype(np.int64))
        k = k[np.lexsort(k.T[::-1])]
        self._k = k[np.r_[True, (k[1:] != k[:-1]).any(1)]]
        self.key = self._k.tobytes()  # with `dim`, it identifies the set

    @classmethod
    def box(cls, *sizes: int) -> "ModeSet":
        """The standard FNO's low-pass box: every k with |k_i| < sizes[i]."""
        if not 1 <= len(sizes) <= 3 or not all(isinstance(m, Integral) and m > 0 for m in sizes):
            raise ValueError(f"a box takes one to three positive whole sizes, not {sizes}")
        if (count := (math.prod(2 * m - 1 for m in sizes) + 1) // 2) > MAX_MODES:
            raise ValueError(f"a box of {sizes} has {count:,} modes; the limit is {MAX_MODES:,}")
        return cls(_lattice([np.arange(1 - m, m) for m in sizes]))

    @classmethod
    def full(cls, grid: Sequence[int]) -> "ModeSet":
        """Every distinct mode of a real field on `grid`."""
        n = np.array(grid)
        k = _lattice([np.arange(m) - (m - 1) // 2 for m in grid])
        # A Nyquist component is its own negative, so the other components pick the representative.
        free = np.where(2 * k == n, 0, k)
        return cls(k[(_representatives(free) == free).all(1)])

    @classmethod
    def lowpass(cls, count: int, grid: Sequence[int]) -> "ModeSet":
        """Exactly `count` modes of `grid`: a box, with its outermost shell partly filled."""
        k = cls.full(grid)._k
        if not 1 <= count <= len(k):
            raise ValueError(f"{count} modes asked of grid {tuple(grid)}, which has {len(k)}")
        return cls(k[lowpass_order(k)[:count]])

    @property
    def wavenumbers(self) -> Tensor:
        """Integers, (modes, dim)."""
        return torch.tensor(self._k)

    @property
    def dim(self) -> int:
        return self._k.shape[1]

    def numpy(self) -> np.ndarray:
        return self._k.copy()

    def held_by(self, grid: Sequence[int]) -> np.ndarray:
        """For each mode, whether `grid` is fine enough to represent it."""
        if len(grid) != self.dim:
            raise ValueError(f"these modes are {self.dim}D but the grid {tuple(grid)} is not")
        return (2 * np.abs(self._k) <= np.array(grid)).all(1)

    def require(self, grid: Sequence[int]) -> None:
        """Refuse a grid that is too coarse for any of the modes."""
        if not self.held_by(grid).all():
            raise ValueError(
                f"the modes reach wavenumber {tuple(np.abs(self._k).max(0).tolist())}, but the "
                f"limit on grid {tuple(grid)} is {tuple(n // 2 for n in grid)}: ask for fewer "
                "modes or use finer data"
            )

    def multiplicity(self, grid: Sequence[int]) -> np.ndarray:
        """How many of the grid's DFT coefficients each mode stands for: 2, or 1 if k ≡ -k."""
        return np.where((2 * self._k % np.array(grid) == 0).all(1), 1, 2)

    def positions(self, wavenumbers: np.ndarray) -> Tensor:
        """Where each row of `wavenumbers` stands in this set, or -1."""
        rows = _representatives(wavenumbers.astype(np.int64)).tolist()
        return torch.tensor([self._index.get(tuple(k), -1) for k in rows])

    def carry(self, values: Tensor, modes: "ModeSet") -> Tensor:
        """`values`, one for each of these modes, rearranged for `modes`: zero for any new one."""
        padded = torch.cat([values, torch.zeros_like(values[:1])])
        return padded[self.positions(modes._k)]

    def union(self, *others: "ModeSet") -> "ModeSet":
        if any(modes.dim != self.dim for modes in others):
            raise ValueError("sets of different dimensions have no union")
        return ModeSet(np.concatenate([modes._k for modes in (self, *others)]))

    @cached_property
    def _index(self) -> dict[Grid, int]:
        return {k: i for i, k in enumerate(self)}

    def __len__(self) -> int:
        return len(self._k)

    def __iter__(self) -> Iterator[Grid]:
        return map(tuple, self._k.tolist())

    def __contains__(self, k: Any) -> bool:
        return next(iter(ModeSet([k]))) in self._index

    def __or__(self, other: "ModeSet") -> "ModeSet":
        return self.union(other)

    def __le__(self, other: "ModeSet") -> bool:
        return self._index.keys() <= other._index.keys()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ModeSet) and (self.dim, self.key) == (other.dim, other.key)

    def __hash__(self) -> int:
        return hash(self.key)

    def __repr__(self) -> str:
        reach = tuple(np.abs(self._k).max(0).tolist())
        return f"ModeSet({len(self)} modes, |k| up to {reach})"
