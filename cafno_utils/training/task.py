"""The data of one fit, and what is measured from it. Each measurement is made at most once."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor

from cafno_utils.data.pairs import Pairs
from cafno_utils.data.samples import Samples
from cafno_utils.spectral.analysis import Spectrum, analyze


class Moments(NamedTuple):
    """The mean and the variance across samples at each point, (channels, *grid), in float64."""

    mean_field: Tensor
    variance_field: Tensor
    samples: int

    @classmethod
    def of(cls, batches: Iterable[Tensor]) -> "Moments":
        count = 0
        for fields in batches:
            if not count:  # sums about one sample lose no digits to a large offset
                origin = fields[0].double()
                total, squares = torch.zeros_like(origin), torch.zeros_like(origin)
            deviation = fields - origin
            total += deviation.sum(0)
            squares += deviation.square_().sum(0)
            count += len(fields)
        return cls(origin + total / count, squares / count - (total / count).square(), count)

    @property
    def mean(self) -> Tensor:
        """Of each channel, shaped to broadcast over the grid."""
        return _over_grid(self.mean_field)

    @property
    def std(self) -> Tensor:
        """Likewise, over all samples and points."""
        count = self.samples * self.mean_field[0].numel()
        variance = _over_grid(self.variance_field + (self.mean_field - self.mean).square())
        return (variance * count / (count - 1)).sqrt()


def _over_grid(field: Tensor) -> Tensor:
    return field.mean(tuple(range(1, field.ndim)), keepdim=True)


@dataclass(frozen=True)
class Task:
    train: Samples
    val: Samples

    def __post_init__(self) -> None:
        if (self.train.channels, self.train.grid) != (self.val.channels, self.val.grid):
            raise ValueError(
                f"train and val need the same channels and grid: {self.train!r} and {self.val!r}"
            )
        if len(self.train) < 2:
            raise ValueError("there is one sample to train on; fitting needs at least two")
        if not self.targets.variance_field.any():
            raise ValueError("the targets are constant, the same in every sample: nothing to learn")

    @cached_property
    def held(self) -> Pairs:
        """The training samples if they are in memory, and otherwise some of them."""
        return self.train.held()

    @cached_property
    def held_val(self) -> Pairs:
        return self.val.held()

    @cached_property
    def inputs(self) -> Moments:
        return Moments.of(v for v, _ in self.train.batches())

    @cached_property
    def targets(self) -> Moments:
        return Moments.of(u for _, u in self.train.batches())

    @cached_property
    def spectrum(self) -> Spectrum:
        return analyze(self.train)

    @cached_property
    def raw_spectrum(self) -> Spectrum:
        """As written: neither centred nor scaled."""
        return analyze(self.train, standardize=False)
