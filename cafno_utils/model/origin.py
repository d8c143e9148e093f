"""What a model remembers of its training data, and how it treats fields that differ from them."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor

from cafno_utils.data.missing import filled
from cafno_utils.model.axis import Axis
from cafno_utils.model.symmetry import Symmetry
from cafno_utils.modes import Grid

FAR = 0.25  # of the width of the training range: inputs beyond it by more are reported


class OutsideRange(UserWarning):
    """Inputs lie far outside the values that the model was trained on."""


def require_whole(x: Tensor) -> None:
    if len(bad := x.flatten(1).sum(1).isnan().nonzero()):
        raise ValueError(
            f"inputs hold NaN or missing values, first in sample {int(bad[0])}, at points where "
            "the model's training inputs had none"
        )


@dataclass(frozen=True, eq=False)
class Origin:
    axes: tuple[Axis, ...]
    low: tuple[float, ...]  # of each input channel
    high: tuple[float, ...]
    resamples: bool = False  # whether another grid is served through the training grid
    exact: bool = False  # whether the targets vary too little, beside their size, for float32
    layout: dict[str, Any] | None = None  # how the file was read, if there was one
    # The points, (channels, *grid), that no training sample had. None if that side had them all.
    no_input: Tensor | None = None
    no_target: Tensor | None = None
    wanders: bool = False  # whether further inputs were missing, in some samples only
    follows: bool = False  # whether the targets were missing wherever an input was
    imaginary: tuple[tuple[int, ...], ...] = ((), ())  # as in `About`
    feedback: tuple[tuple[int, int], ...] = ()  # the items of `frames.feedback`
    interrupted: bool = False  # whether its training was cut short
    averaged: tuple[Symmetry, ...] = ()  # those of the data that predictions are averaged over

    @property
    def grid(self) -> Grid:
        return tuple(axis.points for axis in self.axes)

    @property
    def has_missing(self) -> bool:
        return self.no_input is not None or self.no_target is not None

    def apply(self, model: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
        """`model`, which knows nothing of endpoints, masks or other grids, applied to `x`."""
        axes = dict(enumerate(self.axes, start=2))
        repeated = [dim for dim, axis in axes.items() if axis.has_endpoint(x, dim)]
        for dim in repeated:
            x = x.narrow(dim, 0, x.shape[dim] - 1)
        model = partial(self._averaged, model)
        if self.has_missing:
            u = self._masked(model, x)
        elif self.resamples or any(axis.stored == x.shape[dim] for dim, axis in axes.items()):
            u = self._resampled(model, x)
        else:
            u = model(x)
        for dim in repeated:
            u = torch.cat([u, u.narrow(dim, 0, 1)], dim)
        return u

    def _averaged(self, model: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
        # A mirror's place is known in cells of the training grid.
        for symmetry in self.averaged if tuple(x.shape[2:]) == self.grid else ():
            model = partial(symmetry.averaged, model)
        return model(x)

    def _resampled(self, model: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
        grid = x.shape[2:]
        for dim, axis in enumerate(self.axes, start=2):
            x = axis.to_training_grid(x, dim)
        u = model(x)
        for dim, (axis, points) in enumerate(zip(self.axes, grid, strict=True), start=2):
            u = axis.from_training_grid(u, dim, points)
        return u

    def _masked(self, model: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
        if tuple(x.shape[2:]) != self.grid:
            raise ValueError(
                f"this model has missing points, which belong to its grid {self.grid}: it cannot "
                f"predict on {tuple(x.shape[2:])}"
            )
        if self.no_input is not None:
            x = x.masked_fill(self.no_input.to(x.device), torch.nan)
        u = model(x)
        if self.follows:
            u = u.masked_fill(x.isnan().any(1, keepdim=True), torch.nan)
        if self.no_target is not None:
            u = u.masked_fill(self.no_target.to(u.device), torch.nan)
        return u

    def check(self, x: Tensor) -> None:
        """Refuse inputs that contradict the training data, and report those far outside it."""
        given, trained = tuple(x.shape[2:]), tuple(a.points + a.repeats for a in self.axes)
        if given != trained and sorted(given) == sorted(trained):
            raise ValueError(
                f"the model was trained on grid {trained}, and these inputs are on {given}: put "
                "their axes in the same order"
            )
        if self.no_input is None:
            require_whole(x)
        elif given == self.grid:
            never = self.no_input.to(x.device)
            if not self.wanders:
                require_whole(x.masked_fill(never, 0))
            x = x.masked_fill(never, torch.nan)
        self.report_range(x, stacklevel=6)

    def report_range(self, x: Tensor, stacklevel: int, when: str = "") -> None:
        for channel, (low, high) in enumerate(zip(self.low, self.high, strict=True)):
            least, most = map(float, filled(x[:, channel : channel + 1]).aminmax())
            room = FAR * (high - low) + 1e-6 * max(abs(low), abs(high))
            if least < low - room or most > high + room:
                warnings.warn(
                    f"{when}input channel {channel} runs from {least:.6g} to {most:.6g}, far "
                    f"outside the training range of {low:.6g} to {high:.6g}: the prediction may "
                    "be wrong",
                    OutsideRange,
                    stacklevel=stacklevel,
                )
