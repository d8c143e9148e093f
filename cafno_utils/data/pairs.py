"""Input and target fields that have been checked once, so that nothing downstream has to."""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from cafno_utils.data.missing import holes, is_sentinel
from cafno_utils.data.samples import Samples, as_index
from cafno_utils.modes import Grid

EXACT_INTEGERS = 2**24  # float32 holds every whole number below this


def as_tensor(values: Any, name: str) -> Tensor:
    """Real numbers, in float32 unless they need float64. A masked array's points become NaN."""
    if isinstance(values, Samples):
        raise ValueError(f"{name} must be an array: take it from .inputs, or from .batches()")
    masked = np.ma.getmask(values)
    if not isinstance(values, Tensor):
        values = np.asarray(values)
        if values.dtype.kind not in "biufc":
            raise ValueError(f"{name} must be an array of numbers, not of {values.dtype}")
        # torch takes no swapped bytes, negative strides or read-only memory.
        values = torch.from_numpy(np.require(values, values.dtype.newbyteorder("="), ["C", "W"]))
    if values.is_complex():
        raise ValueError(f"{name} are complex: give real and imaginary parts as two channels")
    exact = values.dtype == torch.float64 or (
        not values.is_floating_point() and bool((values.float().abs() >= EXACT_INTEGERS).any())
    )
    values = values.detach().to(torch.float64 if exact else torch.float32)
    return values.masked_fill(torch.tensor(masked), torch.nan) if masked.any() else values


def as_fields(values: Any, name: str, missing: bool | Tensor = False, first: int = 0) -> Tensor:
    """Real fields (N, channels, *grid), with NaN at missing points. An (N, X) array is 1D.

    Those points are a masked array's, and the `holes`, which may be given as `missing`. Any other
    NaN is refused unless `missing` is True. `first` numbers the first sample in messages.
    """
    fields = as_tensor(values, name)
    if not 2 <= fields.ndim <= 5 or 0 in fields.shape:
        raise ValueError(
            f"{name} have shape {tuple(fields.shape)}; expected (samples, channels, *grid) "
            "with a 1D, 2D or 3D grid and no empty axis"
        )
    fields = fields[:, None] if fields.ndim == 2 else fields
    if missing is not True:
        missing = holes(fields) if missing is False else missing.to(fields.device)
    if isinstance(missing, Tensor) and missing.any() and is_sentinel(fields[0][missing]).any():
        fields = fields.masked_fill(missing & is_sentinel(fields), torch.nan)
    if fields.sum().isfinite():  # the sum needs no mask as large as the data
        return fields
    stray = fields.isinf()
    if isinstance(missing, Tensor):
        masked = np.ma.getmask(values)
        declared = missing | torch.tensor(masked).view_as(fields) if masked.any() else missing
        stray |= fields.isnan() & ~declared
    faults = {
        "hold NaN or Inf": stray,
        "have a channel that is all NaN or missing": fields.isnan().flatten(2).all(2),
    }
    for fault, found in faults.items():
        if len(bad := found.flatten(1).any(1).nonzero()):
            raise ValueError(f"{name} {fault}, first in sample {first + int(bad[0])}")
    return fields


class Pairs(Samples):
    """N pairs of fields on one grid, each side shaped (N, channels, *grid), in memory.

    Samples that share a label in `groups` (steps of one trajectory, say) are never split apart.

    A point is missing, and is held as NaN, if a masked array says so or if it is NaN in every
    sample. With `missing=True`, every NaN is a missing point.
    """

    def __init__(
        self, inputs: Any, targets: Any, groups: Any = None, *, missing: bool = False
    ) -> None:
        self.inputs = as_fields(inputs, "inputs", bool(missing))
        self.targets = as_fields(targets, "targets", bool(missing))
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
        return self._derived(self.inputs[index], self.targets[index], groups)

    def _derived(self, inputs: Tensor, targets: Tensor, groups: Tensor | None) -> "Pairs":
        pairs = Pairs(inputs, targets, groups, missing=True)
        pairs.layout = self.layout
        return pairs

    def cropped(self, grid: Grid) -> "Pairs":
        points: Any = (..., *map(slice, grid))
        return self._derived(self.inputs[points], self.targets[points], self.groups)

    def to(self, device: str | torch.device) -> "Pairs":
        return self._derived(self.inputs.to(device), self.targets.to(device), self.groups)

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
