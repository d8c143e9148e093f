"""Why the recommended selection keeps or drops each mode."""

import numpy as np
import pandas as pd

from cafno_utils.spectral.analysis import Spectrum
from cafno_utils.spectral.noise import LEVEL, p_values, signal
from cafno_utils.spectral.selection import select


def explain(
    spectrum: Spectrum, *, eta: float | None = None, budget: int | None = None
) -> pd.DataFrame:
    """A row for every mode, strongest first, on what `select(spectrum, ...)` does with it."""
    modes = select(spectrum, eta=eta, budget=budget)
    kept = modes.positions(spectrum.modes.numpy()).numpy() >= 0
    found = signal(spectrum).cpu().numpy()
    coherence, floor = (p.cpu().numpy() for p in p_values(spectrum))
    coherent = (coherence < LEVEL / coherence.size).any(1)
    unlimited = select(spectrum, eta=eta, budget=len(spectrum.modes))
    needed = kept & (found > found[~kept].max(initial=0))
    reasons = {
        "follows the inputs linearly": needed & coherent,
        "stands above the noise": needed,
        "the mean, which hidden features need": kept & ~spectrum.modes.numpy().any(1),
        "carries one of the inputs": kept,
        "cannot be told from noise": found == 0,
        "beyond the budget": unlimited.positions(spectrum.modes.numpy()).numpy() >= 0,
    }
    table = {
        "k": list(spectrum.modes),
        "kept": kept,
        "reason": np.select(list(reasons.values()), list(reasons), "too faint to matter"),
        "signal_share": found / (found.sum() or 1),
        "p_coherence": coherence.min(1),
        "p_floor": floor.min(1),
    }
    return pd.DataFrame(table).sort_values("signal_share", ascending=False, kind="stable")
