"""The loss that is trained on, and the errors that are reported.

Both measure each target channel in units of its standard deviation, so that the one with the
largest numbers does not decide alone.
"""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from cafno_utils.data.metrics import deviation, sample_errors, sample_norms
from cafno_utils.data.pairs import Pairs
from cafno_utils.data.samples import Samples
from cafno_utils.model.operator import Operator, evaluate
from cafno_utils.training.config import LossFunction, LossName
from cafno_utils.training.part import Batch
from cafno_utils.training.task import Moments, Task

# Of the RMS norm of the targets. A fainter sample's error is taken relative to this, or a few
# samples that are nearly zero would decide the whole loss.
FAINT = 0.1


def nonzero(scale: Tensor) -> Tensor:
    return torch.where(scale > 0, scale, 1)


def _units(targets: Moments) -> tuple[Tensor, float]:
    """The size of each channel beside the largest, and the least norm of a target in those."""
    size = nonzero(targets.std / targets.std.max())
    squares = (targets.mean_field.square() + targets.variance_field) * targets.counts
    return size, FAINT * math.sqrt((squares / size**2).sum() / targets.samples)


def h1_norms(fields: Tensor, periodic: Sequence[bool]) -> Tensor:
    """For each sample, (‖u‖² + ‖∇u‖²)^½, by differences on a domain of unit length."""
    parts = [fields]
    for dim, wraps in enumerate(periodic, start=2):
        closed = torch.cat([fields, fields.narrow(dim, 0, int(wraps))], dim)
        parts.append(closed.diff(dim=dim) * (closed.shape[dim] - 1))
    return torch.linalg.vector_norm(torch.cat([part.flatten(1) for part in parts], 1), dim=1)


def errors(model: nn.Module, data: Samples, trained_on: Moments) -> tuple[float, float]:
    """The relative L2 error and the mean squared error."""
    relative = squared = 0.0
    std, (size, least) = trained_on.std, _units(trained_on)
    for pairs, _ in data.chunks(torch.arange(len(data)), 1):
        prediction, targets = evaluate(model, pairs.inputs), pairs.targets
        share = len(pairs) / len(data)
        relative += share * float(sample_errors(prediction / size, targets / size, least).mean())
        squares = (deviation(prediction, targets) / nonzero(std)).square()
        squared += share * float(squares.sum() / (~targets.isnan()).sum())
    return relative, squared


def channel_errors(prediction: Tensor, targets: Tensor) -> Tensor:
    """The relative error of each sample in each channel alone, (samples, channels)."""
    errors = []
    for guess, u in zip(prediction.unbind(1), targets.unbind(1), strict=True):
        errors.append(
            sample_errors(guess, u, FAINT * float(sample_norms(u).square().mean().sqrt()))
        )
    return torch.stack(errors, 1)


class Loss:
    """The loss of the whole `model`, worked out from its network's output alone.

    The model's error is y_scale × the network's. So each sample and channel has the weight
    y_scale / `size`, and for the relative loss also 1 / the RMS of that sample's target / `size`.
    Weights are divided by their mean, `typical`, so that gradients are of order one however little
    is left to learn. `unit` turns the result back into the loss that is reported.

    Any other loss is its `own` function of the model's prediction and the target.
    """

    def __init__(self, kind: LossName | LossFunction, model: Operator, task: Task) -> None:
        self.relative, self.model = kind != "mse", model
        self.own: LossFunction | None = kind if callable(kind) else None
        self.own = self._h1 if kind == "h1" else self.own
        mean, std = task.targets.mean, task.targets.std
        # A ratio ignores a common factor: this one keeps targets with an offset of order one.
        common = torch.hypot(mean, std).max() if self.relative else std.max()
        size, least = _units(task.targets)
        self.size, self.least = size * common, least / float(common)
        self.typical = float(nonzero(self._weight(task.held.targets).mean()))
        self.unit = self.typical if self.relative else self.typical**2
        if self.own:
            self.unit = abs(self.on(model, task.val)) or 1

    def relative_errors(self, prediction: Tensor, targets: Tensor) -> Tensor:
        return sample_errors(prediction / self.size, targets / self.size, self.least)

    def _h1(self, prediction: Tensor, target: Tensor) -> Tensor:
        assert self.model.origin is not None
        periodic = [axis.periodic for axis in self.model.origin.axes]
        error, size = (h1_norms(u / self.size, periodic) for u in (prediction - target, target))
        return (error / size.clamp_min(self.least)).mean()

    def _own(self, prediction: Tensor, target: Tensor) -> Tensor:
        assert self.own is not None
        value = self.own(prediction.masked_fill(target.isnan(), 0), target.nan_to_num())
        scalar = isinstance(value, Tensor) and value.numel() == 1
        if not scalar or (prediction.requires_grad and not value.requires_grad):
            raise ValueError(
                "loss(prediction, target) must return one number, as a tensor that torch has "
                "computed from the prediction"
            )
        return value.reshape(())

    @torch.no_grad()
    def on(self, model: Operator, data: Samples) -> float:
        """The `own` loss of any model, as a mean over batches."""
        total = 0.0
        for v, u in data.batches():
            total += len(u) * float(self._own(evaluate(model, v).to(u.dtype), u))
        return total / len(data)

    def prediction(self, output: Tensor, batch: Batch, targets: Tensor) -> Tensor:
        """The whole model's, from its network's output."""
        error = self.model.y_scale * (output - batch.y).to(targets.device)
        return (targets + error).to(targets.dtype)

    def _weight(self, targets: Tensor) -> Tensor:
        weight = (self.model.y_scale / self.size).expand(len(targets), *self.size.shape)
        if not self.relative:
            return weight
        norms = sample_norms(targets / self.size.to(targets.dtype)).clamp_min(self.least)
        return weight * math.sqrt(targets[0].numel()) / norms.view(-1, *[1] * self.size.ndim)

    def encode(self, pairs: Pairs) -> Batch:
        """What the network sees of these pairs, and what it must give."""
        model, left = self.model, pairs.targets
        self.targets = pairs.targets
        if model.ridge is not None:
            left = left - evaluate(model.ridge, pairs.inputs)
        x = model.network_input(pairs.inputs).float()
        y = (left - model.y_shift) / nonzero(model.y_scale)
        weight = self._weight(pairs.targets) / self.typical
        if y.sum().isnan():  # missing points have no weight
            y, weight = y.nan_to_num(), weight * ~y.isnan()
        place = torch.arange(len(x), device=x.device)
        return Batch(x, y.float().to(x.device), weight.float().to(x.device), place)

    def __call__(self, output: Tensor, batch: Batch) -> Tensor:
        if self.own:
            targets = self.targets[batch.place.to(self.targets.device)]
            loss = self._own(self.prediction(output, batch, targets), targets)
            return (loss / self.unit).float().to(output.device)  # mps has no float64
        error = ((output - batch.y) * batch.weight).flatten(1)
        if self.relative:
            return torch.linalg.vector_norm(error, dim=1).mean() / math.sqrt(error.shape[1])
        return error.square().mean()
