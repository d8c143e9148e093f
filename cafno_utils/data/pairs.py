"""Input and target fields that have been checked once, so that nothing downstream has to."""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from cafno_utils.data.samples import Samples, as_index


def as_fields(values: Any, name: str, first: int = 0) -> Tensor:
    """Finite real fields (N, channels, *grid): float64 if they came so, otherwise float32.

    An (N, X) array is one channel in 1D. `first` numbers the first sample in messages.
    """
    if isinstance(values, Samples):
        raise ValueError(f"{name} must be an array: take it from .inputs, or from .batches()")
    if not isinstance(values, Tensor):
        values = np.asarray(values)
        if values.dtype.kind not in "biufc":
            raise ValueError(f"{name} must be an array of numbers, not of {values.dtype}")
        # torch takes no swapped bytes, negative strides or read-only memory.
        values = torch.from_numpy(np.require(values, values.dtype.newbyteorder("="), ["C", "W"]))
    if values.is_complex():
        raise ValueError(f"{name} are complex: give real and imaginary parts as two channels")
    if not 2 <= values.ndim <= 5 or 0 in values.shape:
        raise ValueError(
            f"{name} have shape {tuple(values.shape)}; expected (samples, channels, *grid) "
            "with a 1D, 2D or 3D grid and no empty axis"
        )
    fields = values.detach()[:, None] if values.ndim == 2 else values.detach()
    fields = fields if fields.dtype == torch.float64 else fields.float()
    if not fields.sum().isfinite():  # the sum needs no mask as large as the data
        bad = (~fields.isfinite()).flatten(1).any(1).nonzero()
        if len(bad):
            raise ValueError(f"{name} hold NaN or Inf, first in sample {first + int(bad[0])}")
    return fields


class Pairs(Samples):
    """N pairs of fields on one grid, each side shaped (N, channels, *grid), in memory.

    Samples that share a label in `groups` (steps of one trajectory, say) are never split apart.
    """

    def __init__(self, inputs: Any, targets: Any, groups: Any = None) -> None:
        self.inputs, self.targets = as_fields(inputs, "inputs"), as_fields(targets, "targets")
        self.grid = tuple(self.inputs.shape[2:])
        self.channels = (self.inputs.shape[1], self.targets.shape[1])
        if len(self.inputs) != len(self.targets):
            raise ValueError(
                f"inputs have {len(self.inputs)} samples but targets have {len(self.targets)}"
            )
        if self.grid != self.targets.shape[2:]:
            raise ValueError(
                f"inputs and targets must share a grid, but as (samples, channels, *grid) their "
                f"shapes are {tuple(self.inputs.shape)} and {tuple(self.targets.shape)}"
            )
        if (
            len(self.grid) == 1
            and self.inputs.shape[1] == self.targets.shape[1] == self.grid[0] > 15
        ):
            advice = "if they are square 2D fields, add the channel axis with [:, None]"
            warnings.warn(f"read as {self.grid[0]} channels in 1D: {advice}", stacklevel=2)
        if groups is not None and not isinstance(groups, Tensor):
            groups = np.unique(groups, return_inverse=True)[1]  # labels may be names
        self.groups = None if groups is None else torch.as_tensor(groups).cpu()
        if self.groups is not None and self.groups.shape != (len(self),):
            raise ValueError(f"groups must hold one label for each of the {len(self)} samples")

    def __len__(self) -> int:
        return len(self.inputs)

    def __getitem__(self, samples: Any) -> "Pairs":
        index = as_index(samples)
        groups = None if self.groups is None else self.groups[index]
        return Pairs(self.inputs[index], self.targets[index], groups)

    def to(self, device: str | torch.device) -> "Pairs":
        return Pairs(self.inputs.to(device), self.targets.to(device), self.groups)

    def pairs(self) -> "Pairs":
        return self

    def ready(self, device: torch.device) -> "Pairs":
        return self.to(device)

    def held(self) -> "Pairs":
        return self

    def batches(self) -> Iterator[tuple[Tensor, Tensor]]:
        size = self.batch_size
        return zip(self.inputs.split(size), self.targets.split(size), strict=True)

    def chunks(self, order: Tensor, multiple: int) -> Iterator[tuple["Pairs", Tensor]]:
        yield self, order
