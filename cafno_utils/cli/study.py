"""Arguments of the commands that run the study."""

import time
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from cafno_utils.cli.files import DEVICE_HELP

Profile = Annotated[str, Option(help="smoke, laptop or paper.")]
Fresh = Annotated[bool, Option("--fresh", help="Retrain the trials that you have already run.")]
Workers = Annotated[int | None, Option(min=1, help="Processes; by default one a core.")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Train on this Dask cluster.")]
Device = Annotated[str | None, Option(help=DEVICE_HELP)]
Out = Annotated[Path | None, Option(help="Folder for notebooks/, figures/ and results/.")]


def lab(
    arguments: Annotated[
        list[str] | None,
        Argument(
            metavar="[FOLDER] [JUPYTER OPTIONS]",
            help="An empty folder gets a copy of the course. Options such as --port=8890 follow.",
        ),
    ] = None,
) -> None:
    """Open the course in JupyterLab."""
    from cafno_utils.study.lab import open_lab

    options = list(arguments or [])
    folder = Path(options.pop(0)) if options and not options[0].startswith("-") else None
    open_lab(folder, options)


def study(
    profile: Profile = "laptop",
    only: Annotated[list[str] | None, Option(help="A notebook's number; may be repeated.")] = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    device: Device = None,
    fresh: Fresh = False,
    out: Out = None,
) -> None:
    """Execute the notebooks with papermill."""
    from cafno_utils.study.notebooks import run_notebooks
    from cafno_utils.study.runner import Where

    run_notebooks(profile, only or [], Where(workers, scheduler, device, fresh * time.time()), out)


def trials(
    name: Annotated[str, Argument(metavar="STUDY", help="A study's name.")],
    profile: Profile = "laptop",
    seeds: Annotated[int | None, Option(min=1, help="Seeds, if not the profile's.")] = None,
    arm: Annotated[list[str] | None, Option(help="Run only this arm; may be repeated.")] = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    device: Device = None,
    fresh: Fresh = False,
    out: Out = None,
) -> None:
    """Run the training trials of one study that are still missing."""
    from cafno_utils.study.runner import Where, run_and_report

    where = Where(workers, scheduler, device, fresh * time.time())
    run_and_report(name, profile, seeds, arm or [], where, out)


def figures(out: Out = None) -> None:
    """Redraw the study figures and tables from results/, with no training."""
    from cafno_utils.study.figures import redraw

    redraw(out)


def reproduce(
    name: Annotated[str | None, Argument(metavar="[STUDY]", help="By default, any.")] = None,
    sample: Annotated[int, Option(min=1, help="How many trials.")] = 6,
    tolerance: Annotated[float, Option(min=0, help="Relative, on the test error.")] = 0.1,
    seed: Annotated[int | None, Option(help="Fixes which trials are drawn.")] = None,
) -> None:
    """Run some committed trials again, and say whether they reproduce."""
    from cafno_utils.study.reproduce import reproduce

    reproduce(name, sample, tolerance, seed)


def student(
    out: Annotated[Path, Argument(metavar="FOLDER", help="Where the edition goes.")],
    force: Annotated[bool, Option("--force", help="Replace files that are there.")] = False,
) -> None:
    """Write the notebooks without their solutions, and the pages that they link to."""
    from cafno_utils.study.student import student_edition

    student_edition(out, force)
