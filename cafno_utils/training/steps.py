"""Steps in time: "no change", errors by step, and a ridge branch that cannot explode."""

import numpy as np
import pandas as pd
import torch
from torch import nn

from cafno_utils.data.frames import advanced, successors
from cafno_utils.data.metrics import deviation, relative_l2
from cafno_utils.data.missing import filled
from cafno_utils.data.pairs import Pairs
from cafno_utils.model.operator import RidgeBranch, evaluate
from cafno_utils.spectral.analysis import Spectrum

EXACT = 1e-6  # of a mode's energy: a fit that leaves less has found a truly linear law
OWN_ERROR = 0.01  # of the linear fit's error: about the least that a network then leaves
HORIZON, STARTS = 50, 32  # the most steps that are scored, and the most rollouts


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


def chain(data: Pairs, feedback: dict[int, int]) -> np.ndarray:
    """For each pair, the place of the next one in its trajectory, or -1."""
    return successors(data.fingerprints(), data.channels[0], feedback)


def rollout_errors(
    model: nn.Module, data: Pairs, feedback: dict[int, int], **others: nn.Module
) -> pd.DataFrame:
    """The relative L2 error at each step, of `model`, of any `others`, and of no change.

    The rollouts follow the trajectories that the pairs were cut from. All are of one length, which
    at least half of those trajectories reach, so that each step's error is of the same ones.
    """
    later = np.append(chain(data, feedback), -1)  # so that -1 leads to itself
    paths = [np.arange(len(data))]
    while len(paths) < HORIZON and (later[paths[-1]] >= 0).any():
        paths.append(later[paths[-1]])
    lengths = (np.stack(paths) >= 0).sum(0)
    heads = np.setdiff1d(paths[0], later)
    steps = int(np.median(lengths[heads] if len(heads) else lengths))
    starts = np.flatnonzero(lengths >= steps)
    places = np.stack(paths)[:steps, starts[:: -(-len(starts) // STARTS)]].tolist()

    first, table = data.inputs[places[0]], dict[str, list[float]]()
    for name, stepper in ({"error": model} | others).items():
        x, table[name] = first, []
        for place in places:
            u = evaluate(stepper, x)
            table[name].append(
                float(relative_l2(u, data.targets[place]).nan_to_num(torch.inf, torch.inf))
            )
            x = advanced(x, u, feedback)
    latest = {source - data.channels[0]: slot for slot, source in feedback.items()}
    if latest.keys() >= set(channels := range(data.channels[1])):
        still = filled(first)[:, [latest[c] for c in channels]]
        table["no_change"] = [float(relative_l2(still, data.targets[p])) for p in places]
    errors = pd.DataFrame(table, pd.RangeIndex(1, steps + 1, name="step"))
    errors.attrs["rollouts"] = len(first)
    return errors


def least_lambda(spectrum: Spectrum) -> float:
    """The λ that takes each input to carry a little white noise, as a model's own outputs do.

    Without it, a channel that holds next to nothing at some mode can get an enormous gain into
    another, which no eigenvalue shows. An exact fit leaves no residual, and so is not biased.
    """
    return OWN_ERROR**2 * float(spectrum.residual.sum() / spectrum.multiplicity.sum())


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
