"""Comparisons across a suite of problems."""

import math

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, LogLocator, NullFormatter

from cafno_utils.plots.style import colour, panels

COSTS = {"spectral_parameters": "spectral parameters", "seconds": "seconds on one core"}
MARKERS = "osD^vP"  # arms of one scheme share its colour


def _looks(arms: pd.Series) -> dict[str, dict[str, str]]:
    looks: dict[str, dict[str, str]] = {}
    for arm in arms.unique():
        before = sum(look["color"] == colour(arm) for look in looks.values())
        looks[arm] = {"color": colour(arm), "marker": MARKERS[before], "label": arm}
        looks[arm]["fillstyle"] = "none" if before else "full"
    return looks


def ratios(stats: pd.DataFrame, baseline: str) -> Figure:
    """Each arm's paired ratio on each problem. Intervals are drawn from three seeds up."""
    stats = stats[stats.arm != baseline]
    problems, looks = list(stats.problem.unique()), _looks(stats.arm)
    figure, ax = panels(size=(9.5, 3.4))
    for shift, (arm, look) in zip(np.linspace(-0.3, 0.3, len(looks)), looks.items(), strict=True):
        rows = stats[stats.arm == arm]
        x = rows.problem.map(problems.index) + shift
        ax.plot(x, rows.ratio, linestyle="", markersize=5, **look)
        ax.vlines(x, rows.low.where(rows.pairs > 2), rows.high, color=look["color"])
    ax.axhline(1, color=colour(baseline), linewidth=1)
    ax.set(yscale="log", ylabel=f"test error over that of {baseline}", xlabel="problem")
    ax.set_xticks(range(len(problems)), problems)
    ax.set_xticks(np.arange(len(problems) - 1) + 0.5, minor=True)
    ax.yaxis.set_major_locator(LogLocator(subs=(1, 1.5, 2, 3, 5, 7)))
    ax.yaxis.set_major_formatter("{x:g}")
    ax.yaxis.set_minor_formatter(NullFormatter())
    ax.grid(axis="x", which="minor", alpha=0.3)
    figure.legend(loc="outside lower center", ncols=math.ceil(len(looks) / (1 + len(looks) // 5)))
    return figure


def against(trials: pd.DataFrame, cost: str) -> Figure:
    """Every trial's error against one of `COSTS`, in a panel for each problem."""
    problems, looks = trials.problem.unique(), _looks(trials.arm)
    figure, axes = panels(4, math.ceil(len(problems) / 4), (2.7, 2.4), squeeze=False)
    for ax, problem in zip(axes.flat, problems, strict=False):
        for arm, runs in trials[trials.problem == problem].groupby("arm", sort=False):
            ax.plot(runs[cost], runs.test_error, linestyle="", **looks[str(arm)])
        ax.update_datalim([(0, 0)])
        ax.set(title=problem, xlim=(0, None), ylim=(0, None))
        ax.locator_params(nbins=4)
        ax.xaxis.set_major_formatter(EngFormatter(sep=""))
    for ax in axes.flat[len(problems) :]:
        ax.remove()
    figure.supxlabel(COSTS[cost], size="medium")
    figure.supylabel("relative L2 error (test)", size="medium")
    figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=5)
    return figure


def seen_and_fresh(trials: pd.DataFrame) -> Figure:
    """Mean squared error on training samples and on new ones, joined by a line for each arm."""
    problems = trials.problem.unique()
    figure, axes = panels(len(problems), sharey=True, squeeze=False)
    for ax, problem in zip(axes[0], problems, strict=True):
        for size, (arm, look) in zip((9, 4), _looks(trials.arm).items(), strict=True):
            runs = trials[(trials.problem == problem) & (trials.arm == arm)]
            errors = runs[["train_mse", "test_mse"]].mean()
            ax.semilogy(["training", "fresh"], errors, markersize=size, **look)
        ax.axhline(1, color="black", linestyle=":", label="predicting the mean")
        ax.set(title=problem, xlabel="samples", xlim=(-0.3, 1.3))
    axes[0, 0].set_ylabel("mean squared error")
    figure.legend(*ax.get_legend_handles_labels(), loc="outside lower center", ncols=3)
    return figure
