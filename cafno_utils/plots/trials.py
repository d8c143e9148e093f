"""Tables of trials as figures: their final errors, and their errors through training."""

import math
import textwrap
from collections.abc import Mapping

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure

from cafno_utils.plots.style import legend_below, palette, panels, plain_ticks

ROUND_OFF = 1e-5  # smaller errors are those of an exact fit, and would flatten all the others


def errors(tables: Mapping[str, pd.DataFrame], metric: str = "test_error") -> Figure:
    """Every seed's error as a dot, in a panel for each table. Exact fits share a grey band."""
    every = pd.concat(tables.values())
    arms, problems = list(every.arm.unique()), list(every.problem.unique())
    inexact = every[metric][every[metric] > ROUND_OFF]
    band, least, most = inexact.min() / 4, inexact.min() / 1.5, 1.5 * inexact.max()
    height = 1.4 + 0.12 * len(arms) + len(problems) * (0.2 + 0.11 * len(arms))
    figure, axes = panels(len(tables), height=height, sharex=True, sharey=True, squeeze=False)
    for ax, (name, trials) in zip(axes[0], tables.items(), strict=True):
        ax.set(xscale="log", title=name)
        sns.stripplot(
            trials.assign(shown=trials[metric].clip(lower=band)), x="shown", y="problem",
            hue="arm", order=problems, hue_order=arms, palette=palette(arms),
            dodge=True, jitter=False, size=6, alpha=0.75, ax=ax,
        )  # fmt: skip
        ax.set(xlabel="", ylabel="", xlim=(least, most))
        if (every[metric] <= ROUND_OFF).any():
            ax.axvspan(band / 2, 2 * band, color="0.9", zorder=0, label="exact (off the scale)")
            ax.set_xlim(left=band / 2)
        plain_ticks(ax.xaxis)
        for minor in (False, True):  # none in the band, which is no part of the scale
            ticks = [x for x in ax.get_xticks(minor=minor) if least <= x <= most]
            ax.set_xticks(ticks, minor=minor)
        ax.set_yticks(np.arange(len(problems) - 1) + 0.5, minor=True)
        ax.grid(axis="y", which="minor")
        ax.grid(axis="x", alpha=0.4)
        ax.set_xlabel("relative test error")
    axes[0, 0].set_yticks(range(len(problems)), [textwrap.fill(name, 11) for name in problems])
    legend_below(figure)
    return figure


def curves(trials: pd.DataFrame) -> Figure:
    """Validation error by epoch: the median over seeds, in a band that holds the middle half.
    Exact fits are left out."""
    inks, problems = palette(trials.arm), trials.problem.unique()
    trials = trials[trials.failure.isna() & (trials.test_error > ROUND_OFF)]
    steps = trials.assign(epoch=trials.val_error.map(lambda errors: range(1, len(errors) + 1)))
    steps = steps.explode(["epoch", "val_error"], ignore_index=True)
    steps = steps.astype({"epoch": int, "val_error": float})
    columns = min(2, len(problems))
    rows = math.ceil(len(problems) / columns)
    figure, axes = panels(columns, rows, 2.3 + 1.4 / rows, squeeze=False)
    for ax, problem in zip(axes.flat, problems, strict=False):
        sns.lineplot(
            steps[steps.problem == problem], x="epoch", y="val_error", hue="arm", palette=inks,
            estimator="median", errorbar=("pi", 50), ax=ax,
        )  # fmt: skip
        ax.set(title=problem, yscale="log", ylabel="")
        plain_ticks(ax.yaxis)
    for ax in axes.flat[len(problems) :]:
        ax.remove()
    figure.supylabel("relative validation error", size="medium")
    legend_below(figure)
    return figure


def sweep(trials: pd.DataFrame, label: str) -> Figure:
    """Test error against the column `setting`. Each line is the median over seeds, in a band that
    holds them all. An arm without a setting is a dashed level."""
    problems, inks = trials.groupby("problem", sort=False), palette(trials.arm)
    rows = 1 if len(problems) <= 3 else 2
    figure, axes = panels(
        math.ceil(len(problems) / rows), rows, 2.2 + 1.6 / rows, sharey=rows == 1, squeeze=False
    )
    for ax, (problem, found) in zip(axes.flat, problems, strict=False):
        for arm, level in found[found.setting.isna()].groupby("arm", sort=False).test_error:
            ax.axhline(level.median(), color=inks[arm], linestyle="--", label=arm)
        sns.lineplot(
            found.dropna(subset="setting"), x="setting", y="test_error", hue="arm", palette=inks,
            estimator="median", errorbar=("pi", 100), marker="o", ax=ax,
        )  # fmt: skip
        ax.set(title=problem, xscale="log", yscale="log", xlabel=label, ylabel="")
        if len(settings := trials.setting.dropna().unique()) <= 5:
            labels = [f"{setting:g}" for setting in settings]
            crowded = len(problems) > 1 and max(map(len, labels)) > 5
            ax.set_xticks(settings, labels, rotation=90 * crowded)
        ax.set_xticks([], minor=True)
    for ax in axes.flat:
        plain_ticks(ax.yaxis)
    figure.supylabel("relative test error", size="medium")
    legend_below(figure)
    return figure
