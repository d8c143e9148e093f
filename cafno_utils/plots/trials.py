"""Tables of trials as figures: a column for each problem, and a row for each table."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from cafno_utils.plots.style import colour, panels


def _cells(
    tables: Mapping[str, pd.DataFrame], height: float, sharey: bool
) -> tuple[Figure, Iterator[tuple[Axes, pd.DataFrame]]]:
    problems = next(iter(tables.values())).problem.unique()
    size = (min(3.3, 11.5 / len(problems)), height)
    figure, axes = panels(len(problems), len(tables), size, squeeze=False, sharey=sharey)
    cells = []
    for row, (name, table) in zip(axes, tables.items(), strict=True):
        for ax, problem in zip(row, problems, strict=True):
            ax.set_title(f"{problem}\n{name}" if name else problem)
            cells.append((ax, table[(table.problem == problem) & table.failure.isna()]))
    return figure, iter(cells)


def errors(tables: Mapping[str, pd.DataFrame], metric: str = "test_error") -> Figure:
    """Every seed's error as a dot, and their mean as a bar. As-written arms have open dots."""
    arms = list(next(iter(tables.values())).arm.unique())
    figure, cells = _cells(tables, 1.1 + 0.25 * len(arms), sharey=True)
    for ax, trials in cells:
        for row, arm in enumerate(arms):
            values, ink = trials[trials.arm == arm][metric], colour(arm)
            fill = "none" if "as written" in arm else ink
            spread = row + np.linspace(-0.2, 0.2, len(values) + 2)[1:-1]
            ax.plot(values, spread, "o", color=ink, markerfacecolor=fill, alpha=0.8)
            ax.plot([values.mean()] * 2, [row - 0.35, row + 0.35], color=ink)
        ax.set(xscale="log", xlabel="relative L2 error (test)", ylim=(len(arms) - 0.5, -0.5))
        low, high = ax.get_xlim()
        ax.set_xlim(min(low, (low * high / 12) ** 0.5), max(high, (low * high * 12) ** 0.5))
        ax.set_yticks(range(len(arms)), arms)
        ax.xaxis.set_major_locator(LogLocator(subs=(1, 3) if high < 30 * low else (1,), numticks=5))
        ax.xaxis.set_major_formatter("{x:g}")
        ax.xaxis.set_minor_formatter(NullFormatter())
        ax.grid(axis="x", alpha=0.3)
    return figure


def curves(tables: Mapping[str, pd.DataFrame]) -> Figure:
    """Validation error by epoch: the median over seeds, in a band from the least to the most."""
    figure, cells = _cells(tables, 2.8, sharey=False)
    for ax, trials in cells:
        for arm, runs in trials.groupby("arm", sort=False):
            error = np.array(runs.val_error.tolist(), dtype=float)
            if error.shape[1] > 1:  # a closed-form fit has no curve
                epochs, ink = np.arange(1, error.shape[1] + 1), colour(arm)
                dashes = "--" if "as written" in arm else "-"
                ax.plot(epochs, np.median(error, 0), dashes, color=ink, label=arm)
                ax.fill_between(epochs, error.min(0), error.max(0), color=ink, alpha=0.15, lw=0)
        ax.set(yscale="log", xlabel="epoch", ylabel="relative L2 error (validation)")
        ax.locator_params(axis="x", integer=True)
    figure.legend(*ax.get_legend_handles_labels(), loc="outside lower center", ncols=4)
    return figure
