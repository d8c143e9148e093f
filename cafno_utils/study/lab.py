"""`cafno lab`: open the course in JupyterLab, after writing a copy of it if there is none."""

import shutil
import sys
from importlib.util import find_spec
from pathlib import Path

from cafno_utils.storage import missing_extra
from cafno_utils.study import places

FOLDERS = ("notebooks", "docs", "figures", "results")
SETTINGS = Path(__file__).with_name("lab_settings")


def course_in(folder: Path | None) -> Path:
    """The course to open. An empty or new `folder` gets a copy, with its outputs."""
    folder = (folder or places.own_course() or Path("cafno-course")).resolve()
    if places.is_course(folder):
        return folder
    if folder.exists() and any(folder.iterdir()):
        raise ValueError(f"{folder} holds other files: name an empty folder for the course")
    for name in FOLDERS:
        shutil.copytree(
            places.HOME / name,
            folder / name,
            ignore=shutil.ignore_patterns("__pycache__", ".*", "ruff.toml"),
            copy_function=shutil.copyfile,  # not the permissions: an installation may be read-only
        )
    print(f"Wrote the course to {folder}", file=sys.stderr)
    return folder


def open_lab(folder: Path | None, options: list[str]) -> None:
    """Serve the course until Ctrl-C. `options` go to JupyterLab."""
    if not all(find_spec(name) for name in ("jupyterlab", "jupytext", "ipywidgets")):
        raise missing_extra("cafno lab", "lab")
    from jupyterlab.labapp import LabApp

    course = course_in(folder)
    first = min(course.glob("notebooks/*.ipynb"), default=course / "notebooks")
    LabApp.launch_instance(
        [
            f"--ServerApp.root_dir={course}",
            f"--LabApp.default_url=/lab/tree/{first.relative_to(course).as_posix()}",
            f"--LabApp.app_settings_dir={SETTINGS}",
            "--ServerApp.allow_root=True",  # as in a container; it still listens only locally
            *options,
        ]
    )
