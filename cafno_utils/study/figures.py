"""Each study's figures and table, redrawn from its published trials."""

from pathlib import Path

import matplotlib as mpl

from cafno_utils import plots
from cafno_utils.storage import atomic
from cafno_utils.study import places
from cafno_utils.study.statistics import markdown
from cafno_utils.study.store import read_table
from cafno_utils.study.studies import STUDIES


def redraw(out: Path | None) -> None:
    """Draw from the paper-profile tables under `out`, and from the committed ones otherwise."""
    root = places.output("paper", out)
    for name in STUDIES:
        paths = (places.table_path(folder, name, "paper") for folder in (root, places.HOME))
        if (path := next((path for path in paths if path.exists()), None)) is None:
            continue
        trials = read_table(path)
        arms = set(trials.arm)  # curves need a look of their own for each arm
        distinct = len({(plots.colour(arm), "as written" in arm) for arm in arms}) == len(arms)
        with mpl.rc_context(plots.STYLE):
            for draw in (plots.errors, plots.curves) if distinct else (plots.errors,):
                with atomic(root / "figures" / f"{name}_{draw.__name__}.png") as scratch:
                    draw({"": trials}).savefig(scratch)
        with atomic(root / "results" / f"{name}.md") as scratch:
            scratch.write_text(f"# Study `{name}`\n\n{markdown(trials)}", encoding="utf-8")
        print("Drew", name)
