"""Each study's figures and tables, redrawn from its published trials."""

from collections.abc import Iterator
from pathlib import Path

import matplotlib as mpl
import pandas as pd
from matplotlib.figure import Figure

from cafno_utils import plots
from cafno_utils.storage import atomic
from cafno_utils.study import places, statistics, tables
from cafno_utils.study.store import read_table
from cafno_utils.study.studies import STUDIES

# Pages that show several studies as one. Any other study has a page of its own.
JOINED = {
    name: [f"{name}_{part}" for part in parts]
    for name, parts in {
        "tuning": ("1d", "2d"),
        "recipe": ("1d", "2d"),
        "ablation": ("1d", "2d"),
        "published": ("burgers", "darcy"),
    }.items()
}


def pages() -> dict[str, list[str]]:
    alone = [name for name in STUDIES if not any(name in parts for parts in JOINED.values())]
    return {name: [name] for name in alone} | JOINED


def page_tables(name: str, trials: pd.DataFrame) -> Iterator[tables.Table]:
    if name in ("truncation_1d", "write_up_2d"):
        yield from tables.like_the_write_up(trials)
        yield tables.paired(trials, metric="test_mse")
    if name in ("recipe", "ablation"):
        yield tables.overall(trials, trials.arm.iloc[0])
    if name == "original":
        yield tables.columns(trials, "first_layer_modes", "train_mse", "test_mse")
    elif name in ("tuning", "published"):
        yield tables.columns(trials, "val_error", "test_error", "seconds")
    else:
        yield tables.paired(trials)


def page_figures(name: str, trials: pd.DataFrame) -> Iterator[tuple[str, Figure]]:
    if name in ("recipe", "ablation"):
        baseline = trials.arm.iloc[0]
        yield "ratios", plots.ratios(statistics.paired(trials[trials.arm != "ridge"]), baseline)
    if name == "recipe":
        for cost in plots.COSTS:
            yield cost, plots.against(trials[trials.arm != "ridge"], cost)
    if name == "original":
        yield "errors", plots.seen_and_fresh(trials)
    elif name not in JOINED:
        yield "errors", plots.errors({"": trials})
        arms = set(trials.arm)  # curves need a look of their own for each arm
        if len({(plots.colour(arm), "as written" in arm) for arm in arms}) == len(arms):
            yield "curves", plots.curves({"": trials})


def page_trials(studies: list[str], root: Path = places.HOME) -> pd.DataFrame:
    """The paper-profile tables under `root`, and the committed ones where it has none."""
    paths = ([places.table_path(f, name, "paper") for f in (root, places.HOME)] for name in studies)
    found = [read_table(own if own.exists() else committed) for own, committed in paths]
    return pd.concat(found, ignore_index=True)


def redraw(out: Path | None) -> None:
    root = places.output("paper", out)
    for name, studies in pages().items():
        if (trials := page_trials(studies, root)).empty:
            continue
        with mpl.rc_context(plots.STYLE):
            for label, figure in page_figures(name, trials):
                for suffix, dated in (("png", "Software"), ("pdf", "CreationDate")):
                    with atomic(root / "figures" / f"{name}_{label}.{suffix}") as scratch:
                        figure.savefig(scratch, metadata={dated: None})
                    figure.set_layout_engine("none")  # it is laid out: the slow part is done
        found = list(page_tables(name, trials))
        texts = {
            "md": [f"# Study `{name}`\n", *(table.markdown() for table in found)],
            "tex": [table.latex() for table in found],
        }
        for suffix, parts in texts.items():
            with atomic(root / "results" / f"{name}.{suffix}") as scratch:
                scratch.write_text("\n".join(parts), encoding="utf-8")
        print("Drew", name)
