"""Model files: safetensors, with the architecture as JSON in the header. No code, no pickle."""

import hashlib
import json
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from cafno_utils.model.axis import Axis
from cafno_utils.model.fno import FNO
from cafno_utils.model.layer import LAYERS, FourierLayer
from cafno_utils.model.operator import Operator, RidgeBranch, evaluate
from cafno_utils.model.origin import Origin
from cafno_utils.model.symmetry import Symmetry
from cafno_utils.modes import ModeSet
from cafno_utils.options import plain
from cafno_utils.storage import write_with

# Formats 1 and 2 have no origin and no checksum. Format 1 also has no `layer` or `bases`, and other
# names for the weights, which `FNO` knows. Format 4 adds `ProductLayer`, learned coordinates and
# the symmetries to average over.
FORMAT = 4
MASKS = ("no_input", "no_target")
RECORDS = {"axes": Axis, "averaged": Symmetry}  # of an origin: each is a list of this class
NETWORK = ("in_channels", "out_channels", "width", "coordinates", "padding", "bases")


def _sides(model: Operator | FNO) -> tuple[FNO | None, RidgeBranch | None]:
    return (model, None) if isinstance(model, FNO) else (model.network, model.ridge)


def weights(model: Operator | FNO) -> dict[str, Tensor]:
    """A copy of the model's tensors on the CPU, with the modes that they belong to."""
    network, ridge = _sides(model)
    tensors = {name: t.to("cpu", copy=True).contiguous() for name, t in model.state_dict().items()}
    if network is not None:
        tensors |= {f"modes.{i}": modes.wavenumbers for i, modes in enumerate(network.modes)}
        if network.learned_coordinates is not None:
            tensors["modes.coordinates"] = network.learned_coordinates.modes.wavenumbers
    if ridge is not None:
        tensors["modes.ridge"] = ridge.modes.wavenumbers
    return tensors


def set_weights(model: Operator | FNO, tensors: dict[str, Tensor], assign: bool = False) -> None:
    """Put back what `weights` took, even if the layers' modes have changed since."""
    network, _ = _sides(model)
    for i, conv in enumerate(network.spectral if network else ()):
        if (modes := ModeSet(tensors[f"modes.{i}"])) != conv.modes:
            conv.set_modes(modes)
    state = {name: t for name, t in tensors.items() if not name.startswith(("modes.", "origin."))}
    model.load_state_dict(state, assign=assign)


def _origin(about: dict[str, Any], tensors: dict[str, Tensor]) -> Origin:
    records = {
        key: tuple(kind(**{name: plain(value) for name, value in r.items()}) for r in about[key])
        for key, kind in RECORDS.items()
        if key in about
    }
    masks = {name: tensors.get(f"origin.{name}") for name in MASKS}
    tuples = {name: plain(value) for name, value in about.items() if isinstance(value, list)}
    return Origin(**{**about, **tuples, **masks, **records})


def _checksum(about: dict[str, Any], tensors: dict[str, Tensor]) -> str:
    digest = hashlib.sha256(json.dumps(about, sort_keys=True).encode())
    for name, tensor in sorted(tensors.items()):
        digest.update(f"{name} {tensor.dtype} {list(tensor.shape)}".encode())
        digest.update(tensor.flatten().view(torch.uint8).numpy().data)
    return digest.hexdigest()


def _is_whole(about: dict[str, Any], tensors: dict[str, Tensor]) -> bool:
    if about["format"] >= 3:
        return about.pop("checksum") == _checksum(about, tensors)
    # Without a checksum, damage shows only in numbers that no training would give.
    return all(t.abs().max() < (1e12 if t.itemsize < 8 else 1e200) for t in tensors.values())


def _rebuild(about: dict[str, Any], tensors: dict[str, Tensor], layer: type[FourierLayer]) -> Any:
    network = ridge = None
    # On the meta device no memory is taken on the header's word. A user's layer needs a real one,
    # since it may make tensors that are not among the weights.
    with torch.device("meta" if layer in LAYERS else "cpu"), torch.random.fork_rng([]):
        if about["network"]:
            sets = [ModeSet(tensors[f"modes.{i}"]) for i in range(about["layers"])]
            learned = tensors.get("modes.coordinates")
            modes = None if learned is None else ModeSet(learned)
            network = FNO(modes=sets, layer=layer, learned_coordinates=modes, **about["network"])
        if "modes.ridge" in tensors:
            d_in, d_out = tensors["ridge.weight"].shape[2:]
            ridge = RidgeBranch(d_in, d_out, ModeSet(tensors["modes.ridge"]))
        origin = _origin(about["origin"], tensors) if about.get("origin") else None
        model = Operator(network, ridge, origin) if about["operator"] else network
    assert model is not None
    set_weights(model, tensors, assign=True)
    return model.eval()


def _contents(model: Operator | FNO) -> tuple[dict[str, Any], dict[str, Tensor]]:
    """The header and the tensors of its file."""
    network, _ = _sides(model)
    about: dict[str, Any] = {"format": FORMAT, "operator": network is not model, "network": None}
    if network is not None:
        about["network"] = {name: plain(getattr(network, name)) for name in NETWORK}
        about |= {"layers": len(network.layers), "layer": type(network.layers[0]).__name__}
    tensors = weights(model)
    if isinstance(model, Operator) and (origin := model.origin):
        facts = {field.name: getattr(origin, field.name) for field in fields(origin)}
        masks = {f"origin.{name}": facts.pop(name) for name in MASKS}
        tensors |= {name: mask.clone() for name, mask in masks.items() if mask is not None}
        about["origin"] = facts | {key: list(map(asdict, facts[key])) for key in RECORDS}
    return about, tensors


def _probe(model: Operator | FNO) -> Tensor:
    """A random input, on a grid that shows all of the model's modes."""
    highest = model.modes[0].union(*model.modes).wavenumbers.abs().amax(0)
    grid = tuple((2 * highest + 8).tolist())
    if isinstance(model, Operator) and model.origin:
        grid = model.origin.grid
    x = torch.randn(1, model.in_channels, *grid, generator=torch.Generator().manual_seed(0))
    if isinstance(model, FNO):
        return x.to(model.lift.weight)
    return model.x_shift + model.x_scale * x.to(model.x_scale.device)


def _comes_back(model: Operator | FNO) -> bool:
    """Whether the model that its file would give has the same output."""
    network, _ = _sides(model)
    try:
        copy = _rebuild(*_contents(model), type(network.layers[0]) if network else FourierLayer)
    except RuntimeError:  # the weights do not fit it
        return False
    x = _probe(model)
    expected, found = (evaluate(m, x).nan_to_num() for m in (model, copy.to(x.device)))
    return not (found - expected).norm() > 1e-5 * expected.norm()


def save_model(model: Operator | FNO, path: str | Path) -> None:
    """Write all that prediction needs. An existing file is replaced, whole or not at all."""
    if not isinstance(model, Operator | FNO):
        raise ValueError(f"expected run.model or an FNO, not a {type(model).__name__}")
    # The network is also tried alone, since an offset or the ridge branch may dwarf its output.
    if not all(_comes_back(part) for part in {model, _sides(model)[0] or model}):
        raise ValueError(
            "this model would load as another: it has a hook, a replaced module or a forward "
            "of its own, and a file holds no code. Save its state_dict with torch instead"
        )
    about, tensors = _contents(model)
    about["checksum"] = _checksum(about, tensors)
    write_with(path, lambda file: file.write(save(tensors, {"cafno": json.dumps(about)})))


def load_model(path: str | Path, layer: type[FourierLayer] = FourierLayer) -> Operator | FNO:
    """Read what `save_model` wrote, onto the CPU. A file holds no code, so a model that was made
    with a `layer` of your own needs that class again."""
    try:
        with safe_open(path, "pt") as file:
            about = json.loads((file.metadata() or {})["cafno"])
            # Copies, so that the model does not change or crash if the file does.
            tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
        layers = {kind.__name__: kind for kind in (*LAYERS, layer)}
        if about["format"] not in range(1, FORMAT + 1):
            fault = f"has model format {about['format']}, and this cafno reads {FORMAT}: upgrade it"
        elif not _is_whole(about, tensors):
            fault = "is damaged: its weights are not those that were saved"
        elif (name := about.get("layer", "FourierLayer")) not in layers:
            fault = f"has layers of the class {name!r}: give that class to load_model as layer"
        else:
            return _rebuild(about, tensors, layers[name])
    except OSError as error:
        raise ValueError(f"cannot read the model {path}: {error}") from None
    except (SafetensorError, KeyError, TypeError, ValueError, RuntimeError) as error:
        cause = str(error).splitlines()[0]
        raise ValueError(f"{path} is not a cafno model, or is damaged ({cause})") from None
    raise ValueError(f"{path} {fault}")
