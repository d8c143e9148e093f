"""Complex fields. Inside the package each is two real channels, the real part first."""

from collections.abc import Iterable, Sequence

import numpy as np
import torch
from torch import Tensor

ROUND_OFF = 1e-6  # of the largest real part: an inverse FFT leaves less, even in float32


def has_imaginary_part(pieces: Iterable[np.ndarray]) -> bool:
    """Whether an array, given in pieces, is more than a real one that was stored as complex."""
    real = imaginary = 0.0
    for values in pieces:
        real = np.fmax.reduce(abs(values.real), None, initial=real)
        imaginary = np.fmax.reduce(abs(values.imag), None, initial=imaginary)
        if imaginary > ROUND_OFF * real:
            return True
    return False


def parted(fields: Tensor, imaginary: Sequence[int] | None = None) -> Tensor:
    """Complex fields (N, C, *grid) as real channels. `imaginary` lists the places of the result's
    imaginary parts, if only some of the C channels have one."""
    both = torch.stack([fields.real, fields.imag], 2).flatten(1, 2)
    if imaginary is None:
        return both
    owners = {place - 1 - before for before, place in enumerate(imaginary)}
    return both[:, [i for i in range(both.shape[1]) if i % 2 == 0 or i // 2 in owners]]


def rejoined(channels: Tensor, imaginary: Sequence[int], dim: int = 1) -> Tensor:
    """The inverse of `parted`. With no imaginary part the channels stay real."""
    if not imaginary:
        return channels
    parts = channels.unbind(dim)
    fields = [
        torch.complex(real, parts[i + 1] if i + 1 in imaginary else torch.zeros_like(real))
        for i, real in enumerate(parts)
        if i not in imaginary
    ]
    return torch.stack(fields, dim)
