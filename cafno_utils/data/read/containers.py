"""One thin reader per container. Each lists a file's arrays and reads no values until asked."""

import math
import pickle
import struct
import zipfile
import zlib
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import torch

from cafno_utils.data.read.array import Array, Index, Listing, reading, require_length, rows
from cafno_utils.data.read.hdf5 import list_hdf5
from cafno_utils.data.read.labelled import is_zarr, list_netcdf, list_zarr

MAPPED_BYTES = 2**26  # of a .npy file, at one time
MAT_HEADER, MAT_COMPRESSED, MAT_COMPLEX = 128, 15, 0x800  # from the format's specification


def _whole(shape: tuple[int, ...], dtype: Any, load: Callable[[], np.ndarray]) -> Array:
    once = cache(load)
    return Array(shape, np.dtype(dtype), lambda index: np.array(once()[index]), whole=True)


def _header(file: Any, length: int) -> tuple[tuple[int, ...], bool, np.dtype]:
    """A NumPy stream's shape, whether it is in Fortran order, and its dtype."""
    first = np.lib.format.read_magic(file) == (1, 0)
    read = np.lib.format.read_array_header_1_0 if first else np.lib.format.read_array_header_2_0
    shape, fortran, dtype = read(file)
    if not dtype.hasobject:
        require_length(math.prod(shape) * dtype.itemsize, length - file.tell())
    return shape, fortran, dtype


def _npy(path: Path) -> Listing:
    with path.open("rb") as file:
        shape, fortran, dtype = _header(file, path.stat().st_size)
        offset = file.tell()
    if dtype.hasobject:
        raise pickle.UnpicklingError
    stored = shape[::-1] if fortran else shape

    def mapped() -> np.ndarray:
        return np.memmap(path, dtype, "r", offset, stored)

    def read(index: Index) -> np.ndarray:
        cut = tuple(len(range(n)[part]) for n, part in zip(stored, index, strict=True))
        if cut == stored:
            return np.fromfile(path, dtype, math.prod(stored), offset=offset).reshape(stored)
        # Pages stay resident while they are mapped, so each few rows get a map of their own.
        out = np.empty(cut, dtype)
        step = max(1, MAPPED_BYTES // (mapped()[index].strides[0]))
        for row in range(0, len(out), step):
            out[row : row + step] = mapped()[index][row : row + step]
        return out

    array = Array(stored, dtype, read, chunks=rows(stored))
    yield "array", array.transposed() if fortran else array


def _npz(path: Path) -> Listing:
    def load(name: str) -> np.ndarray:
        with np.load(path, allow_pickle=False) as archive:
            return archive[name]

    with zipfile.ZipFile(path) as archive:
        for entry in archive.infolist():
            with archive.open(entry) as file:
                shape, _, dtype = _header(file, entry.file_size)
            name = entry.filename
            yield name.removesuffix(".npy"), _whole(shape, dtype, partial(load, name))


def _leaves(name: str, value: Any) -> Listing:
    """The arrays inside nested dicts, lists and MATLAB structs."""
    if isinstance(value, torch.Tensor):
        value = (value.float() if value.dtype == torch.bfloat16 else value).numpy(force=True)
    if isinstance(value, np.ndarray) and value.dtype.names and value.size == 1:
        value = {field: value[field].item() for field in value.dtype.names}
    if isinstance(value, np.ndarray):
        yield name or "array", Array(value.shape, value.dtype, lambda i: np.array(value[i]))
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


def _complex_flags(path: Path) -> Iterator[bool]:
    """For each variable of a v5 file, whether it is complex. SciPy's listing does not say, and it
    ends in silence where a file was cut short."""
    with path.open("rb") as file:
        order = {b"IM": "<", b"MI": ">"}.get(file.read(MAT_HEADER)[-2:])  # v4 has neither
        while order and (tag := file.read(8)):
            kind, length = struct.unpack(f"{order}II", tag)
            require_length(end := file.tell() + length, path.stat().st_size)
            start = file.read(min(length, 1024))
            if kind == MAT_COMPRESSED:
                start = zlib.decompressobj().decompress(start, 20)[8:]
            yield bool(struct.unpack_from(f"{order}I", start, 8)[0] & MAT_COMPLEX)
            file.seek(end)


def _matlab(path: Path) -> Listing:
    if h5py.is_hdf5(path):  # v7.3 stores every array with its axes reversed
        yield from ((name, array.transposed()) for name, array in list_hdf5(path))
        return
    from scipy.io import loadmat, whosmat  # slow to import, and only v5 needs it

    def load(name: str) -> np.ndarray:
        return loadmat(path, variable_names=[name])[name]

    flags = iter(list(_complex_flags(path)))
    for name, shape, kind in whosmat(path):
        dtype = np.result_type("f8" if kind == "double" else "f4", 1j if next(flags, 0) else 1)
        if kind == "struct":
            yield from _leaves(name, load(name))
        else:
            other = kind in ("cell", "char", "sparse")
            yield name, _whole(shape, "O" if other else dtype, partial(load, name))


READERS: dict[str, Callable[[Path], Listing]] = {
    ".mat": _matlab,
    ".h5": list_hdf5,
    ".hdf5": list_hdf5,
    ".nc": list_netcdf,
    ".nc3": list_netcdf,
    ".nc4": list_netcdf,
    ".cdf": list_netcdf,
    ".zarr": list_zarr,
    ".npz": _npz,
    ".npy": _npy,
    ".pt": _torch,
    ".pth": _torch,
}


def list_arrays(path: Path) -> dict[str, Array]:
    reader = list_zarr if path.is_dir() and is_zarr(path) else READERS.get(path.suffix.lower())
    if not path.exists():
        raise ValueError(f"there is no file {path}")
    if reader is None:
        raise ValueError(f"{path} has an unknown suffix; the known ones are {', '.join(READERS)}")
    if not path.is_file() and reader is not list_zarr:
        raise ValueError(f"{path} is not a regular file")
    with reading(path):
        return dict(reader(path))
