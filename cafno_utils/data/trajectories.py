"""Whole trajectories: cut into stepwise pairs for training, and rolled forward for scoring."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from cafno_utils.data.metrics import relative_l2
from cafno_utils.data.pairs import Pairs, as_fields
from cafno_utils.data.samples import as_index
from cafno_utils.options import Count, checked

Model = Callable[[Tensor], Tensor]


class Trajectories:
    """States (N, times, channels, *grid), evenly spaced in time.

    `fixed` (N, channels, *grid) holds what a model sees and does not predict, such as a source.
    A stepwise model's input channels are the last `history` states, oldest first, then `fixed`.
    """

    def __init__(self, states: Any, fixed: Any = None) -> None:
        states = torch.as_tensor(states)
        if states.ndim < 4 or states.shape[1] < 2:
            raise ValueError(
                f"states have shape {tuple(states.shape)}; expected (samples, times, channels, "
                "*grid) with at least two times"
            )
        self.states = as_fields(states.flatten(1, 2), "states").reshape(states.shape)
        first = self.states[:, 0]
        self.fixed = first[:, :0] if fixed is None else Pairs(fixed, first).inputs.to(first)

    def __len__(self) -> int:
        return len(self.states)

    def __getitem__(self, samples: Any) -> "Trajectories":
        index = as_index(samples)
        return Trajectories(self.states[index], self.fixed[index] if self.fixed.numel() else None)

    def pairs(self, history: int = 1) -> Pairs:
        """Every step as a pair, grouped by trajectory so that no split cuts through one."""
        steps = self._steps(history)
        inputs = torch.stack([self._seen(self.states, t, history) for t in steps], 1)
        groups = torch.arange(len(self)).repeat_interleave(len(steps))
        return Pairs(inputs.flatten(0, 1), self.states[:, history:].flatten(0, 1), groups)

    @torch.no_grad()
    def rollout(self, model: Model, history: int = 1, batch_size: int = 32) -> Tensor:
        """States as `model` predicts them from the first `history`, fed its own output.

        The result has the shape of `states`, (N, times, channels, *grid).
        """
        if len(self) > checked("batch_size", batch_size, Count):
            batches = torch.arange(len(self)).split(batch_size)
            return torch.cat([self[i].rollout(model, history, batch_size) for i in batches])
        states = self.states.clone()
        for t in self._steps(history):
            prediction = model(self._seen(states, t, history))
            if prediction.shape != states[:, t].shape:
                raise ValueError(
                    f"the model returned {tuple(prediction.shape)}, but a step is "
                    f"{tuple(states[:, t].shape)}: train it on pairs(history={history})"
                )
            states[:, t] = prediction
        return states

    def score(self, model: Model, history: int = 1, batch_size: int = 32) -> Tensor:
        """The rollout's relative L2 error at each predicted step; infinite once it blows up."""
        states = self.rollout(model, history, batch_size)
        steps = [(states[:, t], self.states[:, t]) for t in self._steps(history)]
        errors = [float(relative_l2(u, v)) if u.isfinite().all() else torch.inf for u, v in steps]
        return torch.tensor(errors)

    def _steps(self, history: int) -> range:
        if checked("history", history, Count) >= (times := self.states.shape[1]):
            raise ValueError(f"history must be less than the {times} times of a trajectory")
        return range(history, times)

    def _seen(self, states: Tensor, t: int, history: int) -> Tensor:
        return torch.cat([states[:, t - history : t].flatten(1, 2), self.fixed], 1)

    def __repr__(self) -> str:
        n, times, channels, *grid = self.states.shape
        return f"Trajectories({n} samples, {times} times, {channels} channels, grid {tuple(grid)})"
