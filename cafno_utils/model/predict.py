"""A model applied to a user's inputs: once, or again and again to step through time."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from cafno_utils.data.frames import advanced, window_feedback
from cafno_utils.data.imaginary import parted, rejoined
from cafno_utils.data.pairs import as_fields, as_tensor, constant_fields, is_complex, real_channels
from cafno_utils.data.read.labelled import is_labelled
from cafno_utils.data.read.limits import require_memory
from cafno_utils.data.read.recall import recall
from cafno_utils.data.write import labelled
from cafno_utils.devices import memory_advice
from cafno_utils.model.operator import Operator, evaluate
from cafno_utils.model.origin import Origin, require_whole
from cafno_utils.model.spectral_conv import check_fields
from cafno_utils.options import Count, checked

MEMORY_REMEDY = "predict on a coarser grid, or on the CPU with model.cpu()"


@memory_advice(MEMORY_REMEDY)
def predict(model: nn.Module, inputs: Any, **layout: Any) -> Any:
    """The model's output for any number of samples: checked, in batches, without gradients.

    `inputs` are (N, in_channels, *grid), and the result is (N, out_channels, *grid). It warns of
    inputs far outside the training range.

    Complex inputs give complex outputs. An `xarray.Dataset` gives another, and is read with the
    options of `load`, or else as the model's own data was.
    """
    if is_labelled(inputs):
        return _on_dataset(model, inputs, layout, None)
    return _like(inputs, evaluate(model, _checked(model, inputs, layout)), model, dim=1)


@memory_advice(MEMORY_REMEDY)
def rollout(
    model: nn.Module, state: Any, steps: int, history: int | None = None, **layout: Any
) -> Any:
    """Feed a model its own output `steps` times. The result is (N, steps + 1, channels, *grid),
    and the start comes first.

    `state` holds the inputs of the first step, as for `predict`. A model from `fit` knows which of
    them are earlier states and which are fixed. For any other, `history` says how many states come
    first, the oldest leading.
    """
    steps = checked("steps", steps, Count)
    if is_labelled(state):
        return _on_dataset(model, state, layout, steps)
    x = _checked(model, state, layout)
    u = evaluate(model, x)
    slots = _feedback(model, x.shape[1], u.shape[1], history)
    what = f"a rollout of {steps:,} steps for {len(x):,} samples"
    require_memory((steps + 1) * u.nbytes, what, "take fewer steps or samples")

    states = u.new_full((len(u), steps + 1, *u.shape[1:]), torch.nan)
    for slot, source in slots.items():
        if source >= x.shape[1]:
            states[:, 0, source - x.shape[1]] = x[:, slot]
    states[:, 1] = u
    for step in range(2, steps + 1):
        x = advanced(x, u, slots)
        states[:, step] = u = evaluate(model, x)
    if steps > 1 and (origin := _origin(model)):
        origin.report_range(x, stacklevel=4, when=f"at step {steps - 1}, ")
    return _like(state, states, model, dim=2)


def _origin(model: nn.Module) -> Origin | None:
    return model.origin if isinstance(model, Operator) else None


def _checked(model: nn.Module, inputs: Any, layout: dict[str, Any]) -> Tensor:
    """The inputs as real channels, which the model may be given."""
    if layout:
        raise ValueError(f"{min(layout)} is for an xarray.Dataset, and these inputs are an array")
    if (origin := _origin(model)) is None:
        require_whole(x := as_fields(inputs, "inputs", missing=True))
        return x
    if is_complex(inputs) and origin.imaginary[0]:
        x = as_tensor(inputs, "inputs").resolve_conj()
        inputs = parted(x[:, None] if x.ndim == 2 else x, origin.imaginary[0])
    x = as_fields(real_channels(inputs, "inputs")[0], "inputs", missing=True)
    assert isinstance(model, Operator)
    if np.shape(inputs)[1:] == (model.in_channels,):  # parameters, and no field
        x = constant_fields(x[:, 0], [axis.points + axis.repeats for axis in origin.axes])
    check_fields(x, model.in_channels, model.dim)
    origin.check(x)
    return x


def _like(inputs: Any, outputs: Tensor, model: nn.Module, dim: int) -> Tensor:
    origin = _origin(model)
    return rejoined(outputs, origin.imaginary[1], dim) if origin and is_complex(inputs) else outputs


def _feedback(model: nn.Module, d_in: int, d_out: int, history: int | None) -> dict[int, int]:
    if history is not None:
        if checked("history", history, Count) * d_out > d_in:
            raise ValueError(f"{d_in} input channels cannot hold {history} states of {d_out} each")
        return window_feedback(d_in, d_out, history)
    if (origin := _origin(model)) and origin.feedback:
        return dict(origin.feedback)
    if d_in != d_out:
        raise ValueError(
            f"the model maps {d_in} channel(s) to {d_out}, and its training data did not show how "
            "its output gives its next input: train it on steps of trajectories, with every input "
            "that changes in time among the targets. In Python, ca.rollout can be told instead, "
            "by its option history"
        )
    return window_feedback(d_in, d_out, 1)


def _on_dataset(model: Any, dataset: Any, layout: dict[str, Any], steps: int | None) -> Any:
    saved = origin.layout if (origin := _origin(model)) else None
    if origin and saved and origin.has_missing:  # such a model has no other grid
        layout = {"stride": saved["stride"]} | layout
    source = recall(dataset, layout, saved, (model.in_channels, model.out_channels))
    x = source.fields()[0]
    if steps is None:
        return labelled(predict(model, x)[:, None], source, saved)
    return labelled(rollout(model, x, steps), source, saved, first=0)
