"""The least error that any method could reach on three problems of the recipe's suite.

Where the input does not settle the target, we draw other inputs that would look the same, and solve
the equation for those. No prediction can be closer to the target, on average, than their mean.
"""

import math
from dataclasses import replace

import torch
from common import report
from torch import Tensor

import cafno_utils as ca
from cafno_utils.data.fields import Draws
from cafno_utils.data.metrics import sample_errors
from cafno_utils.data.pdes.burgers import Burgers
from cafno_utils.data.pdes.darcy import Darcy

POINTS, NOISE, SENSORS, TRAINING = 128, 0.15, 3, 800  # the suite's, in 1D
COARSE, STRIDE = 32, 5  # Darcy's grid, and how much finer its solver's is
TWINS = 4  # other inputs, for each true one


def error_of_the_mean(twins: list[Tensor], targets: Tensor) -> Tensor:
    """For each sample. A mean of m draws has 1 + 1/m times the squared error of the exact mean."""
    return sample_errors(torch.stack(twins).mean(0), targets) / math.sqrt(1 + 1 / len(twins))


def noisy_sensors(samples: int = 200) -> Tensor:
    """The field and the noise are Gaussian, so a Wiener filter weighs one against the other."""
    pde, data = Burgers(), ca.generate("burgers", samples, POINTS, sensors=SENSORS)
    seen = data.inputs.double().mean(1, keepdim=True)
    variance = data.inputs.double().var(1, keepdim=True).mean(2, keepdim=True) / SENSORS
    priors = pde.draw(Draws(1, range(4000)), (POINTS,))
    power = torch.fft.rfft(priors, norm="ortho").abs().square().mean(0)
    twins = []
    for prior in priors.split(samples)[:TWINS]:
        surprise = seen - (prior + variance.sqrt() * torch.randn_like(prior))
        correction = torch.fft.irfft(torch.fft.rfft(surprise) * power / (power + variance))
        twins.append(pde.solve(prior + correction))
    return error_of_the_mean(twins, data.targets)


def noisy_outputs(repeats: int = 200) -> Tensor:
    """Test targets are clean, so there is no floor. This is the error of a method that knows the
    equation, and fits only its viscosity to the noisy targets, by least squares."""
    pde, data = Burgers(), ca.generate("burgers", TRAINING, POINTS)
    v, u = data.inputs.double(), data.targets.double()
    slope = replace(pde, nu=1.01 * pde.nu).solve(v) - pde.solve(v)
    size = NOISE * u.square().mean(2, keepdim=True).sqrt()
    errors = []
    for _ in range(repeats):
        miss = (slope / size * torch.randn_like(u)).sum() / (slope / size).square().sum()
        errors.append(sample_errors(u + miss * slope, u).mean())
    return torch.stack(errors)


def with_same_signs(g: Tensor, covariance: Tensor, turns: int = 8) -> Tensor:
    """Other draws (samples, points) of a Gaussian vector, given its signs. This is Pakman and
    Paninski's exact Hamiltonian sampler (arXiv 1208.4118): each point swings like a pendulum, and
    bounces off zero. Too few `turns` would leave the draws too close to `g`, and the floor low."""
    signs, root, rows = g.sign(), torch.linalg.cholesky(covariance), torch.arange(len(g))
    for _ in range(turns):
        p, left = torch.randn_like(g) @ root.T, torch.full_like(g[:, 0], math.pi / 2)
        while left.any():
            wait, wall = torch.atan2(g.abs(), -signs * p).min(1)
            bounces, t = wait < left, torch.minimum(wait, left)[:, None]
            g, p, left = g * t.cos() + p * t.sin(), p * t.cos() - g * t.sin(), left - t[:, 0]
            p -= (2 * bounces * p[rows, wall] / covariance[wall, wall])[:, None] * covariance[wall]
    return g


def darcy(samples: int = 60) -> Tensor:
    """The input shows the medium at 32² points, and the solver saw where its edges run between."""
    pde = Darcy()
    deviation, cosines, _ = pde.series((STRIDE * (COARSE - 1) + 1,) * 2)
    # From unit normal weights to the values at the input's points.
    to_points = torch.kron(*[cosines[::STRIDE].contiguous()] * 2) * deviation.flatten()
    covariance = to_points @ to_points.T

    def draw() -> Tensor:
        return torch.randn(samples, deviation.numel(), dtype=torch.float64)

    def solution(weights: Tensor) -> Tensor:
        g = cosines @ (deviation * weights.view(-1, 1, *deviation.shape)) @ cosines.T
        return pde.solve(pde.medium(g))[..., ::STRIDE, ::STRIDE]

    truth, twins = draw(), []
    g = truth @ to_points.T
    for _ in range(TWINS):
        g, prior = with_same_signs(g, covariance), draw()
        change = torch.linalg.solve(covariance, g - prior @ to_points.T, left=False)
        twins.append(solution(prior + change @ to_points))
    return error_of_the_mean(twins, solution(truth))


def main() -> None:
    torch.manual_seed(0)
    rows = []
    for floor in (noisy_sensors, noisy_outputs, darcy):
        errors = floor()
        rows.append(
            {"problem": floor.__name__.replace("_", " "), "error": float(errors.mean())}
            | {"standard error": float(errors.std()) / math.sqrt(len(errors))}
        )
    report("floors", {"The least relative L2 error": rows})


if __name__ == "__main__":
    main()
