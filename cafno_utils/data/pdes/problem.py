"""What a PDE provides. Its dataclass fields are its options in `generate`."""

from dataclasses import dataclass
from typing import ClassVar

from torch import Tensor

from cafno_utils.data.fields import Draws, RandomField
from cafno_utils.modes import Grid
from cafno_utils.options import Positive


@dataclass(frozen=True, kw_only=True)
class Problem(RandomField):
    slow: ClassVar[bool] = False  # whether datasets are worth keeping on disk

    def draw(self, draws: Draws, grid: Grid) -> Tensor:
        """Inputs (samples, channels, *grid), in float64."""
        return self.field(draws, grid)

    def solve(self, inputs: Tensor) -> Tensor:
        """The targets of any float64 inputs."""
        raise NotImplementedError

    def sample(self, draws: Draws, grid: Grid) -> tuple[Tensor, Tensor]:
        inputs = self.draw(draws, grid)
        return inputs, self.solve(inputs)


@dataclass(frozen=True, kw_only=True)
class Evolution(Problem):
    """A time-dependent problem. Its inputs are the state at t = 0, then any fixed fields."""

    T: Positive = 1.0

    observed: ClassVar[slice] = slice(None)  # the channels of the state that are the target

    def evolve(self, inputs: Tensor, times: Tensor) -> Tensor:
        """The state (times, samples, channels, *grid) at t = τ, 2τ, ..., T."""
        raise NotImplementedError

    def solve(self, inputs: Tensor) -> Tensor:
        return self.evolve(inputs, inputs.new_tensor([self.T]))[0, :, self.observed]
