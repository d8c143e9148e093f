"""The look that every figure shares. The colours are Okabe and Ito's, safe for colour blindness."""

from typing import Any

from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

COLOURS = ["#0072B2", "#D55E00", "#009E73", "#E69F00", "#CC79A7", "#56B4E9", "#000000", "#888888"]
BLUE, RED, GREEN, ORANGE, PINK, SKY, BLACK, GREY = COLOURS
INDIGO = "#332288"  # from Paul Tol's palette: there are more schemes than Okabe-Ito has colours
SCHEME_COLOURS = {
    "standard": GREY,
    "box": SKY,
    "incremental": "#999933",
    "condition_aware": RED,
    "static": BLUE,
    "learned_lambda": GREEN,
    "per_layer": ORANGE,
    "dynamic": PINK,
    "ridge": BLACK,
    "auto": INDIGO,
}
STYLE: dict[Any, Any] = {
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 10,
    "figure.constrained_layout.use": True,
    "font.size": 9,
    "image.cmap": "viridis",
    "legend.frameon": False,
    "lines.markersize": 4,
    "savefig.dpi": 110,
}


def colour(arm: str) -> str:
    """A scheme's colour, from the first word of a label such as "dynamic as written"."""
    return SCHEME_COLOURS[arm.split()[0].rstrip(",")]


def panels(
    columns: int = 1, rows: int = 1, size: tuple[float, float] = (3.3, 2.7), **options: Any
) -> tuple[Figure, Any]:
    """`plt.subplots` with `size` inches for each panel, and no window or global state."""
    figure = Figure((columns * size[0], rows * size[1]), layout="constrained")
    return figure, figure.subplots(rows, columns, **options)
