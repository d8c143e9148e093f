"""Pairs that stay in their file until they are asked for."""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from cafno_utils.data.pairs import Pairs
from cafno_utils.data.read.agreement import follow_model
from cafno_utils.data.read.array import Contradiction
from cafno_utils.data.read.axes import FEW, SPACE
from cafno_utils.data.read.groups import time_blocks
from cafno_utils.data.read.keys import Keys, find_arrays
from cafno_utils.data.read.limits import require_memory
from cafno_utils.data.read.naming import Time, frame_of, name_fields
from cafno_utils.data.read.sides import Side, Windows
from cafno_utils.data.read.slots import feedback_of, imaginary_channels, slots
from cafno_utils.data.read.spool import Spool
from cafno_utils.data.read.times import alike, intervals, spacing
from cafno_utils.data.samples import About, Samples
from cafno_utils.options import Count, checked, known_options
from cafno_utils.progress import bar, note

SIDES = ("inputs", "targets")
SLAB_VALUES = 2**23  # read at one time: few reads matter where samples are not stored together


class Source(Samples):
    """Like `load`, but the values stay in the file: `analyze` and `fit` read a few at a time.

    The last two options serve the commands. `like` is the layout of a model's training file.
    """

    @known_options
    def __init__(
        self,
        path: Any,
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
        like: dict[str, Any] | None = None,
    ) -> None:
        for name, value in {"slide": slide, "stride": stride, "samples": samples}.items():
            checked(f"--{name}", value, Count | None)
        keys = [inputs] if inputs_only else [inputs, targets]
        found, self.paths = find_arrays(path, keys)
        self.sides = name_fields(found, axes, [input_time, target_time], like or {})
        if like:
            follow_model(self.sides, like)
        fields = [field for side in self.sides for field in side]
        self.channels = tuple(sum(field.channels for field in side) for side in self.sides)

        self.widest = max(fields, key=lambda field: (len(field.space), bool(field.array.dims)))
        space, dropped = self.widest.space, drop_endpoint or ""
        if not space and like:  # parameters alone say nothing of the grid
            sizes = np.add(like["stored"], like["dropped"]).tolist()
            space = dict(zip(SPACE, sizes, strict=False))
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
        require_memory(8 * self.values, f"one sample on grid {self.grid}", "use a larger --stride")
        self._readers = [Side(*side, self.grid) for side in zip(SIDES, self.sides, strict=False)]
        self.layout: dict[str, Any] = {
            "stored": [int(n) - (a in dropped) for a, n in space.items()],
            "stride": int(stride),
            "dropped": [a in dropped for a in space],
        } | {
            name: [field.facts for field in side]
            for name, side in zip(SIDES, self.sides, strict=False)
        }
        if frame := frame_of(self.widest):
            self.layout["frame"] = frame
        self.times = next((f.times for f in fields if f.times is not None), None)
        self.layout["spacing"] = step = spacing(self.times)
        if step and step < 0:
            raise Contradiction(f"time runs backwards in {self.widest.found.path}: sort it first")
        imaginary = tuple(map(imaginary_channels, self.sides))
        self.about = About(
            self.layout, imaginary, None if inputs_only else feedback_of(*self.sides)
        )
        note(str(self))

    def __len__(self) -> int:
        return self.count

    def _read(self, samples: range, shifts: range, first: int) -> list[Tensor]:
        windows = Windows([f for side in self.sides for f in side], samples, shifts, self.cuts)
        return [side.read(windows, first, self.count - first) for side in self._readers]

    def slabs(self, size: int) -> Iterator[list[Tensor]]:
        """Each side's fields in order, at most `size` pairs at a time."""
        windows = len(self.shifts)
        samples, step = range(math.ceil(self.count / windows)), max(1, size // windows)
        for n in samples[::step]:
            for w in range(0, min(windows, self.count - n * windows), size):
                yield self._read(samples[n : n + step], self.shifts[w : w + size], n * windows + w)

    def batches(self) -> Iterator[tuple[Tensor, ...]]:
        size, windows = max(1, SLAB_VALUES // self.values), len(self.shifts)
        for field in (field for side in self.sides for field in side):
            if field.length("n") > 1:
                field.stage("n", max(1, size // windows), math.ceil(self.count / windows))
            elif windows > size:
                field.stage("t", size * self.shifts.step, self.count * self.shifts.step)
        with bar(total=self.count, unit="sample", delay=2, leave=False, disable=None) as shown:
            for slab in self.slabs(size):
                yield from zip(*(side.split(self.batch_size) for side in slab), strict=True)
                shown.update(len(slab[0]))

    @property
    def record(self) -> np.dtype:
        """The types and shapes of one pair."""
        sides = zip(self._readers, self.channels, strict=True)
        return np.dtype([("", side.dtype, (channels, *self.grid)) for side, channels in sides])

    def names(self, side: int) -> list[str]:
        """One for each channel of the inputs (0) or the targets (1)."""
        return [name for field in self.sides[side] for name in field.names]

    def unchanged(self) -> dict[int, int]:
        """For each target channel, the input channel with the same field at its latest time."""
        inputs, targets = ([(identity, c) for identity, _, c in slots(side)] for side in self.sides)
        latest = {field: channel for channel, field in enumerate(inputs)}
        return {c: latest[field] for c, field in enumerate(targets) if field in latest}

    def fields(self) -> list[Tensor]:
        """Each side, whole and in memory."""
        require_memory(
            self.count * self.record.itemsize,
            f"loading {self.count:,} samples on grid {self.grid}",
            "take fewer with --samples or a coarser grid with --stride",
        )
        # One read, rounded up to whole trajectories: a v7.3 file is decompressed for every read.
        windows = len(self.shifts)
        return next(self.slabs(self.count + windows * (self.count > windows)))

    def _pairs(self) -> Pairs:
        inputs, targets = self.fields()
        return Pairs.of_checked(inputs, targets, None, self.about)

    def unsplit(self) -> Pairs:
        """All of it in memory, for a use that needs no split, and so no blocks of time."""
        return self._pairs()[~self.across_gaps()]

    def pairs(self) -> Pairs:
        """All of it in memory, grouped so that no split parts the pairs of a trajectory."""
        return self._grouped(self._pairs())

    @cached_property
    def _spool(self) -> Spool:
        return self._grouped(Spool(self, self.record))

    def __getitem__(self, samples: Any) -> Spool:
        """The samples that `load` would give at this index, but on disk."""
        return self._spool[samples]

    def split(self, *fractions: float, seed: int = 0) -> tuple[Any, ...]:
        return self._spool.split(*fractions, seed=seed)

    def across_gaps(self) -> Tensor:
        """For each pair that `slide` makes, whether its times are not evenly spaced."""
        steps = [t for side in self.sides for f in side if "t" in f.axes for t in f.steps]
        if len(self.shifts) < 2 or not self.layout["spacing"] or self.times is None:
            return torch.zeros(self.count, dtype=torch.bool)
        gaps = np.cumsum([0, *~alike(intervals(self.times), self.layout["spacing"])])
        across = gaps[np.add(self.shifts, max(steps))] > gaps[np.add(self.shifts, min(steps))]
        if across.mean() > 0.5:
            raise ValueError(f"{self.widest.found.path} has uneven time steps: resample it first")
        return torch.from_numpy(np.resize(across, self.count))

    def _grouped[S: Samples](self, data: S) -> S:
        labels = time_blocks(self.count, len(self.shifts), self.overlap)
        reasons = {
            "because they span a gap in time": self.across_gaps(),
            "so that blocks of a trajectory share no time step": labels < 0,
        }
        for why, unwanted in reasons.items():
            if unwanted.any():
                note(f"{'note':<8} {int(unwanted.sum())} pairs left out, {why}")
                labels = labels.masked_fill(unwanted, -1)
        if not (kept := labels >= 0).all():
            data = data[kept]
        groups = labels[kept]
        data.groups = groups if len(groups.unique()) < len(groups) else None
        return data

    def __str__(self) -> str:
        lines = [
            f"{name:<8} {field}"
            for name, side in zip(SIDES, self.sides, strict=False)
            for field in side
        ]
        shapes = " -> ".join(str((self.count, c, *self.grid)) for c in self.channels)
        lines.append(f"{'read as':<8} {shapes} (samples, channels, *grid)")
        if min(self.grid) <= FEW:
            lines.append(f"{'note':<8} if the short grid axis holds channels, name it c in --axes")
        return "\n".join(lines)
