"""The data of one fit, and what is measured from it. Each measurement is made at most once."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from cafno_utils.data.frames import feedback
from cafno_utils.data.missing import filled, over_grid
from cafno_utils.data.pairs import Pairs
from cafno_utils.data.samples import Samples
from cafno_utils.spectral.analysis import Spectrum, analyze
from cafno_utils.spectral.boundaries import repeats_endpoint


@dataclass(frozen=True, eq=False)
class Moments:
    """Statistics across samples at each point, (channels, *grid), in float64. Missing values are
    left out, and `counts` says how many samples are not."""

    mean_field: Tensor
    variance_field: Tensor
    counts: Tensor
    samples: int
    low: Tensor  # of each channel
    high: Tensor

    @classmethod
    def of(cls, batches: Iterable[Tensor]) -> "Moments":
        samples = 0
        for fields in batches:
            if not samples:  # sums about one sample lose no digits to a large offset
                origin = filled(fields[:1].double())[0]
                total, squares, counts = torch.zeros(3, *origin.shape).to(origin)
                low, high = (fields.new_full((len(origin),), end) for end in (math.inf, -math.inf))
            change, whole = fields - origin, filled(fields)
            counts += len(fields) if whole is fields else (~fields.isnan()).sum(0)
            total += change.nansum(0)
            squares += change.square_().nansum(0)
            low.clamp_(max=whole.amin((0, *over_grid(whole))))
            high.clamp_(min=whole.amax((0, *over_grid(whole))))
            samples += len(fields)
        mean, square = total / counts.clamp_min(1), squares / counts.clamp_min(1)
        return cls(origin + mean, square - mean.square(), counts, samples, low, high)

    @cached_property
    def mean(self) -> Tensor:
        """Of each channel, shaped to broadcast over the grid."""
        return self._total(self.mean_field) / self._total(1)

    @cached_property
    def std(self) -> Tensor:
        """Likewise, over all samples and points."""
        squares = self.variance_field + (self.mean_field - self.mean).square()
        return (self._total(squares) / (self._total(1) - 1)).sqrt()

    @property
    def never(self) -> Tensor | None:
        """The points that no sample has, or None if no sample lacks any."""
        return (self.counts == 0).cpu() if (self.counts < self.samples).any() else None

    def _total(self, field: Tensor | int) -> Tensor:
        return (self.counts * field).sum(tuple(range(1, self.counts.ndim)), keepdim=True)


@dataclass(frozen=True)
class Task:
    train: Samples
    val: Samples
    dropped: tuple[int, ...] = ()  # the axes whose repeated endpoint has been taken off

    def __post_init__(self) -> None:
        if (self.train.channels, self.train.grid) != (self.val.channels, self.val.grid):
            raise ValueError(
                f"train and val need the same channels and grid: {self.train!r} and {self.val!r}"
            )
        if len(self.train) < 2:
            raise ValueError("there is one sample to train on; fitting needs at least two")
        if not self.targets.variance_field.any():
            raise ValueError("the targets are constant, the same in every sample: nothing to learn")

    def without_endpoints(self) -> "Task":
        """A transform takes a repeated endpoint for one more point, and gets the period wrong."""
        grid = self.train.grid
        dropped = tuple(axis for axis in range(len(grid)) if repeats_endpoint(self.held, axis))
        grid = tuple(n - (axis in dropped) for axis, n in enumerate(grid))
        return Task(self.train.cropped(grid), self.val.cropped(grid), dropped) if dropped else self

    @cached_property
    def held(self) -> Pairs:
        """The training samples if they are in memory, and otherwise some of them."""
        return self.train.held()

    @cached_property
    def held_val(self) -> Pairs:
        return self.val.held()

    @cached_property
    def steps(self) -> dict[int, int]:
        """The `feedback` that the training pairs show, if they follow each other in time."""
        return feedback(self.train.fingerprints(), self.train.channels[0])

    @property
    def feedback(self) -> dict[int, int]:
        """How a rollout makes its next input, as far as is known."""
        return self.train.about.feedback or self.steps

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
