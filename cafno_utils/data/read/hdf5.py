"""HDF5 files, with their links. MATLAB's v7.3 files and The Well's are of this kind."""

import os
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from cafno_utils.data.missing import CONVENTIONS, declares_missing, decoded, packing
from cafno_utils.data.read.array import Array, Index, Listing, described, rows, unreadable

MAX_ALIASES = 10**4  # a few links between groups can give one array endless names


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
    attributes = {name: dataset.attrs[name] for name in dataset.attrs if name in CONVENTIONS}
    # HDF5's own fill value marks what was never written. A small one may well be a real value.
    if dataset.dtype.kind in "iuf" and not abs(float(dataset.fillvalue)) < 999:
        attributes.setdefault("_FillValue", dataset.fillvalue)
    return attributes


def _read(path: Path, name: str, attributes: dict[str, Any], index: Index) -> np.ndarray:
    # Opened for each read: no lock outlives it, and no chunk cache builds up.
    with h5py.File(path, "r") as file:
        stored = file[name][index]
    if stored.dtype.names == ("real", "imag"):  # MATLAB's complex numbers
        return stored["real"] + 1j * stored["imag"]
    return decoded(np.asarray(stored), attributes)


def _home(dataset: h5py.Dataset) -> Path:
    """The file that holds it, which an external link makes another than the one that was opened."""
    return Path(os.fsdecode(h5py.h5f.get_name(dataset.id)))


def _array(path: Path, name: str, dataset: h5py.Dataset) -> Array:
    home, attributes, dtype = _home(dataset), _encoding(dataset), dataset.dtype
    if dtype.names == ("real", "imag"):
        dtype = np.result_type(dtype["real"], np.complex64)
    sources = dataset.virtual_sources() if dataset.is_virtual else []
    files = [home.parent / source.file_name for source in sources if source.file_name != "."]
    if lost := [file for file in files if not file.exists()]:  # HDF5 would give zeros for it
        return unreadable(f"{name} in {path} is made from {lost[0]}, which does not exist")
    return Array(
        dataset.shape,
        np.result_type(dtype, *packing(attributes)),
        partial(_read, path, name, attributes),
        _well_axes(dataset),
        dataset.chunks or rows(dataset.shape),
        declares=declares_missing(attributes),
        attrs=described(dataset.attrs),
        files=(home, *files),
    )


def _walk(group: h5py.Group, prefix: str, above: list[h5py.Group]) -> Iterator[tuple[str, Any]]:
    """Every name that leads to a dataset, or that is a link to nowhere."""
    for name in group:
        item = group.get(name)
        if not isinstance(item, h5py.Group):
            yield prefix + name, group.get(name, getlink=True) if item is None else item
        elif item not in above and name[0] != "#":  # MATLAB's own groups begin so
            yield from _walk(item, f"{prefix}{name}/", [*above, item])


def list_hdf5(path: Path) -> Listing:
    with h5py.File(path, "r") as file:
        seen, aliases = set[tuple[Path, int]](), 0
        for name, item in _walk(file, "", [file["/"]]):
            if isinstance(item, h5py.SoftLink | h5py.ExternalLink):
                target = getattr(item, "filename", item.path)
                yield name, unreadable(f"{name} in {path} links to {target}, which cannot be found")
            elif isinstance(item, h5py.Dataset) and item.shape is not None:
                identity = _home(item), h5py.h5o.get_info(item.id).addr
                if (aliases := aliases + (identity in seen)) > MAX_ALIASES + 10 * len(seen):
                    raise ValueError("its links give the same arrays too many names")
                yield name, replace(_array(path, name, item), alias=identity in seen)
                seen.add(identity)
