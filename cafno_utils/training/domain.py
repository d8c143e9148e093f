"""Where the fields live: which axes wrap round, and the longer grid that the layers see."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from cafno_utils.model.coordinates import Coordinate
from cafno_utils.model.fno import FNO
from cafno_utils.modes import Grid, ModeSet
from cafno_utils.spectral.boundaries import JUMP, edge_jump, has_mean_field
from cafno_utils.training.config import Config
from cafno_utils.training.task import Task

PADDING = 0.125


@dataclass(frozen=True)
class Domain:
    grid: Grid  # the data's
    padded: Grid  # the layers', on which wavenumbers lie closer together
    bounded: tuple[bool, ...]  # for each axis, whether the data is not periodic along it
    coordinates: tuple[Coordinate, ...]  # how the network is told each point's position, if at all
    resamples: bool = False  # see `Origin`

    @classmethod
    def of(cls, task: Task, config: Config, bounded: tuple[bool, ...] = ()) -> "Domain":
        grid, held = task.train.grid, task.held
        bounded = bounded or tuple((edge_jump(held.inputs, held.targets) > JUMP).tolist())
        padding = config.padding
        if padding is None:
            padding = tuple(PADDING * edge for edge in bounded)
        domain = cls(grid, FNO.padded(grid, padding), bounded, ())
        wanted = config.coordinates
        if wanted is None:
            wanted = any(bounded) or has_mean_field(task.spectrum)
        return domain.with_coordinates() if wanted else domain

    @property
    def periodic(self) -> list[bool]:
        """For each axis, whether it wraps round both in the data and in the layers."""
        return [not (edge or p) for edge, p in zip(self.bounded, self.padding, strict=True)]

    def with_coordinates(self) -> "Domain":
        kinds = tuple[Coordinate, ...]("circle" if wraps else "line" for wraps in self.periodic)
        return replace(self, coordinates=kinds)

    @property
    def padding(self) -> list[float]:
        """The fractions after rounding to whole points, so that a finer grid pads alike."""
        return [(m - n) / n for m, n in zip(self.padded, self.grid, strict=True)]

    def lookup(self, modes: ModeSet, values: Tensor) -> Tensor:
        """`values` has one for each mode of the data. Read them at the frequency nearest to each
        of a layer's `modes`."""
        n, every = np.array(self.grid), ModeSet.full(self.grid)
        k = np.rint(modes.numpy() * n / self.padded).clip(-(n // 2), n // 2)
        # Either sign of a Nyquist component names the same mode of the data.
        places = [every.positions(np.where(2 * abs(s) == n, n // 2, s)) for s in (k, -k)]
        return values[torch.maximum(*places)]

    def stretched(self, modes: ModeSet) -> ModeSet:
        """The layers' modes that cover the same frequencies as these modes of the data."""
        if self.padded == self.grid:
            return modes
        chosen = modes.positions(ModeSet.full(self.grid).numpy()) >= 0
        wide = ModeSet.full(self.padded)
        return ModeSet(wide.wavenumbers[self.lookup(wide, chosen)])
