"""Eq. 1 in closed form, and its error on samples that it has not seen, for all modes at once."""

from typing import Any

import torch
from torch import Tensor

from cafno_utils.spectral.analysis import Spectrum, power

CHUNK_VALUES = 2**17  # of leave-one-out residuals, so that they stay in cache


def _filter(spectrum: Spectrum, lam: Tensor) -> tuple[Tensor, Tensor]:
    """σ²/(σ² + λ), the share of each direction that the fit keeps, and its derivative in log λ.

    `lam` is (modes, T); both results are (modes, T, directions).
    """
    variance = spectrum.sigma.square()[:, None]
    kept = torch.where(spectrum.resolved[:, None], variance / (variance + lam[..., None]), 0)
    return kept, -kept * (1 - kept)


def _inverse_sigma(spectrum: Spectrum) -> Tensor:
    return torch.where(spectrum.resolved, 1 / spectrum.sigma, 0)


def ridge(spectrum: Spectrum, lam: float | Tensor = 0.0) -> Tensor:
    """C_k for every mode, (modes, out, in), in the units of the data.

    `lam` is one λ or one per mode, in the spectrum's units. Directions lost in round-off get no
    weight, so λ = 0 is the pseudoinverse.
    """
    sigma, V, UhY = spectrum.svd
    lam = torch.as_tensor(lam, dtype=sigma.dtype, device=sigma.device)
    if lam.shape not in ((), (len(sigma),)) or not (lam >= 0).all():
        raise ValueError(f"λ must be non-negative: one number, or {len(sigma)}, one per mode")
    kept, _ = _filter(spectrum, lam.expand(len(sigma))[:, None])
    B = V @ ((kept[:, 0] * _inverse_sigma(spectrum))[..., None] * UhY)
    return (B * spectrum.y_scale / spectrum.x_scale[:, None]).mH.resolve_conj()


class RidgeError:
    """The squared error of the ridge fit per mode, as a function of λ.

    On `data` that the spectrum has not seen this is the validation loss of Eq. 2. With
    `leave_one_out`, `data` must be the analysed samples, and each is scored by the fit without
    it: its residual over 1 - its leverage. Either way no new SVD of X_k is needed.

    If `balanced`, each output channel counts in units of what least squares leaves of it.
    Otherwise a noisy channel would choose the λ of an exact one.
    """

    def __init__(
        self, spectrum: Spectrum, data: Any, leave_one_out: bool = False, balanced: bool = False
    ) -> None:
        self.spectrum, self.leave_one_out = spectrum, leave_one_out
        parts = [spectrum.matrices(*batch) for batch in data.batches()]
        X, self.Y = (torch.cat(side, 1) for side in zip(*parts, strict=True))
        if leave_one_out and X.shape[1] != spectrum.samples:
            raise ValueError("leave-one-out needs the very samples that were analysed")
        self.UhY = spectrum.svd[2]
        if balanced:
            energy = power(spectrum.Y).sum(1)
            left = (energy - spectrum.explained).clamp_min(1e-12 * energy).where(energy > 0, 1)
            weight = (left.amin(1, keepdim=True) / left).sqrt()[:, None]
            self.Y, self.UhY = self.Y * weight, self.UhY * weight
        self.U = X @ (spectrum.svd[1] * _inverse_sigma(spectrum)[:, None])  # X V Σ⁻¹
        if leave_one_out:
            self.leverage = power(self.U)
        else:  # a sum of squares is the same on the R factor, which has few rows
            R = torch.linalg.qr(torch.cat([self.U, self.Y], 2), mode="r").R
            self.U, self.Y = R.tensor_split([self.U.shape[2]], 2)

    def __call__(self, lam: Tensor) -> Tensor:
        """The error at each λ of (modes, T)."""
        return self._evaluate(lam, slope=False)

    def slope(self, lam: Tensor) -> Tensor:
        """Its derivative in α = log λ: Eq. 3, with the conjugate and real part that it needs."""
        return self._evaluate(lam, slope=True)

    def _evaluate(self, lam: Tensor, slope: bool) -> Tensor:
        kept, d_kept = _filter(self.spectrum, lam)
        size = max(1, CHUNK_VALUES // (lam.shape[1] * self.Y[0].numel()))
        chunks = (slice(start, start + size) for start in range(0, len(lam), size))
        return torch.cat([self._chunk(i, kept[i], d_kept[i] if slope else None) for i in chunks])

    def _chunk(self, i: slice, kept: Tensor, d_kept: Tensor | None) -> Tensor:
        def fitted(share: Tensor) -> Tensor:  # (modes, T, out, samples)
            weights = share[:, :, None] * self.UhY[i].mT[:, None]
            return (weights.flatten(1, 2) @ self.U[i].mT).unflatten(1, weights.shape[1:3])

        residual = fitted(kept).sub_(self.Y[i].mT[:, None])
        error = power(residual).sum(2)
        change = error if d_kept is None else 2 * (residual.conj() * fitted(d_kept)).real.sum(2)
        if not self.leave_one_out:
            return change.sum(2)
        # Centring fits a mean as well, which gives every sample a leverage of 1/N.
        free = 1 - self.spectrum.centred / self.spectrum.samples - kept @ self.leverage[i].mT
        if d_kept is not None:
            change = change + 2 * error * (d_kept @ self.leverage[i].mT) / free
        # A fit that passes through a sample says nothing of how it would predict that sample.
        return torch.where(free > 1e-8, change / free.square(), torch.inf).sum(2)
