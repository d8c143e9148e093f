"""One model in training: its data, loss and optimiser, and how they follow a change of modes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from cafno_utils.data.metrics import relative_l2, sample_norms
from cafno_utils.data.pairs import Pairs
from cafno_utils.model.fno import FNO
from cafno_utils.model.operator import Operator, predict
from cafno_utils.modes import ModeSet
from cafno_utils.spectral.noise import noise_share, signal
from cafno_utils.training.decay import ModeDecay, strength
from cafno_utils.training.files import pack, unpack
from cafno_utils.training.plan import Plan, moments
from cafno_utils.training.precondition import Preconditioned

WARMUP = 0.05  # of the steps, under the cosine schedule
LOUD, SLOWEST = 0.08, 0.1  # the relative noise from which the rate follows it, and its least share
REFRESH = 40  # steps between refreshes of the preconditioner
BETAS = (0.9, 0.98)  # under the preconditioner, whose basis moves: a shorter memory suits it
HISTORY = ("epoch", "train_loss", "train_error", "val_error", "val_mse", "modes", "seconds")


@dataclass
class Run:
    """What `fit` returns. `sets` maps an epoch to the sets that the layers had from then on."""

    model: Operator
    history: pd.DataFrame
    sets: dict[int, list[ModeSet]]
    symmetries: Sequence[str] = ()  # those that `auto` found and trained with


class Diverged(ValueError):
    """Training blew up. `run` holds the best model from before it did."""

    def __init__(self, message: str, run: Run | None = None) -> None:
        super().__init__(message)
        self.run = run


def _nonzero(scale: Tensor) -> Tensor:
    return torch.where(scale > 0, scale, 1)


def balanced_error(model: Operator, data: Pairs, std: Tensor) -> dict[str, float]:
    """Relative L2 and mean squared error, with each channel in units of its `std`, so that the
    one with the largest numbers does not decide alone."""
    prediction, share = (
        predict(model, data.inputs),
        _nonzero(std / std.max()).to(data.targets.dtype),
    )
    return {
        "val_error": float(relative_l2(prediction / share, data.targets / share)),
        "val_mse": float(((prediction - data.targets) / _nonzero(std)).square().mean()),
    }


class Trainer:
    def __init__(self, plan: Plan) -> None:
        self.plan, self.config = plan, plan.config
        self.model = plan.build()
        assert self.model.network is not None
        self.network: FNO = self.model.network
        train, self.device = plan.train, self.network.lift.weight.device
        self.x, self.y = (
            torch.empty(fields.shape, dtype=torch.float32, device=self.device)
            for fields in (train.inputs, train.targets)
        )
        self.feed(train.inputs, train.targets)
        self._weigh()
        cuda, spectral = self.x.is_cuda, list(self.network.spectral.parameters())
        others = (p for p in self.network.parameters() if all(p is not q for q in spectral))
        self.optimiser = Preconditioned(
            self.network,
            [{"params": spectral}, {"params": list(others)}],
            # On a GPU the rate is a tensor, so that a replayed CUDA graph sees it change.
            lr=self.x.new_tensor(plan.lr) if cuda else plan.lr,
            betas=BETAS if self.config.uses("preconditioner") else (0.9, 0.999),
            weight_decay=0,
            fused=True,
            capturable=cuda,
        )
        self.history: list[dict[str, float]] = []
        self.sets = {0: self.network.modes}
        self.symmetries: list[str] = []
        self.decay = self.noise = 0.0
        self._penalise()
        self.start = self.validate()["val_error"]
        self.best = (self.start, pack(self.model))

    def feed(self, inputs: Tensor, targets: Tensor) -> None:
        """Set what the network sees and must give. In place: a CUDA graph holds the addresses."""
        left = self.plan.residual(inputs, targets) - self.model.y_shift.to(targets.dtype)
        self.x.copy_(self.model.network_input(inputs))
        self.y.copy_((left / _nonzero(self.model.y_scale)).float())

    def _weigh(self) -> None:
        """Weights that turn the network's normalised error into the loss on standardised targets,
        up to the factor `unit`, which is kept apart so that gradients stay of order one."""
        targets = self.plan.train.targets
        mean, self.std = moments(targets)
        about_mean_field = targets.var(0).flatten(1).mean(1) / _nonzero(self.std).flatten() ** 2
        self.spread = float(about_mean_field.mean())  # the spectrum's unit, in that of val_mse
        relative = self.config.loss == "relative"
        # A ratio ignores a common factor: this one keeps targets with an offset of order one.
        common = torch.hypot(mean, self.std).max() if relative else self.std.max()
        size = _nonzero(self.std / self.std.max()) * common
        weight = (self.model.y_scale / size).expand(len(targets), *size.shape)
        if relative:
            norms = sample_norms(targets / size.to(targets.dtype)) / math.sqrt(targets[0].numel())
            weight = weight / norms.view(-1, *[1] * size.ndim)
        unit = float(_nonzero(weight.mean()))
        self.weight = (weight / unit).float().to(self.device)
        self.unit = unit if relative else unit**2

    def _penalise(self) -> None:
        self.penalty: list[Tensor] = []
        self.inverses: dict[int, Tensor] = {}  # by layer, from `bridges.follow_hessians`
        if self.plan.decay is not None:
            values = (self.plan.lookup(modes, self.plan.decay) for modes in self.network.modes)
            self.penalty = [decay.float().to(self.device) for decay in values]
        self.mode_decay: list[ModeDecay] = []
        if self.config.uses("mode_decay"):
            found = signal(self.plan.spectrum)
            self.noise = float(noise_share(self.plan.spectrum).sum().sqrt())
            self.mode_decay = [
                ModeDecay(s, self.plan.lookup(s, found), self.device) for s in self.network.modes
            ]

    def batches(self, epoch: int) -> Sequence[Tensor]:
        """This epoch's samples, in an order that depends on the seed and the epoch alone."""
        order = np.random.default_rng([self.config.seed, epoch]).permutation(len(self.x))
        return torch.as_tensor(order, device=self.x.device).split(self.config.batch_size)

    def _not_noise(self) -> float:
        """The share of the validation loss that is left to learn. Where it is small, large steps
        only follow the noise. It is back at 1 if the model shows that this was no noise."""
        if self.config.lr or self.noise < LOUD or not self.history:
            return 1
        floor = self.noise**2 * self.spread
        return min(1, max(SLOWEST, abs(1 - floor / (self.history[-1]["val_mse"] or floor))))

    def set_rate(self, progress: float) -> None:
        rate = self.plan.lr * self._not_noise()
        if self.config.schedule == "cosine":
            rate *= min(1, progress / WARMUP) * (1 + math.cos(math.pi * progress)) / 2
        for group in self.optimiser.param_groups:
            group["lr"] = group["lr"].fill_(rate) if isinstance(group["lr"], Tensor) else rate

    def precondition(self, step: int, samples: Tensor) -> None:
        if step % REFRESH == 1 and self.config.uses("preconditioner"):
            self.optimiser.refresh(self.x[samples])

    def gap(self) -> float:
        """The share of the validation error that the training samples do not show."""
        if not self.history or not self.history[-1]["val_error"]:
            return 0
        return 1 - self.history[-1]["train_error"] / self.history[-1]["val_error"]

    def set_decay(self) -> None:
        """Weight decay on M(k) for the coming epoch, unless the user fixed it."""
        if self.config.weight_decay is not None:
            self.decay = self.config.weight_decay
        elif self.history and self.start:
            last = self.history[-1]
            noise = min(self.noise, last["train_error"])  # what the model has fitted was not noise
            self.decay = strength(self.gap(), last["val_error"] / self.start, noise)
        self.optimiser.param_groups[0]["weight_decay"] = 0 if self.mode_decay else self.decay

    def update(self) -> None:
        """One step of the optimiser, from the gradients that are there."""
        for shrink, conv in zip(self.mode_decay, self.network.convs, strict=False):
            if self.decay:
                shrink(conv.weight, self.decay * self.optimiser.param_groups[0]["lr"])
        for depth, inverse in self.inverses.items():
            gradient: Any = self.network.convs[depth].weight.grad
            gradient.copy_((inverse @ gradient.flatten(1, 2)).view_as(gradient))
        self.optimiser.step()
        self.optimiser.zero_grad()

    def loss(self, output: Tensor, samples: Tensor) -> tuple[Tensor, Tensor]:
        """The data term, and the objective, which adds Σ λ_k ‖M(k)‖² if the plan has one."""
        error = ((output - self.y[samples]) * self.weight[samples]).flatten(1)
        if self.config.loss == "mse":
            loss = error.square().mean()
        else:
            loss = torch.linalg.vector_norm(error, dim=1).mean() / math.sqrt(error.shape[1])
        objective = loss
        for decay, conv in zip(self.penalty, self.network.convs, strict=False):
            objective = objective + decay @ conv.weight.square().sum((1, 2, 3))
        return loss.detach(), objective

    def validate(self, model: Operator | None = None) -> dict[str, float]:
        return balanced_error(model or self.model, self.plan.val, self.std)

    def status(self) -> dict[str, float]:
        train = self.plan.train  # an even sample of it, about as large as the validation set
        some = train[:: max(1, len(train) // max(len(self.plan.val), 50))]
        return self.validate() | {
            "train_error": balanced_error(self.model, some, self.std)["val_error"],
            "modes": float(np.mean([len(s) for s in self.network.modes])),
        }

    def set_modes(self, sets: Sequence[ModeSet]) -> None:
        """Change the sets. Adam's moments move with the weights; new modes start at zero."""
        for conv, modes in zip(self.network.convs, sets, strict=True):
            self.optimiser.set_modes(conv, modes)
        self.sets[len(self.history)] = self.network.modes
        self._penalise()

    def record(self, loss: float, seconds: float) -> None:
        """Close an epoch: validate, and stop if training has blown up."""
        row = {"epoch": len(self.history) + 1, "train_loss": loss * self.unit, "seconds": seconds}
        row |= self.status()
        self.history.append(row)
        if not (math.isfinite(loss) and row["val_error"] <= 100 * max(1, self.start)):
            raise Diverged(
                f"training diverged in epoch {row['epoch']} (validation error "
                f"{row['val_error']:.3g}): try an lr below {self.plan.lr:g}",
                self.run(best=True),
            )

    def remember(self) -> None:
        if (error := self.history[-1]["val_error"]) < self.best[0]:
            self.best = (error, pack(self.model))

    def run(self, best: bool) -> Run:
        model: Any = unpack(*self.best[1]) if best else self.model
        model.zero_grad()
        return Run(model, pd.DataFrame(self.history, columns=HISTORY), self.sets, self.symmetries)
