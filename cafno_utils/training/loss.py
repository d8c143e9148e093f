"""The loss that is trained on, and the errors that are reported.

Both measure each target channel in units of its standard deviation, so that the one with the
largest numbers does not decide alone.
"""

import math

import torch
from torch import Tensor

from cafno_utils.data.metrics import relative_l2, sample_norms
from cafno_utils.data.pairs import Pairs
from cafno_utils.data.samples import Samples
from cafno_utils.model.operator import Operator, predict
from cafno_utils.training.part import Batch
from cafno_utils.training.task import Task


def nonzero(scale: Tensor) -> Tensor:
    return torch.where(scale > 0, scale, 1)


def errors(model: Operator, data: Samples, std: Tensor) -> tuple[float, float]:
    """The relative L2 error and the mean squared error."""
    relative = squared = 0.0
    for pairs, _ in data.chunks(torch.arange(len(data)), 1):
        prediction, targets = predict(model, pairs.inputs), pairs.targets
        size, share = nonzero(std / std.max()).to(targets.dtype), len(pairs) / len(data)
        relative += share * float(relative_l2(prediction / size, targets / size))
        squared += share * float(((prediction - targets) / nonzero(std)).square().mean())
    return relative, squared


class Loss:
    """The loss of the whole `model`, worked out from its network's output alone.

    The model's error is y_scale × the network's. So each sample and channel has the weight
    y_scale / `size`, and for the relative loss also 1 / the RMS of that sample's target / `size`.
    Weights are divided by their mean, `typical`, so that gradients are of order one however little
    is left to learn. `unit` turns the result back into the loss that is reported.
    """

    def __init__(self, kind: str, model: Operator, task: Task) -> None:
        self.relative, self.model = kind == "relative", model
        mean, std = task.targets.mean, task.targets.std
        # A ratio ignores a common factor: this one keeps targets with an offset of order one.
        common = torch.hypot(mean, std).max() if self.relative else std.max()
        self.size = nonzero(std / std.max()) * common
        self.typical = float(nonzero(self._weight(task.held.targets).mean()))
        self.unit = self.typical if self.relative else self.typical**2

    def _weight(self, targets: Tensor) -> Tensor:
        weight = (self.model.y_scale / self.size).expand(len(targets), *self.size.shape)
        if not self.relative:
            return weight
        norms = sample_norms(targets / self.size.to(targets.dtype)) / math.sqrt(targets[0].numel())
        return weight / norms.view(-1, *[1] * self.size.ndim)

    def encode(self, pairs: Pairs) -> Batch:
        """What the network sees of these pairs, and what it must give."""
        model, left = self.model, pairs.targets
        if model.ridge is not None:
            left = left - predict(model.ridge, pairs.inputs)
        x = model.network_input(pairs.inputs).float()
        y = (left - model.y_shift.to(left.dtype)) / nonzero(model.y_scale)
        weight = self._weight(pairs.targets) / self.typical
        return Batch(x, y.float().to(x.device), weight.float().to(x.device))

    def __call__(self, output: Tensor, batch: Batch) -> Tensor:
        error = ((output - batch.y) * batch.weight).flatten(1)
        if self.relative:
            return torch.linalg.vector_norm(error, dim=1).mean() / math.sqrt(error.shape[1])
        return error.square().mean()
