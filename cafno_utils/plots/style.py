"""The look that every figure shares. The colours are Okabe and Ito's, safe for colour blindness."""

import math
from collections.abc import Iterable
from itertools import cycle
from typing import Any

import seaborn as sns
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from matplotlib.ticker import LogLocator, NullFormatter

COLOURS = ["#0072B2", "#D55E00", "#009E73", "#E69F00", "#CC79A7", "#56B4E9", "#000000", "#888888"]
BLUE, RED, GREEN, ORANGE, PINK, SKY, BLACK, GREY = COLOURS
# From Paul Tol's palette: there are more schemes and arms than Okabe-Ito has colours.
INDIGO, OLIVE, WINE, TEAL = "#332288", "#999933", "#882255", "#44AA99"
SCHEME_COLOURS = {
    "standard": GREY,
    "box": SKY,
    "incremental": OLIVE,
    "condition_aware": RED,
    "static": BLUE,
    "learned_lambda": GREEN,
    "per_layer": ORANGE,
    "dynamic": PINK,
    "ridge": BLACK,
    "auto": INDIGO,
    "neuraloperator": WINE,
    "U-Net": TEAL,
}
RULE_SCHEMES = {'rule "score"': "condition_aware", 'rule "auto"': "static"}
# One width for every figure, at which 12-point labels are still 9 pixels high on a phone.
WIDTH = 6.4
STYLE: dict[Any, Any] = dict(sns.axes_style("ticks")) | {
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 12,
    "figure.constrained_layout.use": True,
    "font.sans-serif": ["DejaVu Sans"],  # it comes with matplotlib, so every machine draws alike
    "font.size": 12,
    "image.cmap": "viridis",
    "legend.columnspacing": 1.2,
    "legend.frameon": False,
    "legend.handlelength": 1.5,
    "lines.linewidth": 1.8,
    "lines.markersize": 5,
    "savefig.bbox": "tight",  # the layout alone cuts the titles off square pictures
    "savefig.dpi": 120,
    "savefig.pad_inches": 0.05,
}
# Smaller labels than the course's, for the commands' pages, which have many panels.
PAGE: dict[Any, Any] = STYLE | {"font.size": 10, "axes.titlesize": 11}
# Ticks within a decade, each with the room, in labels, that keeps its closest pair apart.
TICK_STEPS = ((11, (1, 1.5, 2, 3, 5, 7)), (5, (1, 2, 5)), (2.1, (1, 3)), (0, (1,)))


def colour(arm: str) -> str:
    """A scheme's colour, from the first word of a label such as "dynamic as written".
    A selection rule has the colour of the scheme that uses it."""
    return SCHEME_COLOURS[RULE_SCHEMES.get(arm, arm).split()[0].rstrip(",")]


def palette(arms: Iterable[str]) -> dict[str, Any]:
    """A colour for each arm: its scheme's, or a spare one if an earlier arm has taken that."""
    arms = list(dict.fromkeys(arms))
    own = [colour(arm) for arm in arms]
    inks = (BLACK, GREEN, ORANGE, PINK, SKY, INDIGO, BLUE, RED, OLIVE, WINE)
    spare = cycle([ink for ink in inks if ink not in own] or inks)
    return {arm: next(spare) if own[i] in own[:i] else own[i] for i, arm in enumerate(arms)}


def panels(
    columns: int = 1, rows: int = 1, height: float = 3.2, width: float = WIDTH, **options: Any
) -> tuple[Figure, Any]:
    """`plt.subplots` with `height` inches for each row, and no window or global state."""
    figure = Figure((width, rows * height), layout="constrained")
    return figure, figure.subplots(rows, columns, **options)


def legend_below(figure: Figure, columns: int = 2) -> None:
    """One legend under the whole figure, with each label once, where it hides no data."""
    handles: dict[str, Any] = {}
    for ax in figure.axes:
        handles |= {label: h for h, label in zip(*ax.get_legend_handles_labels(), strict=True)}
        if own := ax.get_legend():
            own.remove()
    figure.legend(handles.values(), handles, loc="outside lower center", ncols=columns)


def plain_ticks(axis: Axis) -> None:
    """Label a logarithmic axis 0.01, 0.1, 1, with as many steps in between as there is room for."""
    low, high = sorted(axis.get_view_interval())
    labels_per_decade = axis.get_tick_space() / math.log10(high / low)
    steps = next(steps for needed, steps in TICK_STEPS if labels_per_decade >= needed)
    axis.set_major_locator(LogLocator(subs=steps, numticks=8))
    axis.set_major_formatter("{x:g}")
    axis.set_minor_formatter(NullFormatter())
