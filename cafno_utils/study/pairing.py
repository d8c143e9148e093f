"""A notebook is a pair of files, NAME.py and NAME.ipynb, and a reader may have edited either.

Each build stamps the .ipynb with its profile and a digest of its cells. A file whose cells no
longer have that digest has been edited since.
"""

from pathlib import Path
from typing import Any

import jupytext
import nbformat
from jupytext.combine import combine_inputs_with_outputs
from nbformat import NotebookNode

from cafno_utils.storage import digest, write_text
from cafno_utils.study.places import PROFILES

# What notebooks/jupytext.toml asks of JupyterLab, so that a save and a build write the same text.
SCRIPT = {
    "extension": ".py",
    "format_name": "percent",
    "notebook_metadata_filter": "-all",
    "cell_metadata_filter": "tags,-all",
}
KERNEL = {"display_name": "Python 3", "language": "python", "name": "python3"}


def script(notebook: NotebookNode) -> str:
    """The text of the notebook's .py file."""
    return jupytext.writes(nbformat.v4.new_notebook(cells=notebook.cells), dict(SCRIPT))


def cells_digest(notebook: NotebookNode) -> str:
    return digest(script(notebook))


def stamp(notebook: NotebookNode, profile: str) -> None:
    notebook.metadata["cafno"] = {"profile": profile, "cells": cells_digest(notebook)}


def _stamped(notebook: NotebookNode, field: str) -> Any:
    return notebook.metadata.get("cafno", {}).get(field)


def _is_edited(built: NotebookNode) -> bool:
    return cells_digest(built) != _stamped(built, "cells")


def _read(path: Path) -> NotebookNode:
    try:
        text = path.read_text("utf-8-sig")
        return jupytext.reads(text, "ipynb" if path.suffix == ".ipynb" else "py:percent")
    except (ValueError, AttributeError, nbformat.ValidationError) as error:
        raise ValueError(f"{path} cannot be read as a notebook, and is left as it is") from error


def latest(source: Path) -> NotebookNode:
    """The notebook with the reader's edits, whichever file of the pair holds them."""
    notebook, paired = _read(source), source.with_suffix(".ipynb")
    if paired.exists():
        built = _read(paired)
        if cells_digest(notebook) in (cells_digest(built), _stamped(built, "cells")):
            notebook = built
        elif not _is_edited(built):  # a script cannot hold pasted images: those carry over
            notebook = combine_inputs_with_outputs(notebook, built, dict(SCRIPT))
        else:
            raise ValueError(
                f"{source} and {paired.name} have both changed since the last build, and differ. "
                "Nothing was overwritten: make them agree, or move the .ipynb away to keep the "
                f".py, or keep the .ipynb with: jupytext --to py:percent {paired.name}"
            )
    notebook.metadata.pop("jupytext", None)  # pairing comes from the folder, not from the file
    notebook.metadata.pop("widgets", None)
    notebook.metadata["kernelspec"] = KERNEL
    for number, cell in enumerate(notebook.cells):
        cell.id = f"cell-{number}"
        if cell.cell_type == "code":
            cell.outputs, cell.execution_count = [], None
    return notebook


def update_script(source: Path, notebook: NotebookNode) -> None:
    """Bring the .py into step, and leave its bytes alone if it is."""
    if script(_read(source)) != script(notebook):
        write_text(source, script(notebook))


def require_replaceable(target: Path, source: Path, profile: str) -> None:
    """Refuse a `target` that holds a larger profile's results, or edits that `source` lacks."""
    if not target.exists():
        return
    built = _read(target)
    before = _stamped(built, "profile")
    if before in PROFILES[PROFILES.index(profile) + 1 :]:
        raise ValueError(
            f"{target} holds a {before} run, which a {profile} run must not replace: "
            f"give --profile {before}, or another folder as --out"
        )
    apart = target.resolve() != source.with_suffix(".ipynb").resolve()
    if apart and _is_edited(built) and script(built) != script(latest(source)):
        raise ValueError(
            f"{target} has edits that {source} lacks, and a build would erase them: "
            "move it away, or give another folder as --out"
        )
