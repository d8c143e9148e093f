"""Tables of trials for reading, in Markdown and LaTeX."""

from collections.abc import Iterator
from typing import NamedTuple

import pandas as pd
from scipy.stats import gmean
from tabulate import tabulate

from cafno_utils.study import statistics
from cafno_utils.study.trial import current_codes


def rounded(cell: object) -> object:
    """A float to three figures, with no exponent for thousands."""
    return f"{float(f'{cell:.3g}'):g}" if isinstance(cell, float) else cell


class Table(NamedTuple):
    caption: str
    cells: pd.DataFrame

    def _body(self, style: str) -> str:
        text = self.cells.map(rounded)
        return tabulate(text, "keys", style, showindex=False, disable_numparse=True)  # type: ignore[arg-type]

    def markdown(self) -> str:
        return f"{self.caption}\n\n{self._body('pipe')}\n"

    def latex(self) -> str:
        """A float for a document that loads booktabs."""
        caption = self.caption.replace("_", r"\_").replace("%", r"\%").replace("×", r"$\times$")
        lines = [r"\begin{table}\centering\small", rf"\caption{{{caption}}}"]
        return "\n".join([*lines, self._body("latex_booktabs"), r"\end{table}", ""])


def caption(trials: pd.DataFrame) -> str:
    """The seeds, size and hardware, which every table states, and whether it predates the code."""
    seeds = trials.groupby("arm", sort=False).seed.nunique()
    fewer = ", ".join(f"{arm}: {count}" for arm, count in seeds[seeds < seeds.max()].items())
    sizes = dict.fromkeys(
        f"grid {'×'.join(map(str, t.grid))}, {t.samples} training samples, width {t.width}, "
        f"{t.epochs} epochs"
        for t in trials.itertuples()
    )
    hardware = " and ".join(trials.get("hardware", pd.Series()).dropna().unique())
    text = (
        f"{seeds.max()} seed{'s' * bool(seeds.max() > 1)}{f' ({fewer})' if fewer else ''}; "
        f"{'; and '.join(sizes)}; {hardware or 'no result'}."
    )
    if failed := trials.failure.count():
        text += f" {failed} of {len(trials)} trials FAILED and are in no mean."
    current = trials.get("code", pd.Series([None])).isin(current_codes())
    if not current.all():
        text += f" {'Some' if current.any() else 'These'} trials predate the current training code."
    return text


def _compared(stats: pd.DataFrame, baseline: str) -> pd.DataFrame:
    def ratio(r: pd.Series) -> str:
        return f"{r.ratio:.3g}" + (f" [{r.low:.3g}, {r.high:.3g}]" if r.pairs > 1 else "")

    columns = {
        f"ratio to {baseline} [95%]": stats.apply(ratio, axis=1),
        "wins": stats.wins.astype(str) + "/" + stats.pairs.astype(str),
        "p (Holm)": stats.p.map("{:.1g}".format).where(stats.pairs > 1, ""),
    }
    return pd.DataFrame(columns).where(stats.arm != baseline, "", axis=0)


def paired(trials: pd.DataFrame, baseline: str | None = None, metric: str = "test_error") -> Table:
    baseline = baseline or trials.arm.iloc[0]
    stats = statistics.paired(trials, baseline, metric)
    cells = stats[["problem", "arm", "modes", "error"]].rename(columns={"error": metric})
    cells = cells.join(_compared(stats, baseline))
    return Table(caption(trials), cells.join(stats.failed) if stats.failed.any() else cells)


def overall(trials: pd.DataFrame, baseline: str, kind: str = "") -> Table:
    """A suite in one row an arm, with what the arm cost beside the baseline. `kind` describes its
    problems."""
    stats = statistics.overall(trials, baseline).query("arm != 'ridge'")
    networks = trials[trials.arm != "ridge"]
    cells = stats[["arm"]].join(_compared(stats, baseline))
    cells["worst problem"] = stats.worst_problem + stats.worst.map(", {:.2f}".format)
    for label, cost in (("time", "seconds"), ("spectral parameters", "spectral_parameters")):
        spent = statistics.paired(networks, baseline, cost).groupby("arm").ratio.agg(gmean)
        cells[label] = stats.arm.map(spent).map("{:.2f}".format)
    apart = ", ".join(statistics.linear_problems(trials, baseline)) or "none"
    problems = f"{trials.problem.nunique()} problems {kind}".strip()
    note = (
        f"Geometric means over {problems} of ratios floored at "
        f"{statistics.FLOOR}. Left out because ridge alone wins: {apart}."
    )
    return Table(f"{note} {caption(trials)}", cells)


def like_the_write_up(trials: pd.DataFrame) -> Iterator[Table]:
    """Its two tables: the standard FNO (Base) and its method (CA), in error and in time.
    The first has every reading of the method."""
    readings = [arm for arm in trials.arm.unique() if arm.startswith("condition_aware")]
    trials = trials[trials.arm.isin(["standard", *readings])]
    errors = pd.concat(
        {arm: statistics.improvement(trials, arm, "standard") for arm in readings}, names=["CA"]
    )
    yield Table(f"Test mean squared error. {caption(trials)}", errors.reset_index())
    trials = trials[trials.arm.isin(["standard", "condition_aware"])]
    times = trials.pivot_table("seconds", "problem", "arm")[["standard", "condition_aware"]]
    times = times.set_axis(["Standard Time (s)", "CA Time (s)"], axis=1).rename_axis("Dataset")
    stats = statistics.paired(trials, "standard", "seconds").query("arm != 'standard'")
    tested = _compared(stats, "standard").set_index(stats.problem)
    yield Table(f"Time on one core. {caption(trials)}", times.join(tested).reset_index())


def columns(trials: pd.DataFrame, *metrics: str) -> Table:
    """Means over seeds of some fields, side by side."""
    trials = trials.assign(val_error=trials.val_error.map(min))
    if "first_layer_modes" in metrics:
        trials["first_layer_modes"] = trials.modes.str[0]
    means = trials.groupby(["problem", "arm"], sort=False)[list(metrics)].mean()
    return Table(caption(trials), means.reset_index())
