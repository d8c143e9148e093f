"""Steps in time: the baseline "no change", and a ridge branch that cannot explode."""

import torch

from cafno_utils.data.metrics import deviation
from cafno_utils.data.pairs import Pairs
from cafno_utils.model.operator import RidgeBranch
from cafno_utils.spectral.analysis import Spectrum

EXACT = 1e-6  # of a mode's energy: a fit that leaves less has found a truly linear law


def unchanged(data: Pairs) -> dict[int, int]:
    """The input channel that each target channel resembles, where it predicts the target better
    than the mean field does."""
    found = {}
    for c, u in enumerate(data.targets.unbind(1)):
        guesses = (u.nanmean(0), *data.inputs.unbind(1))
        left = [deviation(guess, u).double().square().nanmean() for guess in guesses]
        if best := int(torch.stack(left).argmin()):
            found[c] = best - 1
    return found


def held_to_one(branch: RidgeBranch, spectrum: Spectrum, feedback: dict[int, int]) -> RidgeBranch:
    """The branch, with each mode damped that would grow in a rollout of the branch alone.

    Where a nonlinear term feeds a mode, a linear fit mistakes that for growth, and a rollout
    compounds it. Real growth is left to the network, unless the fit is exact.
    """
    C = torch.complex(*branch.weight.unbind(1))  # (modes, in, out)
    d_in = C.shape[1]
    step, lag = C.new_zeros(len(C), d_in, d_in), torch.zeros(d_in, device=C.device)
    for slot, source in feedback.items():
        if source < d_in:  # an older frame, which only moves along
            step[:, source, slot] = 1
        else:
            step[:, :, slot] = C[:, :, source - d_in]
        lag[slot] = _lag(slot, feedback)
    radius = torch.linalg.eigvals(step.cpu()).abs().amax(1).to(C.device)
    radius = radius.clamp_min(1).where(spectrum.residual > EXACT * spectrum.energy, 1)
    # Dividing the weight of the frame l steps back by ρ^l divides every eigenvalue by ρ.
    return branch.scaled(spectrum, radius[:, None, None] ** -lag[:, None])


def _lag(slot: int, feedback: dict[int, int]) -> int:
    """How many steps ago the frame in an input slot was a target."""
    lag = 0
    while slot in feedback and lag <= len(feedback):
        slot, lag = feedback[slot], lag + 1
    return lag
