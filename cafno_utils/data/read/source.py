"""Pairs that stay in their file until they are asked for."""

import math
from collections.abc import Iterator
from numbers import Integral
from pathlib import Path

import numpy as np
from torch import Tensor

from cafno_utils.data.pairs import BATCH_VALUES, Pairs, as_fields
from cafno_utils.data.read.axes import FEW
from cafno_utils.data.read.fields import Field, Time, name_fields
from cafno_utils.data.read.groups import merge_copies, time_blocks
from cafno_utils.data.read.keys import Keys, find_arrays
from cafno_utils.data.read.limits import require_memory
from cafno_utils.progress import note

SLAB_VALUES = 2**23  # read at one time: few reads matter where samples are not stored together


class Source:
    """A file's pairs, checked from its shapes alone. The options are those of `load`."""

    def __init__(
        self,
        path: str | Path,
        inputs: Keys = None,
        targets: Keys = None,
        *,
        axes: str | None = None,
        input_time: Time = None,
        target_time: Time = None,
        slide: int | None = None,
        stride: int = 1,
        samples: int | None = None,
        drop_endpoint: str | None = None,
        inputs_only: bool = False,
    ) -> None:
        for name, value in {"slide": slide, "stride": stride, "samples": samples}.items():
            if value is not None and not (isinstance(value, Integral) and value > 0):
                raise ValueError(f"--{name} must be a positive whole number, not {value!r}")
        keys = [inputs] if inputs_only else [inputs, targets]
        found = find_arrays(Path(path).expanduser(), keys)
        self.sides = name_fields(found, axes, [input_time, target_time])
        fields = [field for side in self.sides for field in side]
        self.paths = [field.found.path for field in fields]
        self.channels = tuple(sum(field.channels for field in side) for side in self.sides)

        space, dropped = max((field.space for field in fields), key=len), drop_endpoint or ""
        if not isinstance(dropped, str) or set(dropped) - space.keys():
            raise ValueError(f"--drop-endpoint takes letters of space axes, here {''.join(space)}")
        self.cuts = {a: slice(0, n - (a in dropped), stride) for a, n in space.items()}
        self.grid = tuple(len(range(n)[self.cuts[a]]) for a, n in space.items())
        if min(self.grid) < 2:
            raise ValueError(
                f"{fields[0]} gives grid {self.grid}, but every axis needs two points or more: "
                "use a smaller --stride, or name that axis c with --axes"
            )

        self.shifts, self.overlap = range(1), 0
        if slide is not None:
            if not (timed := [field for field in fields if "t" in field.axes]):
                raise ValueError("--slide needs a time axis: name it, as in --axes ntx")
            self.shifts = range(0, min(f.length("t") - f.steps[-1] for f in timed), slide)
            span = max(f.steps[-1] for f in timed) - min(f.steps[0] for f in timed)
            self.overlap = span // slide
        stored = max(field.length("n") for field in fields) * len(self.shifts)
        self.count = min(stored, samples or stored)
        self.values = sum(self.channels) * math.prod(self.grid)  # in one pair
        require_memory(8 * self.values, f"one sample on grid {self.grid}", "use a larger --stride")

    def __len__(self) -> int:
        return self.count

    def _read(self, samples: range, shifts: range, first: int) -> list[Tensor]:
        sides = []
        for name, side, channels in zip(("inputs", "targets"), self.sides, self.channels):  # noqa: B905
            out = np.empty((len(samples), len(shifts), channels, *self.grid), _dtype(side))
            stop = 0
            for field in side:
                start, stop = stop, stop + field.channels
                out[:, :, start:stop] = field.read(samples, shifts, self.cuts)
            values = out.reshape(-1, channels, *self.grid)[: self.count - first]
            sides.append(as_fields(values, name, first))
        return sides

    def slabs(self, size: int) -> Iterator[list[Tensor]]:
        """Each side's fields in order, at most `size` pairs at a time."""
        windows = len(self.shifts)
        samples, step = range(math.ceil(self.count / windows)), max(1, size // windows)
        for n in samples[::step]:
            for w in range(0, min(windows, self.count - n * windows), size):
                yield self._read(samples[n : n + step], self.shifts[w : w + size], n * windows + w)

    def batches(self) -> Iterator[tuple[Tensor, ...]]:
        """(inputs, targets) in order, a few at a time, in memory that does not grow with N."""
        size = max(1, BATCH_VALUES // (max(self.channels) * math.prod(self.grid)))
        for slab in self.slabs(max(1, SLAB_VALUES // self.values)):
            yield from zip(*(side.split(size) for side in slab), strict=True)

    def pairs(self) -> Pairs:
        """All of it in memory, grouped so that no split puts related samples on both sides."""
        size = sum(c * _dtype(s).itemsize for c, s in zip(self.channels, self.sides, strict=True))
        require_memory(
            size * self.count * math.prod(self.grid),
            f"loading {self.count:,} samples on grid {self.grid}",
            "take fewer with --samples or a coarser grid with --stride",
        )
        # One read, rounded up to whole trajectories: a v7.3 file is decompressed for every read.
        windows = len(self.shifts)
        ((inputs, targets),) = self.slabs(self.count + windows * (self.count > windows))
        labels = time_blocks(self.count, windows, self.overlap)
        if left_out := int((labels < 0).sum()):
            why = f"{left_out} pairs left out, so that blocks of a trajectory share no time step"
            note(f"{'note':<8} {why}")
            inputs, targets, labels = (part[labels >= 0] for part in (inputs, targets, labels))
        groups = merge_copies(inputs, labels)
        return Pairs(inputs, targets, groups if len(groups.unique()) < len(groups) else None)

    def __str__(self) -> str:
        lines = [
            f"{name:<8} {field}"
            for name, side in zip(("inputs", "targets"), self.sides, strict=False)
            for field in side
        ]
        shapes = " -> ".join(str((self.count, c, *self.grid)) for c in self.channels)
        lines.append(f"{'read as':<8} {shapes} (samples, channels, *grid)")
        if min(self.grid) <= FEW:
            lines.append(f"{'note':<8} if the short grid axis holds channels, name it c in --axes")
        return "\n".join(lines)


def _dtype(side: list[Field]) -> np.dtype:
    double = any(f.found.array.dtype.kind == "f" and f.found.array.dtype.itemsize > 4 for f in side)
    return np.dtype("f8" if double else "f4")
