"""Rules that turn a spectrum into a set of modes."""

from numbers import Integral

import torch
from torch import Tensor

from cafno_utils.modes import ModeSet
from cafno_utils.spectral.analysis import Spectrum, power
from cafno_utils.spectral.noise import noise_share, signal, unexplained_signal

RULES = ("auto", "score", "energy")
ETA = 0.95  # the write-up's
AUTO_BUDGET = 1024  # modes: 8 MB a layer at width 32
# `auto` may discard this share of the signal (a relative error of 0.1%) …
LINEAR_TOLERANCE = 1e-6
# … and this share of the signal that no linear fit explains, which networks learn less exactly.
NONLINEAR_TOLERANCE = 1e-4
UNEVEN_NOISE = 0.02  # of the noise: if its size varies by sample, this much can pass for signal
FAINT_ETA, FEW = 0.999, 24  # an input's fainter modes are kept too, while they are cheap
STANDARD_MODES = 12  # the usual FNO keeps every |k_i| below this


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
    signal and stops when little is left. If the targets are not linear in the inputs, it then adds
    the inputs' modes, unless `eta` is given. For it, `budget` is an upper limit.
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
        modes = target_modes(spectrum, eta, budget or AUTO_BUDGET)
        slack = LINEAR_TOLERANCE + UNEVEN_NOISE * noise_share(spectrum).sum()
        linear = unexplained_signal(spectrum).sum() <= slack * spectrum.energy.sum()
        return modes if eta or linear else with_input_modes(spectrum, modes, budget or AUTO_BUDGET)
    if not spectrum.energy.any():
        raise ValueError("the targets are zero, so no mode has any energy")
    eta = ETA if eta is None and budget is None else eta
    chosen = leading(getattr(spectrum, rule), spectrum.energy, eta, budget)
    return ModeSet(spectrum.wavenumbers[chosen])


def target_modes(spectrum: Spectrum, eta: float | None, budget: int) -> ModeSet:
    """The modes that hold the targets' signal."""
    found = signal(spectrum)
    k = spectrum.wavenumbers[:0]
    if found.any():
        linear = spectrum.multiplicity * spectrum.explained.sum(1)
        nonlinear = float((found - linear).clamp_min(0).sum() / found.sum())
        eta = eta or 1 - LINEAR_TOLERANCE - NONLINEAR_TOLERANCE * nonlinear
        k = spectrum.wavenumbers[leading(found, found, eta, budget)]
    # Hidden features have a mean even where the targets have none, so k = 0 is kept if it fits.
    return ModeSet(torch.cat([k, k.new_zeros(int(len(k) < budget), k.shape[1])]))


def with_input_modes(
    spectrum: Spectrum, modes: ModeSet, budget: int, box: int = STANDARD_MODES
) -> ModeSet:
    """`modes`, and the inputs' own, strongest first, as far as the budget goes.

    A nonlinear operator moves energy between wavenumbers, so the targets cannot show which modes
    it reads. We keep those that hold most of any input channel, and all that the inputs have
    inside the `box`.
    """
    energy = spectrum.multiplicity[:, None] * power(spectrum.X).sum(1)
    wanted = (spectrum.wavenumbers.abs().amax(1) < box) & (spectrum.rank > 0).cpu()
    for channel in energy.T[energy.any(0)]:
        wanted[leading(channel, channel, ETA)] = True
        wanted[leading(channel, channel, FAINT_ETA, FEW)] = True
    wanted &= modes.positions(spectrum.modes.numpy()) < 0
    order = leading(energy.amax(1), energy)
    added = order[wanted[order]][: max(0, budget - len(modes))]
    return ModeSet(torch.cat([modes.wavenumbers, spectrum.wavenumbers[added]]))
