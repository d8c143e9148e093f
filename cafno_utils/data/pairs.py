"""Input and target fields that have been checked once, so that nothing downstream has to."""

import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from cafno_utils.data.imaginary import has_imaginary_part, parted
from cafno_utils.data.missing import holes, is_sentinel
from cafno_utils.data.samples import About, Samples, as_index
from cafno_utils.modes import Grid

EXACT_INTEGERS = 2**24  # float32 holds every whole number below this
MAX_PARAMETERS = 12  # that are recognised without being named


def could_be_parameters(count: int, grid: Sequence[int]) -> bool:
    """Whether so many numbers a sample are too few to be a field on another grid, or a line."""
    return count <= MAX_PARAMETERS and 2 * count < max(grid, default=0) and count not in grid


def is_complex(values: Any) -> bool:
    return values.is_complex() if isinstance(values, Tensor) else np.iscomplexobj(values)


def as_tensor(values: Any, name: str) -> Tensor:
    """Numbers in float32 unless they need float64. A masked array's points become NaN."""
    if isinstance(values, Samples):
        raise ValueError(f"{name} must be an array: take it from .inputs, or from .batches()")
    masked = np.ma.getmask(values)
    if not isinstance(values, Tensor):
        values = np.asarray(values)
        if values.dtype.kind not in "biufc":
            raise ValueError(f"{name} must be an array of numbers, not of {values.dtype}")
        # torch takes no swapped bytes, negative strides or read-only memory.
        values = torch.from_numpy(np.require(values, values.dtype.newbyteorder("="), ["C", "W"]))
    values, nan = (
        values.detach(),
        complex(torch.nan, torch.nan) if is_complex(values) else torch.nan,
    )
    if not values.is_complex():
        exact = values.dtype == torch.float64 or (
            not values.is_floating_point() and bool((values.float().abs() >= EXACT_INTEGERS).any())
        )
        values = values.to(torch.float64 if exact else torch.float32)
    if masked.any():
        return values.masked_fill(torch.from_numpy(np.require(masked, None, ["C", "W"])), nan)
    return values


def real_channels(values: Any, name: str, dim: int = 1) -> tuple[Any, tuple[int, ...]]:
    """The values with two channels, along `dim`, for each complex one, and the places of the
    imaginary parts. A field that is real but for round-off stays one channel."""
    if not is_complex(values):
        return values, ()
    fields = as_tensor(values, name).resolve_conj()
    if fields.ndim < 2 or not has_imaginary_part([fields.numpy(force=True)]):
        return fields.real, ()
    fields = fields[:, None] if fields.ndim == 2 else fields
    channels = parted(fields.flatten(0, dim - 1)).unflatten(0, fields.shape[:dim])
    return channels, tuple(range(1, channels.shape[dim], 2))


def as_fields(values: Any, name: str, missing: bool | Tensor = False, first: int = 0) -> Tensor:
    """Real fields (N, channels, *grid), with NaN at missing points. An (N, X) array is 1D.

    Those points are a masked array's, and the `holes`, which may be given as `missing`. Any other
    NaN is refused unless `missing` is True. `first` numbers the first sample in messages.
    """
    fields = as_tensor(values, name)
    if fields.is_complex():
        raise ValueError(f"{name} are complex: give real and imaginary parts as two channels")
    if not 2 <= fields.ndim <= 5 or 0 in fields.shape:
        raise ValueError(
            f"{name} have shape {tuple(fields.shape)}; expected (samples, channels, *grid) "
            "with a 1D, 2D or 3D grid and no empty axis"
        )
    fields = fields[:, None] if fields.ndim == 2 else fields
    if missing is not True:
        missing = holes(fields) if missing is False else missing.to(fields.device)
    if isinstance(missing, Tensor) and is_sentinel(fields[0][missing]).any():
        fields = fields.masked_fill(missing & is_sentinel(fields), torch.nan)
    if fields.sum().isfinite():  # the sum needs no mask as large as the data
        return fields

    def refuse(fault: str, found: Tensor) -> None:
        if len(bad := found.flatten(1).any(1).nonzero()):
            raise ValueError(f"{name} {fault}, first in sample {first + int(bad[0])}")

    if isinstance(missing, Tensor):
        masked = np.ma.getmask(values)
        declared = missing | torch.tensor(masked).view_as(fields) if masked.any() else missing
        refuse("hold NaN or Inf", fields.isinf() | (fields.isnan() & ~declared))
    sums = fields.flatten(2).nansum(2)
    if not sums.isfinite().all():
        refuse("hold NaN or Inf", fields.isinf())
    if not sums.all():
        refuse("have a channel that is all NaN or missing", fields.isnan().flatten(2).all(2))
    return fields


def constant_fields(parameters: Tensor, grid: Sequence[int]) -> Tensor:
    """(N, p) numbers as (N, p, *grid) fields."""
    shape = parameters.shape
    return parameters.reshape(*shape, *[1] * len(grid)).expand(*shape, *grid).contiguous()


class Pairs(Samples):
    """N pairs of fields on one grid, each side shaped (N, channels, *grid), in memory.

    Samples that share a label in `groups` (steps of one trajectory, say) are never split apart.

    A point is missing, and is held as NaN, if a masked array says so or if it is NaN in every
    sample. With `missing=True`, every NaN is a missing point.

    A complex channel becomes two real ones. Inputs of shape (N, p), with p small, are parameters:
    each becomes a channel that is constant in space.
    """

    def __init__(
        self, inputs: Any, targets: Any, groups: Any = None, *, missing: bool = False
    ) -> None:
        missing = bool(missing) or any(
            is_complex(x) and np.ma.is_masked(x) for x in (inputs, targets)
        )
        (v, of_inputs), (u, of_targets) = map(
            real_channels, (inputs, targets), ("inputs", "targets")
        )
        self.about = About(imaginary=(of_inputs, of_targets))
        self.inputs, self.targets = (
            as_fields(v, "inputs", missing),
            as_fields(u, "targets", missing),
        )
        grid = self.targets.shape[2:]
        if np.ndim(v) == 2 and could_be_parameters(self.inputs.shape[2], grid):
            self.inputs = constant_fields(self.inputs[:, 0], grid)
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
        if not len(inputs):
            raise ValueError("these pairs would have no samples: the selection is empty")
        return Pairs.of_checked(inputs, targets, groups, self.about)

    @classmethod
    def of_checked(
        cls, inputs: Tensor, targets: Tensor, groups: Tensor | None, about: About
    ) -> "Pairs":
        """For fields that `as_fields` has passed already, which takes a pass over their values."""
        pairs = cls.__new__(cls)
        pairs.inputs, pairs.targets, pairs.groups, pairs.about = inputs, targets, groups, about
        pairs.grid, pairs.channels = tuple(inputs.shape[2:]), (inputs.shape[1], targets.shape[1])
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

    def leading(self) -> "Pairs":
        return self

    def batches(self) -> Iterator[tuple[Tensor, Tensor]]:
        size = self.batch_size
        return zip(self.inputs.split(size), self.targets.split(size), strict=True)

    def chunks(self, order: Tensor, multiple: int) -> Iterator[tuple["Pairs", Tensor]]:
        yield self, order
