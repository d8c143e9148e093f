"""Pictures of what a model predicts for a user's data."""

from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from torch import Tensor

from cafno_utils.data.metrics import sample_errors
from cafno_utils.plots.report import PAGE
from cafno_utils.plots.style import BLACK, BLUE, GREY, RED, panels

LINES = {
    "error": ("the model", BLUE, "o-"),
    "ridge": ("ridge alone", RED, "s--"),
    "no_change": ("no change", GREY, "^:"),
}
FRAMES = 4  # of a rollout


def _field(ax: Axes, u: Tensor, limits: tuple[Any, Any], is_error: bool = False) -> None:
    if u.ndim == 1:
        ax.plot(u, color=RED if is_error else BLUE)
        ax.update_datalim([(0, y) for y in limits if y is not None])
    else:
        image = (u[..., u.shape[2] // 2] if u.ndim == 3 else u).numpy().T
        cmap = "RdBu_r" if is_error else None
        shown = ax.imshow(image, cmap, aspect="auto", clim=limits, origin="lower")
        ax.figure.colorbar(shown, ax=ax)


def error_by_step(table: pd.DataFrame, ax: Axes | None = None) -> Any:
    """Draw a table such as `run.rollout`, which has a row for each step. Returns the figure."""
    ax = ax or panels()[1]
    for column, errors in table.items():
        label, colour, style = LINES.get(str(column), (column, BLACK, ".-"))
        ax.semilogy(errors, style, color=colour, label=label, markersize=4)
    ax.set(xlabel="step of the rollout", ylabel="relative error")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.legend()
    return ax.figure


@mpl.rc_context(PAGE)
def rollouts(states: Tensor, steps: pd.DataFrame | None = None) -> Figure:
    """A few steps of the first channel of up to three rollouts, each on one scale."""
    shown = np.unique(np.linspace(0, states.shape[1] - 1, FRAMES).round().astype(int)).tolist()
    figure, axes = _grid(len(shown), min(3, len(states)), steps)
    for i, row in enumerate(axes):
        frames = states[i, shown, 0]
        finite = frames[frames.isfinite()]
        for ax, u in zip(row, frames, strict=True):
            _field(ax, u, (float(finite.min()), float(finite.max())))
        row[0].set_ylabel(f"sample {i}")
    for top, bottom, step in zip(axes[0], axes[-1], shown, strict=True):
        top.set_title(f"step {step}")
        bottom.set_xlabel("grid point")
    return figure


def _grid(columns: int, rows: int, steps: pd.DataFrame | None) -> tuple[Figure, Any]:
    """Panels, and below them the error by step if there is one."""
    figure, axes = panels(columns, rows + (steps is not None), 2.1, 2.6 * columns, squeeze=False)
    if steps is not None:
        place = axes[-1, 0].get_gridspec()[-1, :]
        for ax in axes[-1]:
            ax.remove()
        error_by_step(steps, figure.add_subplot(place))
    return figure, axes[:rows]


@mpl.rc_context(PAGE)
def predictions(
    inputs: Tensor, predicted: Tensor, targets: Tensor | None = None, steps: Any = None
) -> Figure:
    """The first channel of up to three samples: given targets, the best, the median and the worst
    by relative error. A 3D field is cut through the middle of its last axis. Below them comes
    the table `steps`, if there is one, as in `error_by_step`."""
    rows = {f"sample {i}": i for i in range(min(3, len(inputs)))}
    if targets is not None:
        order = sample_errors(predicted, targets).argsort().tolist()
        rows = {"best": order[0], "median": order[len(order) // 2], "worst": order[-1]}
    columns = 2 if targets is None else 4
    figure, axes = _grid(columns, len(rows), steps)
    for row, (label, i) in zip(axes, rows.items(), strict=True):
        fields = {"input": inputs[i, 0], "prediction": predicted[i, 0]}
        if targets is not None:
            fields |= {"target": targets[i, 0], "error": predicted[i, 0] - targets[i, 0]}
        outputs = [fields[name].numpy() for name in ("prediction", "target") if name in fields]
        low, high = np.nanmin(outputs), np.nanmax(outputs)
        for ax, (name, u) in zip(row, fields.items(), strict=True):
            size = float(u.nan_to_num().abs().max())
            limits = {"input": (None, None), "error": (-size, size)}.get(name, (low, high))
            _field(ax, u, limits, name == "error")
        row[0].set_ylabel(label)
    for top, bottom, name in zip(axes[0], axes[-1], fields, strict=True):
        top.set_title(name)
        bottom.set_xlabel("grid point")
    return figure
