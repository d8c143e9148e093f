"""All that a Fourier layer does on the grid, as one operation on lines:

    u = σ(v W + b + S g)

`g` is this layer's spectral branch, one step short of the grid. A classical hidden layer
returns u and A u, the first step of the next layer's transform. The head, and a layer with
products, return only u R. σ is `activate`.

`definition` says what the operation is. `cpu` and `gpu` compute the same in pieces that stay in
fast memory, and `block` chooses among the three.
"""

from collections.abc import Callable
from contextlib import suppress
from types import ModuleType
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from cafno_utils.kernels import cpu
from cafno_utils.kernels.activation import activate
from cafno_utils.kernels.cuda import uses_triton
from cafno_utils.kernels.transform import along, traced

Maybe = Tensor | None


def definition(
    v: Tensor, W: Tensor, b: Tensor, g: Maybe, S: Maybe, A: Maybe, R: Maybe, squares: int = 0
) -> tuple[Tensor, Maybe]:
    """Shapes: v (L, n, in), W (in, C), b (C), g (L, r, C), S (n, r), A (q, n), R (C, out).

    Without S, g is already on the grid. Without g there is no spectral branch. `squares` needs R.
    """
    z = F.linear(v, W.T, b)
    if g is not None:
        z = z + g if S is None else torch.baddbmm(z, S.expand(g.shape[0], -1, -1), g)
    u = activate(z, squares)
    return (u, None if A is None else along(A, u)) if R is None else (u @ R, None)


class Fused(torch.autograd.Function):
    """`definition` by a module's own `forward` and `backward`. Where the latter raises one of the
    module's errors `TOO_LARGE`, autograd stands in for it."""

    @staticmethod
    def forward(
        ctx: Any,
        path: ModuleType,
        remake: Callable[[], Tensor] | None,
        squares: int,
        *operands: Any,
    ) -> tuple[Tensor, Maybe]:
        """With `remake`, which gives g again, nothing is stored that can be recomputed."""
        y, h, *kept = path.forward(*operands, keep=remake is None, squares=squares)
        ctx.path, ctx.remake, ctx.squares = path, remake, squares
        ctx.save_for_backward(*operands[:3], None if remake else operands[3], *operands[4:], *kept)
        return y, h

    @staticmethod
    def backward(ctx: Any, dy: Tensor, dh: Maybe) -> tuple[Maybe, ...]:  # type: ignore[override]
        saved, needs = list(ctx.saved_tensors), ctx.needs_input_grad[3:]
        if ctx.remake:
            saved[3] = ctx.remake()
        # Second derivatives need a gradient that has its own graph.
        if not (again := torch.is_grad_enabled()):
            with torch.autocast(dy.device.type, enabled=False), suppress(*ctx.path.TOO_LARGE):
                dv, dW, db, dg, dR = ctx.path.backward(dy, dh, *saved, squares=ctx.squares)
                return None, None, None, dv, dW, db, dg, None, None, dR
        with torch.enable_grad():
            # Views, so that a path from one operand to another is not counted here as well.
            operands = [None if x is None else x.view_as(x) for x in saved[:7]]
            y, h = definition(*operands, squares=ctx.squares)  # type: ignore[arg-type, misc]
        wanted: Any = [x for x, needed in zip(operands, needs, strict=True) if needed]
        outputs, seeds = ([y], [dy]) if h is None or dh is None else ([y, h], [dy, dh])
        found = iter(torch.autograd.grad(outputs, wanted, seeds, create_graph=again))
        return None, None, None, *(next(found) if needed else None for needed in needs)


def block(
    v: Tensor,
    W: Tensor,
    b: Tensor,
    branch: Callable[[], Any] = lambda: None,
    S: Maybe = None,
    A: Maybe = None,
    R: Maybe = None,
    squares: int = 0,
) -> tuple[Tensor, Maybe]:
    """`definition` with g = branch(), by the fastest path that suits the operands."""
    operands = (v, W, b, branch(), S, A, R)
    if uses_triton(v):
        from cafno_utils.kernels import gpu

        if gpu.suits(*operands):
            with suppress(*gpu.TOO_LARGE):
                return Fused.apply(gpu, None, squares, *operands)
    elif not traced() and v.is_cpu and cpu.suits(v, W):
        lean = cpu.is_large(v, W) or not torch.is_grad_enabled()
        return Fused.apply(cpu, branch if lean else None, squares, *operands)
    return definition(*operands, squares)
