"""One model in training, with its optimiser and its record. This is what a part gets to see."""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import torch

from cafno_utils.model.files import set_weights, weights
from cafno_utils.model.fno import FNO
from cafno_utils.model.operator import Operator
from cafno_utils.modes import ModeSet
from cafno_utils.training.clock import Clock
from cafno_utils.training.loss import Loss, errors
from cafno_utils.training.plan import Plan
from cafno_utils.training.precondition import Preconditioned

HISTORY = ("epoch", "train_loss", "train_error", "val_error", "val_mse", "modes", "seconds", "lr")
VALIDATIONS = 4  # the work that follows the last step takes about as long as this many
ENOUGH = 200  # samples, for a measurement that is made after every epoch and only steers training


@dataclass
class Run:
    """What `fit` returns. `sets` maps an epoch to the sets that the layers had from then on."""

    model: Operator
    history: pd.DataFrame
    sets: dict[int, list[ModeSet]]
    symmetries: Sequence[str] = ()  # those that `auto` found and trained with
    steps_trained: int = 1  # how many steps in time the model's last training took at once
    rollout: pd.DataFrame | None = None  # the validation error at each step, if pairs are steps


class Diverged(ValueError):
    """Training blew up. `run` holds the best model from before it did."""

    def __init__(self, message: str, run: Run | None = None) -> None:
        super().__init__(message)
        self.run = run


class Interrupted(KeyboardInterrupt):
    """Ctrl-C stopped the training. `run` holds the best model so far, ready to use."""

    def __init__(self, run: Run) -> None:
        super().__init__("the best model so far is kept: import sys; run = sys.last_exc.run")
        self.run = run


class Trainer:
    """`model` works in the data's units, and `network` is the FNO inside it. `history` has a row
    for each finished epoch, and `step` counts the finished steps."""

    def __init__(self, plan: Plan) -> None:
        self.plan, self.config, self.task = plan, plan.config, plan.task
        self.model = plan.build()
        assert self.model.network is not None
        self.network: FNO = self.model.network
        self.device = self.network.lift.weight.device
        self.loss = Loss(self.config.loss, self.model, self.task)
        spectral, cuda = [conv.weight for conv in self.network.spectral], self.device.type == "cuda"
        others = [p for p in self.network.parameters() if all(p is not M for M in spectral)]
        self.optimiser = Preconditioned(  # plain AdamW, unless a part calls its `refresh`
            self.network,
            [{"params": spectral}, {"params": others}],
            # On a GPU the rate is a tensor, so that a replayed CUDA graph sees it change.
            lr=others[0].new_zeros(()) if cuda else 0,
            fused=True,
            capturable=cuda,
        )
        self.step = 0
        self.history: list[dict[str, float]] = []
        self.sets = {0: self.network.modes}
        self.rate, self.shows_progress = 0.0, False
        started = time.perf_counter()
        self.first_error = self.validate(self.model)
        self.clock = Clock(plan.deadline, spare=VALIDATIONS * (time.perf_counter() - started))
        first = self.score(self.model) if self.loss.own else self.first_error
        self.best = (first, weights(self.model))

    @property
    def progress(self) -> float:
        """The share of the run that is done, by its steps or by its time."""
        return max(self.step / self.plan.steps, self.clock.share)

    @property
    def epoch(self) -> int:
        """How many are finished."""
        return len(self.history)

    @property
    def gap(self) -> float:
        """The share of the validation error that the training samples do not show."""
        if not self.history or not self.history[-1]["val_error"]:
            return 0
        return 1 - self.history[-1]["train_error"] / self.history[-1]["val_error"]

    @contextmanager
    def on_its_device(self) -> Iterator[None]:
        """Make its GPU the current one, which graphs and Triton use. Afterwards, the caller's
        random numbers are as they were."""
        gpus = [self.device] if self.device.type == "cuda" else []
        with torch.cuda.device_of(self.network.lift.weight), torch.random.fork_rng(gpus):
            yield

    def seed_epoch(self) -> None:
        """Let the seed and the epoch decide any random numbers that a layer or a part draws."""
        seed = int(np.random.SeedSequence([self.config.seed, self.epoch]).generate_state(1)[0])
        torch.default_generator.manual_seed(seed)
        if self.device.type == "cuda":
            torch.cuda.manual_seed(seed)

    def validate(self, model: Operator) -> float:
        return errors(model, self.task.val, self.task.targets)[0]

    def score(self, model: Operator) -> float:
        """What makes one model better than another: the validation error, or a loss's own value."""
        return self.loss.on(model, self.task.val) if self.loss.own else self.validate(model)

    def measure(self) -> dict[str, float]:
        """The history's columns that describe the model as it is now."""
        task = self.task
        some = task.held.spread(min(max(len(task.val), 50), ENOUGH))
        val_error, val_mse = errors(self.model, task.val, task.targets)
        return {
            "val_error": val_error,
            "val_mse": val_mse,
            "train_error": errors(self.model, some, task.targets)[0],
            "modes": float(np.mean([len(s) for s in self.network.modes])),
        } | ({"val_loss": self.score(self.model)} if self.loss.own else {})

    def set_rate(self, rate: float) -> None:
        self.rate = rate
        for group in self.optimiser.param_groups:
            group["lr"] = group["lr"].fill_(rate) if self.device.type == "cuda" else rate

    def set_modes(self, sets: Sequence[ModeSet]) -> None:
        """Change the layers' sets. Adam's moments move too, and new modes start at zero."""
        for conv, modes in zip(self.network.spectral, sets, strict=True):
            self.optimiser.set_modes(conv, modes)
        self.sets[self.epoch] = self.network.modes

    def record(self, loss: float, seconds: float) -> None:
        """Close an epoch: validate, and stop if training has blown up."""
        row = {"epoch": self.epoch + 1, "train_loss": loss * self.loss.unit, "seconds": seconds}
        row |= self.measure() | {"lr": self.rate}
        self.history.append(row)
        if not (math.isfinite(loss) and row["val_error"] <= 100 * max(1, self.first_error)):
            raise Diverged(
                f"training diverged in epoch {self.epoch} (validation error "
                f"{row['val_error']:.3g}): try an lr below {self.plan.lr:g}",
                self.run(best=True),
            )

    def remember_best(self) -> None:
        if (error := self.history[-1]["val_loss" if self.loss.own else "val_error"]) < self.best[0]:
            self.best = (error, weights(self.model))

    def run(self, best: bool) -> Run:
        self.model.zero_grad()
        if best:
            set_weights(self.model, self.best[1])
        columns = dict.fromkeys([*HISTORY, *(name for row in self.history for name in row)])
        return Run(self.model.eval(), pd.DataFrame(self.history, columns=[*columns]), self.sets)

    def state_dict(self) -> dict[str, Any]:
        return {
            "model": self.model.state_dict(),
            "optimiser": self.optimiser.state_dict(),
            "sets": {t: [s.wavenumbers for s in sets] for t, sets in self.sets.items()},
            "history": self.history,
            "best": self.best,
            "clock": self.clock.share,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        sets = {t: [ModeSet(k) for k in stored] for t, stored in state["sets"].items()}
        self.set_modes(sets[max(sets)])
        self.model.load_state_dict(state["model"])
        groups = self.optimiser.state_dict()["param_groups"]  # these suit this device
        self.optimiser.load_state_dict(state["optimiser"] | {"param_groups": groups})
        self.sets, self.history, self.best = sets, state["history"], state["best"]
        self.step = self.epoch * self.plan.steps // self.config.epochs
        self.clock.start(state.get("clock", 0))
