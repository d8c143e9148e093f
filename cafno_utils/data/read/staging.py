"""A scratch copy of an array whose samples are not stored together.

MATLAB stores (N, X, Y) with N varying fastest. Reading a few samples then passes over the whole
array, and reading all of them a few at a time would take a time that grows with N².
"""

import math
from collections.abc import Callable
from dataclasses import replace
from itertools import product

import h5py
import numpy as np

from cafno_utils.data.read.array import Array, Index
from cafno_utils.storage import scratch_file

BLOCK_VALUES = 2**23  # copied at one time
TILE_VALUES = 2**16  # stored together in the copy


def _block(array: Array, lead: int) -> list[int]:
    """Whole chunks, as many as fit: first along `lead`, then along the axes that lie next to it."""
    block = [min(pair) for pair in zip(array.chunks, array.shape, strict=True)]
    for axis in sorted(range(len(block)), key=lambda axis: abs(axis - lead)):
        times = max(1, BLOCK_VALUES // math.prod(block))
        block[axis] = min(array.shape[axis], block[axis] * times)
    return block


def staged(array: Array, lead: int, stored: Callable[[Index], np.ndarray]) -> Array:
    """The values that `stored` reads, from a copy that is quick to cut along the axis `lead`."""
    block, dtype = _block(array, lead), np.result_type(array.dtype, np.float32)

    def lead_first[T](items: list[T] | tuple[T, ...]) -> tuple[T, ...]:
        return (items[lead], *items[:lead], *items[lead + 1 :])

    rest = lead_first(block)[1:]
    tile = (min(block[lead], max(1, TILE_VALUES // math.prod(rest))), *rest)
    file = h5py.File(scratch_file(array.size * dtype.itemsize), "w")
    copy = file.create_dataset("copy", lead_first(array.shape), dtype, chunks=tile)
    for corner in product(*map(range, [0] * len(block), array.shape, block)):
        index = [slice(start, start + n) for start, n in zip(corner, block, strict=True)]
        copy[lead_first(index)] = np.moveaxis(stored(tuple(index)), lead, 0)

    def read(index: Index) -> np.ndarray:
        return np.moveaxis(copy[lead_first(index)], 0, lead)

    return replace(array, read=read, chunks=())
