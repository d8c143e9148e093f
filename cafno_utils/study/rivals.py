"""Other people's networks as baselines. They get the scaling, the loss, the schedule and the choice
of the best epoch that `fit` gives the standard FNO."""

import math
from collections.abc import Callable
from copy import deepcopy

import pandas as pd
import torch
from torch import Tensor, nn

from cafno_utils.data.metrics import relative_l2
from cafno_utils.study.unet import UNet
from cafno_utils.training.config import Config
from cafno_utils.training.loss import errors, nonzero
from cafno_utils.training.parts.rate import cosine
from cafno_utils.training.plan import Plan
from cafno_utils.training.task import Task


def neuraloperator(plan: Plan) -> nn.Module:
    """That library's FNO as it comes, with its channel MLP, skip connections and coordinates."""
    from neuralop.models import FNO

    box = plan.config.modes
    assert isinstance(box, int)
    n_modes = [2 * box] * len(plan.domain.grid)  # it counts both signs of k
    return FNO(n_modes, *plan.task.train.channels, plan.config.width)


def unet(plan: Plan) -> nn.Module:
    """The option `layers` counts its coarser grids."""
    return UNet(plan.task.train.channels, plan.config.width, plan.config.layers or 3, plan.domain)


RIVALS: dict[str, Callable[[Plan], nn.Module]] = {"neuraloperator": neuraloperator, "U-Net": unet}


class Scaled(nn.Module):
    """A network for standardised fields, in the units of the data."""

    def __init__(self, network: nn.Module, task: Task) -> None:
        super().__init__()
        self.network = network
        for side, moments in (("x", task.inputs), ("y", task.targets)):
            self.register_buffer(f"{side}_shift", moments.mean.float())
            self.register_buffer(f"{side}_scale", nonzero(moments.std).float())

    def forward(self, v: Tensor) -> Tensor:
        return self.y_shift + self.y_scale * self.network((v - self.x_shift) / self.x_scale)  # type: ignore[operator]


def fit_rival(name: str, task: Task, config: Config) -> tuple[nn.Module, pd.DataFrame]:
    """The model of the best epoch, and a row for each epoch."""
    plan, device, train = Plan.of(config, task), config.torch_device(), task.held
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(config.seed)
        model = Scaled(RIVALS[name](plan), task).to(device)
        orders = [torch.randperm(len(train)) for _ in range(config.epochs)]
    optimiser = torch.optim.AdamW(
        model.parameters(), plan.lr, weight_decay=config.weight_decay or 0
    )
    rate = torch.optim.lr_scheduler.LambdaLR(optimiser, lambda i: cosine((i + 0.5) / plan.steps))
    v, u = train.inputs.to(device), train.targets.to(device)
    size = nonzero(task.targets.std).to(u)
    best, least, rows = deepcopy(model), math.inf, []
    for order in orders:
        losses = []
        for batch in order.split(plan.batch_size):
            loss = relative_l2(model(v[batch]) / size, u[batch] / size)
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            rate.step()
            losses.append(loss.detach())
        val_error, val_mse = errors(model, task.val, task.targets)
        train_loss = float(torch.stack(losses).mean())
        rows.append({"train_loss": train_loss, "val_error": val_error, "val_mse": val_mse})
        if val_error < least:
            best, least = deepcopy(model), val_error
    return best, pd.DataFrame(rows)
