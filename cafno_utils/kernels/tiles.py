"""What the Triton kernels share: reading, writing and multiplying small matrices, called tiles.

A tile's sides are powers of two, at least 16. What lies beyond the matrix's own edges is zero.
"""
# mypy: disable-error-code="no-untyped-def"

import torch
import triton
import triton.language as tl
from torch import Tensor

# Every card gets Ampere's instructions. CUDA 12's assembler miscompiles Hopper's own (wgmma), into
# crashes or wrong sums: see triton issue 11366 and pull request 11781.
COMPILER = {"arch": "sm80", "num_stages": 1}


def padded(size: int) -> int:
    return max(16, triton.next_power_of_2(size))


def precision(like: Tensor) -> str:
    """How `dot` multiplies, following the type of `like` and torch's own setting for TF32."""
    if like.dtype == torch.bfloat16:
        return "bfloat16"
    return "tf32" if torch.backends.cuda.matmul.fp32_precision == "tf32" else "float32"


@triton.jit
def load_strided(pointer, height, width, down, across, HEIGHT: tl.constexpr, WIDTH: tl.constexpr):
    rows, columns = tl.arange(0, HEIGHT)[:, None], tl.arange(0, WIDTH)[None, :]
    inside = (rows < height) & (columns < width)
    return tl.load(pointer + rows * down + columns * across, inside, other=0.0)


@triton.jit
def load(pointer, height, width, HEIGHT: tl.constexpr, WIDTH: tl.constexpr):
    return load_strided(pointer, height, width, width, 1, HEIGHT, WIDTH)


@triton.jit
def store_strided(pointer, tile, height, width, down):
    rows, columns = tl.arange(0, tile.shape[0])[:, None], tl.arange(0, tile.shape[1])[None, :]
    tl.store(pointer + rows * down + columns, tile, (rows < height) & (columns < width))


@triton.jit
def store(pointer, tile, height, width):
    store_strided(pointer, tile, height, width, width)


@triton.jit
def _rounded(x):
    # Tensor cores drop the last 13 bits, which would shrink every product. This rounds them.
    return (x.to(tl.int32, bitcast=True) + 0x1000).to(tl.float32, bitcast=True)


@triton.jit
def dot(left, right, PRECISION: tl.constexpr, total=None):
    """left @ right + total, summed in float32."""
    if PRECISION == "bfloat16":
        product = tl.dot(left.to(tl.bfloat16), right.to(tl.bfloat16), total)
    elif PRECISION == "tf32":
        product = tl.dot(_rounded(left), _rounded(right), total, input_precision="tf32")
    else:  # three TF32 products give float32's accuracy, and still use the tensor cores
        product = tl.dot(left, right, total, input_precision="tf32x3")
    return product
