"""`block.definition` on the CPU, a few lines at a time, so that its temporaries stay in cache."""

import math

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.grad import conv2d_weight

from cafno_utils.kernels.activation import activate, activate_backward

Maybe = Tensor | None
CHUNK_BYTES = 2**22
# Above this size the backward pass recomputes g and z = v W + b + S g. That costs a tenth of the
# step, and a layer then stores one field instead of two, the head none instead of four.
KEEP_BYTES = 2**24
TOO_LARGE = ()  # any layer fits


def _line_bytes(v: Tensor, W: Tensor) -> int:
    return v.shape[1] * W.shape[1] * v.element_size()


def suits(v: Tensor, W: Tensor) -> bool:
    """Within one chunk, plain autograd has less overhead."""
    return len(v) * _line_bytes(v, W) > CHUNK_BYTES


def is_large(v: Tensor, W: Tensor) -> bool:
    return len(v) * _line_bytes(v, W) > KEEP_BYTES


def _chunks(v: Tensor, W: Tensor) -> list[slice]:
    threads = torch.get_num_threads()  # a batched product gives each thread whole lines
    chunk = CHUNK_BYTES // (1 + is_large(v, W))  # where memory counts, smaller temporaries too
    size = threads * max(1, chunk // _line_bytes(v, W) // threads)
    return [slice(start, start + size) for start in range(0, len(v), size)]


def _empty(like: Tensor, *shape: int) -> Tensor:
    # NumPy asks Linux for huge pages and torch does not: page faults can be a fifth of a step.
    memory = np.empty(math.prod(shape) * like.element_size() + 64, dtype=np.uint8)
    start = -memory.ctypes.data % 64  # begin on a cache line
    return torch.from_numpy(memory[start : start - 64]).view(like.dtype).view(shape).detach()


def _as_image(lines: Tensor) -> Tensor:
    return lines.unsqueeze(1).permute(0, 3, 1, 2)


def _suits_convolution(v: Tensor, W: Tensor) -> bool:
    # oneDNN's 1x1 convolution runs at twice the speed of MKL's product on AMD processors.
    return v.dtype == torch.float32 and min(W.shape) >= 16


def _pointwise(v: Tensor, W: Tensor, b: Maybe = None) -> Tensor:
    if not _suits_convolution(v, W):
        return F.linear(v, W.T, b)
    return F.conv2d(_as_image(v), W.T[..., None, None], b).permute(0, 2, 3, 1).flatten(1, 2)


def _pointwise_gradient(v: Tensor, W: Tensor, dz: Tensor) -> Tensor:
    if not _suits_convolution(v, W):
        return v.flatten(0, 1).T @ dz.flatten(0, 1)
    shape = (*W.T.shape, 1, 1)
    return conv2d_weight(_as_image(v), shape, _as_image(dz)).flatten(1).T


def _preactivation(v: Tensor, W: Tensor, b: Tensor, g: Maybe, S: Maybe, i: slice) -> Tensor:
    z = _pointwise(v[i], W, b)
    if g is None:
        return z
    return z.add_(g[i]) if S is None else z.baddbmm_(S.expand(len(z), -1, -1), g[i])


def forward(
    v: Tensor, W: Tensor, b: Tensor, g: Maybe, S: Maybe, A: Maybe, R: Maybe,
    keep: bool, squares: int,
) -> tuple[Maybe, ...]:  # fmt: skip
    """The two results, then any chunks of z that are kept for `backward`."""
    y = _empty(v, *v.shape[:2], (W if R is None else R).shape[1])
    h = None if A is None else _empty(v, len(v), len(A), W.shape[1])
    kept = []
    for i in _chunks(v, W):
        z = _preactivation(v, W, b, g, S, i)
        if keep:
            kept.append(z)
        if R is not None:
            torch.matmul(activate(z, squares), R, out=y[i])
            continue
        u = torch.ops.aten.gelu.out(z, out=y[i])
        if A is not None and h is not None:
            torch.bmm(A.expand(len(u), -1, -1), u, out=h[i])
    return y, h, *kept


def backward(
    dy: Tensor, dh: Maybe,
    v: Tensor, W: Tensor, b: Tensor, g: Maybe, S: Maybe, A: Maybe, R: Maybe,
    *kept: Tensor, squares: int,
) -> tuple[Maybe, ...]:  # fmt: skip
    """Gradients for v, W, b, g and R."""
    total = torch.promote_types(v.dtype, torch.float32)  # sums over chunks need more than 8 bits
    dW, db = torch.zeros_like(W, dtype=total), torch.zeros_like(b, dtype=total)
    dR = None if R is None else torch.zeros_like(R, dtype=total)
    dy = dy.contiguous()
    dv = _empty(v, *v.shape) if v.requires_grad else None
    dg = None if g is None else _empty(g, *g.shape)
    size = len(kept[0]) if kept else _chunks(v, W)[0].stop
    for start in range(0, len(v), size):
        i = slice(start, start + size)
        z, du = kept[start // size] if kept else _preactivation(v, W, b, g, S, i), dy[i]
        if R is not None and dR is not None:
            dR += (du.flatten(0, 1).T @ activate(z, squares).flatten(0, 1)).T
            du = du * R.T if R.shape[1] == 1 else du @ R.T
        elif A is not None and dh is not None:
            du = du.baddbmm(A.T.expand(len(z), -1, -1), dh[i])  # dy may be another's gradient too
        dz = activate_backward(du, z, squares)
        dW += _pointwise_gradient(v[i], W, dz)
        db += dz.sum((0, 1))
        if dv is not None:
            dv[i] = _pointwise(dz, W.T)
        if dg is not None and S is not None:
            torch.bmm(S.T.expand(len(z), -1, -1), dz, out=dg[i])
        elif dg is not None:
            dg[i] = dz
    return dv, dW, db, dg, dR
