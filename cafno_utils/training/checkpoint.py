"""A trainer's state after each epoch, so that an interrupted fit ends as if it never had been."""

import hashlib
import pickle
from dataclasses import asdict
from pathlib import Path

import torch

from cafno_utils.model.fno import per_layer
from cafno_utils.modes import ModeSet
from cafno_utils.storage import atomic
from cafno_utils.training.config import LR
from cafno_utils.training.extensions import ridge_branch
from cafno_utils.training.plan import Plan
from cafno_utils.training.trainer import Trainer

FORMAT = 1
LATER = ("without", "lam", "bridge", "final_update")  # options that the first release lacked


class Checkpoint:
    """The file at `path`, for one fit: another's data or options are refused, not overwritten."""

    def __init__(self, path: str | Path, plan: Plan) -> None:
        self.path, self.state = Path(path), None
        options = asdict(plan.config) | {"device": None, "lr": plan.config.lr or LR}
        # What format 1 did not always hold stays out of the summary, and is compared apart.
        self.later = {name: options.pop(name) for name in LATER} | {"rate": plan.lr}
        if not isinstance(plan.config.modes, int | None):
            options["modes"] = [list(s) for s in per_layer(plan.config.modes, plan.config.layers)]
        summary = hashlib.sha256(repr((FORMAT, options)).encode())
        for data in (plan.train, plan.val):
            for fields in (data.inputs, data.targets):
                summary.update(fields.cpu().contiguous().numpy().data)
        self.fit = summary.hexdigest()
        if self.path.exists():
            try:
                self.state = torch.load(self.path, map_location="cpu", weights_only=True)
            except (pickle.UnpicklingError, RuntimeError, EOFError, LookupError):
                self.state = None
            known = {"fit": self.fit} | self.later
            assumed = self.later | dict.fromkeys(LATER[1:])
            stored = assumed | self.state if isinstance(self.state, dict) else {}
            if any(stored.get(name) != value for name, value in known.items()):
                raise ValueError(
                    f"{self.path} is not a checkpoint of this data with these options: repeat the "
                    "interrupted fit as it was, or delete the file to start afresh"
                )

    def settle(self, plan: Plan) -> None:
        """A fit ends with or without the ridge branch as it began, whatever today's rule says."""
        if self.state:
            had = "ridge.weight" in self.state["model"]
            plan.ridge = (plan.ridge or ridge_branch(plan)) if had else None

    def save(self, trainer: Trainer) -> None:
        state = {
            "format": FORMAT,
            "fit": self.fit,
            "model": trainer.model.state_dict(),
            "optimiser": trainer.optimiser.state_dict(),
            "sets": {t: [s.wavenumbers for s in sets] for t, sets in trainer.sets.items()},
            "history": trainer.history,
            "best": trainer.best,
            "symmetries": trainer.symmetries,
        }
        with atomic(self.path) as scratch:
            torch.save(state | self.later, scratch)

    def restore(self, trainer: Trainer) -> None:
        if state := self.state:
            history = {t: [ModeSet(k) for k in sets] for t, sets in state["sets"].items()}
            trainer.set_modes(history[max(history)])
            trainer.model.load_state_dict(state["model"])
            groups = trainer.optimiser.state_dict()["param_groups"]  # these suit this device
            trainer.optimiser.load_state_dict(state["optimiser"] | {"param_groups": groups})
            trainer.sets, trainer.history, trainer.best = history, state["history"], state["best"]
            trainer.symmetries = state["symmetries"]
