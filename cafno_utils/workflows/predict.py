"""`cafno predict`: a saved model applied to a file."""

import math
import warnings
from pathlib import Path
from typing import Any

import torch

from cafno_utils.data.pairs import Pairs
from cafno_utils.data.read.limits import require_memory
from cafno_utils.data.read.recall import recall
from cafno_utils.data.read.source import Source
from cafno_utils.model.files import load_model
from cafno_utils.model.operator import predict
from cafno_utils.model.origin import Origin, OutsideRange
from cafno_utils.progress import note
from cafno_utils.storage import atomic
from cafno_utils.workflows.outputs import PICTURES, WRITERS, Outcome, claim, draw
from cafno_utils.workflows.scores import scores

PREDICT_BYTES = 32  # for each hidden channel at each grid point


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
    model_file: Path, file: Path, layout: dict[str, Any], out: Path, plot: Path | None, force: bool
) -> Outcome:
    """Predict on the file's own grid, and score if its targets are named."""
    model = load_model(model_file)
    origin, channels = getattr(model, "origin", None), (model.in_channels, model.out_channels)
    saved = origin.layout if origin else None
    if origin and saved and origin.has_missing:  # such a model has no other grid
        layout = {"stride": saved["stride"]} | layout
    source = recall(file, layout, saved, channels)
    scored = len(source.sides) > 1
    claim([(out, WRITERS), (plot, PICTURES)], [model_file, *source.paths], force)
    if (source.channels, len(source.grid)) != (channels[: 1 + scored], model.dim):
        raise ValueError(
            f"the model maps {channels[0]} to {channels[1]} channel(s) in {model.dim}D, but the "
            f"file was read as {' to '.join(map(str, source.channels))} on grid {source.grid}: "
            "use the --inputs, --axes and time options that it was trained with"
        )
    if origin:
        _require_same_domain(source, origin)
    width = getattr(getattr(model, "network", model), "width", sum(channels))
    points = math.prod(source.grid)
    require_memory(
        points * (PREDICT_BYTES * width + 8 * len(source) * (channels[0] + 2 * channels[1])),
        f"predicting {len(source):,} samples on grid {source.grid}",
        "take fewer with --samples or a coarser grid with --stride",
    )
    inputs, *targets = (torch.cat(side) for side in zip(*source.batches(), strict=True))
    with warnings.catch_warnings(record=True, action="always", category=OutsideRange) as caught:
        predictions = predict(model, inputs)
    cautions = [str(warning.message) for warning in caught]
    for caution in cautions:
        note(f"{'warning':<8} {caution}")
    with atomic(out) as scratch:
        WRITERS[out.suffix](scratch, predictions.numpy())
    draw("predictions", plot, inputs, predictions, *targets)
    facts: dict[str, Any] = {"shape": list(predictions.shape), "out": str(out)}
    text = f"wrote    {tuple(predictions.shape)} (samples, channels, *grid) to {out}"
    if targets:
        errors, lines = scores(predictions, Pairs(inputs, targets[0], missing=True), source)
        facts, text = facts | errors, f"{text}\n{lines}"
    return facts | {"warnings": cautions}, text
