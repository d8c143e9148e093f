"""Stored arrays seen as fields: named axes, chosen time steps, and one grid."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from cafno_utils.data.pairs import EXACT_INTEGERS
from cafno_utils.data.read.axes import SPACE, parse, plain, suggest
from cafno_utils.data.read.containers import reading
from cafno_utils.data.read.keys import Found

Time = int | str | slice | None
TIME_OPTIONS = ("--input-time", "--target-time")


def _steps(time: Time, count: int, option: str) -> range:
    """The steps that an index or a slice, such as -1 or "0:10", picks out of `count`."""
    try:
        if isinstance(time, str) and ":" in time:
            time = slice(*(int(part) if part else None for part in time.split(":")))
        if isinstance(time, slice):
            steps = range(count)[time]
            # Python would clip a slice that runs over the end, and silently give fewer channels.
            if steps and steps.step > 0 and max(time.stop or 0, -(time.start or 0)) <= count:
                return steps
        else:
            first = range(count)[int(str(time))]
            return range(first, first + 1)
    except (IndexError, TypeError, ValueError):
        pass
    raise ValueError(
        f"{option} must be an index or a rising slice (such as 0, -1 or 0:10) within the "
        f"{count} time steps that there are"
    )


@dataclass
class Field:
    found: Found
    axes: str
    steps: range = range(1)

    def length(self, letter: str) -> int:
        return math.prod(
            n for a, n in zip(self.axes, self.found.array.shape, strict=True) if a == letter
        )

    @property
    def space(self) -> dict[str, int]:
        return {letter: self.length(letter) for letter in SPACE if letter in self.axes}

    @property
    def channels(self) -> int:
        return len(self.steps) * self.length("c")

    @property
    def names(self) -> list[str]:
        """One for each channel."""
        times = [f", time {t}" for t in self.steps] if len(self.steps) > 1 else [""]
        parts = [f"[{c}]" for c in range(self.length("c"))] if self.length("c") > 1 else [""]
        return [f"{self.found.name}{part}{time}" for time in times for part in parts]

    @property
    def facts(self) -> dict[str, Any]:
        """What a model remembers of it."""
        steps = list(self.steps) if "t" in self.axes else None
        return {"name": self.found.name, "axes": self.axes, "steps": steps}

    @cached_property
    def needs_float64(self) -> bool:
        """Wide integers are judged by their first row, with room for larger ones later."""
        array = self.found.array
        if array.dtype.kind not in "iu" or array.dtype.itemsize < 4:
            return array.dtype.itemsize > 4
        with reading(self.found.path):
            row = array.read((slice(1), *[slice(None)] * (len(array.shape) - 1)))
        return bool(np.abs(row.astype(float)).max() > EXACT_INTEGERS / 256)

    def read(self, samples: range, shifts: range, space: dict[str, slice]) -> np.ndarray:
        """(samples, shifts in time, channels, *grid), of length 1 along any axis that it lacks."""

        def block(steps: range) -> np.ndarray:
            cuts = space | {
                a: slice(r[0], r[-1] + 1, r.step) for a, r in (("n", samples), ("t", steps))
            }
            with reading(self.found.path):
                values = self.found.array.read(tuple(cuts.get(a, slice(None)) for a in self.axes))
            if values.dtype.kind == "c":
                raise ValueError(f"{self} is complex: give real and imaginary parts as two keys")
            lengths = dict(zip(self.axes, values.shape, strict=True))
            order = sorted(range(values.ndim), key=lambda i: "ntcxyz".index(self.axes[i]))
            n, t, *grid = (lengths.get(a, 1) for a in ("n", "t", *space))
            return values.transpose(order).reshape(n, t, -1, *grid)

        if len(shifts) == 1 or "t" not in self.axes:
            steps = self.steps
            values = block(range(steps.start + shifts[0], steps.stop + shifts[0], steps.step))
            return values.reshape(len(values), 1, -1, *values.shape[3:])
        moved = (range(t + shifts.start, t + shifts.stop, shifts.step) for t in self.steps)
        return np.ma.concatenate([block(steps) for steps in moved], axis=2)

    def __str__(self) -> str:
        first, last = self.steps[0], self.steps[-1]
        steps = f", time {first}" + f" to {last}" * (last > first) if "t" in self.axes else ""
        where = f"{self.found.path.name}:{self.found.key}"
        return f"{where} {self.found.array.shape} as {self.axes}{steps}"


def _values(side: list[Field]) -> list[tuple[object, ...]]:
    return [(field.found.path, field.found.key, field.axes, field.steps) for field in side]


def name_fields(found: list[list[Found]], axes: str | None, times: list[Time]) -> list[list[Field]]:
    """Name every axis and pick the time steps, or say which option is missing."""
    arrays = [item for side in found for item in side]
    shapes = [item.array.shape for item in arrays]
    listed = ", ".join(dict.fromkeys(f"{item.key} {item.array.shape}" for item in arrays))

    def unsettled(problem: str, timed: bool = False) -> ValueError:
        options = suggest(shapes, timed) if len(found) > 1 else ""
        advice = f"for example {options}" if options else "with --axes (letters n, t, c, x, y, z)"
        return ValueError(f"{problem}; if an axis is time or channels, name it: {advice}")

    words = parse(axes)
    unused = [word for word in words if len(word) not in map(len, shapes)]
    if unused and len(found) > 1:  # when only inputs are read, the targets' word may be spare
        raise ValueError(f"--axes {unused[0]} has {len(unused[0])} letters, unlike any of {listed}")

    sides: list[list[Field]] = []
    for side, (items, time, option) in enumerate(zip(found, times, TIME_OPTIONS, strict=False)):
        sides.append([])
        for item in items:
            shape = item.array.shape
            given = [word for word in words if len(word) == len(shape)]
            word = given[-side] if given else item.array.axes
            if word is None and (word := plain(shape)) is None:
                raise unsettled(f"{item.key} {shape} is not samples on a 1D, 2D or 3D grid")
            field = Field(item, word)
            if "t" in word and time is not None:
                field.steps = _steps(time, field.length("t"), f"{option} {time}")
            elif field.length("t") > 1:
                raise ValueError(
                    f"{item.key} has {field.length('t')} time steps: choose with {option}, as in "
                    "--input-time 0 --target-time -1, or --input-time 0 --target-time 1 --slide 1"
                )
            sides[-1].append(field)
        if time is not None and not any("t" in field.axes for field in sides[-1]):
            raise unsettled(f"{option} needs a time axis among {listed}", timed=side == 0)

    fields = [field for side in sides for field in side]
    space = max((field.space for field in fields), key=len)
    for field in fields:
        # A number per sample, or a field that its file calls constant along an axis, is repeated.
        repeats = not field.space or field.found.array.axes is not None
        if not (field.space == space or (repeats and field.space.items() <= space.items())):
            raise unsettled(f"the arrays must share a grid, but they are {listed}")
    if not space:
        raise ValueError(f"{listed}: no axis is space (x, y or z); name the axes with --axes")
    if len({field.length("n") for field in fields if "n" in field.axes}) > 1:
        raise ValueError(
            f"the arrays hold unequal numbers of samples: {listed}; if samples are not the first "
            "axis, name the axes, as in --axes xn"
        )
    if len(sides) > 1 and _values(sides[0]) == _values(sides[1]):
        raise unsettled(
            f"inputs and targets are the same values of {listed}: give --targets another key or "
            "file, or --target-time another step",
            timed=True,
        )
    return sides
