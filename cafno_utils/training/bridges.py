"""Three ways for the penalty λ_k of Eq. 1 to reach a network.

Eq. 1 is about C_k, which maps inputs to targets. A network has no such matrix, and the write-up
does not say how the one bears on the other. `Config.bridge` chooses among these readings.
"""

import torch
from torch import Tensor

from cafno_utils.model.operator import RidgeBranch, batch_size
from cafno_utils.spectral.analysis import coefficients
from cafno_utils.training.plan import Plan, moments
from cafno_utils.training.precondition import as_real
from cafno_utils.training.trainer import Trainer


def carry(plan: Plan, lam: float | Tensor) -> None:
    """`lam` is one λ, or one for each mode of the data, in the units of the raw spectrum."""
    train, spectrum = plan.train, plan.raw_spectrum
    lam = lam * torch.ones_like(spectrum.multiplicity)
    if plan.config.bridge == "ridge":
        every = torch.arange(len(lam))
        kept = torch.isin(every, torch.cat([plan.lookup(modes, every) for modes in plan.sets]))
        plan.ridge = RidgeBranch.fit(spectrum, lam.where(kept.to(lam.device), torch.inf))
    elif plan.config.bridge == "hessian":
        plan.damping = lam.clamp(1e-12, 1e12)  # a learned λ can run off to 0 or ∞
    else:
        # Eq. 1, summed over modes and divided by what turns its first term into the mean squared
        # error on standardised fields. The cap keeps a λ that ran off finite in float32.
        unit = len(train) * train.targets.shape[1] * moments(train.inputs)[1].square().mean()
        plan.decay = (lam * spectrum.multiplicity / unit).clamp_max(1e6)


@torch.no_grad()
def follow_hessians(trainer: Trainer) -> None:
    """For the coming epoch, multiply the gradient of each M(k) by λ (XᴴX + λI)⁻¹, where X holds the
    layer's features on the training set. The factor λ makes λ → ∞ the plain gradient."""
    plan, sets = trainer.plan, trainer.network.modes
    if plan.damping is None:
        return
    hessians = [torch.zeros(())] * len(sets)
    for x in trainer.x.split(batch_size(trainer.x)):
        for depth, (modes, v) in enumerate(zip(sets, trainer.network.features(x), strict=False)):
            X = coefficients(v, modes).conj()
            hessians[depth] = hessians[depth] + X.mH @ X
    for depth, (modes, H) in enumerate(zip(sets, hessians, strict=True)):
        lam = plan.lookup(modes, plan.damping)[:, None, None]
        inverse = torch.linalg.inv(H / lam + torch.eye(H.shape[1], device=H.device))
        inverse = as_real(inverse).float().to(trainer.device)
        trainer.inverses.setdefault(depth, inverse).copy_(inverse)  # a graph holds the address
