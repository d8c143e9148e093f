"""Comparisons across a suite of problems."""

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure
from scipy.stats import gmean

from cafno_utils.plots.style import BLACK, GREY, colour, legend_below, palette, panels, plain_ticks

COSTS = {"spectral_parameters": "spectral parameters", "seconds": "training time"}


def ratios(stats: pd.DataFrame, baseline: str) -> Figure:
    """Each arm's paired ratio on each problem. Intervals are drawn from three seeds up."""
    stats = stats[stats.arm != baseline]
    problems, inks = list(stats.problem.unique()), palette(stats.arm)
    figure, ax = panels(height=1.4 + len(problems) * (0.22 + 0.1 * len(inks)))
    shifts = np.linspace(-0.5, 0.5, len(inks) + 2)[1:-1]
    for shift, (arm, ink) in zip(shifts, inks.items(), strict=True):
        rows = stats[stats.arm == arm]
        y = rows.problem.map(problems.index) + shift
        ax.plot(rows.ratio, y, "o", color=ink, label=arm)
        ax.hlines(y, rows.low.where(rows.pairs > 2), rows.high, color=ink)
    ax.axvline(1, color=colour(baseline), linewidth=1)
    ax.set(xscale="log", xlabel=f"test error ÷ that of {baseline}")
    ax.set_yticks(range(len(problems)), problems)
    ax.set_yticks(np.arange(len(problems) - 1) + 0.5, minor=True)
    ax.set_ylim(len(problems) - 0.5, -0.5)
    ax.grid(axis="y", which="minor", alpha=0.5)
    plain_ticks(ax.xaxis)
    legend_below(figure)
    return figure


def ratios_by_arm(stats: pd.DataFrame, baseline: str) -> Figure:
    """A row for each arm, worst first: its ratio on each problem, and their geometric mean."""
    stats = stats[stats.arm != baseline]
    stats = stats.assign(arm=stats.arm.str.removeprefix(f"{baseline} "))
    means = stats.groupby("arm").ratio.agg(gmean).sort_values(ascending=False)
    figure, ax = panels(height=1.4 + 0.45 * len(means))
    ax.set_xscale("log")
    sns.stripplot(stats, x="ratio", y="arm", order=means.index, color=GREY, jitter=False, ax=ax)
    ax.plot([], [], "o", color=GREY, label="one problem")
    ax.plot(means, means.index, "D", color=colour(baseline), ms=9, zorder=3, label="geometric mean")
    ax.axvline(1, color=BLACK, linewidth=1)
    ax.set(xlabel=f"test error ÷ that of {baseline}", ylabel="")
    plain_ticks(ax.xaxis)
    legend_below(figure)
    return figure


def against(trials: pd.DataFrame, cost: str, baseline: str = "standard") -> Figure:
    """Error against one of `COSTS`, both as ratios to `baseline`: a dot for each problem and arm,
    and a diamond for each arm's geometric mean."""
    means = trials.groupby(["arm", "problem"], sort=False)[[cost, "test_error"]].agg(gmean)
    shares = means.div(means.loc[baseline], level="problem").reset_index()
    shares = shares[shares.arm != baseline]
    centres = shares.groupby("arm", sort=False)[[cost, "test_error"]].agg(gmean).reset_index()
    figure, ax = panels(height=4.6)
    look = {"x": cost, "y": "test_error", "hue": "arm", "palette": palette(shares.arm), "ax": ax}
    sns.scatterplot(shares, alpha=0.45, legend=False, **look)
    sns.scatterplot(centres, marker="D", s=110, **look)
    for line in (ax.axhline, ax.axvline):
        line(1, color=colour(baseline), linewidth=1)
    ax.set(xscale="log", xlabel=f"{COSTS[cost]} ÷ that of {baseline}")
    ax.set(yscale="log", ylabel=f"test error ÷ that of {baseline}")
    for axis in (ax.xaxis, ax.yaxis):
        plain_ticks(axis)
    legend_below(figure)
    return figure


def seen_and_fresh(trials: pd.DataFrame) -> Figure:
    """The first arm's mean squared error on its training samples and on new ones."""
    names = {"train_mse": "training samples", "test_mse": "fresh samples"}
    runs = trials[trials.arm == trials.arm.iloc[0]].rename(columns=names)
    runs = runs.melt("problem", list(names.values()))
    figure, ax = panels()
    ax.set_xscale("log")
    sns.stripplot(
        runs, x="value", y="problem", hue="variable", dodge=True, jitter=False, s=10, ax=ax
    )
    ax.axvline(1, color=BLACK, linestyle=":", label="predicting the mean")
    ax.set(xlabel="mean squared error", ylabel="")
    plain_ticks(ax.xaxis)
    legend_below(figure)
    return figure
