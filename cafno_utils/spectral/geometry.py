"""The best rectangle of modes, to set beside a chosen set."""

import numpy as np

from cafno_utils.modes import ModeSet
from cafno_utils.spectral.analysis import Spectrum


def box_sums(modes: ModeSet, values: np.ndarray) -> np.ndarray:
    """At [a, b, …], the sum of `values` over the modes with |k_1| ≤ a, |k_2| ≤ b, …"""
    reach = np.abs(modes.numpy())
    sums = np.zeros(reach.max(0) + 1)
    np.add.at(sums, tuple(reach.T), values)
    for axis in range(sums.ndim):
        sums = sums.cumsum(axis)
    return sums


def best_box(spectrum: Spectrum, count: int) -> ModeSet:
    """Of the boxes with `count` modes, or as few more as their shape allows, the most energetic."""
    energy = box_sums(spectrum.modes, spectrum.energy.cpu().numpy())
    sizes = np.indices(energy.shape) + 1
    counts = np.asarray((2 * sizes - 1).prod(0) + 1) // 2
    enough = counts >= count
    tight = enough.copy()  # no side can be shortened
    for axis in range(energy.ndim):
        tight &= np.diff(enough, axis=axis, prepend=False)
    if not tight.any():
        raise ValueError(f"grid {spectrum.grid} has no box of {count} modes")
    best = np.unravel_index(np.where(tight, energy, -1).argmax(), energy.shape)
    return ModeSet.box(*(int(m) + 1 for m in best))
