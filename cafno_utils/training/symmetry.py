"""More samples for nothing, where the data shows that reflecting a pair gives another true pair.

The evidence is the model itself: having never seen reflected samples, it predicts the reflected
validation set as well as the real one.
"""

from collections.abc import Callable
from functools import partial
from itertools import combinations

import numpy as np
import torch
from torch import Tensor

from cafno_utils.data.metrics import relative_l2
from cafno_utils.model.operator import predict
from cafno_utils.modes import Grid
from cafno_utils.training.trainer import Trainer

# A flaw in a symmetry that is well below the model's error cannot be seen. That is safe only once
# the error is set by a lack of samples, and will not fall much further: hence the gap.
LEAST_GAP = 0.2
MOST_LEFT = 1 / 3  # of the first error: a network that has learned little fails alike on anything
MOST_RISE = 1.05  # of the validation error under a symmetry
LEAST_SAMPLES = 10  # for validation


def _reflect(axis: int, shift: int, sign: int, fields: Tensor) -> Tensor:
    return sign * fields.flip(axis).roll(shift, axis)


def candidates(grid: Grid) -> dict[str, Callable[[Tensor], Tensor]]:
    """Swaps of equal axes, and reflections about the grid's middle or its first point."""
    found: dict[str, Callable[[Tensor], Tensor]] = {}
    for a, b in combinations(range(len(grid)), 2):
        if grid[a] == grid[b]:
            found[f"swap {'xyz'[a]}{'xyz'[b]}"] = partial(torch.transpose, dim0=2 + a, dim1=2 + b)
    for axis, name in enumerate("xyz"[: len(grid)]):
        for shift, about in enumerate(("middle", "origin")):
            for sign, odd in ((1, ""), (-1, ", negated")):  # a velocity changes sign
                found[f"reflect {name} about {about}{odd}"] = partial(
                    _reflect, 2 + axis, shift, sign
                )
    return found


def find_symmetries(trainer: Trainer) -> None:
    val, error = trainer.plan.val, trainer.history[-1]["val_error"]
    if trainer.gap() < LEAST_GAP or error > MOST_LEFT * trainer.start or len(val) < LEAST_SAMPLES:
        return

    def errors(g: Callable[[Tensor], Tensor]) -> Tensor:
        """One for each channel: a symmetry must hold for all."""
        sides = predict(trainer.model, g(val.inputs)), g(val.targets)
        return torch.stack(list(map(relative_l2, *(side.unbind(1) for side in sides))))

    allowed = MOST_RISE * errors(torch.clone)
    for name, g in candidates(val.grid).items():
        if name not in trainer.symmetries and (errors(g) <= allowed).all():
            trainer.symmetries.append(name)


def augment(trainer: Trainer) -> None:
    """For the coming epoch, apply each symmetry to a random half of the training samples."""
    if not trainer.symmetries:
        return
    train = trainer.plan.train
    rng = np.random.default_rng([trainer.config.seed, len(trainer.history), 1])
    inputs, targets = train.inputs.clone(), train.targets.clone()
    for name in rng.permutation(trainer.symmetries):
        g, half = candidates(train.grid)[name], torch.as_tensor(rng.random(len(train)) < 0.5)
        inputs[half], targets[half] = g(inputs[half]), g(targets[half])
    trainer.feed(inputs, targets)
