"""The mixing of modes as one Triton kernel each way, in the layout that the products leave.

`MatrixTransform.contract` gives a *cell* for each combination of the axes' wavenumbers, as
(batch, 2 * cells, channels). Torch must copy the kept modes out of the cells, mix them and copy
them back. Here a program takes one cell and looks up its mode, so nothing is copied.
"""
# mypy: disable-error-code="no-untyped-def"

from functools import lru_cache
from typing import Any

import numpy as np
import torch
import triton
import triton.language as tl
from torch import Tensor

from cafno_utils.kernels.tiles import (
    COMPILER,
    dot,
    load,
    load_strided,
    padded,
    precision,
    store,
    store_strided,
)
from cafno_utils.kernels.transform import MatrixTransform

WIDEST = 64  # channels, since a program holds the whole of one M(k)
SAMPLES = tl.constexpr(32)  # taken at a time


@triton.jit
def _read(cells, first, batch, C: tl.constexpr, C_: tl.constexpr):
    """The real and imaginary parts of this program's cell, for the samples from `first`."""
    half = tl.num_programs(0).to(tl.int64) * C
    cells += first * 2 * half + tl.program_id(0) * C
    real = load_strided(cells, batch - first, C, 2 * half, 1, SAMPLES, C_)
    return real, load_strided(cells + half, batch - first, C, 2 * half, 1, SAMPLES, C_)


@triton.jit
def _write(cells, real, imag, first, batch, C: tl.constexpr):
    half = tl.num_programs(0).to(tl.int64) * C
    cells += first * 2 * half + tl.program_id(0) * C
    store_strided(cells, real, batch - first, C, 2 * half)
    store_strided(cells + half, imag, batch - first, C, 2 * half)


@triton.jit
def _product(a_real, a_imag, b_real, b_imag, PRECISION: tl.constexpr):
    real = dot(a_real, b_real, PRECISION, dot(-a_imag, b_imag, PRECISION))
    return real, dot(a_real, b_imag, PRECISION, dot(a_imag, b_real, PRECISION))


@triton.jit(do_not_specialize=["batch"])
def forward_kernel(
    c, M, modes, weights, mixed, batch, IN: tl.constexpr, OUT: tl.constexpr,
    IN_: tl.constexpr, OUT_: tl.constexpr, PRECISION: tl.constexpr,
):  # fmt: skip
    mode, weight = tl.load(modes + tl.program_id(0)), tl.load(weights + tl.program_id(0))
    M, rows = M + mode * 2 * IN * OUT, IN * (mode >= 0)  # a cell without a mode gets zeros
    M_real, M_imag = load(M, rows, OUT, IN_, OUT_), load(M + IN * OUT, rows, OUT, IN_, OUT_)
    first = tl.program_id(1) * SAMPLES
    c_real, c_imag = _read(c, first, batch, IN, IN_)
    real, imag = _product(c_real, c_imag, M_real, M_imag, PRECISION)
    _write(mixed, weight * real, weight * imag, first, batch, OUT)


@triton.jit(do_not_specialize=["batch"])
def backward_kernel(
    c, M, modes, weights, seed, dc, dM, batch, IN: tl.constexpr, OUT: tl.constexpr,
    IN_: tl.constexpr, OUT_: tl.constexpr, PRECISION: tl.constexpr,
):  # fmt: skip
    """One program of a cell gives dc = seed Mᴴ, and the other dM = cᴴ seed."""
    mode, weight = tl.load(modes + tl.program_id(0)), tl.load(weights + tl.program_id(0))
    place, rows = mode * 2 * IN * OUT, IN * (mode >= 0)
    if tl.program_id(1) == 0:
        M_real = load(M + place, rows, OUT, IN_, OUT_)
        M_imag = load(M + place + IN * OUT, rows, OUT, IN_, OUT_)
        for first in range(0, batch, SAMPLES):
            s_real, s_imag = _read(seed, first, batch, OUT, OUT_)
            real, imag = _product(s_real, -s_imag, M_real.T, M_imag.T, PRECISION)
            _write(dc, weight * real, -weight * imag, first, batch, IN)
    else:
        dM_real, dM_imag = tl.zeros((IN_, OUT_), tl.float32), tl.zeros((IN_, OUT_), tl.float32)
        for first in range(0, batch, SAMPLES):
            c_real, c_imag = _read(c, first, batch, IN, IN_)
            s_real, s_imag = _read(seed, first, batch, OUT, OUT_)
            more_real, more_imag = _product(c_real.T, -c_imag.T, s_real, s_imag, PRECISION)
            dM_real, dM_imag = dM_real + more_real, dM_imag + more_imag
        store(dM + place, weight * dM_real, rows, OUT)
        store(dM + place + IN * OUT, weight * dM_imag, rows, OUT)


def constants(M: Tensor) -> dict[str, Any]:
    """All that a kernel is compiled for."""
    IN, OUT = M.shape[2:]
    sizes = {"IN": IN, "OUT": OUT, "IN_": padded(IN), "OUT_": padded(OUT)}
    return sizes | {"PRECISION": precision(M), "num_warps": 4} | COMPILER


class _Mix(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, c: Tensor, M: Tensor, cells: "InCells") -> Tensor:
        ctx.cells = cells
        ctx.save_for_backward(c, M)
        mixed = c.new_empty(*c.shape[:2], M.shape[3])
        programs = len(cells.modes), triton.cdiv(len(c), SAMPLES.value)
        forward_kernel[programs](c, M, cells.modes, cells.weights, mixed, len(c), **constants(M))
        return mixed

    @staticmethod
    def backward(ctx: Any, seed: Tensor) -> tuple[Tensor | None, ...]:  # type: ignore[override]
        (c, M), cells, t = ctx.saved_tensors, ctx.cells, ctx.cells.t
        if torch.is_grad_enabled():  # second derivatives need a gradient that has its own graph
            _, pull = torch.func.vjp(lambda c, M: t.place(t.mix(t.pick(c), M)), c, M)[:2]
            return *pull(seed), None
        dc = torch.empty_like(c)
        dM = torch.empty_like(M) if t.held is None else torch.zeros_like(M)
        backward_kernel[len(cells.modes), 2](
            c, M, cells.modes, cells.weights, seed.contiguous(), dc, dM, len(c), **constants(M)
        )
        return dc, dM, None


class InCells:
    """`t`, with coefficients that stay in their cells from `analyse` to `synthesise`."""

    def __init__(self, t: MatrixTransform) -> None:
        self.t, self.A, self.S, self.flops = t, t.A, t.S, t.flops
        self.analyse, self.synthesise = t.contract, t.expand
        cell = t.index(t.cell)
        self.modes = t.index(np.full(t.cells, -1))  # each cell's row of M
        self.modes[cell] = t.index(np.arange(len(cell))) if t.held is None else t.held
        self.weights = t.real(np.zeros(t.cells)).index_copy(0, cell, t.weight.flatten())

    def mix(self, c: Tensor, M: Tensor) -> Tensor:
        return _Mix.apply(c.contiguous(), M.contiguous(), self)


@lru_cache(maxsize=128)
@torch.inference_mode(False)  # it may be used for training later
def in_cells(t: MatrixTransform) -> InCells:
    return InCells(t)
