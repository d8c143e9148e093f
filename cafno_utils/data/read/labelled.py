"""NetCDF, Zarr and xarray's own objects, whose dimensions have names."""

import importlib
import re
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from cafno_utils.data.missing import CONVENTIONS, declares_missing, decoded, packing
from cafno_utils.data.read.array import Array, Index, Listing, Unreadable, described, rows
from cafno_utils.data.read.times import as_dates, can_be_times
from cafno_utils.storage import missing_extra

# What a dimension is, by its name, its standard name, its `axis` or its units. The first wins.
ROLES = {
    "t": r"t|nt|(.*_)?times?(_.*)?|.*step|date|year|month|day|frame|.* since .*",
    "n": r"n|(.*_)?(sample|member|run|realization|ensemble|case|batch|trajectory|sim)s?(_id)?"
    r"|number|ens|seed|simulation|experiment",
    "c": r"c|(channel|component|variable|field|param|parameter)s?|species|var|band",
    "level": r"(.*_)?([pz]?lev|level|depth|height|altitude|pressure)s?|depth[tuvw]|isobaric.*",
    "x": r"n?[xyz]|r?(lat|lon)|.*(latitude|longitude)|degrees?_(north|east)",
}
CLASSIC = (b"CDF\x01", b"CDF\x02")  # how NetCDF 3 files begin


def needs(*modules: str) -> Any:
    """xarray, if it and these modules are installed."""
    try:
        xarray, *_ = map(importlib.import_module, ("xarray", *modules))
    except ImportError:
        raise Unreadable(str(missing_extra("NetCDF or Zarr", "xarray"))) from None
    return xarray


def is_labelled(data: Any) -> bool:
    xarray = sys.modules.get("xarray")  # whoever has such an object has imported it
    return xarray is not None and isinstance(data, xarray.Dataset | xarray.DataArray)


def is_zarr(path: Path) -> bool:
    return any((path / name).is_file() for name in ("zarr.json", ".zgroup", ".zarray"))


def _role(name: str, coordinate: Any) -> str | None:
    attrs = {} if coordinate is None else coordinate.attrs
    if coordinate is not None and coordinate.dtype.kind in "MmO" and can_be_times(coordinate):
        return "t"
    for clue in (name, *(attrs.get(key, "") for key in ("standard_name", "axis", "units"))):
        for role, pattern in ROLES.items():
            if re.fullmatch(pattern, str(clue), re.IGNORECASE):
                return role
    return None


def _axes(sizes: dict[str, int], coords: dict[str, Any]) -> str | None:
    """A letter for each dimension, or None if they cannot be told apart.

    Levels are channels, unless there is no other space. A name that says nothing is read as a
    plain array's axis would be: samples if it is first, and otherwise space.
    """
    roles = [_role(name, coords.get(name)) for name in sizes]
    roles = [
        "c" if size == 1 and role not in ("n", "t") else role
        for role, size in zip(roles, sizes.values(), strict=True)
    ]
    if roles[:1] == [None] and "n" not in roles:
        roles[0] = "n"
    roles = [role or "x" for role in roles]
    roles = [("c" if "x" in roles else "x") if role == "level" else role for role in roles]
    if roles.count("x") > 3 or roles.count("n") > 1 or roles.count("t") > 1:
        return None
    space = iter("xyz")
    return "".join(next(space) if role == "x" else str(role) for role in roles)


def _read(dataset: Any, variable: Any, attributes: dict[str, Any], index: Index) -> np.ndarray:
    if dataset is None:  # the caller's own values, which must stay as they are
        return decoded(np.array(variable[index].values), attributes)
    with dataset:  # closed again after each read, so that no lock outlives it
        return decoded(np.require(variable[index].values, requirements="W"), attributes)


def _listing(dataset: Any, prefix: str = "", own: bool = True) -> Listing:
    coords = {str(name): as_dates(needs(), c.variable) for name, c in dataset.coords.items()}
    bounds = {c.attrs.get("bounds") for c in coords.values()}
    timed = any(_role(str(dim), coords.get(dim)) == "t" for dim in dataset.dims)
    for name, data in dataset.data_vars.items():
        if name in bounds:
            continue
        variable, own_coords = data.variable, {str(c): coords[c] for c in data.coords}
        attributes = {key: variable.attrs[key] for key in CONVENTIONS if key in variable.attrs}
        if not own:  # in memory, xarray has applied these already, and NaN is its mark for missing
            raw = "_FillValue" in attributes or packing(attributes)
            attributes = attributes if raw else {"_FillValue": np.nan}
        preferred = variable.encoding.get("preferred_chunks", {})
        array = Array(
            variable.shape,
            np.result_type(variable.dtype, *packing(attributes)),
            partial(_read, dataset if own else None, variable, attributes),
            _axes(dict(variable.sizes), own_coords),
            tuple(map(preferred.get, variable.dims, rows(variable.shape))) if own else (),
            declares=declares_missing(attributes),
            dims=tuple(map(str, variable.dims)),
            coords=own_coords,
            attrs=described(variable.attrs),
        )
        yield f"{prefix}/{name}".lstrip("/"), array if timed else _at_one_time(array)


def _at_one_time(array: Array) -> Array:
    """Give back the time axis that a selection such as `isel(time=-1)` has taken away."""
    lone = [name for name, points in array.coords.items() if not points.ndim]
    times = [name for name in lone if _role(name, array.coords[name]) == "t"]
    times = ["time"] if "time" in times else times
    if len(times) != 1 or array.axes is None:
        return array
    return replace(
        array,
        shape=(1, *array.shape),
        read=lambda index: array.read(index[1:])[None],
        axes=f"t{array.axes}",
        chunks=(),
        dims=(*times, *array.dims),
        coords=array.coords | {times[0]: array.coords[times[0]].set_dims(times[0])},
    )


def _groups(xarray: Any, path: Path, **options: Any) -> Listing:
    # `as_dates` reads the times that can be read, and `decoded` the values, as for HDF5.
    options |= {"decode_times": False, "decode_timedelta": False, "mask_and_scale": False}
    if options["engine"] == "scipy":  # NetCDF 3 has no groups
        groups = {"": xarray.open_dataset(path, cache=False, **options)}
    else:
        groups = xarray.open_groups(path, cache=False, **options)
    for prefix, dataset in groups.items():
        with dataset:
            yield from _listing(dataset, prefix)


def list_netcdf(path: Path) -> Listing:
    with path.open("rb") as file:
        classic = file.read(4) in CLASSIC
    if classic:  # the netCDF library reads zeros beyond the end of such a file, and SciPy refuses
        return _groups(needs(), path, engine="scipy")
    return _groups(needs("netCDF4"), path, engine="netcdf4", auto_complex=True)


def list_zarr(path: Path) -> Listing:
    return _groups(needs("zarr"), path, engine="zarr", consolidated=False)


def list_object(data: Any) -> Listing:
    if not hasattr(data, "data_vars"):
        data = data.to_dataset(name=data.name or "array")
    return _listing(data, own=False)
