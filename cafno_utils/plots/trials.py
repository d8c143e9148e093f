"""Tables of trials as figures: their final errors, and their errors through training."""

import math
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
    axes[0, 0].set_yticks(range(len(problems)), [name.replace(" ", "\n") for name in problems])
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
    """Test error against a setting, for arms named like "standard, K = 8". Each line is the median
    over seeds, in a band that holds them all."""
    parts = trials.arm.str.extract(r"(?P<arm>.*), \w+ = (?P<setting>.*)")
    trials = trials.assign(arm=parts.arm, setting=parts.setting.astype(float))
    problems, settings = trials.groupby("problem", sort=False), trials.setting.unique()
    figure, axes = panels(len(problems), height=3.8, sharey=True, squeeze=False)
    for ax, (problem, rows) in zip(axes[0], problems, strict=True):
        sns.lineplot(
            rows, x="setting", y="test_error", hue="arm", palette=palette(trials.arm),
            estimator="median", errorbar=("pi", 100), marker="o", ax=ax,
        )  # fmt: skip
        ax.set(title=problem, xscale="log", yscale="log")
        ax.set(xlabel=label, ylabel="relative test error")
        ax.set_xticks(settings, map("{:g}".format, settings))
        ax.set_xticks([], minor=True)
    plain_ticks(ax.yaxis)
    legend_below(figure)
    return figure
