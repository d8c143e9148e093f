"""Keep the optimiser in the eigenvectors of each layer's Hessian: see `Preconditioned`."""

from cafno_utils.training.part import Batch, Part
from cafno_utils.training.trainer import Trainer

REFRESH = 40  # steps between refreshes
BETAS = (0.9, 0.98)  # the basis moves, so a shorter memory than Adam's suits it


class Preconditioner(Part):
    def before_epoch(self, trainer: Trainer) -> None:
        for group in trainer.optimiser.param_groups:
            group["betas"] = BETAS

    def before_step(self, trainer: Trainer, batch: Batch) -> None:
        if trainer.step % REFRESH == 1:
            trainer.optimiser.refresh(batch.x)
