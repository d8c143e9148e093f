"""Which modes of the targets hold signal, and how much, by two tests against pure noise."""

import numpy as np
import torch
from scipy import special
from torch import Tensor

from cafno_utils.spectral.analysis import Spectrum, power

LEVEL = (
    0.025  # for each test, shared among all modes and channels: pure noise passes 5% of the time
)


def _freedom(spectrum: Spectrum) -> int:
    return spectrum.samples - spectrum.centred


def noise_floor(spectrum: Spectrum) -> Tensor:
    """σ̂², the variance of one coefficient's noise per output channel, in the spectrum's units.

    It is the median residual variance over the upper half of the modes. Noise is taken to be
    white, so where many of those modes lie clearly lower, the rest is signal and they set it.
    """
    left = (power(spectrum.Y).sum(1) - spectrum.explained).clamp_min(0)
    freedom = (_freedom(spectrum) - spectrum.rank).clamp_min(1)[:, None]
    shape = (spectrum.multiplicity[:, None] / 2 * freedom).cpu().numpy()
    order = (spectrum.wavenumbers / torch.tensor(spectrum.grid)).norm(dim=1).argsort(stable=True)

    def variance(chance: float) -> Tensor:
        """The variance under which a mode's residual is this low with that chance."""
        quantile = left.new_tensor(special.gammaincinv(shape, chance) / shape)
        return (left / freedom / quantile)[order[len(order) // 2 :]]

    return torch.minimum(variance(0.5).quantile(0.5, 0), variance(1e-3).quantile(0.1, 0))


def noise_share(spectrum: Spectrum) -> Tensor:
    """For each mode, the share of the targets' whole variance that its noise accounts for."""
    energy = spectrum.multiplicity * _freedom(spectrum) * noise_floor(spectrum).sum()
    return energy / spectrum.energy.sum()


def relative_noise(spectrum: Spectrum) -> float:
    """The size of the noise, over that of the targets' variation."""
    return float(noise_share(spectrum).sum().sqrt())


def _level(spectrum: Spectrum, energy: Tensor, freedom: Tensor | int) -> Tensor:
    """The chance that noise alone has this much energy, in so many degrees of freedom."""
    h = spectrum.multiplicity[:, None] / 2  # a real coefficient has half the freedom
    # The floor is itself an estimate: a median of half the modes, worth 2/π of their mean.
    known = max(1, float((h * (_freedom(spectrum) - spectrum.rank[:, None])).sum()) * 2 / np.pi)
    ratio = energy / (freedom * noise_floor(spectrum))
    chance = special.fdtrc((2 * h * freedom).cpu().numpy(), known, ratio.cpu().numpy())
    return energy.new_tensor(chance).nan_to_num(1)


def p_values(spectrum: Spectrum) -> tuple[Tensor, Tensor]:
    """The chance that noise alone is as coherent with the inputs, and as far above the floor.

    Both are (modes, output channels).
    """
    energy, n = power(spectrum.Y).sum(1), _freedom(spectrum)
    left, h, rank = (
        x.cpu().numpy()
        for x in (
            (1 - spectrum.explained / energy).nan_to_num(1).clamp_min(0),
            spectrum.multiplicity[:, None] / 2,
            spectrum.rank[:, None],
        )
    )
    coherence = special.betainc(h * (n - rank), h * rank, left)
    coherence = np.where((rank > 0) & (rank < n), coherence, 1)
    return energy.new_tensor(coherence), _level(spectrum, energy, n)


def unexplained_signal(spectrum: Spectrum) -> Tensor:
    """The energy (modes, output channels) that is neither linear in the inputs nor noise."""
    left = (power(spectrum.Y).sum(1) - spectrum.explained).clamp_min(0)
    freedom, floor = (_freedom(spectrum) - spectrum.rank)[:, None], noise_floor(spectrum)
    passes = _level(spectrum, left, freedom) < LEVEL / left.numel()
    return spectrum.multiplicity[:, None] * (left - freedom * floor) * passes


def signal(spectrum: Spectrum) -> Tensor:
    """Each mode's energy less its noise: zero unless it passes one of the tests."""
    coherence, level = p_values(spectrum)
    threshold = LEVEL / coherence.numel()
    above = power(spectrum.Y).sum(1) - _freedom(spectrum) * noise_floor(spectrum)
    found = torch.maximum(above * (level < threshold), spectrum.explained * (coherence < threshold))
    return spectrum.multiplicity * found.sum(1)
