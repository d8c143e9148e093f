"""From the keys that a user gives, or leaves out, to arrays."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from cafno_utils.data.read.array import Array, Index, reading, unreadable
from cafno_utils.data.read.containers import READERS, list_arrays
from cafno_utils.data.read.labelled import is_labelled, list_object
from cafno_utils.data.read.runs import in_numeric_order, run_files, stacked

Keys = str | Path | Sequence[str | Path] | None

# (inputs, targets) as published data sets name them.
CONVENTIONS = [
    ("x", "y"),
    ("inputs", "targets"),
    ("input", "target"),
    ("input", "output"),
    ("a", "u"),
    ("coeff", "sol"),
    ("nu", "tensor"),
]
ENDINGS = "|".join(map(re.escape, [*READERS, "/"]))
OTHER_FILE = re.compile(rf"(.+(?:{ENDINGS}))(?::(.+))?", re.IGNORECASE)
NUMBERED = 3  # fewer arrays with a number, such as u1 and u2, are more likely channels than runs


class Found(NamedTuple):
    path: Path
    key: str
    array: Array
    name: str  # the key, after the file's name if the user named another file


def _family(name: str) -> str:
    return re.sub(r"\d+(?=/)", "*", name)


def _with_stacks(stored: dict[str, Array]) -> dict[str, Array]:
    """Numbered groups (0000/data, 0001/data, ...) as one array, */data, and likewise run_*."""
    shown = stored
    for pattern, least in ((r"\d+(?=/)", 2), (r"\d+$", NUMBERED)):
        families: dict[str, dict[str, Array]] = defaultdict(dict)
        for name in sorted(shown, key=in_numeric_order):
            families[re.sub(pattern, "*", name)][name] = shown[name]
        shown = {}
        for family, runs in families.items():
            alike = len({run.shape for run in runs.values() if not run.fault}) == 1
            shown |= {family: stacked(runs)} if alike and len(runs) >= least else runs
    return shown


def _in_file(path: Path, key: str, array: Array) -> Array:
    """One of many files' arrays. It keeps no values in memory, and its errors name its file."""

    def read(index: Index) -> np.ndarray:
        with reading(path):
            return (list_arrays(path)[key] if array.whole else array).read(index)

    return replace(array, read=read)


class Catalogue:
    """The arrays of a file, of several files of one kind, or of an xarray object."""

    def __init__(self, place: Any) -> None:
        self.files: list[Path] = []
        if is_labelled(place):
            self.path, self.stored = Path("dataset"), dict(list_object(place))
        elif isinstance(place, str | os.PathLike):
            self.path = Path(place).expanduser()
            runs = run_files(self.path)
            self.files = runs or [self.path]
            self.stored = self._across_files() if runs else list_arrays(self.path)
        elif isinstance(place, list | tuple) and {type(item) for item in place} & {
            str,
            type(Path()),
        }:
            self.files = [Path(item).expanduser() for item in place]
            self.path, self.stored = self.files[0].parent, self._across_files()
        else:
            raise ValueError(
                f"expected a path or an xarray.Dataset, not a {type(place).__name__}: wrap arrays "
                "as Pairs(inputs, targets)"
            )
        self.shown = _with_stacks(self.stored)

    def _across_files(self) -> dict[str, Array]:
        listings = {path: _with_stacks(list_arrays(path)) for path in self.files}

        def run(path: Path, key: str) -> Array:
            if key not in listings[path]:
                return unreadable(f"{path} has no array {key!r}, which the other files have")
            return _in_file(path, key, listings[path][key])

        keys = dict.fromkeys(key for listing in listings.values() for key in listing)
        return {
            key: stacked({f"{path}:{key}": run(path, key) for path in self.files}) for key in keys
        }

    def __str__(self) -> str:
        largest = sorted(self.shown.items(), key=lambda item: -item[1].size)
        listed = ", ".join(f"{name} {array.shape}" for name, array in largest[:20])
        more = f" and {len(largest) - 20} more" if len(largest) > 20 else ""
        return f"{self.path} holds {listed or 'no arrays'}{more}"

    def default(self, side: int) -> str:
        """The only field in the file, or its one conventional pair, never a mesh named x, y."""

        def is_field(array: Array) -> bool:
            shape = array.shape[1:] if array.runs else array.shape
            return sum(n > 1 for n in shape) > 1

        size = {name: array.size for name, array in self.shown.items()}
        fields = [name for name, array in self.shown.items() if is_field(array)] or list(size)
        spelt = {name.lower(): name for name in fields}
        pairs = [[spelt[k] for k in pair] for pair in CONVENTIONS if set(pair) <= spelt.keys()]
        pairs = [pair for pair in pairs if max(size[k] for k in pair) == max(size.values())]
        if len(distinct := [name for name in fields if not self.shown[name].alias]) == 1:
            return distinct[0]
        if len(pairs) == 1:
            return pairs[0][side]
        raise ValueError(f"say which arrays to read with --inputs KEY and --targets KEY: {self}")

    def find(self, key: str) -> Found:
        """A key is an array's full name, or the end of just one."""
        arrays, key = self.stored | self.shown, key.lstrip("/")
        names = [key] if key in arrays else [k for k in self.shown if k.endswith(f"/{key}")]
        names = names or [k for k in self.stored if k.endswith(f"/{key}") or _family(k) == key]
        for name, array in self.stored.items():  # a broken link to a group would hide its arrays
            group = _family(f"{name}/")
            if array.fault and (names or [key])[0].startswith((group, f"{name}/")):
                raise ValueError(array.fault)
        if len(names) != 1:
            raise ValueError(f"{'more than one' if names else 'no'} array is named {key!r}: {self}")
        arrays[names[0]].require_readable(names[0])
        return Found(self.path, names[0], arrays[names[0]], names[0])


def find_arrays(place: Any, sides: Sequence[Keys]) -> tuple[list[list[Found]], list[Path]]:
    """The arrays of each side, and every file that is named or read.

    A key may name another file, pattern or folder, as FILE or FILE:KEY.
    """
    main, catalogue = Catalogue(place), cache(Catalogue)
    files = list(main.files)

    def find(key: str, side: int) -> Found:
        folder = os.path.isdir(key) and not any(f"/{k}".endswith(f"/{key}") for k in main.stored)
        other = OTHER_FILE.fullmatch(f"{key}/" if folder else key)
        if key in main.stored or not other:
            return main.find(key or main.default(side))
        file = catalogue(Path(other[1]))
        files.extend(file.files)
        found = file.find(other[2] or file.default(side))
        return found._replace(name=f"{file.path.name}{'/' * other[1].endswith('/')}:{found.key}")

    def listed(keys: Keys) -> Sequence[str | Path]:
        if isinstance(keys, str):
            return [key.strip() for key in keys.split(",") if key.strip()]
        return [keys] if isinstance(keys, Path) else keys or []

    found = [[find(str(k), side) for k in listed(keys) or [""]] for side, keys in enumerate(sides)]
    return found, files + [file for side in found for item in side for file in item.array.files]
