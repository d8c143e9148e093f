"""A part is one idea of a training recipe, and a scheme is a list of them."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from torch import Tensor

from cafno_utils.data.pairs import Pairs

if TYPE_CHECKING:
    from cafno_utils.training.plan import Plan
    from cafno_utils.training.trainer import Run, Trainer


class Batch(NamedTuple):
    """Samples in the network's own units and on its device, (N, channels, *grid)."""

    x: Tensor
    y: Tensor
    weight: Tensor  # of each error in the loss: one a sample and channel, or zero at missing points
    place: Tensor  # of each sample, among the pairs that `samples` last gave


class Part:
    """Override the hooks that you need. They are listed in the order in which `fit` calls them,
    and each is called on all the parts in turn."""

    @cached_property
    def replayable(self) -> bool:
        """Whether its work in a step can be recorded in a CUDA graph, whose replays run no Python.
        That is known only of this package's parts, unless a class sets `replayable = True`."""
        return type(self).__module__.startswith("cafno_utils.")

    def plan(self, plan: "Plan") -> "Plan":
        """Before there is a model: return the plan, or a copy from `dataclasses.replace`."""
        return plan

    def before_epoch(self, trainer: "Trainer") -> None:
        """Get ready for an epoch, which may be the first after a checkpoint was read."""

    def samples(self, trainer: "Trainer", pairs: Pairs) -> Pairs:
        """As many pairs to train on in place of these, which must not be changed in place."""
        return pairs

    def rate(self, trainer: "Trainer") -> float:
        """A factor on the learning rate of the coming step."""
        return 1

    def before_step(self, trainer: "Trainer", batch: Batch) -> None:
        """Look at a batch before the network does."""

    def penalty(self, trainer: "Trainer", batch: Batch, output: Tensor) -> Tensor | None:
        """A term to add to the loss. A large batch may come in pieces, whose terms are averaged."""
        return None

    def before_update(self, trainer: "Trainer") -> None:
        """Change the gradients or the weights, just before the optimiser steps."""

    def after_epoch(self, trainer: "Trainer") -> None:
        """React to the epoch that `trainer.history` now ends with. After changing the model,
        bring its errors up to date: `trainer.history[-1] |= trainer.measure()`."""

    def after_training(self, trainer: "Trainer", run: "Run") -> None:
        """Have the last word on what `fit` returns. `run.model` is the model that was kept."""

    def state_dict(self) -> dict[str, Any]:
        """What this part needs to resume: tensors, numbers and text, in lists and dicts."""
        return {}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """By default, each key of the state is the name of an attribute."""
        vars(self).update(state)


def planned(plan: "Plan", parts: Sequence[Part]) -> "Plan":
    """The plan after each part has had its say."""
    for part in parts:
        if (plan := part.plan(plan)) is None:
            raise ValueError(f"{type(part).__name__}.plan must return the plan")
    return plan
