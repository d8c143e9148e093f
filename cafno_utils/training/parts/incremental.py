"""The competing way to size an FNO: grow a low-pass box while training (arXiv 2211.15188).

Each layer keeps a few shells beyond those that explain its weights. When the weights spread into
those shells, the box grows.
"""

import torch

from cafno_utils.modes import ModeSet
from cafno_utils.training.part import Part
from cafno_utils.training.trainer import Trainer

EXPLAINED = 0.99  # of the weights' energy
BUFFER = 3  # shells


def _shells(modes: ModeSet) -> torch.Tensor:
    return modes.wavenumbers.abs().amax(1)


def _within(modes: ModeSet, reach: int) -> ModeSet:
    shells = _shells(modes)
    return ModeSet(modes.wavenumbers[shells <= max(reach, int(shells.min()))])


class Incremental(Part):
    """The plan's sets are the largest that a layer may reach."""

    def before_epoch(self, trainer: Trainer) -> None:
        if trainer.epoch == 0:
            trainer.set_modes([_within(largest, BUFFER) for largest in trainer.plan.sets])

    def after_epoch(self, trainer: Trainer) -> None:
        sets = []
        for conv, largest in zip(trainer.network.spectral, trainer.plan.sets, strict=True):
            energy = conv.weight.detach().square().sum((1, 2, 3)).cpu()
            held = _shells(conv.modes).bincount(energy).cumsum(0)
            needed = int((held < EXPLAINED * held[-1]).sum())
            sets.append(conv.modes | _within(largest, needed + BUFFER))
        if sets != trainer.network.modes:
            trainer.set_modes(sets)
