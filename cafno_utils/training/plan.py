"""What is settled before training starts, and the model that follows from it."""

import math
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass

import torch

from cafno_utils.model.fno import FNO
from cafno_utils.model.layer import FourierLayer
from cafno_utils.model.operator import Operator, RidgeBranch, evaluate
from cafno_utils.modes import ModeSet
from cafno_utils.training.config import BATCH_SIZE, LR, Config
from cafno_utils.training.domain import Domain
from cafno_utils.training.origin import origin_of
from cafno_utils.training.task import Moments, Task

MAX_PARAMETERS = 2**28  # 1 GB; training holds up to ten copies
MAX_BATCH_VALUES = 2**28  # in one hidden field of one batch: 1 GB, and a step holds about eight
# An epoch should have this many steps, as long as a step has enough points to be worth starting.
STEPS, POINTS, LEAST_BATCH = 40, 5120, 5


@dataclass(frozen=True)
class Plan:
    """Each part of the scheme gets the plan in turn, and may return a changed copy."""

    config: Config
    task: Task
    domain: Domain
    lr: float  # before the parts' factors
    sets: Sequence[ModeSet] = ()  # a set for each layer; with none, there is no network
    layer: type[FourierLayer] = FourierLayer
    learned_coordinates: ModeSet | None = None
    ridge: RidgeBranch | None = None
    start: Operator | None = None  # a model to go on from
    deadline: float = math.inf  # by `time.perf_counter`

    @classmethod
    def of(cls, config: Config, task: Task) -> "Plan":
        """The plan before any part has seen it."""
        layer = config.layer or FourierLayer
        return cls(config, task, Domain.of(task, config), config.lr or LR, layer=layer)

    def __post_init__(self) -> None:
        c = self.config
        for modes in self.sets:
            modes.require(self.domain.padded)
        count = 2 * c.width**2 * sum(map(len, self.sets))
        if count > MAX_PARAMETERS:
            raise ValueError(
                f"the model would have {count:,} parameters and the limit is {MAX_PARAMETERS:,}: "
                "use fewer modes or a smaller width"
            )
        values = min(self.batch_size, len(self.task.train)) * self.hidden_values
        if self.sets and values > MAX_BATCH_VALUES:
            raise ValueError(
                f"one batch would make {values:,} values a layer and the limit is "
                f"{MAX_BATCH_VALUES:,}: use a smaller batch_size or width, or a coarser grid"
            )

    @property
    def batch_size(self) -> int:
        """Only `auto` leaves it open: few samples on a large grid gain from more, smaller steps."""
        enough = max(len(self.task.train) // STEPS, POINTS // math.prod(self.domain.grid))
        return self.config.batch_size or min(max(enough, LEAST_BATCH), BATCH_SIZE)

    @property
    def steps(self) -> int:
        """In the whole run."""
        return self.config.epochs * math.ceil(len(self.task.train) / self.batch_size)

    @property
    def hidden_values(self) -> int:
        """In one sample's hidden field."""
        return self.config.width * math.prod(self.domain.padded)

    def blank_ridge(self) -> RidgeBranch:
        """A branch that gives zero, for its weights to be filled in."""
        d_in, d_out = self.task.train.channels
        blank = RidgeBranch(d_in, d_out, ModeSet.full(self.domain.grid))
        return blank.to(self.task.held.inputs.device)

    def build(self) -> Operator:
        """The untrained model. Its network is on the training device, and the rest by the data."""
        c, task, ridge = self.config, self.task, self.ridge
        if self.start is not None:
            model = deepcopy(self.start).train()
            assert model.network is not None
            model.network.to(c.torch_device(), torch.float32)
            return model
        origin = origin_of(task, self.domain)
        if not self.sets:
            return Operator(None, ridge, origin).to(task.held.inputs.device)
        d_in, d_out = task.train.channels
        with torch.random.fork_rng(devices=[]):  # the caller's random numbers stay as they were
            torch.default_generator.manual_seed(c.seed)
            network = FNO(
                d_in + (origin.no_input is not None), d_out, c.width, self.sets,
                coordinates=self.domain.coordinates or False, padding=self.domain.padding,
                layer=self.layer, learned_coordinates=self.learned_coordinates,
            ).float()  # fmt: skip
        left = task.targets  # for the network to learn
        if ridge is not None:
            left = Moments.of(u - evaluate(ridge, v) for v, u in task.train.batches())
            for parameter in network.readout.parameters():  # start from the ridge fit itself
                torch.nn.init.zeros_(parameter)
        model = Operator(network, ridge, origin).to(task.held.inputs.device)
        network.to(c.torch_device())
        mean, std = task.inputs.mean, task.inputs.std
        model.x_shift, model.x_scale = mean.clone(), torch.where(std > 1e-12 * mean.abs(), std, 1)
        model.y_shift, model.y_scale = left.mean.clone(), left.std.clone()
        return model
