"""Arguments of the commands that run the study."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Profile = Annotated[str, Option(help="smoke, laptop or paper.")]
Fresh = Annotated[bool, Option("--fresh", help="Retrain the trials that you have already run.")]
Out = Annotated[Path | None, Option(help="Folder for notebooks/, figures/ and results/.")]


def study(
    profile: Profile = "laptop",
    only: Annotated[list[str] | None, Option(help="A notebook's number; may be repeated.")] = None,
    fresh: Fresh = False,
    out: Out = None,
) -> None:
    """Execute the notebooks with papermill."""
    from cafno_utils.study.notebooks import run_notebooks

    run_notebooks(profile, only or [], fresh, out)


def trials(
    name: Annotated[str, Argument(metavar="STUDY", help="A study's name.")],
    profile: Profile = "laptop",
    seeds: Annotated[int | None, Option(min=1, help="Seeds, if not the profile's.")] = None,
    workers: Annotated[int | None, Option(min=1, help="Processes; by default one a core.")] = None,
    fresh: Fresh = False,
    out: Out = None,
) -> None:
    """Run the training trials of one study that are still missing."""
    from cafno_utils.study.runner import run_and_report

    run_and_report(name, profile, seeds, workers, fresh, out)


def figures(out: Out = None) -> None:
    """Redraw the study figures from results/, with no training."""
    from cafno_utils.study.figures import redraw

    redraw(out)
