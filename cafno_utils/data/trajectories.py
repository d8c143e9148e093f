"""Whole trajectories: cut into stepwise pairs for training, and rolled forward for scoring."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from cafno_utils.data.frames import window_feedback
from cafno_utils.data.metrics import relative_l2
from cafno_utils.data.missing import holes
from cafno_utils.data.pairs import Pairs, as_fields, as_tensor, real_channels
from cafno_utils.data.samples import About, as_index
from cafno_utils.options import Count, checked

Model = Callable[[Tensor], Tensor]


class Trajectories:
    """States (N, times, channels, *grid), evenly spaced in time.

    `fixed` (N, channels, *grid) holds what a model sees and does not predict, such as a source.
    A stepwise model's input channels are the last `history` states, oldest first, then `fixed`.
    Missing points are as in `Pairs`.
    """

    def __init__(self, states: Any, fixed: Any = None, *, missing: bool = False) -> None:
        missing = missing or np.ma.is_masked(states) or np.ma.is_masked(fixed)
        states, self.imaginary = real_channels(as_tensor(states, "states"), "states", dim=2)
        if states.ndim < 4 or states.shape[1] < 2:
            raise ValueError(
                f"states have shape {tuple(states.shape)}; expected (samples, times, channels, "
                "*grid) with at least two times"
            )
        known = missing or torch.cat([holes(states.flatten(0, 1))] * states.shape[1])
        self.states = as_fields(states.flatten(1, 2), "states", known).reshape(states.shape)
        self.fixed = (first := self.states[:, 0])[:, :0]
        if fixed is not None:
            self.fixed = Pairs(fixed, first, missing=missing).inputs.to(first)

    def __len__(self) -> int:
        return len(self.states)

    def __getitem__(self, samples: Any) -> "Trajectories":
        index = as_index(samples)
        fixed = self.fixed[index] if self.fixed.numel() else None
        subset = Trajectories(self.states[index], fixed, missing=True)
        subset.imaginary = self.imaginary
        return subset

    def pairs(self, history: int = 1) -> Pairs:
        """Every step as a pair, grouped by trajectory so that no split cuts through one."""
        steps = self._steps(history)
        inputs = torch.stack([self._seen(self.states, t, history) for t in steps], 1)
        groups = torch.arange(len(self)).repeat_interleave(len(steps))
        targets = self.states[:, history:]
        pairs = Pairs(inputs.flatten(0, 1), targets.flatten(0, 1), groups, missing=True)
        d_in, d_out = pairs.channels
        seen = tuple(t * d_out + c for t in range(history) for c in self.imaginary)
        pairs.about = About(None, (seen, self.imaginary), window_feedback(d_in, d_out, history))
        return pairs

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
        errors = [float(relative_l2(states[:, t], self.states[:, t])) for t in self._steps(history)]
        return torch.tensor(errors).nan_to_num(torch.inf, torch.inf)

    def _steps(self, history: int) -> range:
        if checked("history", history, Count) >= (times := self.states.shape[1]):
            raise ValueError(f"history must be less than the {times} times of a trajectory")
        return range(history, times)

    def _seen(self, states: Tensor, t: int, history: int) -> Tensor:
        return torch.cat([states[:, t - history : t].flatten(1, 2), self.fixed], 1)

    def __repr__(self) -> str:
        n, times, channels, *grid = self.states.shape
        return f"Trajectories({n} samples, {times} times, {channels} channels, grid {tuple(grid)})"
