"""The layers, as modules that can be read beside their formulas, hooked and subclassed."""

from collections.abc import Callable
from functools import partial

import torch.nn.functional as F
from torch import Tensor, nn

from cafno_utils.kernels.activation import activate
from cafno_utils.model.spectral_conv import SpectralConv

Activation = Callable[[Tensor], Tensor]


def identity(v: Tensor) -> Tensor:
    return v


class Pointwise(nn.Linear):
    """A linear map on the last axis. Like `SpectralConv`, it works in its input's precision."""

    def forward(self, input: Tensor) -> Tensor:
        bias = None if self.bias is None else self.bias.to(input.dtype)
        return F.linear(input, self.weight.to(input.dtype), bias)


def at_each_point(function: Callable[[Tensor], Tensor], v: Tensor) -> Tensor:
    """Apply a `function` of the last axis to the channels of the fields v, (N, channels, *grid)."""
    return function(v.movedim(1, -1)).movedim(-1, 1)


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


def gelu_and_square(z: Tensor) -> Tensor:
    """A GELU on the first half of the channels, and z²/2 on the second."""
    return at_each_point(partial(activate, squares=z.shape[1] // 2), z)


class ProductLayer(FourierLayer):
    """v ← ¾ v + O σ(F⁻¹(M(k) F[v](k)) + W v + b), where σ squares half of the channels.

    A difference of squares is a product, so this layer can multiply two fields exactly, as most
    PDEs do. `mix` holds O. The last layer is like the others, so `activation` is not used.
    """

    # With all of v passed on, the input's finest waves reach every layer, and are slow to be
    # smoothed away. With half, the network often memorises a small dataset.
    skip = 0.75

    def __init__(
        self, spectral: SpectralConv, pointwise: nn.Linear, activation: Activation = F.gelu
    ) -> None:
        super().__init__(spectral, pointwise, gelu_and_square)
        self.mix = Pointwise(spectral.out_channels, spectral.in_channels, bias=False)

    def forward(self, v: Tensor) -> Tensor:
        return self.skip * v + at_each_point(self.mix, super().forward(v))


LAYERS = (FourierLayer, ProductLayer)  # our own, which a model file can name
