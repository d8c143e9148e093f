"""Real periodic fields (N, channels, *grid) on the unit torus, and their half spectra."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor


class Torus:
    """A uniform grid, with its angular wavenumbers `k` (dim, *half spectrum) and `k2` = |k|²."""

    def __init__(self, grid: Sequence[int], device: torch.device | str = "cpu") -> None:
        self.grid, self.axes = tuple(grid), tuple(range(-len(grid), 0))
        cycles = [(torch.arange(n, device=device) + n // 2) % n - n // 2 for n in grid[:-1]]
        cycles.append(torch.arange(grid[-1] // 2 + 1, device=device))
        self.cycles = torch.stack(torch.meshgrid(cycles, indexing="ij"))
        self.k = 2 * math.pi * self.cycles.double()
        self.k2 = self.k.square().sum(0)
        self.inverse_k2 = torch.where(self.k2 > 0, 1 / self.k2, 0)

    @classmethod
    def of(cls, u: Tensor) -> "Torus":
        return cls(u.shape[2:], u.device)

    def fft(self, u: Tensor) -> Tensor:
        return torch.fft.rfftn(u, dim=self.axes, norm="forward")

    def ifft(self, u_hat: Tensor) -> Tensor:
        return torch.fft.irfftn(u_hat, s=self.grid, dim=self.axes, norm="forward")

    def along_first(self, times: Tensor) -> Tensor:
        """Times shaped to broadcast against spectra, which gives (times, N, channels, ...)."""
        return times.reshape(-1, *[1] * (2 + len(self.grid)))


def resize(u: Tensor, grid: Sequence[int]) -> Tensor:
    """The same Fourier series on another grid, less the modes that either grid cannot hold."""
    for axis, n in enumerate(grid, -len(grid)):
        if n != u.shape[axis]:
            held = (min(n, u.shape[axis]) + 1) // 2
            u_hat = torch.fft.rfft(u, dim=axis, norm="forward").narrow(axis, 0, held)
            u = torch.fft.irfft(u_hat, n, dim=axis, norm="forward")
    return u


def evaluate(u: Tensor, grid: Sequence[int]) -> Tensor:
    """The values of u's whole Fourier series at the points of `grid`."""
    strides = [math.ceil(m / n) for m, n in zip(u.shape[-len(grid) :], grid, strict=True)]
    u = resize(u, [n * stride for n, stride in zip(grid, strides, strict=True)])
    points: list[Any] = [..., *(slice(None, None, stride) for stride in strides)]
    return u[tuple(points)].contiguous()


def rotate(k: Tensor, degrees: float) -> Tensor:
    """Vectors (dim, ...) in a frame whose first axis is turned by `degrees` towards the second."""
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    return torch.stack([cos * k[0] + sin * k[1], cos * k[1] - sin * k[0], *k[2:]])
