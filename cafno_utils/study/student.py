"""`cafno student`: the course without its solutions, in a folder that stands alone.

The notebooks lie directly in the folder, so each link to or from one is rewritten.
"""

import posixpath
import re
from pathlib import Path

from cafno_utils.storage import atomic, missing_extra
from cafno_utils.study import places
from cafno_utils.study.lab import FOLDERS

try:
    import nbformat

    from cafno_utils.study import pairing
except ImportError as error:
    raise missing_extra("the student edition", "notebooks") from error

from cafno_utils.study.notebooks import sources

# The instructor's guide gives answers away, and only the book can fill in the API reference.
WITHHELD = ("docs/teaching.md", "docs/api.md")
# Code and maths match first and are left alone: in them, f[0](x) is no link.
LINK = re.compile(
    r"(?P<fence>`+|\$\$?).+?(?P=fence)"
    r"|!?\[(?P<text>(?:[^\[\]]|\[[^\[\]]*\])*)\]\((?P<path>[^\s():#]*)(?P<anchor>#[^\s()]*)?\)",
    re.DOTALL,
)


def _moved(name: str) -> str:
    """Where a file of the course is in the edition. A script's place is taken by its notebook."""
    return re.sub(r"^notebooks/(\w+)\.(py|ipynb)$", r"\1.ipynb", name)


def edition(course: Path, scripts: list[Path]) -> dict[str, bytes]:
    """The contents of each file, by its path in the edition."""
    found = (*course.glob("docs/*.md"), *course.glob("results/**/*.md"))
    pages = sorted({path.relative_to(course).as_posix() for path in found} - set(WITHHELD))
    included = {*pages, *(f"{script.stem}.ipynb" for script in scripts)}
    files: dict[str, bytes] = {}

    def relinked(markdown: str, name: str) -> str:
        """A link to what the edition lacks becomes its plain text."""

        def relink(link: re.Match[str]) -> str:
            if link["fence"]:
                return link[0]
            beside = posixpath.join(posixpath.dirname(name), link["path"])
            target = _moved(posixpath.normpath(beside) if link["path"] else name)
            # Figures and data come only if linked, since a solution may have drawn the others.
            is_extra = target.startswith(("figures/", "results/")) and target not in included
            if is_extra and (course / target).is_file():
                files[target] = (course / target).read_bytes()
            elif target not in included or (link["anchor"] or "").lower().startswith("#solution"):
                return link["text"]
            if not link["path"]:
                return link[0]
            path = posixpath.relpath(target, posixpath.dirname(_moved(name)) or ".")
            return f"{link[0][: link.start('path') - link.start()]}{path}{link['anchor'] or ''})"

        return LINK.sub(relink, markdown)

    for script in scripts:
        notebook, name = pairing.latest(script), f"notebooks/{script.name}"
        notebook.metadata.pop("cafno", None)
        notebook.cells = [c for c in notebook.cells if "solution" not in c.metadata.get("tags", [])]
        for cell in notebook.cells:
            if cell.cell_type == "markdown":
                cell.source = relinked(cell.source, name)
            else:  # a link in a sentence that the cell prints
                cell.source = cell.source.replace("](../", "](")
        files[_moved(name)] = (nbformat.writes(notebook) + "\n").encode()
    for page in pages:
        files[page] = relinked((course / page).read_text("utf-8"), page).encode()
    return files


def student_edition(out: Path, force: bool) -> None:
    """Write unexecuted notebooks into `out`, and the manual and the tables into its subfolders."""
    scripts = sources()
    files = edition(places.own_course() or places.HOME, scripts)
    targets = [out / name for name in files]
    for folder in {folder for path in targets for folder in path.resolve().parents}:
        if folder.name in FOLDERS and places.is_course(folder.parent):
            raise ValueError(f"{folder} holds the course itself: name another folder")
    if not force and (there := [path for path in targets if path.exists()]):
        raise ValueError(f"{there[0]} exists and may hold answers: give --force to replace it")
    for target, content in zip(targets, files.values(), strict=True):
        with atomic(target) as scratch:
            scratch.write_bytes(content)
    print(f"Wrote {len(scripts)} notebooks, with the manual and the tables, to {out}")
