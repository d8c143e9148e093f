"""A model's errors on a file's samples, beside those of predictions that need no model."""

from typing import Any

from torch import Tensor

from cafno_utils.data.metrics import relative_l2, variation_errors
from cafno_utils.data.missing import filled
from cafno_utils.data.pairs import Pairs
from cafno_utils.data.read.source import Source
from cafno_utils.training.steps import unchanged
from cafno_utils.workflows.outputs import Outcome

LABELS = {"ridge": "ridge alone", "mean": "the mean field", "no_change": "no change"}


def scores(predictions: Tensor, data: Pairs, source: Source, **baselines: Tensor) -> Outcome:
    """The relative L2 error, and each channel's error in its variation. The first alone would
    hide a channel of small numbers, and an offset would shrink it."""
    sources = unchanged(data) | source.unchanged()
    if len(sources) == data.channels[1]:
        baselines["no_change"] = filled(data.inputs)[:, [sources[c] for c in sorted(sources)]]
    error = float(relative_l2(predictions, data.targets))
    others = {name: float(relative_l2(guess, data.targets)) for name, guess in baselines.items()}
    channels = variation_errors(predictions, data.targets).tolist()
    facts: dict[str, Any] = {"relative_l2": error, "variation_errors": channels}
    facts |= {f"{name}_relative_l2": value for name, value in others.items()}

    lines = [f"error    {error:.3g} (relative L2 on the test samples)"]
    if others:
        lines.append(" " * 9 + ", ".join(f"{e:.3g} for {LABELS[k]}" for k, e in others.items()))
    for name, value in zip(source.names(1), channels, strict=True):
        lines.append(f"channel  {value:.3g} of the variation in {name}")
    return facts, "\n".join(lines)
