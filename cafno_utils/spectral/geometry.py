"""Plain shapes to set beside a chosen set of modes: the best rectangle, and the nearest disk."""

import numpy as np

from cafno_utils.modes import ModeSet
from cafno_utils.spectral.analysis import Spectrum


def best_box(spectrum: Spectrum, count: int) -> ModeSet:
    """Of the boxes with `count` modes, or as few more as their shape allows, the most energetic."""
    reach = tuple(np.abs(spectrum.modes.numpy()).T)
    energy = np.zeros([n // 2 + 1 for n in spectrum.grid])
    np.add.at(energy, reach, spectrum.energy.cpu().numpy())
    sizes = np.indices(energy.shape) + 1
    enough = ((2 * sizes - 1).prod(0) + 1) // 2 >= count
    tight = enough.copy()  # no side can be shortened
    for axis in range(energy.ndim):
        energy = energy.cumsum(axis)
        tight &= np.diff(enough, axis=axis, prepend=False)
    if not tight.any():
        raise ValueError(f"grid {spectrum.grid} has no box of {count} modes")
    best = np.unravel_index(np.where(tight, energy, -1).argmax(), energy.shape)
    return ModeSet.box(*(int(m) + 1 for m in best))


def nearest_disk(modes: ModeSet) -> tuple[float, float]:
    """The radius K* of the disk |k| ≤ K* most like the set, and their intersection over union."""
    k = modes.numpy()
    squares = np.sort((k**2).sum(1))
    lattice = ModeSet.box(*[int(squares[-1] ** 0.5) + 2] * modes.dim).numpy()
    disk = np.sort((lattice**2).sum(1)).searchsorted(squares, "right")
    shared = squares.searchsorted(squares, "right")
    overlap = shared / (len(k) + disk - shared)
    return float(squares[overlap.argmax()] ** 0.5), float(overlap.max())
