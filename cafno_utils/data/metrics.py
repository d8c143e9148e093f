"""The measures of error: one for whole samples, and one for each channel's variation."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from cafno_utils.devices import for_float64


def _norms(fields: Tensor) -> Tensor:
    return torch.linalg.vector_norm(fields.flatten(1), dim=1, dtype=torch.float64)


def sample_norms(target: Tensor) -> Tensor:
    """‖target‖ per sample, fit to divide by: an all-zero sample takes the others' mean norm."""
    norms = _norms(target.nan_to_num())
    typical = norms.sum() / (norms > 0).sum().clamp_min(1)
    return torch.where(norms > 0, norms, torch.where(typical > 0, typical, 1))


def deviation(prediction: Tensor, target: Tensor) -> Tensor:
    """prediction - target, and zero where the target is missing."""
    return (prediction - target).masked_fill(target.isnan(), 0)


def sample_errors(prediction: Tensor, target: Tensor, least: float = 0) -> Tensor:
    """Each sample's relative error. A target's norm counts as `least` if it is below that."""
    return _norms(deviation(prediction, target)) / sample_norms(target).clamp_min(least)


def _comparable(prediction: Any, target: Any) -> tuple[Tensor, Tensor]:
    prediction, target = _floating(prediction), _floating(target)
    if prediction.shape != target.shape or target.ndim < 2:
        raise ValueError(
            f"prediction {tuple(prediction.shape)} and target {tuple(target.shape)} "
            "must have one shape, (samples, channels, *grid)"
        )
    device = for_float64(prediction.device)
    return prediction.to(device), target.to(device)


def _floating(values: Any) -> Tensor:
    if not isinstance(values, Tensor):
        values = torch.from_numpy(np.ma.array(values, float, copy=True).filled(np.nan))
    return values if values.is_floating_point() else values.float()


def relative_l2(prediction: Any, target: Any) -> Tensor:
    """The mean over samples of ‖prediction - target‖ / ‖target‖, as a differentiable scalar.

    Both have one shape, (N, channels, *grid). Points where the target is missing are left out.
    """
    prediction, target = _comparable(prediction, target)
    dtype = torch.promote_types(prediction.dtype, target.dtype)
    return sample_errors(prediction, target).mean().to(dtype)


def variation_errors(prediction: Any, target: Any) -> Tensor:
    """For each channel, the RMS error over the RMS of the targets' variation about their mean.

    Predicting that mean scores 1, whatever the channel's units and offset are. The mean is taken
    at each point, or over the grid if the samples do not differ, as when there is only one.
    """
    prediction, target = _comparable(prediction, target)
    target = target.double().reshape(len(target), target.shape[1] if target.ndim > 2 else 1, -1)
    error, across, within = (
        deviation(guess, target).square().sum((0, 2)).sqrt()
        for guess in (prediction.reshape(target.shape), target.nanmean(0), target.nanmean(2, True))
    )
    size = sample_norms(target.transpose(0, 1))
    spread = torch.where(across > 1e-12 * size, across, within)
    return error / torch.where(spread > 1e-12 * size, spread, size)
