"""From the keys that a user gives, or leaves out, to arrays."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cafno_utils.data.read.containers import READERS, Array, Index, list_arrays, require_readable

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
OTHER_FILE = re.compile(rf"(.+(?:{'|'.join(map(re.escape, READERS))}))(?::(.+))?", re.IGNORECASE)


class Found(NamedTuple):
    path: Path
    key: str
    array: Array
    name: str  # the key, after the file's name if the user named another file


def _stack(members: list[Array]) -> Array:
    def read(index: Index) -> np.ndarray:
        return np.ma.stack([member.read(index[1:]) for member in members[index[0]]])

    return Array((len(members), *members[0].shape), members[0].dtype, read)


class Catalogue:
    """A file's arrays. Numbered groups (0000/data, 0001/data, ...) also stack, as */data."""

    def __init__(self, path: Path) -> None:
        self.path, self.stored = path, list_arrays(path)
        families = defaultdict(list)
        for name in sorted(self.stored, key=lambda s: [int(d) for d in re.findall(r"\d+(?=/)", s)]):
            families[re.sub(r"\d+(?=/)", "*", name)].append(name)
        self.shown: dict[str, Array] = {}
        for pattern, names in families.items():
            members = [self.stored[name] for name in names]
            if len(names) > 1 and len({member.shape for member in members}) == 1:
                self.shown[pattern] = _stack(members)
            else:
                self.shown.update(zip(names, members, strict=True))

    def __str__(self) -> str:
        largest = sorted(self.shown.items(), key=lambda item: -item[1].size)
        listed = ", ".join(f"{name} {array.shape}" for name, array in largest[:20])
        more = f" and {len(largest) - 20} more" if len(largest) > 20 else ""
        return f"{self.path} holds {listed or 'no arrays'}{more}"

    def default(self, side: int) -> str:
        """The only field in the file, or its one conventional pair, never a mesh named x, y."""
        size = {name: array.size for name, array in self.shown.items()}
        fields = [k for k, a in self.shown.items() if sum(n > 1 for n in a.shape) > 1] or list(size)
        spelt = {name.lower(): name for name in fields}
        pairs = [[spelt[k] for k in pair] for pair in CONVENTIONS if set(pair) <= spelt.keys()]
        pairs = [pair for pair in pairs if max(size[k] for k in pair) == max(size.values())]
        if len(fields) == 1:
            return fields[0]
        if len(pairs) == 1:
            return pairs[0][side]
        raise ValueError(f"say which arrays to read with --inputs KEY and --targets KEY: {self}")

    def find(self, key: str) -> Found:
        """A key is an array's full name, or the end of just one."""
        arrays, key = self.stored | self.shown, key.lstrip("/")
        names = [key] if key in arrays else [k for k in self.shown if k.endswith(f"/{key}")]
        if len(names) != 1:
            raise ValueError(f"{'more than one' if names else 'no'} array is named {key!r}: {self}")
        require_readable(arrays[names[0]], names[0])
        return Found(self.path, names[0], arrays[names[0]], names[0])


def find_arrays(path: Path, sides: Sequence[Keys]) -> list[list[Found]]:
    """The arrays of each side. A key may name another file, as FILE or FILE:KEY."""
    catalogue = cache(Catalogue)

    def find(key: str, side: int) -> Found:
        file = catalogue(path)
        if key not in file.stored and (other := OTHER_FILE.fullmatch(key)):
            file, key = catalogue(Path(other[1]).expanduser()), other[2]
            found = file.find(key or file.default(side))
            return found._replace(name=f"{file.path.name}:{found.key}")
        return file.find(key or file.default(side))

    def listed(keys: Keys) -> Sequence[str | Path]:
        if isinstance(keys, str):
            return [key.strip() for key in keys.split(",") if key.strip()]
        return [keys] if isinstance(keys, Path) else keys or []

    return [[find(str(k), side) for k in listed(keys) or [""]] for side, keys in enumerate(sides)]
