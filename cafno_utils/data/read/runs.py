"""Arrays that are kept in pieces, a file or a group for each run, seen as one."""

import glob
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from cafno_utils.data.read.array import Array, Index
from cafno_utils.data.read.containers import READERS
from cafno_utils.data.read.labelled import is_zarr
from cafno_utils.data.read.times import intervals

Runs = dict[str, Array]


def in_numeric_order(name: object) -> list[str | int]:
    """A sort key that puts run_2 before run_10."""
    return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"(\d+)", str(name)))]


def run_files(place: Path) -> list[Path] | None:
    """The files of a folder or of a pattern such as runs/u_*.npy, or None for a single file."""
    if place.is_dir() and not is_zarr(place) and place.suffix.lower() != ".zarr":
        known = (path for path in place.iterdir() if path.suffix.lower() in READERS)
        files = [path for path in known if not path.name.startswith(".")]
        if not files:
            raise ValueError(
                f"the folder {place} has no file that ends in {', '.join(READERS)}: if each run "
                f"has a folder inside it, give a pattern, such as '{place / '*' / 'result.npz'}'"
            )
        if len(kinds := sorted({path.suffix.lower() for path in files})) > 1:
            raise ValueError(
                f"the folder {place} has {' and '.join(kinds)} files: choose with a pattern, such "
                f"as '{place / '*'}{kinds[0]}'"
            )
    elif not place.exists() and glob.has_magic(str(place)):
        if not (files := list(map(Path, glob.glob(str(place), recursive=True)))):
            raise ValueError(f"no file matches {place}")
    else:
        return None
    return sorted(files, key=in_numeric_order)


def concatenate(parts: Sequence[np.ndarray], axis: int) -> np.ndarray:
    """With no copy if there is only one part."""
    return parts[0] if len(parts) == 1 else np.concatenate(parts, axis)


def _misfit(runs: Runs, free: int | None) -> str | None:
    """How the runs differ, apart from their lengths along the axis `free`."""
    (name, first), *others = runs.items()

    def fixed(array: Array) -> list[int]:
        return [n for axis, n in enumerate(array.shape) if axis != free]

    for other, array in others:
        if fixed(array) != fixed(first) or array.dims != first.dims:
            return array.fault or (
                f"the runs must have one shape, but {name} is {first.shape} and {other} is "
                f"{array.shape}: if that is not a run, name the runs with a pattern, as in 'run_*'"
            )
        for axis in (i for i, letter in enumerate(first.axes or "") if letter in "xyz"):
            ours, theirs = first.extent(axis), array.extent(axis)
            if ours and theirs and not np.allclose(ours, theirs):
                return f"{first.dims[axis]} runs {ours} in {name}, but {theirs} in {other}"
    return None


def _like_first(runs: Runs) -> Array:
    """The first run, with what holds for all."""
    first, *others = arrays = runs.values()
    shared = {
        name: points
        for name, points in first.coords.items()
        if points.ndim > 1 or all(points.equals(array.coords.get(name)) for array in others)
    }
    dtypes = {array.dtype for array in arrays}
    dtype = np.result_type(*dtypes) if all(d.kind in "biufc" for d in dtypes) else np.dtype("O")
    files = tuple(file for array in arrays for file in array.files)
    like = replace(first, dtype=dtype, coords=shared, files=files, whole=False, chunks=(), runs={})
    return replace(like, declares=any(array.declares for array in arrays))


def stacked(runs: Runs, repeats: Sequence[int] | int = 1) -> Array:
    """The runs along a new first axis, each one `repeats` times."""
    like, arrays = _like_first(runs), list(runs.values())
    order = np.arange(len(arrays)).repeat(repeats)

    def read(index: Index) -> np.ndarray:
        # Filled run by run, so that each one's own array is still in the cache, and is reused.
        wanted = order[index[0]]
        for place, i in enumerate(wanted):
            run = arrays[i].read(index[1:])
            if place == 0:  # decoding may give another type than the stored one
                values = np.empty((len(wanted), *run.shape), run.dtype)
            values = values.astype(np.result_type(values, run), copy=False)
            values[place] = run
        return values

    return replace(
        like,
        shape=(len(order), *like.shape),
        read=read,
        axes=None if like.axes is None else f"n{like.axes}",
        dims=("run", *like.dims) if like.dims else (),
        runs=runs,
    )


def joined(runs: Runs, axis: int) -> Array:
    """The runs end to end, along an axis that they have."""
    like, arrays = _like_first(runs), list(runs.values())
    ends = np.cumsum([0, *(array.shape[axis] for array in arrays)]).tolist()

    def read(index: Index) -> np.ndarray:
        wanted, parts = np.arange(ends[-1])[index[axis]], []
        bounds = wanted.searchsorted(ends)
        for i in np.flatnonzero(np.diff(bounds)):
            first, last = wanted[[bounds[i], bounds[i + 1] - 1]] - ends[i]
            own = slice(int(first), int(last) + 1, index[axis].step)
            parts.append(arrays[i].read((*index[:axis], own, *index[axis + 1 :])))
        return concatenate(parts, axis)

    dim = like.dims[axis] if like.dims else ""
    coords = {name: points for name, points in like.coords.items() if dim not in points.dims}
    if all(dim in array.coords for array in arrays):
        coords[dim] = arrays[0].coords[dim].concat([array.coords[dim] for array in arrays], dim)
    shape = (*like.shape[:axis], ends[-1], *like.shape[axis + 1 :])
    return replace(like, shape=shape, read=read, coords=coords)


def _follow_in_time(runs: Runs, axis: int) -> bool:
    """Whether each file goes on where the last one ended, as a file for each month does."""
    times = [array.coords.get(array.dims[axis]) if array.dims else None for array in runs.values()]
    if any(t is None or t.attrs.get("units") != times[0].attrs.get("units") for t in times):  # type: ignore[union-attr]
        return False
    steps = intervals(np.concatenate(times))  # type: ignore[arg-type]
    return bool(len(steps) and steps.min() > 0 and np.median(steps) < 1.5 * steps.min())


def settled(arrays: list[Array], words: list[str | None]) -> list[Array]:
    """Stacks of runs, rearranged once `words` have said what the axes of each run are.

    Files that hold several samples each are joined along that axis, and a field that such a file
    has only once goes with each of its samples. Files that follow each other in time are joined
    along time.
    """
    places: list[int | None] = []
    counts: Sequence[int] | int = 1
    in_time = False
    for array, word in zip(arrays, words, strict=True):
        axis = None
        if word and "n" in word:
            axis = word.index("n")
        elif word and "t" in word and _follow_in_time(array.runs, word.index("t")):
            axis, in_time = word.index("t"), True
        if array.runs and (fault := _misfit(array.runs, axis)):
            raise ValueError(fault)
        if word and "n" in word:
            counts = [run.shape[word.index("n")] for run in array.runs.values()]
        places.append(axis)

    def arranged(array: Array, word: str | None, axis: int | None) -> Array:
        if not array.runs:
            return array
        if axis is not None:
            return replace(joined(array.runs, axis), axes=word)
        if in_time:
            return replace(next(iter(array.runs.values())), axes=word)
        if not isinstance(counts, int) and len(counts) == len(array.runs):
            array = stacked(array.runs, counts)
        return array if word is None else replace(array, axes=f"n{word}")

    return list(map(arranged, arrays, words, places))


def require_same_numbers(arrays: list[Array]) -> None:
    """Two patterns are paired in order, so a file that is absent from each would shift the rest."""
    numbers = [
        {number: name for name in array.runs for number in re.findall(r"\d+", _file(name))[-1:]}
        for array in arrays
    ]
    numbered = [{int(k): v for k, v in found.items()} for found in numbers if len(found) > 1]
    for other in numbered[1:]:
        if other.keys() & numbered[0].keys() and (odd := other.keys() ^ numbered[0].keys()):
            lonely = (other | numbered[0])[min(odd)]
            raise ValueError(f"{lonely} has no partner with its number among the other files")


def _file(run: str) -> str:
    """A run's name is its group's, or FILE:KEY."""
    return Path(run.rpartition(":")[0]).stem if ":" in run else run.rpartition("/")[0]
