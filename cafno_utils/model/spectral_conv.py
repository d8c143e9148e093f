"""The Fourier multiplier: F⁻¹(M(k) F[v](k)) on the kept modes, and zero on all others."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn

from cafno_utils.kernels.basis import BasisName, per_axis
from cafno_utils.kernels.cuda import uses_triton
from cafno_utils.kernels.transform import MatrixTransform, Transform, along, transform
from cafno_utils.modes import Grid, ModeSet

if TYPE_CHECKING:
    from cafno_utils.kernels.gpu_mix import InCells

MAX_WEIGHTS = 2**30  # per layer: 4 GB in float32, and four times that in training


def working_dtype(x: Tensor) -> torch.dtype:
    """Follow the input's precision, or autocast's where that is on."""
    if x.dtype != torch.float64 and torch.is_autocast_enabled(x.device.type):
        return torch.get_autocast_dtype(x.device.type)
    return x.dtype if x.is_floating_point() else torch.float32


def check_fields(x: Tensor, channels: int, dim: int) -> None:
    if not isinstance(x, Tensor):
        raise ValueError(f"a model takes a tensor, not {type(x).__name__}; `predict` takes arrays")
    if x.ndim != dim + 2 or x.shape[1] != channels:
        raise ValueError(
            f"expected fields of shape (samples, {channels}, *grid) on a {dim}D grid, "
            f"got {tuple(x.shape)}"
        )


def to_lines(x: Tensor) -> Tensor:
    """(N, C, *grid) to the kernels' channels-last lines."""
    return x.movedim(1, -1).reshape(-1, x.shape[-1], x.shape[1]).contiguous()


def from_lines(lines: Tensor, grid: Grid) -> Tensor:
    return lines.reshape(-1, *grid, lines.shape[-1]).movedim(-1, 1)


class SpectralConv(nn.Module):
    """Mix channels mode by mode, on any grid. Modes too fine for the grid are left out.

    It maps (N, in_channels, *grid) to (N, out_channels, *grid).

    `weight` is real, (modes, 2, in, out): the real and imaginary parts of M(k)ᵀ, in the order of
    `modes.wavenumbers`. `multiplier` reads and writes it as complex matrices (modes, out, in).

    `bases` says for each axis, or for all, whether it is "periodic" or lies between walls. There,
    "ends" means that the grid has points on the walls, and "centres" that it has cell centres.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        modes: ModeSet,
        bases: BasisName | Sequence[BasisName] = "periodic",
    ) -> None:
        super().__init__()
        if not isinstance(modes, ModeSet):
            raise ValueError(f"modes must be a ModeSet, such as ModeSet.box(12, 12), not {modes!r}")
        count = 2 * len(modes) * in_channels * out_channels
        if min(in_channels, out_channels) < 1 or count > MAX_WEIGHTS:
            raise ValueError(
                f"{len(modes):,} modes of {in_channels} x {out_channels} channels make {count:,} "
                f"weights; a layer takes 1 to {MAX_WEIGHTS:,}: change the modes or the width"
            )
        self.in_channels, self.out_channels, self.modes = in_channels, out_channels, modes
        self.bases = per_axis(bases, modes.dim)
        self.weight = nn.Parameter(torch.empty(len(modes), 2, in_channels, out_channels))
        # Small, because a mode that the data never excites keeps its first weights as noise.
        nn.init.normal_(self.weight, std=0.2 / in_channels)

    @property
    def multiplier(self) -> Tensor:
        return torch.complex(*self.weight.unbind(1)).mT

    @multiplier.setter
    def multiplier(self, M: Tensor) -> None:
        M = M.to(torch.complex128).mT.expand(self.weight[:, 0].shape)
        self.weight.data.copy_(torch.stack([M.real, M.imag], 1))

    def set_modes(self, modes: ModeSet) -> None:
        """Keep the weights of modes that stay. New ones get zero, and so change nothing."""
        self.weight = nn.Parameter(self.modes.carry(self.weight.detach(), modes))
        self.modes = modes

    def transform(self, grid: Grid, like: Tensor) -> "Transform | InCells":
        t = transform(self.modes, grid, self.bases, like)
        if uses_triton(like) and isinstance(t, MatrixTransform):
            from cafno_utils.kernels.gpu_mix import WIDEST, in_cells

            if max(self.in_channels, self.out_channels) <= WIDEST:
                return in_cells(t)
        return t

    def forward(self, x: Tensor) -> Tensor:
        check_fields(x, self.in_channels, self.modes.dim)
        grid, v = tuple(x.shape[2:]), to_lines(x.to(working_dtype(x)))
        t = self.transform(grid, v)
        c = t.mix(t.analyse(along(t.A, v)), self.weight.to(v.dtype))
        return from_lines(along(t.S, t.synthesise(c)), grid).contiguous()

    def extra_repr(self) -> str:
        return f"{self.in_channels}, {self.out_channels}, {self.modes}"
