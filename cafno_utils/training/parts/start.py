"""Fine-tuning: a trained model takes the place of every choice about the network."""

from copy import deepcopy
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch

from cafno_utils.data.metrics import deviation
from cafno_utils.data.pairs import Pairs
from cafno_utils.data.read.agreement import require_order
from cafno_utils.model.files import load_model
from cafno_utils.model.fno import FNO
from cafno_utils.model.layer import FourierLayer
from cafno_utils.model.operator import Operator, evaluate
from cafno_utils.model.origin import Origin
from cafno_utils.training.config import Config
from cafno_utils.training.domain import Domain
from cafno_utils.training.loss import nonzero
from cafno_utils.training.origin import origin_of
from cafno_utils.training.part import Part
from cafno_utils.training.parts.ridge import Ridge
from cafno_utils.training.plan import Plan
from cafno_utils.training.task import Moments, Task

OF_A_NEW_MODEL = ("layers", "modes", "eta", "budget", "coordinates", "padding")
LINEAR = 0.05  # a new ridge branch replaces the old one if it leaves this share of its error


def as_start(start: Operator | FNO | str | Path, config: Config) -> tuple[Operator, Config]:
    """The model that `fit` goes on from, and the options with its width."""
    model = (
        load_model(start, config.layer or FourierLayer) if isinstance(start, str | Path) else start
    )
    model = Operator(model) if isinstance(model, FNO) else model
    if not isinstance(model, Operator):
        raise ValueError(f"start takes run.model, an FNO or a file, not a {type(start).__name__}")
    if model.network is None:
        raise ValueError("start has no network to train: fit the scheme ridge to the new data")
    config = replace(
        config, width=model.network.width if config.width == Config.width else config.width
    )
    given = [name for name in OF_A_NEW_MODEL if getattr(config, name) is not None]
    given += ["another width"] * (config.width != model.network.width)
    given += {"ridge", "incremental", "per_layer"} & set(config.scheme_names())
    if given or config.bridge == "ridge":
        raise ValueError(f"start decides the model, so it cannot go with {[*given, 'bridge'][0]}")
    return model, config


@dataclass
class Start(Part):
    model: Operator

    def plan(self, plan: Plan) -> Plan:
        task, old, network = plan.task, self.model, self.model.network
        assert network is not None
        _require_same_fields(old, task)
        bounded = [not a.periodic for a in old.origin.axes] if old.origin else network.padding
        domain = Domain(
            task.train.grid,
            FNO.padded(task.train.grid, network.padding),
            tuple(map(bool, bounded)),
            tuple[Any, ...](network.kinds),
            resamples=bool(old.origin and old.origin.resamples),
        )
        plan = replace(plan, domain=domain, sets=network.modes)
        model = deepcopy(old).to(task.held.inputs.device)
        model.origin = self._origin(plan)
        _refit_ridge(model, plan)
        _make_room(model, task)
        return replace(plan, start=model, ridge=model.ridge)

    def _origin(self, plan: Plan) -> Origin:
        new, old = origin_of(plan.task, plan.domain), self.model.origin
        if new.no_input is not None and not self.model.masked:
            raise ValueError("these inputs have missing points, and the model's had none")
        if new.no_input is None and self.model.masked:  # its network still wants that channel
            nowhere = torch.zeros(self.model.in_channels, *new.grid, dtype=torch.bool)
            new = replace(new, no_input=nowhere)
        if old is None:
            return new
        low, high = tuple(map(min, old.low, new.low)), tuple(map(max, old.high, new.high))
        return replace(new, low=low, high=high)


def _require_same_fields(model: Operator, task: Task) -> None:
    channels, dim = task.train.channels, len(task.train.grid)
    if (model.in_channels, model.out_channels, model.dim) != (*channels, dim):
        raise ValueError(
            f"start maps {model.in_channels} to {model.out_channels} channel(s) in {model.dim}D, "
            f"but the data has {channels[0]} and {channels[1]} in {dim}D"
        )
    layouts = task.train.about.layout, model.origin and model.origin.layout
    for side in ("inputs", "targets") if all(layouts) else ():
        given, known = ([facts["name"] for facts in layout[side]] for layout in layouts)  # type: ignore[index]
        require_order(given, known, side)


def _refit_ridge(model: Operator, plan: Plan) -> None:
    """If what has changed is linear, as when only a diffusivity has, no network is as exact."""
    alone = deepcopy(model)
    alone.ridge = None
    train, val = (
        Pairs(data.inputs, data.targets - evaluate(alone, data.inputs), data.groups, missing=True)
        for data in (plan.task.held, plan.task.held_val)
    )
    alone.ridge = Ridge().plan(replace(plan, task=Task(train, val))).ridge
    new, old = (
        deviation(evaluate(m, val.inputs), plan.task.held_val.targets).square().sum()
        for m in (alone, model)
    )
    if new < LINEAR * old:
        model.ridge = alone.ridge


@torch.no_grad()
def _make_room(model: Operator, task: Task) -> None:
    """The network's output is scaled to what it had to learn. If there is now more, raise that
    scale, and shrink the last weights so that the model stays the same function."""
    assert model.network is not None
    left = Moments.of([task.held.targets - evaluate(model, task.held.inputs)])
    scale = torch.maximum(model.y_scale, torch.hypot(left.mean, left.std))
    factor, readout = (model.y_scale / nonzero(scale)).flatten(), model.network.readout
    readout.weight.mul_(factor[:, None].to(readout.weight))
    readout.bias.mul_(factor.to(readout.bias))
    model.y_scale = scale
