"""What analysis and training need of a set of pairs, whether it is in memory or in a file."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from cafno_utils.data.frames import fingerprints
from cafno_utils.data.leaks import independent
from cafno_utils.data.missing import filled
from cafno_utils.modes import Grid
from cafno_utils.progress import note

if TYPE_CHECKING:
    from cafno_utils.data.pairs import Pairs

BATCH_VALUES = 2**20  # a batch of this many values stays in cache through a float64 FFT
HELD_VALUES = 2**22  # of a file, in memory at one time: 16 MB in float32
SKETCH_VALUES = 32  # of each input, by which its neighbours are found


def as_index(samples: Any) -> Any:
    """An index that keeps the axis of samples, even if it is a single whole number of any type."""
    if isinstance(samples, int) or getattr(samples, "ndim", None) == 0:
        return [int(samples)]
    return samples.cpu() if isinstance(samples, Tensor) else samples


class About(NamedTuple):
    """What is known of pairs beyond their values. A model that is trained on them remembers it."""

    layout: dict[str, Any] | None = None  # how they were read, if they come from a file
    # The channels that are imaginary parts, among the inputs and among the targets.
    imaginary: tuple[tuple[int, ...], ...] = ((), ())
    feedback: dict[int, int] | None = None  # as in `frames.feedback`


class Samples(ABC):
    """Pairs of fields on one grid. Those that share a label in `groups` are never split apart."""

    grid: Grid
    channels: tuple[int, ...]  # of the inputs, and of the targets
    groups: Tensor | None = None
    about = About()

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def __getitem__(self, samples: Any) -> Any:
        """Those samples, as `Samples` again."""

    @abstractmethod
    def pairs(self) -> "Pairs":
        """All of them, in memory."""

    @abstractmethod
    def batches(self) -> Iterator[tuple[Tensor, ...]]:
        """(inputs, targets) in order, a few at a time, in memory that does not grow with N."""

    @property
    def values(self) -> int:
        """How many numbers one pair has."""
        return sum(self.channels) * math.prod(self.grid)

    @property
    def batch_size(self) -> int:
        return max(1, BATCH_VALUES // (max(self.channels) * math.prod(self.grid)))

    def cropped(self, grid: Grid) -> "Samples":
        """The same samples on the first points of each axis."""
        return self[:].cropped(grid)

    def fingerprints(self) -> np.ndarray:
        return np.vstack([fingerprints(*batch) for batch in self.batches()])

    def _sketches(self) -> np.ndarray:
        count = self.channels[0] * math.prod(self.grid)
        places = np.random.default_rng(0).permutation(count)[:SKETCH_VALUES].tolist()
        sketches, done = np.empty((len(self), len(places))), 0
        for v, _ in self.batches():
            sketches[done : done + len(v)] = filled(v).flatten(1)[:, places].cpu()
            done += len(v)
        return sketches

    def ready(self, device: torch.device) -> "Samples":
        """These samples, fit to be read in any order for training on `device`."""
        return self[:]

    def held(self) -> "Pairs":
        """Evenly spaced samples in memory, as many as fit with ease."""
        return self.spread(max(10, HELD_VALUES // self.values)).pairs()

    def spread(self, count: int) -> Self:
        """Evenly spaced samples: about `count` of them, and fewer than twice as many."""
        stride = max(1, len(self) // count)
        # A stride in step with the trajectories would take the same moments of each.
        while self.groups is not None and math.gcd(stride, len(self)) > 1:
            stride += 1
        return self[::stride]

    def leading(self) -> "Pairs":
        """As many as `held`, but the first ones, so that steps in time stay together."""
        return self[: max(10, 2 * HELD_VALUES // self.values)].pairs()

    def chunks(self, order: Tensor, multiple: int) -> Iterator[tuple["Pairs", Tensor]]:
        """Pairs in memory and places in them, which in turn give the samples `order`. Each chunk
        but the last has a `multiple` of places."""
        for part in order.split(multiple * max(1, HELD_VALUES // self.values // multiple)):
            yield self[part].pairs(), torch.arange(len(part))

    def split(self, *fractions: float, seed: int = 0) -> tuple[Self, ...]:
        """Shuffle, then cut into disjoint parts: `train, val, test = data.split(0.8, 0.1, 0.1)`.

        Copies stay together, and so do samples that were cut from one trajectory.
        """
        if not all(f > 0 for f in fractions) or not math.isclose(sum(fractions), 1, abs_tol=1e-6):
            raise ValueError(f"fractions must be positive and add up to 1, not {fractions}")
        given = np.arange(len(self)) if self.groups is None else self.groups.numpy()
        found = independent(given, self.fingerprints(), self.channels[0], self._sketches)
        labels = torch.from_numpy(found).long()
        names = labels[labels >= 0].unique()
        if len(names) < len(np.unique(given)) or (labels < 0).any():
            note(
                f"{'note':<8} samples share frames, so they are split as {len(names):,} group(s)"
                + f", with {int((labels < 0).sum()):,} left out between blocks of time"
                * bool((labels < 0).any())
            )
        if len(names) < len(fractions):
            what = "sample(s)" if len(names) == len(self) else "independent group(s) of samples"
            raise ValueError(f"{len(names)} {what} cannot be split into {len(fractions)} parts")
        sizes = [max(1, round(f * len(names))) for f in fractions]
        while excess := sum(sizes) - len(names):
            sizes[sizes.index(max(sizes))] -= 1 if excess > 0 else -1
        order = torch.randperm(len(names), generator=torch.Generator().manual_seed(int(seed)))
        return tuple(self[torch.isin(labels, names[part])] for part in order.split(sizes))

    def __repr__(self) -> str:
        channels = " → ".join(map(str, self.channels))
        return f"{type(self).__name__}({len(self)} samples, {channels} channels, grid {self.grid})"
