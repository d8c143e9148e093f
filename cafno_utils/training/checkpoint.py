"""The state of a fit after each epoch, so that an interrupted fit ends as if it never had been."""

import hashlib
import pickle
from collections.abc import Sequence
from dataclasses import fields, replace
from inspect import signature
from pathlib import Path
from typing import Any

import torch

from cafno_utils.model.fno import per_layer
from cafno_utils.model.layer import FourierLayer
from cafno_utils.model.operator import Operator
from cafno_utils.modes import ModeSet
from cafno_utils.options import plain
from cafno_utils.storage import atomic
from cafno_utils.training.config import BATCH_SIZE, LR, Config
from cafno_utils.training.domain import Domain
from cafno_utils.training.part import Part
from cafno_utils.training.plan import Plan
from cafno_utils.training.task import Task
from cafno_utils.training.trainer import Trainer

FORMAT = 4
OPTIONS = [field.name for field in fields(Config)]
# The options of format 1's digest. Later ones are stored by name, and count as None if missing.
DIGESTED = OPTIONS[: OPTIONS.index("without")]


def _settings(part: Part) -> tuple[Any, ...]:
    """Its class, and the plain arguments of its constructor that it keeps under their own names."""
    values = (getattr(part, name, None) for name in signature(type(part)).parameters)
    return type(part).__name__, *(v for v in map(plain, values) if isinstance(v, int | float | str))


def _identity(
    c: Config, task: Task, own_parts: Sequence[Part], start: Operator | None
) -> dict[str, Any]:
    """What tells one fit from another: its data, and its options but for the device."""
    options = {name: getattr(c, name) for name in DIGESTED}
    options |= {"device": None, "lr": c.lr or LR, "batch_size": c.batch_size or BATCH_SIZE}
    if callable(c.loss):
        options["loss"] = getattr(c.loss, "__qualname__", type(c.loss).__name__)
    if not isinstance(c.modes, int | None):
        options["modes"] = [list(s) for s in per_layer(c.modes, c.layers)]
    digest = hashlib.sha256(repr((1, options)).encode())
    for data in (task.train, task.val):
        for side in (0, 1):
            for batch in data.batches():
                digest.update(batch[side].cpu().contiguous().numpy().data)
    for weight in start.state_dict().values() if start else ():
        digest.update(weight.cpu().contiguous().numpy().data)
    return {name: getattr(c, name) for name in OPTIONS if name not in DIGESTED} | {
        "minutes": bool(c.minutes) or None,  # the rest of a run may take any time
        "fit": digest.hexdigest(),
        "lr": c.lr,
        "layer": c.layer and c.layer.__name__,
        "own_parts": tuple(map(_settings, own_parts)) or None,
    }


def _read(path: Path, lr: float | None) -> dict[str, Any]:
    try:
        state = torch.load(path, map_location="cpu", weights_only=True)
    except (pickle.UnpicklingError, RuntimeError, EOFError, LookupError, OSError):
        raise ValueError(
            f"{path} is cut short or damaged, or is not a checkpoint: delete it to start afresh"
        ) from None
    if not isinstance(state, dict):
        return {}
    if state.get("format") == 1:
        error, (_, weights) = state["best"]
        state |= {
            "lr": lr,  # which only its digest holds
            "best": (error, weights),
            "parts": {"Symmetries 0": {"names": state["symmetries"]}},
        }
    return state


def _write(state: dict[str, Any], path: Path) -> None:
    """Straight to the file, since a copy in memory would be several times the model."""
    with path.open("wb") as file:
        try:
            torch.save(state, file)
        except RuntimeError as error:  # torch's own, on top of the one that says the disk is full
            raise error.__context__ or error from None


class Checkpoint:
    """The file at `path`, for one fit: another's data or options are refused, not overwritten."""

    def __init__(
        self,
        path: str | Path,
        config: Config,
        task: Task,
        own_parts: Sequence[Part],
        start: Operator | None = None,
    ) -> None:
        self.path, self.identity = (
            Path(path).expanduser(),
            _identity(config, task, own_parts, start),
        )
        self.state = _read(self.path, config.lr) if self.path.exists() else None
        # A fit from before format 3 kept any repeated endpoint, and had only "line" coordinates.
        self.is_earlier = bool(self.state and self.state.get("earlier", True))
        if self.state is not None and any(
            plain(self.state.get(name)) != value for name, value in self.identity.items()
        ):
            raise ValueError(
                f"{self.path} is not a checkpoint of this data with these options: repeat the "
                "interrupted fit as it was, or delete the file to start afresh"
            )

    def settle(self, plan: Plan) -> Plan:
        """A fit ends with the model that it began with, whatever today's rules say."""
        if not self.state:
            return plan
        if "network.layers.0.mix.weight" not in self.state["model"]:
            plan = replace(plan, layer=plan.config.layer or FourierLayer)
        if "network.learned_coordinates.weight" not in self.state["model"]:
            plan = replace(plan, learned_coordinates=None)
        if self.is_earlier:
            lines = (
                self.state["model"]["network.lift.weight"].shape[1] - plan.task.train.channels[0]
            )
            domain = Domain.of(plan.task, plan.config)  # before any part has changed it
            domain = replace(domain, coordinates=("line",) * lines, resamples=plan.domain.resamples)
            sets = [ModeSet(k) for k in self.state["sets"][0]]
            plan = replace(
                plan, domain=domain, sets=plan.sets if domain.padded == plan.domain.padded else sets
            )
        if "ridge.weight" not in self.state["model"]:
            return replace(plan, ridge=None)
        return replace(plan, ridge=plan.ridge or plan.blank_ridge())

    def save(self, trainer: Trainer, parts: Sequence[Part]) -> None:
        states = {name: part.state_dict() for name, part in _named(parts).items()}
        state = {"format": FORMAT, "earlier": self.is_earlier, "parts": states}
        state |= self.identity | trainer.state_dict()
        with atomic(self.path) as scratch:
            _write(state, scratch)
            if unreadable := torch.serialization.get_unsafe_globals_in_checkpoint(scratch):
                raise ValueError(
                    f"a part's state_dict holds {unreadable[0]}, which could not be read back: "
                    "give only tensors, and Python's own numbers, text, lists and dicts"
                )

    def restore(self, trainer: Trainer, parts: Sequence[Part]) -> None:
        if self.state:
            trainer.load_state_dict(self.state)
            for name, part in _named(parts).items():
                if name in self.state["parts"]:  # an earlier recipe may have lacked it
                    part.load_state_dict(self.state["parts"][name])
            self.state = None


def _named(parts: Sequence[Part]) -> dict[str, Part]:
    """Each by its class's name, and its place among those of that class."""
    names = [type(part).__name__ for part in parts]
    return {f"{name} {names[:i].count(name)}": parts[i] for i, name in enumerate(names)}
