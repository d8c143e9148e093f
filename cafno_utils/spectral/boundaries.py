"""Signs that a problem does not live on a torus, where every point is like every other."""

import torch
from torch import Tensor

from cafno_utils.data.pairs import Pairs
from cafno_utils.spectral.analysis import Spectrum, power

JUMP = 1.5  # a periodic field's jump is about 1


def edge_jump(data: Pairs) -> Tensor:
    """Per axis, the RMS second difference across the domain's edge over that just inside it.

    It is about 1 for periodic fields, and larger where they jump or kink on wrapping round. The
    largest over all channels is returned. What is the same in every sample, such as a coordinate
    channel, does not count.
    """

    def bends(fields: Tensor, axis: int) -> Tensor:
        """(samples, 4 places about the edge, channels, points of the edge)."""
        places = torch.arange(-3, 3, device=fields.device) % fields.shape[axis]
        bend = fields.index_select(axis, places).double().diff(n=2, dim=axis).movedim(axis, 1)
        return bend.reshape(*bend.shape[:3], -1)

    jumps = []
    for axis in range(2, 2 + len(data.grid)):
        bend = torch.cat([bends(side, axis) for side in (data.inputs, data.targets)], 2)
        bend = bend - bend[:1]  # now exactly zero where the samples agree
        squares = (bend - bend.mean(0)).square().sum(3)
        # Each sample has one vote, or a shock that happens to lie on the edge would decide.
        squares = (squares / squares.sum(1, keepdim=True)).nansum(0)
        across, inside = squares[1:3].sum(0), squares[::3].sum(0)
        jumps.append(torch.where(across > 0, across / inside, 1).max().sqrt())
    return torch.stack(jumps)


def has_mean_field(spectrum: Spectrum, C: Tensor | None = None) -> bool:
    """Whether the mean of the targets, less what the maps C_k predict, varies in space by more
    than chance would make it."""
    mean, Y = spectrum.y_mean, spectrum.Y
    if C is not None:
        mean = mean - spectrum.x_mean @ C.mH
        Y = Y - (spectrum.X * spectrum.x_scale) @ C.mH / spectrum.y_scale
    waves = spectrum.multiplicity * spectrum.wavenumbers.any(1).to(Y.device)
    found, scatter = (waves @ power(z).sum((1, 2)) for z in (mean / spectrum.y_scale, Y))
    # By chance the mean of N samples holds 1/N of one sample's energy, which is scatter/N.
    return bool(found > 10 * scatter / spectrum.samples**2)
