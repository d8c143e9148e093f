"""Predictions, in the form that their inputs had: complex again, and with their coordinates."""

import math
import re
from pathlib import Path
from typing import IO, Any

import h5py
import numpy as np
import torch
from torch import Tensor

from cafno_utils.data.read.axes import SPACE
from cafno_utils.data.read.labelled import needs
from cafno_utils.data.read.source import Source
from cafno_utils.data.read.times import later
from cafno_utils.storage import atomic, write_with

KEY = "predictions"


def _hdf5(file: IO[bytes], values: np.ndarray) -> None:
    with h5py.File(file, "w") as opened:
        opened[KEY] = values


def _matlab(file: IO[bytes], values: np.ndarray) -> None:
    from scipy.io import savemat  # slow to import

    savemat(file, {KEY: values})


PLAIN = {
    ".npy": np.save,
    ".npz": lambda file, values: np.savez(file, **{KEY: values}),
    ".mat": _matlab,
    ".h5": _hdf5,
    ".hdf5": _hdf5,
    ".pt": lambda file, values: torch.save({KEY: torch.from_numpy(values)}, file),
}
LABELLED = {".nc": "netCDF4", ".zarr": "zarr"}  # and the library that writes each


def write_plain(path: Path, values: Tensor) -> None:
    write_with(path, lambda file: PLAIN[path.suffix](file, values.contiguous().numpy()))


def write_labelled(path: Path, dataset: Any) -> None:
    if path.suffix == ".nc":
        content = dataset.to_netcdf(engine="netcdf4", auto_complex=True)
        write_with(path, lambda file: file.write(content))
    else:
        with atomic(path) as scratch:
            dataset.to_zarr(scratch, consolidated=False)


def as_stored(values: Tensor, source: Source) -> Tensor:
    """Fields with each axis running in the direction of the source's file."""
    axes = [SPACE.index(letter) - len(source.grid) for letter in source.widest.flipped]
    return values.flip(axes) if axes else values


def labelled(states: Tensor, source: Source, layout: dict[str, Any] | None, first: int = 1) -> Any:
    """An `xarray.Dataset` with a variable for each target of the model's `layout`.

    `states` are (pairs, steps, channels, *grid), in real channels. `first` says how many times the
    model has been applied at the first of those steps.
    """
    xarray, values = needs(), as_stored(states, source).numpy(force=True)
    windows, channels = len(source.shifts), values.shape[2]
    short = -len(values) % windows  # --samples may end inside a trajectory
    values = np.pad(values, [(0, short)] + [(0, 0)] * (values.ndim - 1), constant_values=np.nan)
    values = values.reshape(-1, windows, *values.shape[1:])
    targets = layout["targets"] if layout else []
    if not targets or "components" not in targets[0]:  # the model does not know their names
        targets = [{"name": KEY, "steps": None, "components": [["channel", channels]]}]

    variables, start, step = {}, 0, layout.get("spacing") if layout else None
    for facts in targets:
        shape = (len(facts["steps"] or [0]), *(n for _, n in facts["components"]))
        count = math.prod(shape) * (1 + bool(facts.get("complex")))
        field, start = values[:, :, :, start : start + count], start + count
        if facts.get("complex"):
            field = field[:, :, :, ::2] + 1j * field[:, :, :, 1::2]
        field = field.reshape(*field.shape[:2], -1, *shape[1:], *source.grid)
        leads = _leads(facts, layout, np.arange(values.shape[2]) + first)
        name = re.split("[:/]", facts["name"])[-1].rstrip("_*") or KEY
        variables[name + "_" * (name in variables)] = _variable(
            xarray, field, facts, source, leads, step
        )
    return xarray.Dataset(variables)


def _leads(facts: dict[str, Any], layout: dict[str, Any] | None, calls: np.ndarray) -> Any:
    """How many of the file's time steps each frame of a target lies after the latest input."""
    given = [f["steps"][-1] for f in layout["inputs"] if f["steps"]] if layout else []
    if not given or not facts["steps"]:
        return None
    ahead = np.array(facts["steps"]) - max(given)
    return np.add.outer((calls - 1) * ahead[-1], ahead).ravel()


def _variable(
    xarray: Any, field: Any, facts: dict[str, Any], source: Source, leads: Any, step: float | None
) -> Any:
    """`field` is (samples, windows, frames, *components, *grid)."""
    inputs = [f for f in (*source.sides[0], source.widest) if f.array.dims]  # the last decides
    names = {a: dim for f in inputs for a, dim in zip(f.axes, f.array.dims, strict=True)}
    space = [names.get(letter, letter) for letter in source.cuts]
    sample, time = names.get("n", "sample"), names.get("t", "time")
    dims = [sample, "start", "step", *(dim for dim, _ in facts["components"]), *space]
    data = xarray.DataArray(field, dims=dims, attrs=facts.get("attrs"))

    cuts = dict(zip(space, source.widest.as_stored(source.cuts).values(), strict=True))
    cuts[sample] = slice(len(field))
    known = {name: points for f in inputs for name, points in f.array.coords.items()}
    for name, points in known.items():
        points = points.isel(cuts, missing_dims="ignore").copy()
        if all(data.sizes.get(dim) == n for dim, n in points.sizes.items()):
            data.coords[name] = _without_bounds(points)

    if source.times is not None and leads is not None:
        starts = np.add(source.shifts, max(f.steps[-1] for f in source.sides[0]))
        if (times := later(xarray, source.times, starts, leads, step)) is not None:
            dated = xarray.Variable(("start", "step"), times, known[time].attrs)
            data.coords[time] = _without_bounds(dated)

    added = ["start", "step", *(dim for dim, _ in facts["components"])]
    added += [sample] if inputs and "n" not in names else []
    return _like_the_file(data, source.widest.array.dims, added, time)


def _like_the_file(data: Any, stored: tuple[str, ...], added: list[str], time: str) -> Any:
    """Drop the `added` dimensions that have length one, and give the rest the `stored` order."""
    lone = [dim for dim in added if data.sizes[dim] == 1]
    data = data.squeeze([dim for dim in lone if dim in ("start", "step") or dim not in stored])
    if time in data.coords and data[time].ndim < 2:
        along = data[time].dims
        data = data.swap_dims({along[0]: time}) if along else data.expand_dims(time)
    order = [dim for dim in stored if dim in data.dims]
    return data.transpose(*(order if len(order) == data.ndim else data.dims))


def _without_bounds(points: Any) -> Any:
    """The cells' edges are not copied, so nothing may point to them. Dates get a new encoding."""
    points.attrs = {
        key: value for key, value in points.attrs.items() if key not in ("bounds", "_FillValue")
    }
    points.encoding = {}
    return points
