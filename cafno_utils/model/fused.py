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
from cafno_utils.model.layer import FourierLayer, Pointwise, identity
from cafno_utils.model.spectral_conv import SpectralConv, from_lines, to_lines

if TYPE_CHECKING:
    from cafno_utils.model.fno import FNO


def _is_stock(module: nn.Module, kind: type) -> bool:
    hooked = module._forward_hooks or module._forward_pre_hooks
    hooked = hooked or module._backward_hooks or module._backward_pre_hooks
    return type(module) is kind and not hooked and "forward" not in module.__dict__


def _is_classical(layer: FourierLayer, last: bool) -> bool:
    return (
        _is_stock(layer, FourierLayer)
        and _is_stock(layer.spectral, SpectralConv)
        and _is_stock(layer.pointwise, Pointwise)
        and layer.activation is (identity if last else F.gelu)
    )


def applies(fno: "FNO") -> bool:
    """Whether no module of the network has been hooked, subclassed or replaced."""
    layers = list(fno.layers)
    return (
        not nn.modules.module._has_any_global_hook()
        and all(_is_stock(linear, Pointwise) for linear in (fno.lift, fno.head, fno.readout))
        and all(_is_classical(layer, layer is layers[-1]) for layer in layers)
    )


def forward(fno: "FNO", x: Tensor) -> Tensor:
    """The output on the padded grid, for `x` that already has its coordinate channels."""
    # A channel of ones carries the lift's bias, and is zero in the padding as the bias must be.
    x = fno.pad(torch.cat([x, torch.ones_like(x[:, :1])], 1))
    grid = tuple(x.shape[2:])
    with torch.autocast(x.device.type, enabled=False):
        return from_lines(_on_lines(fno, to_lines(x), grid), grid)


def _on_lines(fno: "FNO", v: Tensor, grid: tuple[int, ...]) -> Tensor:
    def affine(linear: nn.Linear) -> tuple[Tensor, Tensor]:
        return linear.weight.to(v.dtype).T, linear.bias.to(v.dtype)

    transforms = [layer.spectral.transform(grid, v) for layer in fno.layers]
    h = along(transforms[0].A, v)
    for depth, (layer, t) in enumerate(zip(fno.layers, transforms, strict=True)):
        M, (W, b) = layer.spectral.weight.to(v.dtype), affine(layer.pointwise)
        if depth == 0:  # the lift is linear: fold it in, and transform the few raw channels
            P = torch.vstack(affine(fno.lift))
            M, W = along(P, M.flatten(0, 1)).unflatten(0, (-1, 2)), P @ W
        c = t.mix(t.analyse(h), M)
        if depth + 1 < len(transforms):
            v, lines = block(v, W, b, partial(t.synthesise, c), t.S, transforms[depth + 1].A)
            h = v if lines is None else lines
    (H, a), (R, r) = affine(fno.head), affine(fno.readout)
    # No activation parts the last layer from the head, so they can be one map. That saves a
    # product on the grid, but synthesises twice the channels.
    if t.flops <= 3 * fno.width:
        y, _ = block(v, W @ H, b @ H + a, partial(t.synthesise, c @ H), t.S, R=R)
    else:
        y, _ = block(F.linear(v, W.T, b) + along(t.S, t.synthesise(c)), H, a, R=R)
    return y + r
