"""Condition-Aware Fourier Neural Operators: choose an FNO's modes from the data, and train it fast.

Names load on first use, so that `cafno --help` does not wait for torch.
"""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

_HOMES = {
    "ModeSet": "modes",
    "Pairs": "data.pairs",
    "Trajectories": "data.trajectories",
    "generate": "data.generate",
    "generate_trajectories": "data.generate",
    "describe": "data.generate",
    "load": "data.read",
    "stream": "data.read",
    "relative_l2": "data.metrics",
    "Spectrum": "spectral.analysis",
    "analyze": "spectral.analysis",
    "select": "spectral.selection",
    "explain": "spectral.reasons",
    "ridge": "spectral.ridge",
    "learn_lambda": "spectral.regularisation",
    "SpectralConv": "model.spectral_conv",
    "FNO": "model.fno",
    "Operator": "model.operator",
    "predict": "model.operator",
    "Diverged": "training.fit",
    "Run": "training.fit",
    "fit": "training.fit",
    "fit_many": "training.fit",
    "Preconditioned": "training.precondition",
    "load_model": "training.files",
    "save_model": "training.files",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
