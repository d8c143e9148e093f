"""The linear problems, against closed forms, dense matrix exponentials and a direct solve."""

import numpy as np
import pytest
import scipy.sparse as sp
import torch
from scipy.linalg import expm
from scipy.sparse.linalg import splu
from truths import error

from cafno_utils.data.generate import generate, generate_trajectories
from cafno_utils.data.pdes.advection_diffusion import AdvectionDiffusion
from cafno_utils.data.pdes.anisotropic_diffusion import AnisotropicDiffusion
from cafno_utils.data.pdes.heat import Heat
from cafno_utils.data.pdes.variable_wave import VariableWave

GRIDS = [(64,), (33, 32), (8, 9, 10)]


def wavenumbers(grid):
    return np.stack(
        np.meshgrid(*(2 * np.pi * np.fft.fftfreq(n, 1 / n) for n in grid), indexing="ij")
    )


def multiply(u, multiplier):
    axes = range(-multiplier.ndim, 0)
    return np.fft.ifftn(np.fft.fftn(u.double().numpy(), axes=axes) * multiplier, axes=axes).real


def sine(n):
    return torch.sin(2 * torch.pi * torch.arange(n, dtype=torch.float64) / n)[None, None]


@pytest.mark.parametrize("grid", GRIDS)
def test_defaults_are_the_exact_multipliers(grid):
    k = wavenumbers(grid)
    k2 = (k**2).sum(0)
    drift = np.tensordot([1, 0.6, 0.3][: len(grid)], k, 1)
    multipliers = {
        "heat": np.exp(-0.01 * 0.05 * k2),
        "poisson": 1 / np.where(k2 > 0, k2, np.inf),
        "advection_diffusion": np.exp(-0.1 * (1j * drift + 0.01 * k2)),
    }
    for problem, multiplier in multipliers.items():
        data = generate(problem, 3, grid)
        assert error(data.targets, multiply(data.inputs, multiplier)) < 1e-6, problem
    data, omega = generate("wave", 3, grid), np.sqrt(k2) + 1e-30
    u0, v0 = data.inputs.split(1, 1)
    truth = multiply(u0, np.cos(0.2 * omega)) + multiply(v0, np.sin(0.2 * omega) / omega)
    assert error(data.targets, truth) < 1e-6


@pytest.mark.parametrize("grid", GRIDS[1:])
@pytest.mark.parametrize("angle", [0, 30, -45, 90])
def test_anisotropic_diffusion_is_its_tensor(grid, angle):
    e = np.array([np.cos(np.radians(angle)), np.sin(np.radians(angle)), 0])[: len(grid)]
    D = 0.01 * np.eye(len(grid)) + 0.09 * np.outer(e, e)
    k = wavenumbers(grid)
    data = generate("anisotropic_diffusion", 2, grid, nu=0.1, ratio=10, angle=angle)
    decay = np.exp(-0.05 * np.einsum("i...,ij,j...->...", k, D, k))
    assert error(data.targets, multiply(data.inputs, decay)) < 1e-6


def test_diffusion_is_strong_along_the_angle():
    x = torch.arange(16, dtype=torch.float64) * 2 * torch.pi / 16
    along, across = torch.stack([(x[:, None] + x).sin(), (x[:, None] - x).sin()])[:, None, None]
    problem = AnisotropicDiffusion(nu=1, ratio=1e12, angle=45, T=1)
    assert problem.solve(along).abs().max() < 1e-12
    assert error(problem.solve(across), across) < 1e-9


def test_advection_alone_is_a_shift():
    u0 = generate("heat", 2, (20, 20)).inputs.double()
    u = AdvectionDiffusion(velocity=(1, -0.5), nu=0, T=0.1).solve(u0)
    assert error(u, u0.roll((2, -1), (2, 3))) < 1e-6


@pytest.mark.parametrize("grid", GRIDS)
def test_wave_conserves_energy(grid):
    states = generate_trajectories("wave", 2, grid, frames=5, c=0.7).states
    gradient = multiply(states[:, :, 0], np.sqrt((wavenumbers(grid) ** 2).sum(0)))
    energy = (states[:, :, 1].numpy() ** 2 + 0.7**2 * gradient**2).reshape(2, 6, -1).sum(2)
    assert np.allclose(energy, energy[:, :1], rtol=1e-5)


@pytest.mark.parametrize(
    ("method", "amplitude"),
    [("exact", 0.673825), ("crank_nicolson", 0.674039), ("as_written", 0.820999)],
)
def test_crank_nicolson_and_its_misprint(method, amplitude):
    u = Heat(nu=0.01, T=1, steps=100, method=method).solve(sine(64))
    assert float(u.max()) == pytest.approx(amplitude, abs=1e-6)


@pytest.mark.parametrize("grid", [(32,), (12, 9)])
def test_crank_nicolson_is_the_implicit_solve(grid):
    data = generate("heat", 1, grid, method="crank_nicolson", steps=10, source=5)
    second = [sp.diags([1.0, 1, -2, 1, 1], [1 - n, -1, 0, 1, n - 1], (n, n)) * n**2 for n in grid]
    laplacian = second[0] if len(grid) == 1 else sp.kronsum(second[1], second[0])
    u, f = data.inputs[0].flatten(1).double().numpy()
    dt, one = 0.005, sp.eye(len(u))
    implicit = splu((one - 0.01 * dt / 2 * laplacian).tocsc())
    for _ in range(10):
        u = implicit.solve((one + 0.01 * dt / 2 * laplacian) @ u + dt * f)
    assert error(data.targets.flatten(), u) < 1e-6


def test_crank_nicolson_is_second_order_in_space_and_in_time():
    def miss(n, steps):
        u = Heat(nu=0.05, T=1, steps=steps, method="crank_nicolson").solve(sine(n))
        return error(u, np.exp(-0.05 * 4 * np.pi**2) * sine(n))

    assert np.log2(miss(32, 4096) / miss(64, 4096)) == pytest.approx(2, abs=0.05)
    assert np.log2(miss(4096, 8) / miss(4096, 16)) == pytest.approx(2, abs=0.05)


def test_heat_with_a_source_settles_and_gains_its_mean():
    f = sine(32) + 0.5
    u = Heat(nu=1, T=3, source=1).solve(torch.cat([sine(32), f], 1))
    assert error(u, sine(32) / (4 * np.pi**2) + 0.5 * 3) < 1e-12


@pytest.mark.parametrize("grid", [(32,), (17, 16), (8, 8, 8)])
def test_a_uniform_medium_is_the_plain_wave(grid):
    data = generate("variable_wave", 2, grid, contrast=0, cutoff=2)
    assert error(data.targets, generate("wave", 2, grid, cutoff=2).targets) < 1e-4


def test_variable_wave_against_a_matrix_exponential():
    n = 192
    data = generate("variable_wave", 2, n, contrast=0.2, cutoff=15)
    laplacian = multiply(torch.eye(n), -(wavenumbers([n])[0] ** 2))
    for (u0, v0, c), target in zip(data.inputs.double().numpy(), data.targets, strict=True):
        A = np.block([[0 * laplacian, np.eye(n)], [c[:, None] ** 2 * laplacian, 0 * laplacian]])
        assert error(target[0], (expm(0.2 * A) @ np.r_[u0, v0])[:n]) < 1e-3


def test_variable_wave_conserves_energy_in_2d():
    waves = generate_trajectories("variable_wave", 2, (64, 64), frames=4)
    u, v = waves.states.unbind(2)
    gradient = multiply(u, np.sqrt((wavenumbers((64, 64)) ** 2).sum(0)))
    energy = ((v / waves.fixed).numpy() ** 2 + gradient**2).sum((2, 3))
    assert np.allclose(energy, energy[:, :1], rtol=1e-4)
    assert waves.fixed.std() > 0.05


def test_a_faster_medium_is_a_later_time():
    state = generate("wave", 1, 32, cutoff=4).inputs.double()
    inputs = torch.cat([state, torch.full_like(state[:, :1], 3)], 1)
    truth = generate("wave", 1, 32, cutoff=4, c=3).targets
    assert error(VariableWave().solve(inputs), truth) < 1e-3
