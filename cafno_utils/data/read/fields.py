"""A stored array seen as a field: named axes, chosen time steps, and real channels."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from cafno_utils.data.imaginary import has_imaginary_part
from cafno_utils.data.pairs import EXACT_INTEGERS
from cafno_utils.data.read.array import Array, Index, reading
from cafno_utils.data.read.axes import SPACE
from cafno_utils.data.read.keys import Found
from cafno_utils.data.read.runs import concatenate
from cafno_utils.data.read.staging import BLOCK_VALUES, staged
from cafno_utils.data.read.times import can_be_times

REREADS = 4  # of each stored chunk, from which a scratch copy is quicker


def _slices(places: np.ndarray) -> list[slice]:
    """As few as give these rising places, and no others."""
    gaps = np.diff(places)
    if len(set(gaps.tolist())) <= 1:
        return [slice(int(places[0]), int(places[-1]) + 1, int(gaps.max(initial=1)))]
    stretches = np.split(places, np.flatnonzero(gaps > 1) + 1)
    return [slice(int(stretch[0]), int(stretch[-1]) + 1) for stretch in stretches]


@dataclass
class Field:
    found: Found
    axes: str
    steps: range = range(1)
    flipped: str = ""  # the space axes that are stored the other way round
    was_complex: bool = False  # whether a model expects two parts of it, whatever its values are

    @property
    def array(self) -> Array:
        return self.found.array

    @property
    def identity(self) -> tuple[object, ...]:
        """The same for two fields that differ only in their time steps."""
        return self.found.path, self.found.key, self.axes

    def length(self, letter: str) -> int:
        return math.prod(n for a, n in zip(self.axes, self.array.shape, strict=True) if a == letter)

    @property
    def space(self) -> dict[str, int]:
        return {letter: self.length(letter) for letter in SPACE if letter in self.axes}

    @property
    def times(self) -> np.ndarray | None:
        """Those of all its steps, if the file gives them."""
        named = "t" in self.axes and self.array.dims
        dim = self.array.dims[self.axes.index("t")] if named else ""
        points: Any = self.array.coords.get(dim)
        dated = points is not None and points.ndim == 1 and can_be_times(points)
        return points.values if dated else None

    @property
    def components(self) -> list[str]:
        """A suffix for each channel of one time step."""
        indices = [f"[{c}]" for c in range(self.length("c"))] if self.length("c") > 1 else [""]
        parts = [" (real part)", " (imaginary part)"] if self.is_complex else [""]
        return [index + part for index in indices for part in parts]

    @property
    def channels(self) -> int:
        return len(self.steps) * self.length("c") * (1 + self.is_complex)

    @property
    def names(self) -> list[str]:
        """One for each channel."""
        times = [f", time {t}" for t in self.steps] if len(self.steps) > 1 else [""]
        return [f"{self.found.name}{part}{time}" for time in times for part in self.components]

    @property
    def facts(self) -> dict[str, Any]:
        """What a model remembers of it."""
        array, steps = self.array, list(self.steps) if "t" in self.axes else None
        dims = array.dims or [f"component_{axis}" for axis in range(len(self.axes))]
        components = [[dims[i], array.shape[i]] for i, a in enumerate(self.axes) if a == "c"]
        facts: dict[str, Any] = {"name": self.found.name, "axes": self.axes, "steps": steps}
        facts |= {"named": self.axes == array.axes and bool(array.dims), "attrs": array.attrs}
        return facts | {"components": components, "complex": self.is_complex}

    @property
    def is_complex(self) -> bool:
        return self.was_complex or (self.array.dtype.kind == "c" and self._has_imaginary_part)

    @cached_property
    def _has_imaginary_part(self) -> bool:
        """Judged on the whole array, since a complex field may start from a real one."""
        shape, chunks = self.array.shape, self.array.chunks or self.array.shape
        axis = int(np.argmax(np.divide(shape, chunks)))  # along which it is cheap to cut
        step = max(1, BLOCK_VALUES * shape[axis] // self.array.size)
        cuts = [slice(1), *(slice(start, start + step) for start in range(0, shape[axis], step))]
        return has_imaginary_part(self._cut(axis, cut) for cut in cuts)

    @cached_property
    def needs_float64(self) -> bool:
        """Wide integers are judged by their first row, with room for larger ones later."""
        dtype = self.array.dtype
        if dtype.kind not in "iu" or dtype.itemsize < 4:
            return dtype.itemsize > (8 if dtype.kind == "c" else 4)
        return bool((np.abs(self._cut(0, slice(1)).astype(float)) > EXACT_INTEGERS / 256).any())

    def _cut(self, axis: int, cut: slice) -> np.ndarray:
        return self._stored(tuple(cut if i == axis else slice(None) for i in range(len(self.axes))))

    def _stored(self, index: Index) -> np.ndarray:
        with reading(self.found.path):
            return self.array.read(index)

    def stage(self, letter: str, at_a_time: int, total: int) -> None:
        """Get ready for `total` places along an axis to be read, so many `at_a_time`."""
        if letter in self.axes and self.array.chunks:
            axis = self.axes.index(letter)
            if min(self.array.chunks[axis], total) >= REREADS * at_a_time:
                copy = staged(self.array, axis, self._stored)
                self.found = self.found._replace(array=copy)

    def as_stored(self, space: dict[str, slice]) -> dict[str, slice]:
        """The same points of each axis, counted in the direction of the file."""
        cuts = dict(space)
        for letter in self.flipped:
            (cuts[letter],) = _slices(np.arange(self.length(letter))[::-1][space[letter]][::-1])
        return cuts

    def frames(self, samples: range, times: np.ndarray, space: dict[str, slice]) -> np.ndarray:
        """(samples, times, components, *grid), of length 1 along any axis that it lacks."""
        cuts = self.as_stored(space) | {"n": slice(samples[0], samples[-1] + 1)}
        indices = [
            tuple((cuts | {"t": cut}).get(letter, slice(None)) for letter in self.axes)
            for cut in _slices(times)
        ]
        return concatenate([self._arranged(self._stored(i), list(space)) for i in indices], 1)

    def _arranged(self, values: np.ndarray, space: Sequence[str]) -> np.ndarray:
        if self.flipped:
            values = np.flip(values, tuple(map(self.axes.index, self.flipped)))
        lengths = dict(zip(self.axes, values.shape, strict=True))
        order = sorted(range(values.ndim), key=lambda i: "ntcxyz".index(self.axes[i]))
        n, t, *grid = (lengths.get(letter, 1) for letter in ("n", "t", *space))
        values = values.transpose(order).reshape(n, t, -1, 1, *grid)
        parts = [values.real, values.imag] if self.is_complex else [values.real]
        return concatenate(parts, 3).reshape(n, t, -1, *grid)

    def __str__(self) -> str:
        first, last = self.steps[0], self.steps[-1]
        steps = f", time {first}" + f" to {last}" * (last > first) if "t" in self.axes else ""
        where = f"{self.found.path.name or '.'}:{self.found.key} {self.array.shape}"
        dims = f" ({', '.join(self.array.dims)})" if self.array.dims else ""
        kind = ""
        if self.array.dtype.kind == "c":
            kind = ", complex" if self.is_complex else ", real but for round-off"
        turned = f", {self.flipped} reversed" if self.flipped else ""
        return f"{where} as {self.axes or 'a number'}{dims}{steps}{kind}{turned}"
