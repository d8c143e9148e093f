"""Model files: safetensors, with the architecture as JSON in the header. No code, no pickle."""

import json
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from cafno_utils.model.fno import FNO
from cafno_utils.model.operator import Operator, RidgeBranch
from cafno_utils.modes import ModeSet
from cafno_utils.storage import atomic, plain

FORMAT = 1
NETWORK = ("in_channels", "out_channels", "width", "coordinates", "padding")


def pack(model: Operator | FNO) -> tuple[dict[str, Any], dict[str, Tensor]]:
    """A description and a copy of the tensors, from which `unpack` rebuilds the model."""
    if not isinstance(model, Operator | FNO):
        raise ValueError(f"expected run.model or an FNO, not a {type(model).__name__}")
    network, ridge = (model, None) if isinstance(model, FNO) else (model.network, model.ridge)
    tensors = {name: t.to("cpu", copy=True).contiguous() for name, t in model.state_dict().items()}
    about: dict[str, Any] = {"format": FORMAT, "operator": network is not model, "network": None}
    if network is not None:
        about["network"] = {name: plain(getattr(network, name)) for name in NETWORK}
        about["layers"] = len(network.modes)
        tensors |= {f"modes.{i}": modes.wavenumbers for i, modes in enumerate(network.modes)}
    if ridge is not None:
        tensors["modes.ridge"] = ridge.modes.wavenumbers
    return about, tensors


def unpack(about: dict[str, Any], tensors: dict[str, Tensor]) -> Operator | FNO:
    state = dict(tensors)
    network = ridge = None
    with torch.device("meta"):  # no memory is taken on the header's word, and no random numbers
        if about["network"]:
            sets = [ModeSet(state.pop(f"modes.{i}")) for i in range(about["layers"])]
            network = FNO(modes=sets, **about["network"])
        if "modes.ridge" in state:
            d_in, d_out = state["ridge.weight"].shape[2:]
            ridge = RidgeBranch(d_in, d_out, ModeSet(state.pop("modes.ridge")))
        model = Operator(network, ridge) if about["operator"] or network is None else network
    model.load_state_dict(state, assign=True)
    return model


def save_model(model: Operator | FNO, path: str | Path) -> None:
    """Write all that prediction needs. An existing file is replaced, whole or not at all."""
    about, tensors = pack(model)
    with atomic(path) as scratch:
        scratch.write_bytes(save(tensors, {"cafno": json.dumps(about)}))


def load_model(path: str | Path) -> Operator | FNO:
    """Read what `save_model` wrote, onto the CPU."""
    try:
        with safe_open(path, "pt") as file:
            about = json.loads((file.metadata() or {})["cafno"])
            # Copies, so that the model does not change or crash if the file does.
            tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
        if about["format"] == FORMAT:
            return unpack(about, tensors)
    except OSError as error:
        raise ValueError(f"cannot read the model {path}: {error}") from None
    except (SafetensorError, KeyError, TypeError, ValueError, RuntimeError) as error:
        cause = str(error).splitlines()[0]
        raise ValueError(f"{path} is not a cafno model, or is damaged ({cause})") from None
    raise ValueError(
        f"{path} has model format {about['format']}, and this cafno reads {FORMAT}: upgrade cafno"
    )
