"""An FNO's forward pass, rearranged to do less work. It is tested against the modules themselves.

It reads the modules' weights and never calls them, so it serves only a network whose modules
would do nothing else: see `applies`.
"""

from functools import partial
from typing import TYPE_CHECKING

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from cafno_utils.kernels.block import block
from cafno_utils.kernels.transform import along
from cafno_utils.model.layer import FourierLayer, Pointwise, ProductLayer, gelu_and_square, identity
from cafno_utils.model.spectral_conv import SpectralConv, from_lines, to_lines
from cafno_utils.modes import Grid

if TYPE_CHECKING:
    from cafno_utils.model.fno import FNO


def is_stock(module: nn.Module, kind: type) -> bool:
    hooked = module._forward_hooks or module._forward_pre_hooks
    hooked = hooked or module._backward_hooks or module._backward_pre_hooks
    return type(module) is kind and not hooked and "forward" not in module.__dict__


def _is_classical(layer: FourierLayer, last: bool) -> bool:
    return is_stock(layer, FourierLayer) and layer.activation is (identity if last else F.gelu)


def _has_products(layer: FourierLayer) -> bool:
    return (
        is_stock(layer, ProductLayer)
        and is_stock(layer.mix, Pointwise)  # type: ignore[arg-type]
        and layer.mix.bias is None  # type: ignore[union-attr]
        and layer.activation is gelu_and_square
    )


def applies(fno: "FNO") -> bool:
    """Whether no module of the network has been hooked, subclassed or replaced."""
    layers = list(fno.layers)
    linears = [fno.lift, fno.head, fno.readout, *fno.pointwise]
    return (
        not nn.modules.module._has_any_global_hook()
        and all(is_stock(linear, Pointwise) and linear.bias is not None for linear in linears)
        and all(is_stock(layer.spectral, SpectralConv) for layer in layers)
        and (
            all(_is_classical(layer, layer is layers[-1]) for layer in layers)
            or all(_has_products(layer) for layer in layers)
        )
    )


def forward(fno: "FNO", x: Tensor) -> Tensor:
    """The output on the padded grid, for `x` that already has its coordinate channels."""
    # A channel of ones carries the lift's bias, and is zero in the padding as the bias must be.
    x = fno.pad(torch.cat([x, torch.ones_like(x[:, :1])], 1))
    grid = tuple(x.shape[2:])
    on_lines = _with_products if type(fno.layers[0]) is ProductLayer else _classical
    with torch.autocast(x.device.type, enabled=False):
        return from_lines(on_lines(fno, to_lines(x), grid), grid)


def _affine(linear: nn.Linear, like: Tensor) -> tuple[Tensor, Tensor]:
    return linear.weight.to(like.dtype).T, linear.bias.to(like.dtype)


def _weights(fno: "FNO", depth: int, like: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """M, W and b. The lift is linear, so the first layer takes it in, and transforms the few raw
    channels."""
    layer = fno.layers[depth]
    M, (W, b) = layer.spectral.weight.to(like.dtype), _affine(layer.pointwise, like)
    if depth == 0:
        P = torch.vstack(_affine(fno.lift, like))
        M, W = along(P, M.flatten(0, 1)).unflatten(0, (-1, 2)), P @ W
    return M, W, b


def _classical(fno: "FNO", v: Tensor, grid: Grid) -> Tensor:
    transforms = [layer.spectral.transform(grid, v) for layer in fno.layers]
    h = along(transforms[0].A, v)
    for depth, t in enumerate(transforms):
        M, W, b = _weights(fno, depth, v)
        c = t.mix(t.analyse(h), M)
        if depth + 1 < len(transforms):
            v, lines = block(v, W, b, partial(t.synthesise, c), t.S, transforms[depth + 1].A)
            h = v if lines is None else lines
    (H, a), (R, r) = _affine(fno.head, v), _affine(fno.readout, v)
    # No activation parts the last layer from the head, so they can be one map. That saves a
    # product on the grid, but synthesises twice the channels.
    if t.flops <= 3 * fno.width:
        y, _ = block(v, W @ H, b @ H + a, partial(t.synthesise, c @ H), t.S, R=R)
    else:
        y, _ = block(F.linear(v, W.T, b) + along(t.S, t.synthesise(c)), H, a, R=R)
    return y + r


def _with_products(fno: "FNO", x: Tensor, grid: Grid) -> Tensor:
    v = x @ torch.vstack(_affine(fno.lift, x))
    for depth, layer in enumerate(fno.layers):
        seen, t = v if depth else x, layer.spectral.transform(grid, x)
        M, W, b = _weights(fno, depth, x)
        branch = partial(t.synthesise, t.mix(t.analyse(along(t.A, seen)), M))
        mix = layer.mix.weight.to(x.dtype).T
        change, _ = block(seen, W, b, branch, t.S, R=mix, squares=len(b) // 2)
        v = change.add(v, alpha=layer.skip)
    (H, a), (R, r) = _affine(fno.head, x), _affine(fno.readout, x)
    return block(v, H, a, R=R)[0] + r
