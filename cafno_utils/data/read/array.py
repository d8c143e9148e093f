"""A stored array that has not been read yet, whatever holds it."""

import math
import pickle
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from cafno_utils.data.read.limits import require_memory

Index = tuple[slice, ...]
Shape = tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Array:
    shape: Shape
    dtype: np.dtype
    read: Callable[[Index], np.ndarray]  # takes a slice for every axis, and returns a new array
    axes: str | None = None  # where the file itself says what they are
    chunks: Shape = ()  # of the pieces that are stored together, where that matters
    whole: bool = False  # reading any part loads all of it
    declares: bool = False  # whether its file declares missing points, which are read as NaN
    alias: bool = False  # the file also has it under another name
    fault: str | None = None  # why it cannot be read
    files: tuple[Path, ...] = ()  # those that links lead to
    runs: dict[str, "Array"] = field(default_factory=dict)  # by name, if it is a stack of them
    # From a labelled file: a name for each axis, xarray's coordinates, and units and the like.
    dims: tuple[str, ...] = ()
    coords: dict[str, Any] = field(default_factory=dict)
    attrs: dict[str, str] = field(default_factory=dict)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def transposed(self) -> "Array":
        def read(index: Index) -> np.ndarray:
            return self.read(index[::-1]).T

        return replace(self, shape=self.shape[::-1], chunks=self.chunks[::-1], read=read)

    def extent(self, axis: int) -> list[float] | None:
        """The first and the last coordinate along an axis, unless they only count its points."""
        points = self.coords.get(self.dims[axis]) if self.dims else None
        if points is None or points.ndim != 1 or points.dtype.kind not in "iuf":
            return None
        counts = points.values[0] in (0, 1) and (np.diff(points.values) == 1).all()
        return None if counts else [float(points.values[0]), float(points.values[-1])]

    def require_readable(self, name: str) -> None:
        if self.fault:
            raise ValueError(self.fault)
        for run, array in self.runs.items():
            array.require_readable(run)
        if self.dtype.kind not in "biufc":
            kind = "Python objects, cells or text" if self.dtype.hasobject else self.dtype
            raise ValueError(f"{name} must be an array of numbers, not of {kind}")
        if not self.size:
            raise ValueError(f"{name} is empty: its shape is {self.shape}")
        if self.whole:
            what = f"{name} {self.shape}, which this format can only load whole,"
            require_memory(self.size * self.dtype.itemsize, what, "save it as HDF5 or .npy")


Listing = Iterator[tuple[str, Array]]


def unreadable(fault: str) -> Array:
    """Stands for an array that should be there. It is an error only if it is asked for."""
    return Array((), np.dtype("O"), np.empty(()).__getitem__, fault=fault)


def described(attributes: Any) -> dict[str, str]:
    """Those of a file's attributes that say what an array is."""
    found = {
        key: attributes[key] for key in ("units", "long_name", "standard_name") if key in attributes
    }
    return {
        key: text.decode("latin-1") if isinstance(text, bytes) else str(text)
        for key, text in found.items()
    }


def rows(shape: Shape) -> Shape:
    """The chunks of an array that is stored in one piece, with its last axis varying fastest."""
    return (*[1] * len(shape[:-1]), *shape[-1:])


class Contradiction(ValueError):
    """The file was understood, and does not agree with a model or with another file."""


class Unreadable(ValueError):
    """Its message names the file and the cause."""


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn whatever a library raises on a bad file into one message."""
    try:
        yield
    except (Unreadable, MemoryError):
        raise
    except pickle.UnpicklingError:
        raise Unreadable(
            f"{path} is damaged or holds pickled Python objects, which are never loaded because "
            "they can run code: save plain arrays with numpy.savez, or tensors with torch.save"
        ) from None
    except PermissionError:
        raise Unreadable(f"{path} cannot be read: permission denied") from None
    except Exception as error:
        raise Unreadable(
            f"{path} cannot be read: it is truncated, damaged or not a {path.suffix} file ({error})"
        ) from error


def require_length(promised: int, found: int) -> None:
    if not 0 <= promised <= found:
        raise ValueError(f"its header promises {promised:,} bytes, and there are {found:,}")
