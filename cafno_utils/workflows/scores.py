"""A model's errors on a file's samples, beside those of predictions that need no model."""

import math
from typing import Any

import pandas as pd
from torch import Tensor, nn

from cafno_utils.data.metrics import relative_l2, variation_errors
from cafno_utils.data.missing import filled
from cafno_utils.data.pairs import Pairs
from cafno_utils.data.read.source import Source
from cafno_utils.training.steps import rollout_errors, unchanged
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
    variation = variation_errors(predictions, data.targets)
    if "mean" in baselines:  # a few neighbouring test samples hardly vary about their own mean
        of_mean = variation_errors(baselines["mean"], data.targets)
        variation = variation / of_mean.where(of_mean > 0.5, 1)
    channels = variation.tolist()
    facts: dict[str, Any] = {"relative_l2": error, "variation_errors": channels}
    facts |= {f"{name}_relative_l2": value for name, value in others.items()}

    lines = [f"error    {error:.3g} (relative L2 on the test samples)"]
    if others:
        lines.append(" " * 9 + ", ".join(f"{e:.3g} for {LABELS[k]}" for k, e in others.items()))
    for name, value in zip(source.names(1), channels, strict=True):
        lines.append(f"channel  {value:.3g} of the variation in {name}")
    return facts, "\n".join(lines)


def by_step(model: nn.Module, data: Pairs, **others: nn.Module) -> tuple[Any, Outcome]:
    """If the pairs are steps of trajectories: a table of a rollout's errors, and its summary."""
    origin = getattr(model, "origin", None)
    feedback = data.about.feedback or dict(origin.feedback if origin else ())
    table = rollout_errors(model, data, feedback, **others) if feedback else []
    if not isinstance(table, pd.DataFrame) or len(table) < 2:
        return None, ({}, "")
    shown = table.loc[sorted({1, 2, 5, 10, 20, len(table)} & set(table.index))]
    lines = [f"{'step':<12}" + "".join(f"{step:>9}" for step in shown.index)]
    for name, errors in shown.items():
        label = LABELS.get(str(name), "the model")
        lines.append(f"{label:<12}" + "".join(f"{error:>9.3g}" for error in errors))
    lines[0] += f"   (mean of {table.attrs['rollouts']})"
    finite = table.astype(object).where(table < math.inf, None)  # JSON has no infinity
    facts = {"rollout": finite.to_dict("list")}
    return table, (facts, "\nrollout  " + "\n         ".join(lines))
