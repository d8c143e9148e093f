"""A U-Net of today, as a baseline. Its design follows the "modern U-Net" of Gupta and Brandstetter
(2022): residual blocks with group normalisation, and learned steps between the grids."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from cafno_utils.model.coordinates import channels_of, joined, positions
from cafno_utils.training.domain import Domain

CONVOLUTIONS: Sequence[Callable[..., nn.Module]] = (nn.Conv1d, nn.Conv2d, nn.Conv3d)


class Residual(nn.Module):
    def __init__(self, convolution: partial[nn.Module], d_in: int, d_out: int) -> None:
        super().__init__()
        self.skip = nn.Identity() if d_in == d_out else convolution.func(d_in, d_out, 1)
        self.change = nn.Sequential(
            nn.GroupNorm(1, d_in), nn.GELU(), convolution(d_in, d_out),
            nn.GroupNorm(1, d_out), nn.GELU(), convolution(d_out, d_out),
        )  # fmt: skip

    def forward(self, v: Tensor) -> Tensor:
        return self.skip(v) + self.change(v)


class UNet(nn.Module):
    """It halves the grid `levels` times, while its channels double from half of `width` to twice
    it. A step then costs about as much as one of neuraloperator's FNO of that width. It has the
    coordinates that the standard FNO gets, and wraps round if every axis does."""

    def __init__(self, channels: Sequence[int], width: int, levels: int, domain: Domain) -> None:
        super().__init__()
        self.kinds = domain.coordinates
        edges = "zeros" if any(domain.bounded) else "circular"
        convolution = partial(
            CONVOLUTIONS[len(domain.grid) - 1], kernel_size=3, padding=1, padding_mode=edges
        )
        block = partial(Residual, convolution)
        d_in, d_out = channels
        d_in += channels_of(self.kinds)
        widths = [min(width * 2**level // 2, 2 * width) for level in range(levels + 1)]
        steps = list(pairwise(widths))
        self.lift = convolution(d_in, widths[0])
        self.before = nn.ModuleList(block(fine, fine) for fine, _ in steps)
        self.down = nn.ModuleList(convolution(fine, coarse, stride=2) for fine, coarse in steps)
        self.bottom = block(widths[-1], widths[-1])
        self.up = nn.ModuleList(convolution(coarse, fine) for fine, coarse in steps)
        self.after = nn.ModuleList(block(2 * fine, fine) for fine, _ in steps)
        self.readout = convolution(widths[0], d_out)

    def forward(self, x: Tensor) -> Tensor:
        if self.kinds:
            x = joined(x, positions(self.kinds, ["periodic"] * len(self.kinds), x))
        v, skips = self.lift(x), []
        for before, down in zip(self.before, self.down, strict=True):
            skips.append(before(v))
            v = down(skips[-1])
        v = self.bottom(v)
        for up, after, skip in reversed(list(zip(self.up, self.after, skips, strict=True))):
            v = after(torch.cat([up(F.interpolate(v, skip.shape[2:])), skip], 1))
        return self.readout(v)
