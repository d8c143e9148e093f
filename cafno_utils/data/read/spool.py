"""A scratch copy of a file's pairs, from which any sample can be read quickly.

Training takes samples in random order, once an epoch. A user's file may be compressed, or hold
its samples on the last axis, and then each such read would take a pass over the whole file.
"""

from collections.abc import Iterator
from copy import copy
from typing import Any

import numpy as np
import torch
from torch import Tensor

from cafno_utils.data.frames import fingerprints
from cafno_utils.data.pairs import Pairs
from cafno_utils.data.read.limits import require_memory
from cafno_utils.data.samples import Samples, as_index
from cafno_utils.modes import Grid
from cafno_utils.storage import scratch_file

INDEX_BYTES = 400  # for each sample: its place, its label and its fingerprints


class Spool(Samples):
    """`source` as a nameless file in the cache folder, a record for each pair. The system frees
    its space when the last subset of it is gone, or the process ends in any way."""

    def __init__(self, source: Samples, record: np.dtype) -> None:
        what = f"keeping track of {len(source):,} samples"
        require_memory(INDEX_BYTES * len(source), what, "take fewer with --samples")
        self.grid, self.channels, self.record = source.grid, source.channels, record
        self.rows, self.about, prints = torch.arange(len(source)), source.about, bytearray()
        self.file = scratch_file(len(source) * record.itemsize)
        for inputs, targets in source.batches():
            prints += fingerprints(inputs, targets).tobytes()  # one buffer, as in `Survey`
            self.file.write(np.rec.fromarrays([inputs.numpy(), targets.numpy()], record).tobytes())
        self.prints = np.frombuffer(prints, np.int64).reshape(len(source), -1)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, samples: Any) -> "Spool":
        subset, index = copy(self), as_index(samples)
        subset.rows = self.rows[index]
        subset.groups = None if self.groups is None else self.groups[index]
        return subset

    def cropped(self, grid: Grid) -> "Spool":
        smaller = copy(self)
        smaller.grid = grid
        return smaller

    def fingerprints(self) -> np.ndarray:
        return self.prints[self.rows.numpy()]

    def pairs(self) -> Pairs:
        inputs, targets = (np.empty(len(self), self.record[side]) for side in (0, 1))
        for place, row in enumerate(self.rows.tolist()):
            self.file.seek(row * self.record.itemsize)
            self.file.readinto(inputs[place])
            self.file.readinto(targets[place])
        sides = torch.from_numpy(inputs), torch.from_numpy(targets)
        return Pairs.of_checked(*sides, self.groups, self.about).cropped(self.grid)

    def batches(self) -> Iterator[tuple[Tensor, Tensor]]:
        for start in range(0, len(self), self.batch_size):
            yield from self[start : start + self.batch_size].pairs().batches()
