"""One thin reader per container. Each lists a file's arrays and reads no values until asked."""

import math
import pickle
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import torch

from cafno_utils.data.missing import CONVENTIONS, decoded, packing
from cafno_utils.data.read.limits import require_memory

Index = tuple[slice, ...]
MAPPED_BYTES = 2**26  # of a .npy file, at one time


@dataclass(frozen=True)
class Array:
    shape: tuple[int, ...]
    dtype: np.dtype
    read: Callable[[Index], np.ndarray]  # takes a slice for every axis
    axes: str | None = None  # where the file itself names them
    whole: bool = False  # reading any part loads all of it

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def transposed(self) -> "Array":
        return Array(self.shape[::-1], self.dtype, lambda index: self.read(index[::-1]).T)


Listing = Iterator[tuple[str, Array]]


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn whatever a library raises on a bad file into one message."""
    try:
        yield
    except pickle.UnpicklingError:
        raise ValueError(
            f"{path} is damaged or holds pickled Python objects, which are never loaded because "
            "they can run code: save plain arrays with numpy.savez, or tensors with torch.save"
        ) from None
    except PermissionError:
        raise ValueError(f"{path} cannot be read: permission denied") from None
    except Exception as error:
        raise ValueError(
            f"{path} cannot be read: it is truncated, damaged or not a {path.suffix} file ({error})"
        ) from error


def _whole(shape: tuple[int, ...], dtype: Any, load: Callable[[], np.ndarray]) -> Array:
    once = cache(load)
    return Array(shape, np.dtype(dtype), lambda index: once()[index], whole=True)


def _header(file: Any) -> tuple[tuple[int, ...], bool, np.dtype]:
    """A NumPy stream's shape, whether it is in Fortran order, and its dtype."""
    if np.lib.format.read_magic(file) == (1, 0):
        return np.lib.format.read_array_header_1_0(file)
    return np.lib.format.read_array_header_2_0(file)


def _npy(path: Path) -> Listing:
    with path.open("rb") as file:
        shape, fortran, dtype = _header(file)
        offset = file.tell()
    if dtype.hasobject:
        raise pickle.UnpicklingError
    stored = shape[::-1] if fortran else shape

    def mapped() -> np.ndarray:
        return np.memmap(path, dtype, "r", offset, stored)

    def read(index: Index) -> np.ndarray:
        # Pages stay resident while they are mapped, so each few rows get a map of their own.
        out = np.empty(mapped()[index].shape, dtype)
        step = max(1, MAPPED_BYTES // (mapped()[index].strides[0]))
        for row in range(0, len(out), step):
            out[row : row + step] = mapped()[index][row : row + step]
        return out

    array = Array(stored, dtype, read)
    yield "array", array.transposed() if fortran else array


def _npz(path: Path) -> Listing:
    def load(name: str) -> np.ndarray:
        with np.load(path, allow_pickle=False) as archive:
            return archive[name]

    with zipfile.ZipFile(path) as archive:
        for name in archive.namelist():
            with archive.open(name) as file:
                shape, _, dtype = _header(file)
            yield name.removesuffix(".npy"), _whole(shape, dtype, partial(load, name))


def _leaves(name: str, value: Any) -> Listing:
    """The arrays inside nested dicts, lists and MATLAB structs."""
    if isinstance(value, torch.Tensor):
        value = (value.float() if value.dtype == torch.bfloat16 else value).numpy(force=True)
    if isinstance(value, np.ndarray) and value.dtype.names and value.size == 1:
        value = {field: value[field].item() for field in value.dtype.names}
    if isinstance(value, np.ndarray):
        yield name or "array", Array(value.shape, value.dtype, value.__getitem__)
    elif isinstance(value, dict | list | tuple):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _leaves(f"{name}/{key}".lstrip("/"), item)


def _torch(path: Path) -> Listing:
    if not zipfile.is_zipfile(path):
        raise ValueError(
            "it is not a zip archive. Files from before torch 1.6 are pickled Python objects, "
            "which can run code: if you trust this one, load it yourself and save it again"
        )
    return _leaves("", torch.load(path, "cpu", weights_only=True, mmap=True))


def _well_axes(dataset: h5py.Dataset) -> str | None:
    """The axes of a field of The Well, whose attributes say which ones it varies along."""
    flags = dataset.attrs
    if not {"sample_varying", "time_varying"} <= flags.keys():
        return None
    axes = "n" * bool(flags["sample_varying"]) + "t" * bool(flags["time_varying"])
    for letter, varies in zip("xyz", np.ravel(flags.get("dim_varying", [])), strict=False):
        if varies:
            axes += letter
        elif dataset.shape[len(axes) : len(axes) + 1] == (1,):
            axes += "c"  # a placeholder of length one adds no channel
    return axes.ljust(dataset.ndim, "c")


def _encoding(dataset: h5py.Dataset) -> dict[str, Any]:
    """The attributes that say how its values are packed, and which are missing."""
    attributes = {name: dataset.attrs[name] for name in CONVENTIONS if name in dataset.attrs}
    # HDF5's own fill value marks what was never written. A small one may well be a real value.
    if dataset.dtype.kind in "iuf" and not abs(float(dataset.fillvalue)) < 999:
        attributes.setdefault("_FillValue", dataset.fillvalue)
    return attributes


def _hdf5(path: Path) -> Listing:
    def read(name: str, attributes: dict[str, Any], index: Index) -> np.ndarray:
        # Opened for each read: no lock outlives it, and no chunk cache builds up.
        with h5py.File(path, "r") as file:
            stored = file[name][index]
        return decoded(stored, attributes) if attributes else stored

    with h5py.File(path, "r") as file:
        names: list[str] = []
        file.visit(names.append)
        for name in names:
            item = file[name]
            if isinstance(item, h5py.Dataset) and item.shape is not None and name[0] != "#":
                attributes = _encoding(item)
                dtype = np.result_type(item.dtype, *packing(attributes))
                values = partial(read, name, attributes)
                yield name, Array(item.shape, dtype, values, _well_axes(item))


def _matlab(path: Path) -> Listing:
    if h5py.is_hdf5(path):  # v7.3 stores every array with its axes reversed
        yield from ((name, array.transposed()) for name, array in _hdf5(path))
        return
    from scipy.io import loadmat, whosmat  # slow to import, and only v5 needs it

    def load(name: str) -> np.ndarray:
        return loadmat(path, variable_names=[name])[name]

    for name, shape, kind in whosmat(path):
        if kind == "struct":
            yield from _leaves(name, load(name))
        else:
            other = "O" if kind in ("cell", "char", "sparse") else "f4"
            yield name, _whole(shape, "f8" if kind == "double" else other, partial(load, name))


READERS = {
    ".mat": _matlab,
    ".h5": _hdf5,
    ".hdf5": _hdf5,
    ".npz": _npz,
    ".npy": _npy,
    ".pt": _torch,
    ".pth": _torch,
}


def list_arrays(path: Path) -> dict[str, Array]:
    if not path.is_file():
        raise ValueError(f"{path} is a folder" if path.is_dir() else f"there is no file {path}")
    if path.suffix.lower() not in READERS:
        raise ValueError(f"{path} has an unknown suffix; the known ones are {', '.join(READERS)}")
    with reading(path):
        return dict(READERS[path.suffix.lower()](path))


def require_readable(array: Array, name: str) -> None:
    if array.dtype.kind not in "biufc":
        kind = "Python objects, cells or text" if array.dtype.hasobject else array.dtype
        raise ValueError(f"{name} must be an array of real numbers, not of {kind}")
    if not array.size:
        raise ValueError(f"{name} is empty: its shape is {array.shape}")
    if array.whole:
        what = f"{name} {array.shape}, which this format can only load whole,"
        require_memory(array.size * array.dtype.itemsize, what, "save it as HDF5 or .npy")
