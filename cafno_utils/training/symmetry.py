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
from cafno_utils.model.operator import Operator, predict
from cafno_utils.modes import Grid
from cafno_utils.training.trainer import Trainer

# A flaw in a symmetry that is well below the model's error cannot be seen. That is safe only for
# the part of the error that more samples would remove, so the rise allowed follows the gap.
LEAST_GAP, MOST_GAP = 0.05, 0.2
RISE = 0.25  # of the validation error under a symmetry, per unit of gap
MOST_LEFT = 0.5  # of the first error: a network that has learned little fails alike on anything
LEAST_SAMPLES = 10  # for validation
Map = Callable[[Tensor], Tensor]


def _reflect(axes: tuple[int, ...], shift: int, fields: Tensor) -> Tensor:
    return fields.flip(axes).roll([shift] * len(axes), axes)


def _negated(move: Map, fields: Tensor) -> Tensor:
    return -move(fields)


def candidates(model: Operator, grid: Grid) -> dict[str, tuple[Map, Map]]:
    """What each does to inputs and to targets: swaps of equal axes, reflections of one axis or all
    about the grid's middle or its first point, and changes of sign."""
    axes, alike = dict(zip("xyz", range(2, 2 + len(grid)), strict=False)), dict[str, Map]()
    for a, b in combinations(axes, 2):
        if grid[axes[a] - 2] == grid[axes[b] - 2]:
            alike[f"swap {a}{b}"] = partial(torch.transpose, dim0=axes[a], dim1=axes[b])
    for names in [*axes, "".join(axes)]:
        for shift, about in enumerate(("middle", "origin")):
            turned = tuple(axes[name] for name in names)
            alike[f"reflect {names} about {about}"] = partial(_reflect, turned, shift)
    # A velocity or a vorticity changes sign in a mirror.
    alike |= {f"{name}, negated": partial(_negated, move) for name, move in alike.items()}
    # A state varies about zero and changes sign; a medium has an offset and does not.
    signs = torch.where(model.x_shift.abs() < model.x_scale / 2, -1, 1)
    return {name: (g, g) for name, g in alike.items()} | {"negate": (signs.mul, torch.neg)}


def find_symmetries(trainer: Trainer) -> None:
    val, error = trainer.plan.val, trainer.history[-1]["val_error"]
    if trainer.gap() < LEAST_GAP or error > MOST_LEFT * trainer.start or len(val) < LEAST_SAMPLES:
        return

    def errors(f: Map, g: Map) -> Tensor:
        """One for each channel: a symmetry must hold for all."""
        sides = predict(trainer.model, f(val.inputs)), g(val.targets)
        return torch.stack(list(map(relative_l2, *(side.unbind(1) for side in sides))))

    allowed = (1 + RISE * min(trainer.gap(), MOST_GAP)) * errors(torch.clone, torch.clone)
    for name, maps in candidates(trainer.model, val.grid).items():
        if name not in trainer.symmetries and (errors(*maps) <= allowed).all():
            trainer.symmetries.append(name)


def augment(trainer: Trainer) -> None:
    """For the coming epoch, apply each symmetry to a random half of the training samples."""
    if not trainer.symmetries:
        return
    train = trainer.plan.train
    rng = np.random.default_rng([trainer.config.seed, len(trainer.history), 1])
    inputs, targets = train.inputs.clone(), train.targets.clone()
    for name in rng.permutation(trainer.symmetries):
        f, g = candidates(trainer.model, train.grid)[name]
        half = torch.as_tensor(rng.random(len(train)) < 0.5)
        inputs[half], targets[half] = f(inputs[half]), g(targets[half])
    trainer.feed(inputs, targets)
