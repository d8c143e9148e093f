"""The regression Y_k ≈ X_k C_kᴴ of every mode at once, from one streaming pass over the data."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from cafno_utils.data.missing import filled
from cafno_utils.devices import for_float64, memory_advice
from cafno_utils.modes import Grid, ModeSet

QR_VALUES = 2**20  # rows wait until they fill this, since each QR has a fixed cost per mode
MAX_FACTOR_VALUES = 2**27  # 2 GB of R factors


def coefficients(fields: Tensor, modes: ModeSet) -> Tensor:
    """The data matrices (modes, N, channels), whose rows are v̂(k)ᴴ, in complex128."""
    grid, fields = fields.shape[2:], fields.to(for_float64(fields.device))
    half = torch.fft.ihfftn(fields.double(), dim=tuple(range(2, fields.ndim)))  # conj(rfftn) / n
    cells = np.ravel_multi_index((modes.numpy() % grid).T, half.shape[2:])
    return half.flatten(2).permute(2, 0, 1)[torch.as_tensor(cells, device=half.device)]


def power(z: Tensor) -> Tensor:
    """|z|², without the square root that `abs` would take."""
    return z.real.square() + z.imag.square()


@dataclass(frozen=True, eq=False)
class Spectrum:
    """Per-mode statistics; the first axis of each follows `wavenumbers`.

    With [X_k Y_k] = Q_k R_k, only R_k is kept: `X` and `Y` are its two blocks of columns. They
    have the data matrices' singular values and inner products, in a few rows instead of N.
    """

    modes: ModeSet
    grid: Grid
    samples: int
    X: Tensor
    Y: Tensor
    x_mean: Tensor  # (modes, 1, channels), zero unless centred
    y_mean: Tensor
    x_scale: Tensor  # (channels), one unless scaled
    y_scale: Tensor
    eps: float  # of the dtype in which the inputs were stored
    centred: bool
    standardized: bool

    @property
    def wavenumbers(self) -> Tensor:
        return self.modes.wavenumbers

    @cached_property
    def multiplicity(self) -> Tensor:
        return torch.as_tensor(self.modes.multiplicity(self.grid), device=self.X.device).double()

    @cached_property
    def svd(self) -> tuple[Tensor, Tensor, Tensor]:
        """σ, V and UᴴY of X_k = U Σ Vᴴ: all that a ridge fit needs, for any λ."""
        U, sigma, Vh = torch.linalg.svd(self.X, full_matrices=False)
        return sigma, Vh.mH, U.mH @ self.Y

    @property
    def sigma(self) -> Tensor:
        return self.svd[0]

    @cached_property
    def resolved(self) -> Tensor:
        """Which singular values stand above the round-off of the largest of all modes."""
        return self.sigma > 10 * self.eps * self.sigma.max()

    @property
    def rank(self) -> Tensor:
        """0 means that the inputs have nothing at this mode."""
        return self.resolved.sum(1)

    @cached_property
    def kappa(self) -> Tensor:
        """σ₁/σ_rank if standardised; as written, σ_max/σ_min. 1 where there is no input."""
        last = (self.rank - 1).clamp_min(0)
        if not self.standardized:
            last = torch.full_like(last, min(self.samples, self.sigma.shape[1]) - 1)
        top = self.sigma[:, 0]
        return torch.where(top > 0, top / self.sigma.gather(1, last[:, None])[:, 0], 1)

    @cached_property
    def energy(self) -> Tensor:
        """‖Y_k‖², with a conjugate pair counted twice, so that the sum obeys Parseval."""
        return self.multiplicity * power(self.Y).sum((1, 2))

    @property
    def score(self) -> Tensor:
        return self.energy / self.kappa

    @cached_property
    def explained(self) -> Tensor:
        """The part of ‖Y_k‖² that least squares fits, per output channel."""
        return (power(self.svd[2]) * self.resolved[..., None]).sum(1)

    @property
    def residual(self) -> Tensor:
        """The energy that least squares leaves."""
        return (self.energy - self.multiplicity * self.explained.sum(1)).clamp_min(0)

    def matrices(self, inputs: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
        """X_k and Y_k of any samples, centred and scaled as this spectrum's own were."""
        if (inputs.shape[1], targets.shape[1]) != (len(self.x_scale), len(self.y_scale)):
            raise ValueError("these samples and the analysed ones have different channels")
        self.modes.require(inputs.shape[2:])
        X, Y = (coefficients(filled(s.to(self.X.device)), self.modes) for s in (inputs, targets))
        X, Y = X.sub_(self.x_mean), Y.sub_(self.y_mean)
        return X.mul_(1 / self.x_scale), Y.mul_(1 / self.y_scale)

    def table(self) -> pd.DataFrame:
        """One row per mode."""
        names = ("energy", "kappa", "rank", "score", "residual")
        columns = {name: getattr(self, name).cpu().numpy() for name in names}
        return pd.DataFrame({"k": list(self.modes), **columns})

    def __repr__(self) -> str:
        return f"Spectrum({len(self.modes)} modes of grid {self.grid}, {self.samples} samples)"


@memory_advice("analyse on the CPU, with data.to('cpu'), or on a coarser grid")
def analyze(
    data: Any, standardize: bool = True, *, centre: bool | None = None, modes: ModeSet | None = None
) -> Spectrum:
    """Analyse every mode of the grid, or only `modes`.

    `data` is a `Pairs`, anything else with `.batches()`, or an iterable of (inputs, targets).
    `standardize` centres across samples (unless `centre=False`) and divides each channel by its
    RMS, so that neither the mean field nor the units decide. Without it, all is as written.
    """
    batches: Iterator[tuple[Tensor, Tensor]] = iter(
        data.batches() if hasattr(data, "batches") else data
    )
    first = next(batches, None)
    if not (isinstance(first, tuple | list) and [type(side) for side in first] == [Tensor] * 2):
        raise ValueError("analyze takes Pairs(inputs, targets), or batches of two tensors")
    inputs, targets = first
    grid, d_in = tuple(inputs.shape[2:]), inputs.shape[1]
    modes = ModeSet.full(grid) if modes is None else modes
    modes.require(grid)
    columns = 1 + d_in + targets.shape[1]
    if len(modes) * columns**2 > MAX_FACTOR_VALUES:
        raise ValueError(
            f"{len(modes):,} modes of {columns - 1} channels need "
            f"{len(modes) * columns**2 / 2**26:.1f} GB to analyse and the limit is "
            f"{MAX_FACTOR_VALUES / 2**26:.0f} GB: use a coarser grid or fewer channels"
        )
    R, samples = _factor(chain([first], batches), modes, columns)
    if samples < 2:
        raise ValueError("there is one sample; comparing modes across samples needs at least two")

    # The leading column of ones takes out the mean: what is left below it is the centred factor.
    centred = standardize if centre is None else centre
    mean = R[:, :1, 1:] / R[:, :1, :1] * centred
    factor = R[:, int(centred) :, 1:]
    scale = torch.ones(columns - 1, dtype=torch.float64, device=R.device)
    eps = [torch.finfo(side.dtype).eps for side in first]
    if standardize:
        pairs = torch.as_tensor(modes.multiplicity(grid), device=R.device)[:, None, None]
        whole, rms = (
            (pairs * power(r)).sum((0, 1)).div(samples).sqrt() for r in (R[..., 1:], factor)
        )
        # A channel that is the same in every sample leaves round-off, which must not be scaled up.
        noise = torch.tensor([eps[0]] * d_in + [eps[1]] * targets.shape[1], device=R.device)
        varies = rms > (noise + 1e-14) * whole
        if not varies[d_in:].any():
            raise ValueError("the targets are constant, the same in every sample: nothing to learn")
        scale = torch.where(varies, rms, 1)
        # A large offset makes the stored values coarse, and spreads their round-off over every
        # mode. Where an input channel holds no more than that, it counts as empty.
        coarse = noise * whole * math.sqrt(samples / math.prod(grid))
        held = power(factor).sum(1, keepdim=True).sqrt() > coarse / 2
        held[..., d_in:] = True
        factor = factor * (held * varies / scale)
    x, y = slice(d_in), slice(d_in, None)
    return Spectrum(
        modes, grid, samples, factor[..., x], factor[..., y], mean[..., x], mean[..., y],
        scale[x], scale[y], eps[0], centred, standardize,
    )  # fmt: skip


def _factor(
    batches: Iterable[tuple[Tensor, Tensor]], modes: ModeSet, columns: int
) -> tuple[Tensor, int]:
    """The R factor of [1 X_k Y_k] for every mode, and the number of samples."""

    def reduce(blocks: list[Tensor]) -> Tensor:
        return torch.linalg.qr(torch.cat(blocks, 1), mode="r").R

    blocks: list[Tensor] = []
    samples = 0
    for inputs, targets in batches:
        X, Y = coefficients(filled(inputs), modes), coefficients(filled(targets), modes)
        blocks.append(torch.cat([torch.ones_like(X[..., :1]), X, Y], 2))
        samples += len(inputs)
        rows = sum(block.shape[1] for block in blocks)
        if rows >= 2 * columns and rows * columns * len(modes) >= QR_VALUES:
            blocks = [reduce(blocks)]
    return reduce(blocks), samples
