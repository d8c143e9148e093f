"""The inputs, or the targets, of some pairs: read from their fields, put together and checked."""

from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from cafno_utils.data.missing import always_nan, is_sentinel, markers
from cafno_utils.data.pairs import as_fields, as_tensor
from cafno_utils.data.read.fields import Field
from cafno_utils.data.read.runs import concatenate
from cafno_utils.modes import Grid


class Windows:
    """The pairs that `shifts` in time cut from some `samples`. A frame that several of them need
    is read once."""

    def __init__(
        self, fields: list[Field], samples: range, shifts: range, cuts: dict[str, slice]
    ) -> None:
        self.fields, self.samples, self.shifts, self.cuts = fields, samples, shifts, cuts
        self.frames: dict[object, np.ndarray] = {}

    def _times(self, field: Field) -> np.ndarray:
        return np.add.outer(self.shifts if "t" in field.axes else [0], field.steps).astype(int)

    def of(self, field: Field) -> np.ndarray:
        """(samples, shifts, channels, *grid), of length 1 along any axis that it lacks."""
        users = [self._times(other) for other in self.fields if other.identity == field.identity]
        needed, own = np.unique(np.concatenate(users, None)), self._times(field)
        if field.identity not in self.frames:
            self.frames[field.identity] = field.frames(self.samples, needed, self.cuts)
        values = self.frames[field.identity]
        if len(users) > 1 or min(own.shape) > 1:
            values = values.take(needed.searchsorted(own.ravel()), 1)
        return values.reshape(len(values), len(own), -1, *values.shape[3:])


class Side:
    """`name` is "inputs" or "targets". Its first pairs show which points are missing in all."""

    def __init__(self, name: str, fields: list[Field], grid: Grid) -> None:
        self.name, self.fields, self.grid = name, fields, grid

    @cached_property
    def dtype(self) -> np.dtype:
        return np.dtype("f8" if any(field.needs_float64 for field in self.fields) else "f4")

    def read(self, windows: Windows, first: int, most: int) -> Tensor:
        """At most `most` pairs' fields. `first` is the number of the first."""
        pairs = len(windows.samples), len(windows.shifts)
        parts = [
            self._spread(windows.of(field), (*pairs, field.channels, *self.grid))
            for field in self.fields
        ]
        values = concatenate(parts, 2)
        values = values.reshape(-1, *values.shape[2:])[:most]
        return self._checked(as_tensor(values, self.name), first)

    def _spread(self, values: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
        """The values, repeated along any axis that they lack."""
        if values.shape == shape:
            return values.astype(self.dtype, copy=False)
        return np.array(np.broadcast_to(values, shape), self.dtype, order="C")

    def _checked(self, values: Tensor, first: int) -> Tensor:
        """NaN is allowed at the holes, and wherever the file declares it."""
        declared = torch.tensor([f.array.declares for f in self.fields for _ in range(f.channels)])
        declared = declared.view(-1, *[1] * len(self.grid))
        if first == 0:
            # See `decoded` for why a NaN that is in every sample may now be Inf.
            lost = values[0].isinf() & declared
            self.lost = (lost & values.isinf().all(0) if lost.any() else lost) | markers(values)
        if self.lost.any():
            values.masked_fill_(self.lost & (values.isinf() | is_sentinel(values)), torch.nan)
        if declared.all():
            return as_fields(values, self.name, True, first)
        if first == 0:
            self.holes = always_nan(values) | declared
        return as_fields(values, self.name, self.holes, first)
