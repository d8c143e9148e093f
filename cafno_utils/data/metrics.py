"""The one measure of error that the whole project reports."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from cafno_utils.devices import for_float64


def sample_norms(target: Tensor) -> Tensor:
    """‖target‖ per sample, fit to divide by: an all-zero sample takes the others' mean norm."""
    norms = torch.linalg.vector_norm(target.flatten(1), dim=1, dtype=torch.float64)
    typical = norms.sum() / (norms > 0).sum().clamp_min(1)
    return torch.where(norms > 0, norms, torch.where(typical > 0, typical, 1))


def _floating(values: Any) -> Tensor:
    values = values if isinstance(values, Tensor) else torch.from_numpy(np.array(values, float))
    return values if values.is_floating_point() else values.float()


def relative_l2(prediction: Any, target: Any) -> Tensor:
    """The mean over samples of ‖prediction - target‖ / ‖target‖, as a differentiable scalar.

    Both have one shape, (N, channels, *grid).
    """
    prediction, target = _floating(prediction), _floating(target)
    if prediction.shape != target.shape or target.ndim < 2:
        raise ValueError(
            f"prediction {tuple(prediction.shape)} and target {tuple(target.shape)} "
            "must have one shape, (samples, channels, *grid)"
        )
    prediction, target = (side.to(for_float64(prediction.device)) for side in (prediction, target))
    error = torch.linalg.vector_norm((prediction - target).flatten(1), dim=1, dtype=torch.float64)
    return (
        (error / sample_norms(target))
        .mean()
        .to(torch.promote_types(prediction.dtype, target.dtype))
    )
