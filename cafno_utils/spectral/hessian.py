"""Eq. 1 as an optimisation problem in B = Cᴴ, and the curvature of any other loss beside it."""

from collections.abc import Sequence

import torch
from torch import Tensor


def hessian(X: Tensor, lam: float = 0.0) -> Tensor:
    return X.mH @ X + lam * torch.eye(X.shape[-1], dtype=X.dtype, device=X.device)


def gradient(X: Tensor, Y: Tensor, B: Tensor, lam: float = 0.0) -> Tensor:
    """The write-up's gradient G, which is ∂L/∂B̄. Autograd's gradient for C is 2Gᴴ."""
    return hessian(X, lam) @ B - X.mH @ Y


def descend(X: Tensor, Y: Tensor, lam: float, steps: int) -> Tensor:
    """Every iterate of gradient descent from B = 0, at the best fixed step 2/(ν_max + ν_min)."""
    nu = torch.linalg.eigvalsh(hessian(X, lam))
    path = [torch.zeros_like(X.mH @ Y)]
    for _ in range(steps):
        path.append(path[-1] - 2 / (nu[0] + nu[-1]) * gradient(X, Y, path[-1], lam))
    return torch.stack(path)


def curvature(loss: Tensor, parameters: Sequence[Tensor], steps: int = 30) -> tuple[Tensor, Tensor]:
    """The spectrum of a loss's Hessian, by Lanczos iteration from one seeded random direction.

    Returns eigenvalue estimates, of which the extreme ones are the most exact, and the share of
    all eigenvalues that each stands for.
    """

    def derivative(of: Tensor, create_graph: bool = False) -> Tensor:
        parts = torch.autograd.grad(of, parameters, retain_graph=True, create_graph=create_graph)
        return torch.cat([part.flatten() for part in parts])

    slope = derivative(loss, create_graph=True)
    q = torch.randn(len(slope), generator=torch.Generator().manual_seed(0)).to(slope.detach())
    basis, images = q.new_empty(0, len(q)), []
    for _ in range(min(steps, len(q))):
        for _ in range(2):  # once is not enough to stay orthogonal in floating point
            q = torch.nn.functional.normalize(q - (basis @ q) @ basis, dim=0)
        basis = torch.cat([basis, q[None]])
        images.append(q := derivative(slope @ q))
    values, vectors = torch.linalg.eigh((basis @ torch.stack(images).T).double())
    return values, vectors[0].square()
