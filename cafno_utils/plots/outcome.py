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
from cafno_utils.plots.style import BLACK, BLUE, GREY, PAGE, RED, panels, plain_ticks

LINES = {
    "error": ("the model", BLUE, "o-"),
    "ridge": ("ridge alone", RED, "s--"),
    "no_change": ("no change", GREY, "^:"),
}
Captions = tuple[Any, str]  # the `frame` of `_field`, and a title
MOMENTS = 4  # of a rollout


def _field(
    ax: Axes, u: Tensor, frame: Any, limits: tuple[Any, Any], is_error: bool = False
) -> None:
    """`frame` has the name and the ends of each axis, if the data's file gave them. Then, as in
    xarray, the first axis is upright, which suits a map."""
    names = [name for name, _ in frame or [("grid point", None), ("", None)]]
    ends = [(frame and frame[axis][1]) or (0, n - 1) for axis, n in enumerate(u.shape)]
    points = [np.linspace(a, b, n) for (a, b), n in zip(ends, u.shape, strict=True)]
    across, up = (1, 0) if frame and u.ndim > 1 else (0, 1)
    if u.ndim == 1:
        ax.plot(points[0], u, color=RED if is_error else BLUE)
        ax.update_datalim([(points[0][0], y) for y in limits if y is not None])
    else:
        image = (u[..., u.shape[2] // 2] if u.ndim == 3 else u).permute(up, across)
        cmap = "RdBu_r" if is_error else None
        shown = ax.pcolormesh(points[across], points[up], image, cmap=cmap, rasterized=True)
        shown.set_clim(*limits)
        ax.figure.colorbar(shown, ax=ax)
    ax.set_xlabel(names[across], parse_math=False)


def _label(axes: Any, rows: list[str], columns: list[str], captions: Captions) -> None:
    frame, title = captions
    axes[0, 0].figure.suptitle(title, parse_math=False)
    upright = f"\n{frame[0][0]}" if frame and len(frame) > 1 else ""
    for ax, label in zip(axes[:, 0], rows, strict=True):
        ax.set_ylabel(label + upright, parse_math=False)
    for ax, title in zip(axes[0], columns, strict=True):
        ax.set_title(title)
    for ax in axes[:-1].flat:
        ax.set_xlabel("")


def error_by_step(table: pd.DataFrame, ax: Axes | None = None) -> Any:
    """Draw a table such as `run.rollout`, which has a row for each step. Returns the figure."""
    ax = ax or panels()[1]
    for column, errors in table.items():
        label, colour, style = LINES.get(str(column), (column, BLACK, ".-"))
        ax.semilogy(errors, style, color=colour, label=label, markersize=4)
    ax.set(xlabel="step of the rollout", ylabel="relative error")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    plain_ticks(ax.yaxis)
    ax.legend()
    return ax.figure


@mpl.rc_context(PAGE)
def rollouts(
    states: Tensor, steps: pd.DataFrame | None = None, captions: Captions = (None, "")
) -> Figure:
    """A few steps of the first channel of up to three rollouts, each on one scale."""
    shown = np.unique(np.linspace(0, states.shape[1] - 1, MOMENTS).round().astype(int)).tolist()
    figure, axes = _grid(len(shown), min(3, len(states)), steps)
    for i, row in enumerate(axes):
        fields = states[i, shown, 0]
        finite = fields[fields.isfinite()]
        for ax, u in zip(row, fields, strict=True):
            _field(ax, u, captions[0], (float(finite.min()), float(finite.max())))
    _label(axes, [f"sample {i}" for i in range(len(axes))], [f"step {t}" for t in shown], captions)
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
    inputs: Tensor,
    predicted: Tensor,
    targets: Tensor | None = None,
    steps: Any = None,
    captions: Captions = (None, ""),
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
    for row, i in zip(axes, rows.values(), strict=True):
        fields = {"input": inputs[i, 0], "prediction": predicted[i, 0]}
        if targets is not None:
            fields |= {"target": targets[i, 0], "error": predicted[i, 0] - targets[i, 0]}
        outputs = [fields[name].numpy() for name in ("prediction", "target") if name in fields]
        low, high = np.nanmin(outputs), np.nanmax(outputs)
        for ax, (name, u) in zip(row, fields.items(), strict=True):
            size = float(u.nan_to_num().abs().max())
            limits = {"input": (None, None), "error": (-size, size)}.get(name, (low, high))
            _field(ax, u, captions[0], limits, name == "error")
    _label(axes, list(rows), list(fields), captions)
    return figure
