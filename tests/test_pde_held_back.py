"""The four held-back problems, against exact solutions and other methods. Nothing here trains."""

import numpy as np
import pytest
import scipy.sparse as sp
import torch
from scipy.integrate import solve_ivp
from scipy.linalg import expm
from scipy.optimize import brentq
from scipy.sparse.linalg import spsolve
from truths import error

from cafno_utils.data.generate import generate, generate_trajectories
from cafno_utils.data.pdes.helmholtz import RADIUS, SOURCE, Helmholtz
from cafno_utils.data.pdes.kuramoto_sivashinsky import KuramotoSivashinsky
from cafno_utils.data.pdes.reaction_diffusion import ReactionDiffusion
from cafno_utils.data.pdes.shallow_water import ShallowWater


def derivative(u, order, length=1.0, axis=-1):
    u = np.moveaxis(u, axis, -1)
    k = 2j * np.pi * np.fft.rfftfreq(u.shape[-1], length / u.shape[-1])
    return np.moveaxis(np.fft.irfft(k**order * np.fft.rfft(u), u.shape[-1]), -1, axis)


def integrated(rate, u0, T):
    def flat(_, u):
        return rate(u.reshape(u0.shape)).ravel()

    solution = solve_ivp(flat, (0, T), u0.double().numpy().ravel(), rtol=1e-7, atol=1e-9)
    return solution.y[:, -1].reshape(u0.shape)


def test_kuramoto_sivashinsky_against_scipy():
    data = generate("kuramoto_sivashinsky", 1, 64)

    def rate(u):
        return -u * derivative(u, 1, 32) - derivative(u, 2, 32) - derivative(u, 4, 32)

    assert error(data.targets[0], integrated(rate, data.inputs[0], 5)) < 1e-3


@pytest.mark.parametrize("cycles", [2, 4, 6])
def test_a_faint_wave_grows_or_dies_at_the_rate_of_linear_theory(cycles):
    k = 2 * np.pi * cycles / 32
    u0 = 1e-7 * torch.sin(k * torch.arange(64).double() / 2)[None, None]
    assert error(KuramotoSivashinsky().solve(u0), u0 * np.exp(5 * (k**2 - k**4))) < 1e-4


def test_reaction_diffusion_against_scipy():
    data = generate("reaction_diffusion", 1, (48, 48))

    def rate(state):
        u, v = state
        spread = 1e-3 * (derivative(state, 2, axis=1) + derivative(state, 2, axis=2))
        return np.stack([spread[0] + u - u**3 - v, 5 * spread[1] + u - v])

    assert error(data.targets[0], integrated(rate, data.inputs[0], 2)) < 1e-3


def test_a_faint_pattern_follows_turings_linear_theory():
    wave = 1e-6 * torch.cos(2 * torch.pi * 3 * torch.arange(32).double() / 32)
    rates = np.array([[1, -1], [1, -1]]) - np.diag([1e-3, 5e-3]) * (6 * np.pi) ** 2
    found = ReactionDiffusion().solve(torch.stack([wave, -wave])[None])
    assert error(found[0], np.outer(expm(2 * rates) @ [1, -1], wave)) < 1e-5


def test_a_broken_dam_makes_stokers_bore():
    x, T = torch.arange(1024).double() / 1024, 0.15
    # The water is 2 deep behind the dam at x = 1/2, and 1 deep beyond it.
    h0 = 1.5 + torch.tanh(100 * torch.sin(2 * torch.pi * x)) / 2
    pde = ShallowWater(nu=5e-4, T=T, solve_grid=1024)
    h, q = pde.solve(torch.stack([h0, 0 * h0])[None])[0]

    def mismatch(h):  # between the water's speed after the rarefaction, and behind the bore
        return 2 * (2**0.5 - h**0.5) - (h - 1) * ((h + 1) / (2 * h)) ** 0.5

    depth = brentq(mismatch, 1, 2)
    discharge = 2 * depth * (2**0.5 - depth**0.5)
    front = 0.5 + T * discharge / (depth - 1)
    behind = (x > 0.55) & (x < front - 0.03)
    assert error(h[behind], depth + 0 * h[behind]) < 1e-3
    assert error(q[behind], discharge + 0 * q[behind]) < 3e-3
    assert abs(x[(x < 0.75) & (h > (depth + 1) / 2)].max() - front) < 3e-3


def test_shallow_water_keeps_its_mass_and_momentum_and_its_bores_lose_energy():
    states = generate_trajectories("shallow_water", 2, 512, frames=4).states.double()
    assert states.mean(-1).diff(dim=1).abs().max() < 1e-5
    h, q = states.unbind(2)
    assert ((q**2 / h + h**2).mean(-1).diff(dim=1) < 0).all()
    steepest = h.diff().abs().amax(-1)
    assert (steepest[:, -1] > 3 * steepest[:, 0]).all()


def by_differences(c):
    """Helmholtz by five-point differences and a sparse solve, at the interior points."""
    n = len(c)
    second = sp.diags([-1.0, 2.0, -1.0], [-1, 0, 1], (n - 2, n - 2)) * (n - 1) ** 2
    A = sp.kronsum(second, second) - sp.diags(225 * (1 + 0.1j) / c[1:-1, 1:-1].ravel() ** 2)
    x = np.linspace(0, 1, n)[1:-1]
    r2 = (x[:, None] - SOURCE[0]) ** 2 + (x - SOURCE[1]) ** 2
    f = np.exp(-r2 / (2 * RADIUS**2)) / (2 * np.pi * RADIUS**2)
    return spsolve(A.tocsc(), f.ravel() + 0j).reshape(n - 2, n - 2)


def test_helmholtz_against_finite_differences():
    data = generate("helmholtz", 1, (129, 129))
    c, u = data.inputs[0, 0].double().numpy(), torch.complex(*data.targets[0])
    # Richardson's extrapolation removes the differences' error of second order.
    truth = (4 * by_differences(c)[1::2, 1::2] - by_differences(c[::2, ::2])) / 3
    assert error(u[2:-1:2, 2:-1:2], truth) < 3e-4
    assert max(u[[0, -1]].abs().max(), u[:, [0, -1]].abs().max()) < 1e-12


def test_helmholtz_gives_the_same_functions_on_any_grid():
    coarse, fine = (generate("helmholtz", 2, grid) for grid in [(17, 21), (49, 41)])
    assert error(coarse.inputs, fine.inputs[..., ::3, ::2]) < 1e-6
    assert error(coarse.targets, fine.targets[..., ::3, ::2]) < 1e-6
    assert error(Helmholtz().solve(fine.inputs.double()), fine.targets) < 1e-4


def test_helmholtz_refuses_a_tone_that_its_sines_cannot_hold():
    with pytest.raises(ValueError, match=r"omega=40 needs terms=\d\d"):
        generate("helmholtz", 1, (16, 16), omega=40)
    with pytest.raises(ValueError, match="terms"):
        generate("helmholtz", 1, (16, 16), terms=10**6)
    with pytest.raises(ValueError, match="22 points"):
        Helmholtz().solve(torch.ones(1, 1, 16, 16).double())
