"""The files that a command writes."""

import os
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import scipy.io
import torch

from cafno_utils.storage import atomic

Outcome = tuple[dict[str, Any], str]
PICTURES = (".png", ".pdf", ".svg")


def _write_hdf5(path: Path, values: np.ndarray) -> None:
    with h5py.File(path, "w") as file:
        file["predictions"] = values


WRITERS = {
    ".npy": lambda path, values: np.save(path, values),
    ".npz": lambda path, values: np.savez(path, predictions=values),
    ".mat": lambda path, values: scipy.io.savemat(path, {"predictions": values}),
    ".h5": _write_hdf5,
    ".hdf5": _write_hdf5,
    ".pt": lambda path, values: torch.save({"predictions": torch.from_numpy(values)}, path),
}


def claim(outputs: list[tuple[Path | None, Any]], reads: list[Path], force: bool) -> None:
    """Refuse now any (path, allowed suffixes) that could not or should not be written later."""
    taken = [path.resolve() for path in reads]
    for path, suffixes in outputs:
        if path is None:
            continue
        if suffixes and path.suffix not in suffixes:
            raise ValueError(f"{path} must end in one of {', '.join(suffixes)}")
        if path.resolve() in taken:
            raise ValueError(f"{path} is also another of this command's files: choose a new name")
        if path.exists() and not path.is_file():
            raise ValueError(f"{path} is not a regular file: name a file to write")
        if path.exists() and not force:
            raise ValueError(f"{path} exists: choose another name, or replace it with --force")
        folder = next(parent for parent in path.absolute().parents if parent.exists())
        if not folder.is_dir() or not os.access(folder, os.W_OK):
            raise ValueError(f"{path} cannot be written: {folder} is not a writable folder")
        taken.append(path.resolve())


def draw(name: str, path: Path | None, *data: Any) -> None:
    if path is not None:
        from cafno_utils.plots import report  # matplotlib is slow to import

        with atomic(path) as scratch:
            getattr(report, name)(*data).savefig(scratch, dpi=150)
