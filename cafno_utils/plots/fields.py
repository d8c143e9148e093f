"""Fields on a 2D grid, as pictures."""

from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from torch import Tensor

from cafno_utils.plots.style import panels


def draw_field(
    ax: Axes, field: Tensor, title: str = "", like: Tensor | None = None, bar: bool = False
) -> Any:
    """A 2D field with its first axis across. One that changes sign runs from blue through white at
    zero to red. `like` is a field whose colour scale to use, and `bar` shows that scale."""
    scale = (field if like is None else like).detach()
    low, high = float(scale.min()), float(scale.max())
    signed = low < -0.1 * abs(high)
    limits = (-max(-low, high), max(-low, high)) if signed else (low, high)
    colours = "RdBu_r" if signed else "viridis"
    picture = ax.imshow(field.detach().T, colours, clim=limits, origin="lower")
    ax.set(title=title, xticks=[], yticks=[])
    ax.spines[:].set_visible(False)
    if bar:
        below = ax.inset_axes((0.1, -0.08, 0.8, 0.05))
        ax.figure.colorbar(picture, cax=below, orientation="horizontal")
        below.locator_params(nbins=2)
    return picture


def prediction(given: Tensor, target: Tensor, predicted: Tensor) -> Figure:
    """One 2D sample: its input, its target and prediction on one scale, and their difference."""
    figure, axes = panels(2, 2, height=3.1)
    draw_field(axes[0, 0], given, "input", bar=True)
    draw_field(axes[0, 1], target, "true solution", bar=True)
    draw_field(axes[1, 0], predicted - target, "prediction − truth", bar=True)
    draw_field(axes[1, 1], predicted, "prediction", like=target, bar=True)
    return figure
