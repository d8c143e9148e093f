"""Sets of modes, drawn over the energy that they were chosen from."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from cafno_utils.modes import ModeSet
from cafno_utils.plots.style import colour
from cafno_utils.spectral.analysis import Spectrum

LEAST_SHARE = 1e-10  # a fainter mode is not drawn, or round-off would take most of the axis


def mode_image(modes: ModeSet, values: Any, reach: int) -> np.ndarray:
    """2D modes' values at k and -k, for |k_i| ≤ reach, with k₁ across and NaN elsewhere."""
    k, image = modes.numpy(), np.full((2 * reach + 1,) * 2, np.nan)
    near = (np.abs(k) <= reach).all(1)
    for row, column in ((reach + sign * k[near, ::-1]).T for sign in (1, -1)):
        image[row, column] = np.broadcast_to(values, len(k))[near]
    return image


def draw_modes(
    ax: Axes, spectrum: Spectrum, sets: Mapping[str, ModeSet], reach: int | None = None
) -> Any:
    """Each mode's share of the energy, with the sets (labelled by scheme) as rows of ticks in 1D
    and as outlines in 2D. Returns what a colour bar needs."""
    share = (spectrum.energy / spectrum.energy.sum()).cpu().numpy()
    reach = reach or min(spectrum.grid) // 2
    if spectrum.modes.dim == 1:
        k = spectrum.modes.numpy()[:, 0]
        seen = np.where(share > LEAST_SHARE, share, np.nan)
        shown = ax.semilogy(k, seen, ".-", color="black", linewidth=1)
        for row, (label, modes) in enumerate(sets.items(), start=1):
            height = np.full(len(modes), 0.05 + 0.08 * (len(sets) - row))  # in the legend's order
            style: dict[str, Any] = {"color": colour(label), "label": label, "marker": "|", "s": 70}
            ax.scatter(modes.numpy(), height, transform=ax.get_xaxis_transform(), **style)
        ax.set(xlabel="wavenumber $k$", ylabel="share of energy", xlim=(-1, reach + 1))
        # The rows of ticks get room of their own, under the curve.
        low, room = np.nanmin(seen[k <= reach]), 0.04 + 0.08 * len(sets)
        ax.set_ylim(low * (low / 2) ** (room / (1 - room)), 2)
        ax.set_yticks([y for y in ax.get_yticks() if low / 3 <= y <= 1])
        ax.minorticks_off()
        return shown
    edge = reach + 0.5
    image = np.log10(mode_image(spectrum.modes, np.maximum(share, 1e-20), reach))
    picture = ax.imshow(image, "Greys", vmin=-7, vmax=0, origin="lower", extent=(-edge, edge) * 2)
    for label, modes in sets.items():
        # Each cell becomes 8 x 8, so that the outline follows the cells' edges.
        inside = np.kron(np.nan_to_num(mode_image(modes, 1, reach)), np.ones((8, 8)))
        ax.contour(inside, [0.5], colors=colour(label), origin="lower", extent=(-edge, edge) * 2)
        ax.plot([], [], color=colour(label), label=label)
    ax.set(xlabel="$k_1$", ylabel="$k_2$")
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_locator(MaxNLocator(5, integer=True))
    return picture
