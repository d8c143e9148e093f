"""`block.definition` as two Triton kernels, which read v once and never store z.

A program takes the same few points of many lines, so that it reads the weights once. Sums over
points (A u, and the gradients of all but v) are written as partial sums that torch adds up: there
are no atomics, so a result is the same in every run. Inside, z is held as (channels, points),
which lets the tensor cores take it from registers for those sums.
"""
# mypy: disable-error-code="no-untyped-def"

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from cafno_utils.kernels.activation import STRAIGHT
from cafno_utils.kernels.tiles import COMPILER, dot, load, load_strided, padded, precision, store

Maybe = Tensor | None
LIMITS = {"IN": 64, "C": 128, "ROWS": 64, "OUT": 64}
TOO_LARGE = (triton.OutOfResources,)  # within those, a layer can still exceed a small card's memory
PROGRAMS = 264
BEND = tl.constexpr(STRAIGHT)
VARYING = ["lines", "N", "rows", "out"]  # new values of these need no new compilation


@triton.jit
def _normal(z):
    """Φ(z) and its derivative, to 1e-7, from one exponential: Abramowitz and Stegun, 26.2.17."""
    density = 0.3989422804014327 * tl.exp(-0.5 * z * z)
    t = 1 / (1 + 0.2316419 * tl.abs(z))
    series = -0.356563782 + t * (1.781477937 + t * (-1.821255978 + t * 1.330274429))
    tail = density * t * (0.31938153 + t * series)
    return tl.where(z < 0, tail, 1 - tail), density


@triton.jit
def _activate(z, C: tl.constexpr, C_: tl.constexpr, SQUARES: tl.constexpr):
    """σ(z) and its derivative."""
    cdf, density = _normal(z)
    u, slope = z * cdf, cdf + z * density
    if SQUARES > 0:
        squared = tl.arange(0, C_)[:, None] >= C - SQUARES
        held = tl.minimum(tl.maximum(z, -BEND), BEND)
        u, slope = tl.where(squared, held * (z - 0.5 * held), u), tl.where(squared, held, slope)
    return u, slope


@triton.jit
def _edge(E, start, N, out, C, C_: tl.constexpr, OUT: tl.constexpr, TILE: tl.constexpr,
          HEAD: tl.constexpr):  # fmt: skip
    """Rᵀ if there is an R (HEAD), and otherwise the columns of A for the points from `start`."""
    if HEAD:
        edge = load(E, out, C, OUT, C_)
    else:
        edge = load_strided(E + start, out, N - start, N, 1, OUT, TILE)
    return edge


@triton.jit(do_not_specialize=VARYING)
def forward_kernel(
    v, W, b, g, S, E, y, h, lines, N, rows, out,
    IN: tl.constexpr, C: tl.constexpr, W_IN: tl.constexpr, W_C: tl.constexpr,
    IN_: tl.constexpr, C_: tl.constexpr, ROWS: tl.constexpr, OUT: tl.constexpr,
    HEAD: tl.constexpr, SQUARES: tl.constexpr, TILE: tl.constexpr, PRECISION: tl.constexpr,
):  # fmt: skip
    """W_IN and W_C are W's strides. IN_, C_, ROWS and OUT are IN, C, rows and out, padded."""
    start = tl.program_id(1) * TILE
    n = N - start
    weights, bias = load_strided(W, C, IN, W_C, W_IN, C_, IN_), load(b, C, 1, C_, 1)
    basis = load(S + start * rows, n, rows, TILE, ROWS)
    edge = _edge(E, start, N, out, C, C_, OUT, TILE, HEAD)
    for i in range(tl.program_id(0), lines, tl.num_programs(0)):
        line = tl.cast(i, tl.int64)
        point, part = line * N + start, line * tl.num_programs(1) + tl.program_id(1)
        field = load(v + point * IN, n, IN, TILE, IN_)
        waves = load(g + line * rows * C, rows, C, ROWS, C_)
        z = dot(weights, field.T, PRECISION, dot(waves.T, basis.T, PRECISION)) + bias
        u = _activate(z, C, C_, SQUARES)[0]
        if HEAD:
            store(y + point * out, dot(u.T, edge.T, PRECISION), n, out)
        else:
            store(y + point * C, u.T, n, C)
            store(h + part * out * C, dot(u, edge.T, PRECISION).T, out, C)


@triton.jit(do_not_specialize=VARYING)
def backward_kernel(
    v, W, b, g, S, E, dy, dh, dv, dg, sums, lines, N, rows, out,
    IN: tl.constexpr, C: tl.constexpr, W_IN: tl.constexpr, W_C: tl.constexpr,
    IN_: tl.constexpr, C_: tl.constexpr, ROWS: tl.constexpr, OUT: tl.constexpr,
    HEAD: tl.constexpr, SQUARES: tl.constexpr, TILE: tl.constexpr, PRECISION: tl.constexpr,
):  # fmt: skip
    """Each program writes one row of `sums`: its share of dWᵀ, then of db, then of dRᵀ."""
    start = tl.program_id(1) * TILE
    n = N - start
    weights, bias = load_strided(W, C, IN, W_C, W_IN, C_, IN_), load(b, C, 1, C_, 1)
    basis = load(S + start * rows, n, rows, TILE, ROWS)
    edge = _edge(E, start, N, out, C, C_, OUT, TILE, HEAD)
    dW, dR = tl.zeros((C_, IN_), tl.float32), tl.zeros((C_, OUT), tl.float32)
    db = tl.zeros((C_,), tl.float32)
    for i in range(tl.program_id(0), lines, tl.num_programs(0)):
        line = tl.cast(i, tl.int64)
        point, part = line * N + start, line * tl.num_programs(1) + tl.program_id(1)
        field = load(v + point * IN, n, IN, TILE, IN_)
        waves = load(g + line * rows * C, rows, C, ROWS, C_)
        z = dot(weights, field.T, PRECISION, dot(waves.T, basis.T, PRECISION)) + bias
        u, slope = _activate(z, C, C_, SQUARES)
        if HEAD:
            seed = load(dy + point * out, n, out, TILE, OUT)
            dR = dot(u, seed, PRECISION, dR)
            du = dot(edge.T, seed.T, PRECISION)
        else:
            du = dot(load(dh + line * out * C, out, C, OUT, C_).T, edge, PRECISION)
            du += load(dy + point * C, n, C, TILE, C_).T
        dz = du * slope
        db += tl.sum(dz, 1)
        dW = dot(dz, field, PRECISION, dW)
        store(dg + part * rows * C, dot(dz, basis, PRECISION).T, rows, C)
        if dv is not None:
            store(dv + point * IN, dot(dz.T, weights, PRECISION), n, IN)
    program = tl.program_id(0) * tl.num_programs(1) + tl.program_id(1)
    sums += program * C * (IN + 1 + out * HEAD)
    store(sums, dW, C, IN)
    store(sums + C * IN, db[None, :], 1, C)
    if HEAD:
        store(sums + C * IN + C, dR.T, out, C)


def constants(
    v: Tensor, W: Tensor, S: Tensor, A: Maybe, R: Maybe, squares: int = 0
) -> dict[str, Any]:
    """All that a kernel is compiled for."""
    (IN, C), (W_IN, W_C) = W.shape, W.stride()
    fixed: dict[str, Any] = {"IN": IN, "C": C, "W_IN": W_IN, "W_C": W_C, "HEAD": R is not None}
    fixed |= {"IN_": padded(IN), "C_": padded(C), "PRECISION": precision(v), "SQUARES": squares}
    fixed |= {"ROWS": padded(S.shape[1]), "OUT": padded(len(_last_map(A, R)))}
    tile = 32 if fixed["PRECISION"] == "float32" else 64
    warps = 8 if C > 64 else 4
    return fixed | {"TILE": min(tile, padded(len(S))), "num_warps": warps} | COMPILER


def _last_map(A: Any, R: Maybe) -> Tensor:
    return A if R is None else R.T


def _programs(v: Tensor, fixed: dict[str, Any]) -> tuple[int, int]:
    """How many share the lines, and how many share each line's points."""
    tiles = triton.cdiv(v.shape[1], fixed["TILE"])
    return min(len(v), max(1, PROGRAMS // tiles)), tiles


def _parts(v: Tensor, tiles: int, *shape: int) -> Tensor:
    return v.new_empty(len(v), tiles, *shape, dtype=v.dtype if tiles == 1 else torch.float32)


def _total(parts: Tensor, like: Tensor) -> Tensor:
    return parts[:, 0] if parts.shape[1] == 1 else parts.sum(1).to(like.dtype)


def suits(v: Tensor, W: Tensor, b: Tensor, g: Maybe, S: Maybe, A: Maybe, R: Maybe) -> bool:
    if S is None or (A is None and R is None):
        return False
    fixed = constants(v, W, S, A, R)
    return all(fixed[name] <= limit for name, limit in LIMITS.items())


def forward(
    v: Tensor, W: Tensor, b: Tensor, g: Tensor, S: Tensor, A: Maybe, R: Maybe,
    keep: bool, squares: int,
) -> tuple[Tensor, Maybe]:  # fmt: skip
    fixed, E = constants(v, W, S, A, R, squares), _last_map(A, R)
    programs = _programs(v, fixed)
    y = v.new_empty(*v.shape[:2], len(b) if R is None else len(E))
    h = _parts(v, programs[1], len(E), len(b)) if R is None else None
    v, b, g, S, E = (x.contiguous() for x in (v, b, g, S, E))
    forward_kernel[programs](v, W, b, g, S, E, y, h, len(v), *S.shape, len(E), **fixed)
    return y, None if h is None else _total(h, v)


def backward(
    dy: Tensor, dh: Maybe,
    v: Tensor, W: Tensor, b: Tensor, g: Tensor, S: Tensor, A: Maybe, R: Maybe, squares: int,
) -> tuple[Maybe, ...]:  # fmt: skip
    fixed, E = constants(v, W, S, A, R, squares), _last_map(A, R)
    programs, sizes = _programs(v, fixed), (W.numel(), len(b), 0 if R is None else R.numel())
    dv = v.new_empty(v.shape) if v.requires_grad else None
    dg = _parts(v, programs[1], *g.shape[1:])
    sums = v.new_empty(*programs, sum(sizes), dtype=torch.float32)
    v, b, g, S, E, dy = (x.contiguous() for x in (v, b, g, S, E, dy))
    dh = None if dh is None else dh.contiguous()
    backward_kernel[programs](
        v, W, b, g, S, E, dy, dh, dv, dg, sums, len(v), *S.shape, len(E), **fixed
    )
    dW, db, dR = sums.sum((0, 1)).split(sizes)
    return dv, dW.view(len(b), -1).T, db, _total(dg, v), None if R is None else dR.view(E.shape).T
