"""What is settled before training starts: the modes, the ridge branch, the architecture."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from cafno_utils.data.pairs import Pairs
from cafno_utils.model.fno import FNO, per_layer
from cafno_utils.model.operator import Operator, RidgeBranch, predict
from cafno_utils.modes import Grid, ModeSet
from cafno_utils.spectral.analysis import Spectrum, analyze
from cafno_utils.spectral.boundaries import JUMP, edge_jump, has_mean_field
from cafno_utils.spectral.selection import select
from cafno_utils.training.config import LR, Config

STANDARD_MODES = 12
PADDING = 0.125
MAX_PARAMETERS = 2**28  # 1 GB; training holds up to ten copies
MAX_BATCH_VALUES = 2**28  # in one hidden field of one batch: 1 GB, and a step holds about eight


def moments(fields: Tensor) -> tuple[Tensor, Tensor]:
    """Each channel's mean and standard deviation, shaped to broadcast over the grid."""
    std, mean = torch.std_mean(fields.double(), (0, *range(2, fields.ndim)), keepdim=True)
    return mean[0], std[0]


@dataclass
class Plan:
    """The schemes fill this in, and `build` makes the model that it describes."""

    config: Config
    train: Pairs
    val: Pairs
    sets: list[ModeSet] = field(default_factory=list)
    ridge: RidgeBranch | None = None
    decay: Tensor | None = None  # for each of the data's modes, the weight of ‖M(k)‖² in the loss
    damping: Tensor | None = None  # likewise, the λ in the Hessian that divides its gradient

    @cached_property
    def spectrum(self) -> Spectrum:
        return analyze(self.train)

    @cached_property
    def raw_spectrum(self) -> Spectrum:
        return analyze(self.train, standardize=False)

    @property
    def lr(self) -> float:
        """Unless told, `auto` takes smaller steps in a longer run and in a wider network."""
        c = self.config
        steps = c.epochs * math.ceil(len(self.train) / c.batch_size)
        return c.lr or LR * min(2, max(0.25, math.sqrt(2000 / steps * 32 / c.width)))

    @cached_property
    def edges(self) -> list[bool]:
        """For each axis, whether the data is not periodic along it."""
        return (edge_jump(self.train) > JUMP).tolist()

    @cached_property
    def coordinates(self) -> bool:
        if self.config.coordinates is None:
            return has_mean_field(self.spectrum) or any(self.edges)
        return self.config.coordinates

    @cached_property
    def grid(self) -> Grid:
        """The grid that the layers see."""
        padding: Any = self.config.padding
        if padding is None:
            padding = [PADDING * edge for edge in self.edges]
        elif isinstance(padding, int | float):
            padding = [padding] * len(self.train.grid)
        return FNO.padded(self.train.grid, padding)

    @property
    def padding(self) -> list[float]:
        """The fractions after rounding to whole points, so that a finer grid pads alike."""
        return [(m - n) / n for m, n in zip(self.grid, self.train.grid, strict=True)]

    def lookup(self, modes: ModeSet, values: Tensor) -> Tensor:
        """Read `values`, one per mode of the data, at the nearest frequency to each of `modes`,
        whose wavenumbers belong to the padded domain."""
        n, every = np.array(self.train.grid), ModeSet.full(self.train.grid)
        k = np.rint(modes.numpy() * n / self.grid)
        # Either sign of a Nyquist component names the same mode of the data.
        places = [every.positions(np.where(2 * abs(s) == n, n // 2, s)) for s in (k, -k)]
        return values[torch.maximum(*places)]

    def stretched(self, modes: ModeSet) -> ModeSet:
        """The same band of frequencies on the padded domain, where wavenumbers lie closer."""
        if self.grid == self.train.grid:
            return modes
        chosen = modes.positions(ModeSet.full(self.train.grid).numpy()) >= 0
        wide = ModeSet.full(self.grid)
        return ModeSet(wide.wavenumbers[self.lookup(wide, chosen)])

    def choose(self, base: str) -> None:
        """The first sets: those that the user gave, or else by the base scheme's rule."""
        c, grid = self.config, self.train.grid
        modes = c.modes
        if isinstance(modes, int):
            modes = ModeSet.box(*[modes] * len(grid))
        elif modes is None and base in ("standard", "incremental"):
            box = ModeSet.box(*(min(STANDARD_MODES, (n + 1) // 2) for n in grid))
            modes = box if c.budget is None else ModeSet.lowpass(c.budget, self.grid)
        elif modes is None:
            spectrum, rule = (
                (self.spectrum, "auto") if base == "static" else (self.raw_spectrum, "score")
            )
            modes = self.stretched(select(spectrum, rule, eta=c.eta, budget=c.budget))
        self.sets = per_layer(modes, c.layers)
        for modes in self.sets:
            modes.require(self.grid)
        self._check_size()

    def _check_size(self) -> None:
        c = self.config
        count = 2 * c.width**2 * sum(map(len, self.sets))
        if count > MAX_PARAMETERS:
            raise ValueError(
                f"the model would have {count:,} parameters and the limit is {MAX_PARAMETERS:,}: "
                "use fewer modes or a smaller width"
            )
        values = min(c.batch_size, len(self.train)) * c.width * int(np.prod(self.grid))
        if values > MAX_BATCH_VALUES:
            raise ValueError(
                f"one batch would make {values:,} values a layer and the limit is "
                f"{MAX_BATCH_VALUES:,}: use a smaller batch_size or width, or a coarser grid"
            )

    def residual(self, inputs: Tensor, targets: Tensor) -> Tensor:
        """What is left of the targets for the network to learn."""
        return targets if self.ridge is None else targets - predict(self.ridge, inputs)

    def build(self) -> Operator:
        c, inputs = self.config, self.train.inputs
        residual = self.residual(inputs, self.train.targets)
        with torch.random.fork_rng(devices=[]):  # the caller's random numbers stay as they were
            torch.default_generator.manual_seed(c.seed)
            network = FNO(
                inputs.shape[1], residual.shape[1], c.width, self.sets,
                coordinates=self.coordinates, padding=self.padding,
            ).float()  # fmt: skip
        if self.ridge is not None:  # start from the ridge fit itself
            for parameter in network.readout.parameters():
                torch.nn.init.zeros_(parameter)
        model = Operator(network, self.ridge).to(inputs.device)
        network.to(c.torch_device())
        model.x_shift, spread = moments(inputs)
        model.x_scale = torch.where(spread > 1e-12 * model.x_shift.abs(), spread, 1)
        model.y_shift, model.y_scale = moments(residual)
        return model
