"""Which device trains, where its float64 work goes, and what to say when its memory runs out."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import torch

KINDS = ("cpu", "cuda", "mps")
VARIABLE = "CAFNO_DEVICE"
Device = str | torch.device


def wanted(device: Device | None = None) -> str:
    """`device` if given, else CAFNO_DEVICE, else an NVIDIA GPU if there is one, else the CPU.

    It need not be on this machine: a trial may run on a cluster's.
    """
    default = "cuda" if torch.cuda.is_available() else "cpu"
    name = str(device or os.environ.get(VARIABLE) or default)
    if kind(name) not in KINDS:
        raise ValueError(f"there is no device {name!r}: choose cpu, cuda or mps")
    return name


def kind(name: str) -> str:
    """A device's name without its number: "cuda" for "cuda:1"."""
    return name.partition(":")[0]


def present() -> list[str]:
    """Every name of a device that this machine has."""
    gpus = [f"cuda:{i}" for i in range(torch.cuda.device_count())]
    apple = ["mps", "mps:0"] if torch.backends.mps.is_available() else []
    return ["cpu", *(["cuda", *gpus] if gpus else []), *apple]


def choose(device: Device | None = None) -> torch.device:
    """The `wanted` device, which must be on this machine."""
    name = wanted(device)
    if name not in present():
        raise ValueError(f"there is no device {name!r}; this machine has {', '.join(present())}")
    return torch.device(name)


def for_float64(device: torch.device) -> torch.device:
    """Where the exact arithmetic of `device` is done. Apple's GPUs have no float64."""
    return torch.device("cpu") if device.type == "mps" else device


@contextmanager
def memory_advice(remedy: str) -> Iterator[None]:
    """Turn torch's reports of a full device into a `MemoryError` of one line."""
    try:
        yield
    except RuntimeError as error:
        # Only CUDA has an exception of its own for this; the CPU and mps say it in words.
        phrases = ("out of memory", "can't allocate memory", "not enough memory")
        if isinstance(error, torch.OutOfMemoryError) or any(p in str(error) for p in phrases):
            raise MemoryError(f"the device ran out of memory: {remedy}") from None
        raise
