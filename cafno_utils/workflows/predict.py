"""`cafno predict`: a saved model applied to a file."""

import math
import warnings
from pathlib import Path
from typing import Any

from torch import Tensor

from cafno_utils.data.imaginary import rejoined
from cafno_utils.data.pairs import Pairs
from cafno_utils.data.read.labelled import needs
from cafno_utils.data.read.limits import require_memory
from cafno_utils.data.read.recall import recall
from cafno_utils.data.read.source import Source
from cafno_utils.data.write import LABELLED, PLAIN, as_stored, labelled, write_labelled, write_plain
from cafno_utils.model.files import load_model
from cafno_utils.model.origin import Origin, OutsideRange
from cafno_utils.model.predict import predict, rollout
from cafno_utils.progress import warn
from cafno_utils.workflows.outputs import PICTURES, Outcome, captions, claim, draw
from cafno_utils.workflows.scores import by_step, scores

PREDICT_BYTES = 32  # for each hidden channel at each grid point
COPIES = 4  # of the predictions, with the targets and what scoring them takes


def _require_same_domain(source: Source, origin: Origin) -> None:
    stride = source.layout["stride"]
    for axis, points in zip(origin.axes, source.layout["stored"], strict=True):
        trained_so = stride == axis.stride and axis.stored in (points, points - axis.repeats)
        if axis.periodic and points % stride > axis.repeats and not trained_so:
            raise ValueError(
                f"--stride {stride} does not divide a periodic axis of {points} points, so the "
                "grid would not close: choose a stride that does, or leave it out"
            )


def predict_file(
    model_file: Path,
    file: Any,
    layout: dict[str, Any],
    out: Path,
    plot: Path | None,
    force: bool,
    steps: int | None = None,
) -> Outcome:
    """Predict on the file's own grid, and score if its targets are named. `steps` rolls out."""
    model = load_model(model_file)
    origin, channels = getattr(model, "origin", None), (model.in_channels, model.out_channels)
    saved = origin.layout if origin else None
    if origin and saved and origin.has_missing:  # such a model has no other grid
        layout = {"stride": saved["stride"]} | layout
    source = recall(file, layout, saved, channels)
    scored = len(source.sides) > 1
    claim([(out, PLAIN | LABELLED), (plot, PICTURES)], [model_file, *source.paths], force)
    if out.suffix in LABELLED:
        needs(LABELLED[out.suffix])
    if (source.channels, len(source.grid)) != (channels[: 1 + scored], model.dim):
        raise ValueError(
            f"the model maps {channels[0]} to {channels[1]} channel(s) in {model.dim}D, but the "
            f"file was read as {' to '.join(map(str, source.channels))} on grid {source.grid}: "
            "use the --inputs, --axes and time options that it was trained with"
        )
    if origin:
        _require_same_domain(source, origin)
    _require_room(source, model, steps)

    inputs, *targets = source.fields()
    with warnings.catch_warnings(record=True, action="always", category=OutsideRange) as caught:
        states = rollout(model, inputs, steps) if steps else predict(model, inputs)[:, None]
    cautions = [str(warning.message) for warning in caught] + _blow_ups(states, steps)
    for channel, name in enumerate(source.names(0)):
        cautions = [text.replace(f"input channel {channel} ", f"{name} ") for text in cautions]
    for caution in cautions:
        warn(caution)
    facts, text = _write(out, states, source, origin, steps)

    predictions, table = states[:, 1 if steps else 0], None
    if targets:
        data = Pairs(inputs, targets[0], missing=True)
        data.about = source.about
        even = ~source.across_gaps()
        errors, lines = scores(predictions[even], data[even], source)
        table, (more, last) = by_step(model, data[even])
        facts, text = facts | errors | more, f"{text}\n{lines}{last}"
    names = captions(source, None if scored else saved)
    if steps:
        draw("rollouts", plot, states, table, names)
    else:
        draw(
            "predictions", plot, inputs, predictions, targets[0] if targets else None, table, names
        )
    return facts | {"warnings": cautions}, text


def _require_room(source: Source, model: Any, steps: int | None) -> None:
    width = getattr(getattr(model, "network", model), "width", sum(source.channels))
    outputs = model.out_channels * (COPIES + 2 * (steps or 0))
    require_memory(
        math.prod(source.grid)
        * (PREDICT_BYTES * width + 8 * len(source) * (model.in_channels + outputs)),
        f"predicting {len(source):,} samples on grid {source.grid}",
        "take fewer with --samples or a coarser grid with --stride",
    )


def _blow_ups(states: Tensor, steps: int | None) -> list[str]:
    """Points that had a value at the first step and have lost it."""
    lost = (states[:, 1:2].isfinite() & ~states.isfinite())[:, 1:].flatten(2).any(2).any(0)
    if not steps or not lost.any():
        return []
    return [f"the rollout blows up: it is not finite from step {int(lost.nonzero()[0]) + 1} on"]


def _write(
    out: Path, states: Tensor, source: Source, origin: Origin | None, steps: int | None
) -> Outcome:
    values = rejoined(as_stored(states, source), origin.imaginary[1] if origin else (), dim=2)
    values = values if steps else values[:, 0]
    what = f"{tuple(values.shape)} (samples, {'steps, ' * bool(steps)}channels, *grid)"
    if out.suffix in LABELLED:
        dataset = labelled(
            states, source, origin.layout if origin else None, first=0 if steps else 1
        )
        write_labelled(out, dataset)
        what = ", ".join(f"{name} {u.shape} ({', '.join(u.dims)})" for name, u in dataset.items())
    else:
        write_plain(out, values)
    return {"shape": list(values.shape), "out": str(out)}, f"wrote    {what} to {out}"
