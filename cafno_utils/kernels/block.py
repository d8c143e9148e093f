"""All that a Fourier layer does on the grid, as one operation on lines:

    u = gelu(v W + b + S g)

`g` is this layer's spectral branch, one step short of the grid. A hidden layer returns u and
A u, the first step of the next layer's transform; the last returns only u R, the model's output.

`definition` says what the operation is. The fast paths compute the same a few lines at a time,
and recompute u in the backward pass, so that a layer stores one field and the head none.
"""

import math
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from cafno_utils.kernels.transform import along

Maybe = Tensor | None
CHUNK_VALUES = 2**19  # the few temporaries of this size stay in cache, and are never paged in anew


def _preactivation(z: Tensor, g: Maybe, S: Maybe) -> Tensor:
    if g is None:
        return z
    return z + g if S is None else torch.baddbmm(z, S.expand(len(g), -1, -1), g)


def definition(
    v: Tensor, W: Tensor, b: Tensor, g: Maybe, S: Maybe, A: Maybe, R: Maybe
) -> tuple[Tensor, Maybe]:
    """Shapes: v (L, n, in), W (in, C), b (C), g (L, r, C), S (n, r), A (q, n), R (C, out)."""
    u = F.gelu(_preactivation(F.linear(v, W.T, b), g, S))
    return (u, None if A is None else along(A, u)) if R is None else (u @ R, None)


def _as_image(lines: Tensor) -> Tensor:
    return lines.unsqueeze(1).permute(0, 3, 1, 2)


def _suits_convolution(v: Tensor, W: Tensor) -> bool:
    # oneDNN's 1x1 convolution runs at twice the speed of MKL's product on AMD processors.
    return v.is_cpu and v.dtype == torch.float32 and min(W.shape) >= 16


def _pointwise(v: Tensor, W: Tensor, b: Maybe = None) -> Tensor:
    if not _suits_convolution(v, W):
        return F.linear(v, W.T, b)
    return F.conv2d(_as_image(v), W.T[..., None, None], b).permute(0, 2, 3, 1).flatten(1, 2)


def _pointwise_gradient(v: Tensor, W: Tensor, dz: Tensor) -> Tensor:
    if not _suits_convolution(v, W):
        return v.flatten(0, 1).T @ dz.flatten(0, 1)
    shape = (*W.T.shape, 1, 1)
    return torch.nn.grad.conv2d_weight(_as_image(v), shape, _as_image(dz)).flatten(1).T


def _empty(like: Tensor, *shape: int) -> Tensor:
    # NumPy asks Linux for huge pages and torch does not: page faults were a fifth of a step.
    memory = np.empty(math.prod(shape) * like.element_size() + 64, dtype=np.uint8)
    start = -memory.ctypes.data % 64  # begin on a cache line
    return torch.from_numpy(memory[start : start - 64]).view(like.dtype).view(shape).detach()


def _chunks(v: Tensor, W: Tensor) -> list[slice]:
    size = max(2, CHUNK_VALUES // (v.shape[1] * W.shape[1]) // 2 * 2)
    return [slice(start, start + size) for start in range(0, len(v), size)]


def _chunk_preactivation(v: Tensor, W: Tensor, b: Tensor, g: Maybe, S: Maybe, i: slice) -> Tensor:
    z = _pointwise(v[i], W, b)
    if g is None:
        return z
    return z.add_(g[i]) if S is None else z.baddbmm_(S.expand(len(z), -1, -1), g[i])


def chunked_forward(
    v: Tensor, W: Tensor, b: Tensor, g: Maybe, S: Maybe, A: Maybe, R: Maybe
) -> tuple[Tensor, Maybe]:
    y = _empty(v, *v.shape[:2], (W if R is None else R).shape[1])
    h = None if A is None else _empty(v, len(v), len(A), W.shape[1])
    for i in _chunks(v, W):
        z = _chunk_preactivation(v, W, b, g, S, i)
        if R is not None:
            torch.matmul(F.gelu(z), R, out=y[i])
            continue
        u = torch.ops.aten.gelu.out(z, out=y[i])
        if A is not None and h is not None:
            torch.bmm(A.expand(len(u), -1, -1), u, out=h[i])
    return y, h


def chunked_backward(
    dy: Tensor, dh: Maybe, v: Tensor, W: Tensor, b: Tensor, g: Maybe, S: Maybe, A: Maybe, R: Maybe
) -> tuple[Maybe, ...]:
    """Gradients for v, W, b, g and R."""
    total = torch.promote_types(v.dtype, torch.float32)  # sums over chunks need more than 8 bits
    dW, db = torch.zeros_like(W, dtype=total), torch.zeros_like(b, dtype=total)
    dR = None if R is None else torch.zeros_like(R, dtype=total)
    dv = _empty(v, *v.shape) if v.requires_grad else None
    dg = None if g is None else _empty(g, *g.shape)
    for i in _chunks(v, W):
        z, du = _chunk_preactivation(v, W, b, g, S, i), dy[i]
        if R is not None and dR is not None:
            dR += (du.flatten(0, 1).T @ F.gelu(z).flatten(0, 1)).T
            du = du * R.T if R.shape[1] == 1 else du @ R.T
        elif A is not None and dh is not None:
            du = torch.baddbmm(du, A.T.expand(len(z), -1, -1), dh[i])
        dz = torch.ops.aten.gelu_backward(du, z)
        dW += _pointwise_gradient(v[i], W, dz)
        db += dz.sum((0, 1))
        if dv is not None:
            dv[i] = _pointwise(dz, W.T)
        if dg is not None and S is not None:
            torch.bmm(S.T.expand(len(z), -1, -1), dz, out=dg[i])
        elif dg is not None:
            dg[i] = dz
    return dv, dW, db, dg, dR


class _Fused(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *operands: Any) -> tuple[Tensor, Maybe]:
        ctx.save_for_backward(*operands)
        return chunked_forward(*operands)

    @staticmethod
    def backward(ctx: Any, dy: Tensor, dh: Maybe) -> tuple[Maybe, ...]:  # type: ignore[override]
        operands = ctx.saved_tensors
        if torch.is_grad_enabled():  # second derivatives need a gradient that has its own graph
            y, h = definition(*operands)
            wanted = [x for x, needed in zip(operands, ctx.needs_input_grad, strict=True) if needed]
            outputs, seeds = ([y], [dy]) if h is None or dh is None else ([y, h], [dy, dh])
            found = iter(torch.autograd.grad(outputs, wanted, seeds, create_graph=True))
            return tuple(next(found) if needed else None for needed in ctx.needs_input_grad)
        dv, dW, db, dg, dR = chunked_backward(dy, dh, *operands)
        return dv, dW, db, dg, None, None, dR


def block(
    v: Tensor,
    W: Tensor,
    b: Tensor,
    g: Maybe = None,
    S: Maybe = None,
    A: Maybe = None,
    R: Maybe = None,
) -> tuple[Tensor, Maybe]:
    """`definition`, by the fastest path that suits the operands."""
    small = v.shape[0] * v.shape[1] * W.shape[1] <= CHUNK_VALUES
    traced = torch.compiler.is_compiling() or torch._C._are_functorch_transforms_active()
    if traced or small or not v.is_cpu:
        return definition(v, W, b, g, S, A, R)
    return _Fused.apply(v, W, b, g, S, A, R)
