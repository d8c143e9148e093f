"""Rules that turn a spectrum into a set of modes."""

from numbers import Integral

import torch
from torch import Tensor

from cafno_utils.modes import ModeSet
from cafno_utils.spectral.analysis import Spectrum, power
from cafno_utils.spectral.noise import signal

RULES = ("auto", "score", "energy")
ETA = 0.95  # the write-up's
AUTO_BUDGET = 1024  # modes: 8 MB a layer at width 32
# `auto` may discard this share of the signal (a relative error of 0.1%) …
LINEAR_TOLERANCE = 1e-6
# … and this share of the signal that no linear fit explains, which networks learn less exactly.
NONLINEAR_TOLERANCE = 1e-4
FEW = 0.25  # of the modes that the targets need


def leading(
    ranking: Tensor, energy: Tensor, eta: float | None = None, budget: int | None = None
) -> Tensor:
    """Indices in falling order of `ranking`: the first `budget`, or until they hold `eta` of the
    energy, whichever ends sooner."""
    order = ranking.argsort(descending=True, stable=True)
    if eta is not None:
        held = energy[order].cumsum(0)
        order = order[: int((held < eta * held[-1] * (1 - 1e-14)).sum()) + 1]
    return order[:budget].cpu()


def select(
    spectrum: Spectrum, rule: str = "auto", *, eta: float | None = None, budget: int | None = None
) -> ModeSet:
    """Choose modes.

    `score` (energy/κ) and `energy` (Eq. 5) are as written: they keep the top `budget` modes, or
    stop at the energy share `eta`, 0.95 unless told. `auto` drops what is noise, ranks the rest by
    signal and stops when little is left; for it `budget` is an upper limit.
    """
    if not isinstance(spectrum, Spectrum):
        raise ValueError("select takes a spectrum: select(analyze(data))")
    count = len(spectrum.modes)
    if rule not in RULES:
        raise ValueError(f"unknown rule {rule!r}; the rules are {', '.join(RULES)}")
    if eta is not None and not 0 < eta <= 1:
        raise ValueError(f"eta is a share of the energy, above 0 and at most 1, not {eta}")
    if budget is not None and not (isinstance(budget, Integral) and 1 <= budget <= count):
        raise ValueError(
            f"a budget of {budget} modes is impossible: the limit on grid {spectrum.grid} is "
            f"{count}, and the least is 1"
        )
    if rule == "auto":
        return _auto(spectrum, eta, budget or AUTO_BUDGET)
    if not spectrum.energy.any():
        raise ValueError("the targets are zero, so no mode has any energy")
    eta = ETA if eta is None and budget is None else eta
    chosen = leading(getattr(spectrum, rule), spectrum.energy, eta, budget)
    return ModeSet(spectrum.wavenumbers[chosen])


def _auto(spectrum: Spectrum, eta: float | None, budget: int) -> ModeSet:
    found = signal(spectrum)
    k = spectrum.wavenumbers[:0]
    if found.any():
        linear = spectrum.multiplicity * spectrum.explained.sum(1)
        nonlinear = float((found - linear).clamp_min(0).sum() / found.sum())
        eta = eta or 1 - LINEAR_TOLERANCE - NONLINEAR_TOLERANCE * nonlinear
        k = spectrum.wavenumbers[leading(found, found, eta, budget)]
    # Hidden features have a mean even where the targets have none, so k = 0 is kept if it fits.
    modes = ModeSet(torch.cat([k, k.new_zeros(int(len(k) < budget), k.shape[1])]))
    # An input that lives on a few modes, such as a smooth medium, can shape the targets at others.
    for energy in (spectrum.multiplicity[:, None] * power(spectrum.X).sum(1)).T:
        few = ModeSet(spectrum.wavenumbers[leading(energy, energy, ETA)])
        if energy.any() and len(few) <= FEW * len(k) and len(modes | few) <= budget:
            modes |= few
    return modes
