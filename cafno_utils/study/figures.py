"""Each study's figures and tables, redrawn from its published trials."""

from collections.abc import Iterator
from pathlib import Path

import matplotlib as mpl
import pandas as pd
from matplotlib.figure import Figure

from cafno_utils import devices, plots
from cafno_utils.storage import atomic, write_text
from cafno_utils.study import places, statistics, tables
from cafno_utils.study.store import read_table
from cafno_utils.study.studies import STUDIES
from cafno_utils.study.suite import NOISY

# Pages that show several studies as one. Any other study has a page of its own.
JOINED = {
    name: [f"{name}_{part}" for part in parts]
    for name, parts in {
        "tuning": ("1d", "2d"),
        "tuning_rivals": ("1d",),
        "tuning_fresh": ("1d",),
        "pace": ("1d", "2d"),
        "recipe": ("1d", "2d"),
        "ablation": ("1d", "2d"),
        "published": ("burgers", "darcy"),
    }.items()
}
SWEPT = {  # each with what it varies
    "top_k": "modes K",
    "eta": "omitted, 1 − η",
    "fixed_lambda": "penalty λ",
    "fixed_lambda_2d": "penalty λ",
}

AT_95 = (
    "The rule stops at η = 0.95, which the write-up calls arbitrary. Its losses "
    "[shrink or turn into gains](eta.md) at a larger η, which we tried in 1D."
)
FINAL_UPDATE = (
    "The written schedule makes its last update after the last epoch, when no training is left. "
    "That is a pitfall, so judge the rule by the arms with no final update."
)
CAVEATS = {  # without which a page would be unfair to the write-up
    "truncation_1d": AT_95,
    "write_up_2d": AT_95,
    "learned_lambda": (
        "The write-up does not state the scale of its data, and the arm as written has the "
        "convention that suits it least. Judge it by [its best one](algorithm_1.md)."
    ),
    "dynamic": FINAL_UPDATE,
    "reevaluations": FINAL_UPDATE,
}


def pages() -> dict[str, list[str]]:
    alone = [name for name in STUDIES if not any(name in parts for parts in JOINED.values())]
    return {name: [name] for name in alone} | JOINED


def page_tables(name: str, trials: pd.DataFrame) -> Iterator[tables.Table]:
    if name in ("recipe", "ablation"):
        yield tables.overall(trials, trials.arm.iloc[0])
    if name == "recipe":
        yield tables.overall(trials[~trials.problem.isin(NOISY)], "standard", "without noise")
    if name == "original":
        yield tables.columns(trials, "first_layer_modes", "train_mse", "test_mse")
    elif name.startswith("tuning"):  # their times are from varying machines and loads
        yield tables.columns(trials, "val_error", "test_error")
    elif name in ("pace", "published", "fixed_lambda_2d"):
        yield tables.columns(trials, "val_error", "test_error", "seconds")
    elif name == "top_k":
        yield tables.paired(statistics.by_setting(trials, "K"))
    elif name == "fixed_lambda":
        yield tables.paired(trials, "condition_aware")
    else:
        yield tables.paired(trials)
    if name in ("truncation_1d", "write_up_2d", "halving_rate", "white_heat"):
        yield tables.paired(trials, metric="test_mse")  # the write-up's measure
    if name in ("truncation_1d", "write_up_2d"):
        yield from tables.like_the_write_up(trials)


def page_figures(name: str, trials: pd.DataFrame) -> Iterator[tuple[str, Figure]]:
    if name == "recipe":
        networks = trials[trials.arm != "ridge"]
        yield "ratios", plots.ratios(statistics.paired(networks), "standard")
        for cost in plots.COSTS:
            yield cost, plots.against(networks, cost)
    elif name == "ablation":
        yield "ratios", plots.ratios_by_arm(statistics.paired(trials), "auto")
    elif name == "original":
        yield "errors", plots.seen_and_fresh(trials)
    elif name in SWEPT:
        yield "errors", plots.sweep(statistics.with_settings(trials), SWEPT[name])
    elif name not in JOINED:
        yield "errors", plots.errors({"": trials})
        yield "curves", plots.curves(trials)


def page_trials(studies: list[str], root: Path = places.HOME, device: str = "cpu") -> pd.DataFrame:
    """The paper-profile tables under `root`, and the committed ones where it has none."""
    found = []
    for name in studies:
        own, committed = (places.table_path(f, name, "paper", device) for f in (root, places.HOME))
        found.append(read_table(own if own.exists() else committed))
    return pd.concat(found, ignore_index=True)


def _draw_page(name: str, trials: pd.DataFrame, root: Path, stem: str) -> None:
    with mpl.rc_context(plots.STYLE):
        for label, figure in page_figures(name, trials):
            for suffix, dated in (("png", "Software"), ("pdf", "CreationDate")):
                with atomic(root / "figures" / f"{stem}_{label}.{suffix}") as scratch:
                    figure.savefig(scratch, metadata={dated: None})
                figure.set_layout_engine("none")  # it is laid out: the slow part is done
    found = list(page_tables(name, trials))
    caveat = [f"{CAVEATS[name]}\n"] if name in CAVEATS else []
    markdown = [f"# Study `{stem}`\n", *caveat, *(table.markdown() for table in found)]
    write_text(root / "results" / f"{stem}.md", "\n".join(markdown))
    write_text(root / "results" / f"{stem}.tex", "\n".join(table.latex() for table in found))


def redraw(out: Path | None) -> None:
    """Draw every page, once for each kind of device that has trials."""
    root = places.output("paper", out)
    for name, studies in pages().items():
        for device in devices.KINDS:
            if not (trials := page_trials(studies, root, device)).empty:
                _draw_page(name, trials, root, stem := places.on_device(name, device))
                print("Drew", stem)
