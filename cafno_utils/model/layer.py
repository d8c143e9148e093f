"""The layer equation, as a module that can be read beside the formula, hooked and subclassed."""

from collections.abc import Callable

import torch.nn.functional as F
from torch import Tensor, nn

from cafno_utils.model.spectral_conv import SpectralConv

Activation = Callable[[Tensor], Tensor]


def identity(v: Tensor) -> Tensor:
    return v


class Pointwise(nn.Linear):
    """A linear map on the last axis. Like `SpectralConv`, it works in its input's precision."""

    def forward(self, input: Tensor) -> Tensor:
        return F.linear(input, self.weight.to(input.dtype), self.bias.to(input.dtype))


def at_each_point(linear: nn.Module, v: Tensor) -> Tensor:
    """Apply `linear` to the channels of the fields v, (N, channels, *grid)."""
    return linear(v.movedim(1, -1)).movedim(-1, 1)


class FourierLayer(nn.Module):
    """v ← σ(F⁻¹(M(k) F[v](k)) + W v + b), on fields (N, width, *grid).

    `spectral` holds M, `pointwise` holds W and b, and `activation` is σ.
    """

    def __init__(
        self, spectral: SpectralConv, pointwise: nn.Linear, activation: Activation = F.gelu
    ) -> None:
        super().__init__()
        self.spectral, self.pointwise, self.activation = spectral, pointwise, activation

    def forward(self, v: Tensor) -> Tensor:
        return self.activation(self.spectral(v) + at_each_point(self.pointwise, v))
