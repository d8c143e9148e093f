"""Which of the fast paths an NVIDIA GPU takes. Nothing here needs Triton to be installed."""

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib.util import find_spec

import torch
from torch import Tensor

from cafno_utils.kernels.transform import traced

OPTIONS = ("graph", "triton")


def cuda_option(name: str) -> bool:
    """Whether CAFNO_CUDA lists `name`. By default it lists only the graph."""
    setting = os.environ.get("CAFNO_CUDA") or "graph"
    listed = {word.strip() for word in setting.split(",")}
    if not listed <= {*OPTIONS, "none"}:
        raise ValueError(f"CAFNO_CUDA must be graph, triton, graph,triton or none, not {setting!r}")
    return name in listed


@cache
def _triton_works(device: torch.device) -> bool:
    """Cards before Ampere have no TF32, and torch comes with Triton on Linux alone."""
    if torch.version.hip or torch.cuda.get_device_capability(device) < (8, 0):
        return False
    if not find_spec("triton"):
        return False
    try:
        import triton

        triton.runtime.driver.active.get_current_target()  # it builds a small C module
    except Exception as error:
        warnings.warn(
            f"Triton cannot start, so slower torch operations stand in for it ({error}). It needs "
            "a C compiler and Python's headers; CAFNO_CUDA=graph stops this warning",
            stacklevel=2,
        )
        return False
    return True


def uses_triton(like: Tensor) -> bool:
    if traced() or not like.is_cuda or like.dtype not in (torch.float32, torch.bfloat16):
        return False
    # Triton launches on the current GPU, whichever one the tensors are on.
    current = like.device.index == torch.cuda.current_device()
    return current and like.numel() > 0 and cuda_option("triton") and _triton_works(like.device)


@contextmanager
def tf32(wanted: bool) -> Iterator[None]:
    """Whether products of float32 matrices round their operands to TF32's 11 bits."""
    before = torch.backends.cuda.matmul.fp32_precision
    torch.backends.cuda.matmul.fp32_precision = "tf32" if wanted else "ieee"
    try:
        yield
    finally:
        torch.backends.cuda.matmul.fp32_precision = before
