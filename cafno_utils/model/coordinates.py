"""Input channels that tell a network where each point is. All samples share them."""

import math
from collections.abc import Sequence
from typing import Literal

import torch
from torch import Tensor, nn

from cafno_utils.kernels.basis import BASES
from cafno_utils.kernels.transform import Transform, along, transform
from cafno_utils.model.spectral_conv import from_lines
from cafno_utils.modes import Grid, ModeSet

Coordinate = Literal["line", "circle"]


def channels_of(kinds: Sequence[Coordinate]) -> int:
    return len(kinds) + kinds.count("circle")


def joined(x: Tensor, *shared: Tensor) -> Tensor:
    """The fields `x`, with more channels that are the same for every sample."""
    return torch.cat([x, *(c.expand(x.shape[0], *c.shape) for c in shared)], 1) if shared else x


def positions(kinds: Sequence[Coordinate], bases: Sequence[str], like: Tensor) -> Tensor:
    """(channels, *grid), on the grid of the fields `like`: x for a line, and a cosine and a sine
    for a circle."""
    exact = torch.promote_types(like.dtype, torch.float32)
    counts = (torch.arange(n, dtype=exact, device=like.device) for n in like.shape[2:])
    axes = [BASES[name].points(i) for name, i in zip(bases, counts, strict=True)]
    channels = []
    for kind, position in zip(kinds, torch.meshgrid(*axes, indexing="ij"), strict=True):
        angle = 2 * math.pi * position
        channels += [angle.cos(), angle.sin()] if kind == "circle" else [position]
    return torch.stack(channels).to(like.dtype)


class LearnedCoordinates(nn.Module):
    """A few fields whose Fourier coefficients are weights. They can become a medium or a source
    that is the same in every sample, which is hard for a network to build out of x alone."""

    channels = 4
    scale: Tensor

    def __init__(self, modes: ModeSet, bases: tuple[str, ...]) -> None:
        super().__init__()
        self.modes, self.bases = modes, bases
        self.weight = nn.Parameter(torch.zeros(len(modes), 2, 1, self.channels))
        # Adam moves all weights alike, so this makes the long waves learn first.
        radius = modes.wavenumbers.float().norm(dim=1).clamp_min(1)
        self.register_buffer("scale", 1 / radius.view(-1, 1, 1, 1))

    def transform(self, grid: Grid, like: Tensor) -> Transform:
        return transform(self.modes, grid, self.bases, like)

    def forward(self, grid: Grid, like: Tensor) -> Tensor:
        """(channels, *grid), in the precision of `like`."""
        t, c = self.transform(grid, like), (self.scale * self.weight).to(like.dtype)
        c = c if t.held is None else c.index_select(0, t.held)
        return from_lines(along(t.S, t.synthesise(c)), grid)[0]
