"""The files that a command writes."""

import os
from pathlib import Path
from typing import Any

from cafno_utils.data.read.labelled import is_zarr
from cafno_utils.data.read.source import Source
from cafno_utils.storage import write_with

Outcome = tuple[dict[str, Any], str]
PICTURES = (".png", ".pdf", ".svg")


def _overlaps(a: Path, b: Path) -> bool:
    """Whether writing one would change the other. A Zarr store is a folder."""
    if a.exists() and b.exists() and a.samefile(b):
        return True
    a, b = a.resolve(), b.resolve()
    return a == b or any(
        is_zarr(store) and x.is_relative_to(store) for x, store in ((a, b), (b, a))
    )


def claim(outputs: list[tuple[Path | None, Any]], reads: list[Path], force: bool) -> None:
    """Refuse now any (path, allowed suffixes) that could not or should not be written later."""
    taken = list(reads)
    for path, suffixes in outputs:
        if path is None:
            continue
        if suffixes and path.suffix not in suffixes:
            raise ValueError(f"{path} must end in one of {', '.join(suffixes)}")
        if any(_overlaps(path, other) for other in taken):
            raise ValueError(f"{path} is also another of this command's files: choose a new name")
        if path.exists() and not path.is_file() and not (path.suffix == ".zarr" and is_zarr(path)):
            raise ValueError(f"{path} is not a regular file: name a file to write")
        if path.exists() and not force:
            raise ValueError(f"{path} exists: choose another name, or replace it with --force")
        folder = next(parent for parent in path.absolute().parents if parent.exists())
        if not folder.is_dir() or not os.access(folder, os.W_OK):
            raise ValueError(f"{path} cannot be written: {folder} is not a writable folder")
        taken.append(path)


def printable(text: str) -> str:
    """An SVG file cannot hold a control character."""
    return "".join(c if c.isprintable() else "?" for c in text)


def captions(source: Source, layout: dict[str, Any] | None = None) -> tuple[Any, str]:
    """For a picture: the grid's names and ends, if it has any, and what the first target is."""
    layout = layout or source.layout
    facts = layout.get("targets", [{}])[0]
    name, units = facts.get("name", ""), facts.get("attrs", {}).get("units")
    several = len(layout.get("targets", [])) > 1 or len(facts.get("steps") or ()) > 1
    several |= any(count > 1 for _, count in facts.get("components", ()))
    notes = [f"in {units}"] * bool(units) + ["first channel"] * several
    notes += ["real part"] * facts.get("complex", False)
    return source.layout.get("frame"), printable(", ".join([name, *notes]))


def draw(name: str, path: Path | None, *data: Any) -> None:
    if path is not None:
        from cafno_utils.plots import outcome, report  # matplotlib is slow to import

        figure = getattr(report if name == "report" else outcome, name)(*data)
        write_with(path, lambda file: figure.savefig(file, format=path.suffix[1:], dpi=150))
