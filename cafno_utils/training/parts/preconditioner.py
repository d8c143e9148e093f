"""Keep the optimiser in the eigenvectors of each layer's Hessian: see `Preconditioned`."""

import numpy as np
import torch

from cafno_utils.training.part import Batch, Part
from cafno_utils.training.trainer import Trainer

REFRESH = 40  # steps between refreshes
SAMPLES = 20  # each is one row of a mode's Hessian, and fewer leave most directions unseen
# The basis moves, and the first gradients dwarf the later ones. Adam must forget them quickly.
BETAS = (0.9, 0.95)


class Preconditioner(Part):
    def before_epoch(self, trainer: Trainer) -> None:
        for group in trainer.optimiser.param_groups:
            group["betas"] = BETAS

    def before_step(self, trainer: Trainer, batch: Batch) -> None:
        if trainer.step % REFRESH != 1:
            return
        x, held = batch.x, trainer.task.held
        if (lacking := SAMPLES - len(x)) > 0:
            order = np.random.default_rng([trainer.config.seed, trainer.step]).permutation(
                len(held)
            )
            more = held[torch.from_numpy(order[:lacking])]
            x = torch.cat([x, trainer.model.network_input(more.inputs).float()])
        trainer.optimiser.refresh(x)
