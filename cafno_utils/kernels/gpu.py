"""`block.definition` as two Triton kernels, which read v once and never store z.

A line is cut into segments, and a segment into tiles of points. Sums over points (A u, and the
gradients of all but v) gather in registers, and are written as partial sums that torch adds up:
there are no atomics, so a result is the same in every run.

These kernels are checked in Triton's interpreter and compiled for sm_90, but have never run on a
GPU. `CAFNO_CUDA=triton` turns them on.
"""
# mypy: disable-error-code="no-untyped-def"

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

Maybe = Tensor | None
TILE, SEGMENT = 32, 256  # points
PROGRAMS = 512  # of the backward kernel, at most: each writes a partial sum of dW
LIMITS = {"IN": 64, "C": 128, "ROWS": 64, "OUT": 64}  # what fits in shared memory
WARPS = 8


@triton.jit
def _load(pointer, rows, height, width: tl.constexpr, padded: tl.constexpr):
    """Those rows of a row-major (height, width) matrix, with zeros beyond its edges."""
    columns = tl.arange(0, padded)[None, :]
    inside = (rows[:, None] < height) & (columns < width)
    return tl.load(pointer + rows[:, None] * width + columns, inside, other=0.0)


@triton.jit
def _store(pointer, values, rows, height, width: tl.constexpr):
    columns = tl.arange(0, values.shape[1])[None, :]
    inside = (rows[:, None] < height) & (columns < width)
    tl.store(pointer + rows[:, None] * width + columns, values.to(pointer.dtype.element_ty), inside)


@triton.jit
def _dot(left, right, like, PRECISION: tl.constexpr):
    return tl.dot(left.to(like.dtype), right.to(like.dtype), input_precision=PRECISION)


@triton.jit
def _normal_cdf(z):
    return 0.5 + 0.5 * tl.erf(z * 0.7071067811865476)


@triton.jit
def forward_kernel(
    v, W, b, g, S, E, y, h,
    N: tl.constexpr, IN: tl.constexpr, C: tl.constexpr, ROWS: tl.constexpr, OUT: tl.constexpr,
    IN_: tl.constexpr, C_: tl.constexpr, ROWS_: tl.constexpr, OUT_: tl.constexpr,
    HEAD: tl.constexpr, TILE: tl.constexpr, TILES: tl.constexpr, PRECISION: tl.constexpr,
):  # fmt: skip
    """E is R (C, OUT) for the head and Aᵀ (N, OUT) otherwise. X_ is X padded to a power of two."""
    line, segment = tl.program_id(0).to(tl.int64), tl.program_id(1)
    channels = tl.arange(0, C_)
    weights = _load(W, tl.arange(0, IN_), IN, C, C_)
    bias = tl.load(b + channels, channels < C, other=0.0)[None, :]
    waves = _load(g + line * ROWS * C, tl.arange(0, ROWS_), ROWS, C, C_)
    analysed = tl.zeros((OUT_, C_), tl.float32)
    for tile in range(TILES):
        points = (segment * TILES + tile) * TILE + tl.arange(0, TILE)
        field = _load(v + line * N * IN, points, N, IN, IN_)
        z = _dot(field, weights, field, PRECISION) + bias
        z += _dot(_load(S, points, N, ROWS, ROWS_), waves, field, PRECISION)
        u = z * _normal_cdf(z)
        if HEAD:
            out = _dot(u, _load(E, channels, C, OUT, OUT_), field, PRECISION)
            _store(y + line * N * OUT, out, points, N, OUT)
        else:
            _store(y + line * N * C, u, points, N, C)
            analysed += _dot(tl.trans(_load(E, points, N, OUT, OUT_)), u, field, PRECISION)
    if not HEAD:
        part = line * tl.num_programs(1) + segment
        _store(h + part * OUT * C, analysed, tl.arange(0, OUT_), OUT, C)


@triton.jit
def backward_kernel(
    v, W, b, g, S, E, dy, dh, dv, dW, db, dg, dR, lines,
    N: tl.constexpr, IN: tl.constexpr, C: tl.constexpr, ROWS: tl.constexpr, OUT: tl.constexpr,
    IN_: tl.constexpr, C_: tl.constexpr, ROWS_: tl.constexpr, OUT_: tl.constexpr,
    HEAD: tl.constexpr, TILE: tl.constexpr, TILES: tl.constexpr, PRECISION: tl.constexpr,
    EACH: tl.constexpr,
):  # fmt: skip
    """A program takes one segment of EACH lines."""
    segment, segments = tl.program_id(1), tl.num_programs(1)
    channels, rows = tl.arange(0, C_), tl.arange(0, ROWS_)
    weights = _load(W, tl.arange(0, IN_), IN, C, C_)
    bias = tl.load(b + channels, channels < C, other=0.0)[None, :]
    sum_W = tl.zeros((IN_, C_), tl.float32)
    sum_b = tl.zeros((C_,), tl.float32)
    sum_R = tl.zeros((C_, OUT_), tl.float32)
    for each in range(EACH):
        line = tl.program_id(0).to(tl.int64) * EACH + each
        real = (line < lines).to(tl.int32)  # a line past the end has no rows, so it adds nothing
        waves = _load(g + line * ROWS * C, rows, real * ROWS, C, C_)
        sum_g = tl.zeros((ROWS_, C_), tl.float32)
        for tile in range(TILES):
            points = (segment * TILES + tile) * TILE + tl.arange(0, TILE)
            field = _load(v + line * N * IN, points, real * N, IN, IN_)
            basis = _load(S, points, N, ROWS, ROWS_)
            z = _dot(field, weights, field, PRECISION) + bias + _dot(basis, waves, field, PRECISION)
            cdf = _normal_cdf(z)
            if HEAD:
                seed = _load(dy + line * N * OUT, points, real * N, OUT, OUT_)
                sum_R += _dot(tl.trans(z * cdf), seed, field, PRECISION)
                du = _dot(seed, tl.trans(_load(E, channels, C, OUT, OUT_)), field, PRECISION)
            else:
                seed = _load(dh + line * OUT * C, tl.arange(0, OUT_), real * OUT, C, C_)
                du = _dot(_load(E, points, N, OUT, OUT_), seed, field, PRECISION)
                du += _load(dy + line * N * C, points, real * N, C, C_)
            dz = du * (cdf + z * tl.exp(-0.5 * z * z) * 0.3989422804014327)
            back = _dot(dz, tl.trans(weights), field, PRECISION)
            _store(dv + line * N * IN, back, points, real * N, IN)
            sum_W += _dot(tl.trans(field), dz, field, PRECISION)
            sum_g += _dot(tl.trans(basis), dz, field, PRECISION)
            sum_b += tl.sum(dz, 0)
        _store(dg + (line * segments + segment) * ROWS * C, sum_g, rows, real * ROWS, C)
    part = tl.program_id(0) * segments + segment
    _store(dW + part * IN * C, sum_W, tl.arange(0, IN_), IN, C)
    tl.store(db + part * C + channels, sum_b, channels < C)
    if HEAD:
        _store(dR + part * C * OUT, sum_R, channels, C, OUT)


def constants(v: Tensor, W: Tensor, S: Tensor, E: Tensor, head: bool) -> dict[str, Any]:
    sizes = {"IN": W.shape[0], "C": W.shape[1], "ROWS": S.shape[1], "OUT": E.shape[1]}
    padded = {f"{name}_": max(16, triton.next_power_of_2(size)) for name, size in sizes.items()}
    tiles = triton.cdiv(min(v.shape[1], SEGMENT), TILE)
    precision = "tf32" if torch.backends.cuda.matmul.fp32_precision == "tf32" else "ieee"
    rest = {"N": v.shape[1], "HEAD": head, "TILE": TILE, "TILES": tiles, "PRECISION": precision}
    return sizes | padded | rest


def _total(parts: Tensor, like: Tensor) -> Tensor:
    return (parts[:, 0] if parts.shape[1] == 1 else parts.sum(1)).to(like.dtype)


@torch.library.custom_op("cafno::block", mutates_args=())
def block_op(
    v: Tensor, W: Tensor, b: Tensor, g: Tensor, S: Tensor, E: Tensor, head: bool
) -> tuple[Tensor, Tensor]:
    fixed, segments = constants(v, W, S, E, head), triton.cdiv(v.shape[1], SEGMENT)
    y = v.new_empty(*v.shape[:2], fixed["OUT" if head else "C"])
    h = v.new_empty(len(v), segments, 0 if head else fixed["OUT"], fixed["C"], dtype=torch.float32)
    operands = (x.contiguous() for x in (v, W, b, g, S, E))
    forward_kernel[len(v), segments](*operands, y, h, **fixed, num_warps=WARPS, num_stages=1)
    return y, _total(h, v)


@torch.library.custom_op("cafno::block_backward", mutates_args=())
def block_backward_op(
    v: Tensor, W: Tensor, b: Tensor, g: Tensor, S: Tensor, E: Tensor, head: bool,
    dy: Tensor, dh: Tensor,
) -> list[Tensor]:  # fmt: skip
    fixed, segments = constants(v, W, S, E, head), triton.cdiv(v.shape[1], SEGMENT)
    each = triton.cdiv(len(v) * segments, PROGRAMS)
    groups = triton.cdiv(len(v), each)
    dv, dg = v.new_empty(v.shape), v.new_empty(len(v), segments, *g.shape[1:], dtype=torch.float32)
    shapes = (W.shape, b.shape, E.shape if head else (0,))
    dW, db, dR = (dg.new_empty(groups * segments, *shape) for shape in shapes)
    operands = (x.contiguous() for x in (v, W, b, g, S, E, dy, dh))
    backward_kernel[groups, segments](
        *operands, dv, dW, db, dg, dR, len(v), **fixed, EACH=each, num_warps=WARPS, num_stages=1
    )
    return [dv, dW.sum(0), db.sum(0), _total(dg, v), dR.sum(0)]


def _edge(A: Any, R: Maybe) -> tuple[Tensor, bool]:
    return (A.T, False) if R is None else (R, True)


def suits(v: Tensor, W: Tensor, b: Tensor, g: Maybe, S: Maybe, A: Maybe, R: Maybe) -> bool:
    if S is None or (A is None and R is None) or v.dtype == torch.float64:
        return False
    fixed = constants(v, W, S, *_edge(A, R))
    return all(fixed[name] <= limit for name, limit in LIMITS.items())


def forward(
    v: Tensor, W: Tensor, b: Tensor, g: Tensor, S: Tensor, A: Maybe, R: Maybe, keep: bool
) -> tuple[Tensor, Maybe]:
    y, h = block_op(v, W, b, g, S, *_edge(A, R))
    return y, h if R is None else None


def backward(
    dy: Tensor, dh: Maybe, v: Tensor, W: Tensor, b: Tensor, g: Tensor, S: Tensor, A: Maybe, R: Maybe
) -> tuple[Maybe, ...]:
    *gradients, dR = block_backward_op(v, W, b, g, S, *_edge(A, R), dy, dy if dh is None else dh)
    return *gradients, None if R is None else dR
