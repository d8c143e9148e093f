"""The activation on the last axis: a GELU, but for the last `squares` channels, which give z²/2."""

import torch
import torch.nn.functional as F
from torch import Tensor

# Beyond this, a square goes on as a straight line. Otherwise each layer would double the power of
# an input far outside the training range, and the output would overflow.
STRAIGHT = 8.0


def activate(z: Tensor, squares: int = 0) -> Tensor:
    if not squares:
        return F.gelu(z)
    first, last = z.split([z.shape[-1] - squares, squares], -1)
    zero = last.new_zeros(()).expand_as(last)
    squared = F.huber_loss(last, zero, reduction="none", delta=STRAIGHT)
    return torch.cat([F.gelu(first.contiguous()), squared.to(z.dtype)], -1)


def activate_backward(du: Tensor, z: Tensor, squares: int) -> Tensor:
    """The gradient for z, from that for `activate(z, squares)`."""
    if not squares:
        return torch.ops.aten.gelu_backward(du, z)
    dz = z.clamp(-STRAIGHT, STRAIGHT).mul_(du)
    first = (x[..., :-squares].contiguous() for x in (du, z))
    dz[..., :-squares] = torch.ops.aten.gelu_backward(*first)
    return dz
