"""The Fourier neural operator, for any sets of modes in 1D, 2D and 3D."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from cafno_utils.kernels.block import block
from cafno_utils.kernels.transform import along
from cafno_utils.model.spectral_conv import (
    SpectralConv,
    check_fields,
    from_lines,
    to_lines,
    working_dtype,
)
from cafno_utils.modes import Grid, ModeSet
from cafno_utils.storage import plain


class FNO(nn.Module):
    """A linear lift, `layers` of v ← gelu(SpectralConv(v) + W v + b), and a two-layer head.

    It maps (N, in_channels, *grid) to (N, out_channels, *grid), on any grid.

    The last Fourier layer has no activation. `modes` is one set, or a list with a set per layer;
    the standard FNO is `ModeSet.box(...)`. `coordinates` adds x_i / n_i as input channels, and
    `padding` extends the lifted field with zeros by that fraction of each axis: both help where
    the problem is not periodic. Wavenumbers then count periods of the padded domain.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        width: int,
        modes: ModeSet | Sequence[ModeSet],
        layers: int | None = None,
        coordinates: bool = False,
        padding: float | Sequence[float] = 0.0,
    ) -> None:
        super().__init__()
        sets, padding = per_layer(modes, layers), plain(padding)
        self.dim = sets[0].dim
        self.padding = (padding,) * self.dim if isinstance(padding, int | float) else tuple(padding)
        self.padded((1,) * self.dim, self.padding)  # refuses a bad padding now, not at first use
        if min(in_channels, out_channels, width) < 1:
            raise ValueError("the channel counts and the width must be at least 1")
        self.in_channels, self.out_channels = in_channels, out_channels
        self.width, self.coordinates = width, coordinates
        # Spectral weights are drawn last, so that one seed gives any two sets the same others.
        self.lift = nn.Linear(in_channels + self.dim * coordinates, width)
        self.pointwise = nn.ModuleList(nn.Linear(width, width) for _ in sets)
        for linear in self.pointwise:  # under torch's smaller default, features fade with depth
            nn.init.kaiming_uniform_(linear.weight, nonlinearity="linear")  # type: ignore[arg-type]
        self.head, self.readout = nn.Linear(width, 2 * width), nn.Linear(2 * width, out_channels)
        self.spectral = nn.ModuleList(SpectralConv(width, width, s) for s in sets)

    @property
    def convs(self) -> list[SpectralConv]:
        return list(self.spectral)  # type: ignore[arg-type]

    @property
    def modes(self) -> list[ModeSet]:
        """The set of each layer."""
        return [conv.modes for conv in self.convs]

    def features(self, x: Tensor) -> Iterator[Tensor]:
        """The fields v_0 … v_L on the padded grid, by the layer equation as it is written."""
        v = self._pad(self.lift(self._with_coordinates(x).movedim(1, -1)).movedim(-1, 1))
        yield v
        for depth, (conv, linear) in enumerate(zip(self.convs, self.pointwise, strict=True), 1):
            v = conv(v) + linear(v.movedim(1, -1)).movedim(-1, 1)
            v = F.gelu(v) if depth < len(self.convs) else v
            yield v

    def forward(self, x: Tensor) -> Tensor:
        """The head applied to the last of `features`, rearranged to do less work."""
        x = self._with_coordinates(x.to(working_dtype(x)))
        crop: Any = (..., *(slice(n) for n in x.shape[2:]))
        # A channel of ones carries the lift's bias, and is zero in the padding as the bias must be.
        x = self._pad(torch.cat([x, torch.ones_like(x[:, :1])], 1))
        grid, v = tuple(x.shape[2:]), to_lines(x)
        with torch.autocast(x.device.type, enabled=False):
            y = self._layers(v, grid)
        return from_lines(y, grid)[crop].contiguous()

    def _layers(self, v: Tensor, grid: Grid) -> Tensor:
        def affine(linear: nn.Module) -> tuple[Tensor, Tensor]:
            return linear.weight.to(v.dtype).T, linear.bias.to(v.dtype)  # type: ignore[return-value]

        transforms = [conv.transform(grid, v) for conv in self.convs]
        h = along(transforms[0].A, v)
        for depth, (conv, t) in enumerate(zip(self.convs, transforms, strict=True)):
            M, (W, b) = conv.weight.to(v.dtype), affine(self.pointwise[depth])
            if depth == 0:  # the lift is linear: fold it in, and transform the few raw channels
                P = torch.vstack(affine(self.lift))
                M, W = along(P, M.flatten(0, 1)).unflatten(0, (-1, 2)), P @ W
            c = t.mix(t.analyse(h), M)
            if depth + 1 < len(transforms):
                v, lines = block(v, W, b, partial(t.synthesise, c), t.S, transforms[depth + 1].A)
                h = v if lines is None else lines
        (H, a), (R, r) = affine(self.head), affine(self.readout)
        # No activation parts the last layer from the head, so they can be one map. That saves a
        # product on the grid, but synthesises twice the channels.
        if t.flops <= 3 * self.width:
            y, _ = block(v, W @ H, b @ H + a, partial(t.synthesise, c @ H), t.S, R=R)
        else:
            y, _ = block(F.linear(v, W.T, b) + along(t.S, t.synthesise(c)), H, a, R=R)
        return y + r

    def _with_coordinates(self, x: Tensor) -> Tensor:
        check_fields(x, self.in_channels, self.dim)
        if not self.coordinates:
            return x
        exact = torch.promote_types(x.dtype, torch.float32)
        axes = [torch.arange(n, dtype=exact, device=x.device) / n for n in x.shape[2:]]
        mesh = torch.stack(torch.meshgrid(*axes, indexing="ij")).to(x.dtype)
        return torch.cat([x, mesh.expand(x.shape[0], *mesh.shape)], 1)

    def _pad(self, x: Tensor) -> Tensor:
        if not any(self.padding):
            return x
        sizes = list(zip(x.shape[2:], self.padded(x.shape[2:], self.padding), strict=True))
        return F.pad(x, [side for n, m in reversed(sizes) for side in (0, m - n)])

    @staticmethod
    def padded(grid: Sequence[int], padding: Sequence[float]) -> Grid:
        if len(padding) != len(grid) or not all(0 <= p <= 1 for p in padding):
            raise ValueError(f"padding is a fraction from 0 to 1, or one per axis, not {padding}")
        return tuple(n + int(p * n + 0.5) for p, n in zip(padding, grid, strict=True))


def per_layer(modes: ModeSet | Sequence[ModeSet], layers: int | None) -> list[ModeSet]:
    """A set for each layer: one set repeated (four times unless told), or the list given."""
    sets: Any = list(modes) if isinstance(modes, list | tuple) else [modes] * (layers or 4)
    if not sets or not all(isinstance(s, ModeSet) for s in sets):
        raise ValueError(
            "an FNO needs a layer or more, and as modes a ModeSet, such as ModeSet.box(12, 12), "
            "or a list with one per layer"
        )
    if layers not in (None, len(sets)) or len({s.dim for s in sets}) > 1:
        raise ValueError(f"{layers or len(sets)} layers need as many mode sets, of one dimension")
    return sets
