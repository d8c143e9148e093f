"""Signs that a problem does not live on a torus, where every point is like every other."""

from typing import Any

import torch
from torch import Tensor

from cafno_utils.spectral.analysis import Spectrum, power

JUMP = 1.5  # a periodic field's jump is about 1


def edge_jump(data: Any) -> Tensor:
    """Per axis, the RMS second difference across the domain's edge over that just inside it.

    It is about 1 for periodic fields, and larger where they jump or kink on wrapping round. The
    largest over the channels of inputs and targets is returned.
    """

    def squares(fields: Tensor, axis: int) -> Tensor:
        n = fields.shape[axis]
        rim = fields.index_select(axis, torch.arange(-3, 3, device=fields.device) % n).double()
        bend = rim.diff(n=2, dim=axis).movedim(axis, 1).square().flatten(1, 2)
        return bend.reshape(len(bend), 4, fields.shape[1], -1).sum((0, 3))

    total: Any = 0
    for batch in data.batches():
        axes = range(2, batch[0].ndim)
        total += torch.stack([torch.cat([squares(f, axis) for f in batch], 1) for axis in axes])
    across, inside = total[:, 1:3].sum(1), total[:, ::3].sum(1)
    return torch.where(across > 0, across / inside, 1).sqrt().amax(1)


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
