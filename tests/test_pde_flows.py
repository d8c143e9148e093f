"""Burgers and Navier-Stokes, against exact solutions, another integrator and their invariants."""

import numpy as np
import pytest
import torch
from scipy.integrate import solve_ivp
from scipy.special import softmax
from truths import error

from cafno_utils.data.generate import generate, generate_trajectories
from cafno_utils.data.pdes.burgers import Burgers
from cafno_utils.data.pdes.navier_stokes import NavierStokes
from cafno_utils.data.pdes.stepping import etdrk4


def cole_hopf(u0, nu, t=1.0, fine=8192):
    """Hopf's integral by quadrature, which unlike its Fourier form is stable at small ν."""
    n = len(u0)
    k = np.r_[np.inf, 1 : n // 2 + 1]
    potential = np.fft.irfft(np.fft.rfft(u0.double().numpy()) / k * -1j, fine) * fine / n
    y = np.arange(-fine, 2 * fine) * 2 * np.pi / fine
    d = np.arange(n)[:, None] * 2 * np.pi / n - y
    return (softmax(-(np.tile(potential, 3) + d**2 / (2 * t)) / (2 * nu), axis=1) * d / t).sum(1)


def derivatives(n):
    k = 2j * np.pi * np.fft.fftfreq(n, 1 / n)
    laplacian = (k[:, None] ** 2 + k**2).real
    return k[:, None], k, laplacian, 1 / np.where(laplacian < 0, laplacian, np.inf)


@pytest.mark.parametrize(("n", "nu"), [(16, 0.1), (85, 0.1), (256, 0.1), (128, 0.01), (64, 0.003)])
def test_burgers_against_cole_hopf(n, nu):
    data = generate("burgers", 3, n, nu=nu)
    for u0, u in zip(data.inputs[:, 0], data.targets[:, 0], strict=True):
        assert error(u, cole_hopf(u0, nu)) < 1e-4


def test_burgers_feels_modes_that_its_first_grids_cannot_hold():
    data = generate("burgers", 1, 256, band=(90, 100), rms=5, T=0.01)
    assert error(data.targets[0, 0], cole_hopf(data.inputs[0, 0], 0.1, 0.01)) < 1e-4


def test_burgers_has_the_published_statistics():
    data = generate("burgers", 2048, 256)
    assert float(data.inputs.std()) == pytest.approx(0.589, abs=0.015)
    assert float(data.targets.std()) == pytest.approx(0.488, abs=0.015)
    assert generate("burgers", 16, 64, length=1).targets.std() < 0.02


def test_default_amplitudes_are_those_of_the_published_covariances():
    k = 2 * np.pi * np.arange(-127, 128)
    k2 = k**2 + k[:, None] ** 2
    assert Burgers.rms**2 == pytest.approx((625 / (k[k != 0] ** 2 + 25) ** 2).sum(), rel=1e-4)
    assert NavierStokes.rms**2 == pytest.approx((686 / (k2[k2 > 0] + 49) ** 2.5).sum(), rel=1e-4)


def test_burgers_keeps_its_mean_and_loses_energy_and_height():
    u0 = generate("burgers", 4, 128).inputs.double() + 0.3
    u = Burgers().evolve(u0, torch.arange(1, 9) / 8)
    assert (u.mean(-1) - u0.mean(-1)).abs().max() < 1e-10
    assert (u.square().sum(-1).diff(dim=0) < 0).all()
    assert (u.amax(-1) <= u0.amax(-1)).all()


def test_burgers_converges_at_fourth_order_in_time_and_spectrally_in_space():
    u0 = generate("burgers", 1, 256, cutoff=3).inputs.double()
    u0 -= u0.mean()
    truth = cole_hopf(u0[0, 0], 0.1)

    def miss(size, steps):
        return error(Burgers().march(u0, size, steps).flatten(), truth)

    assert np.log2(miss(256, 16) / miss(256, 32)) == pytest.approx(4, abs=0.4)
    orders = -np.diff(np.log2([miss(size, 256) for size in (16, 32, 64)]))
    assert orders[1] > 1.5 * orders[0] > 4  # no fixed order: it grows with the grid


def test_a_solution_that_has_decayed_away_is_not_called_unresolved():
    assert generate("burgers", 1, 32, nu=100).targets.abs().max() < 1e-12


def test_etdrk4_is_exact_for_constant_forcing_however_stiff():
    L = -torch.tensor([0, 1e-9, 1e-3, 1, 2, 1e6], dtype=torch.float64)
    u = etdrk4(L, torch.ones_like, 1.0)(torch.ones(6, dtype=torch.complex128))
    assert torch.allclose(u.real, L.exp() + (L.expm1() / L).nan_to_num(1), rtol=1e-10)


def test_taylor_green_vortex_decays_exactly():
    x = torch.arange(32, dtype=torch.float64) * 2 * torch.pi / 32
    v0 = torch.stack([x.sin()[:, None] * x.cos(), -x.cos()[:, None] * x.sin()])[None]
    w0 = 4 * torch.pi * (x.sin()[:, None] * x.sin())[None, None]
    decay = np.exp(-8 * np.pi**2 * 0.01)
    assert error(NavierStokes(nu=0.01, forcing=0).solve(w0), decay * w0) < 1e-10
    flow = NavierStokes(nu=0.01, forcing=0, variables="velocity")
    assert error(flow.solve(v0), decay * v0) < 1e-10


def test_forcing_spins_up_a_fluid_at_rest():
    x = torch.arange(16, dtype=torch.float64) * 2 * torch.pi / 16
    f, rate = 0.1 * ((x + x[:, None]).sin() + (x + x[:, None]).cos()), 8e-3 * np.pi**2
    w = NavierStokes().solve(0 * f[None, None])
    assert error(w[0, 0], f * (1 - np.exp(-rate)) / rate) < 1e-10


@pytest.mark.parametrize("options", [{}, {"rms": 2.0}, {"shear": 0.3}])
def test_navier_stokes_against_scipy_on_the_convective_form(options):
    # Advection vanishes in both exact solutions above, so this is what checks its sign and size.
    data, n = generate("navier_stokes", 1, (96, 96), cutoff=8, **options), 96
    dx, dy, laplacian, inverse = derivatives(n)
    s = np.add.outer(np.arange(n), np.arange(n)) * 2 * np.pi / n

    def tendency(_, w):
        w = np.fft.fft2(w.reshape(n, n))
        psi = -inverse * w
        u, v, wx, wy, diffusion = np.fft.ifft2(
            [dy * psi, -dx * psi, dx * w, dy * w, laplacian * w]
        ).real
        return (1e-3 * diffusion - u * wx - v * wy + 0.1 * (np.sin(s) + np.cos(s))).ravel()

    truth = solve_ivp(tendency, (0, 1), data.inputs.flatten().double(), rtol=1e-6, atol=1e-8).y
    assert error(data.targets.flatten(), truth[:, -1]) < 2e-4


def test_navier_stokes_is_fourth_order_in_time():
    w0 = generate("navier_stokes", 1, (32, 32), cutoff=4).inputs.double() * 5
    w = [NavierStokes().march(w0, 32, steps) for steps in (8, 16, 256)]
    assert np.log2(error(w[0], w[2]) / error(w[1], w[2])) == pytest.approx(4, abs=0.3)


def test_inviscid_flow_conserves_circulation_energy_and_enstrophy():
    flow = generate_trajectories("navier_stokes", 2, (64, 64), nu=0, forcing=0, cutoff=4, rms=1)
    power = abs(np.fft.fft2(flow.states[:, :, 0].double().numpy())) ** 2
    for invariant in (power.sum((2, 3)), (power * derivatives(64)[3]).sum((2, 3))):
        assert np.allclose(invariant, invariant[:, :1], rtol=1e-5)
    assert flow.states.mean((3, 4)).abs().max() < 1e-6
    assert error(flow.states[:, -1], flow.states[:, 0]) > 0.1


def test_velocity_is_divergence_free_and_its_curl_is_the_vorticity():
    w = generate("navier_stokes", 2, (64, 64), shear=0.1)
    v = generate("navier_stokes", 2, (64, 64), shear=0.1, variables="velocity")
    dx, dy, *_ = derivatives(64)
    for velocity, vorticity in [(v.inputs, w.inputs), (v.targets, w.targets)]:
        vx, vy = np.fft.fft2(velocity.double().numpy()).swapaxes(0, 1)
        assert abs(np.fft.ifft2(dx * vx + dy * vy)).max() < 1e-4
        assert error(np.fft.ifft2(dx * vy - dy * vx).real, vorticity[:, 0]) < 1e-4


def test_shear_is_two_opposite_streams():
    v = generate("navier_stokes", 1, (8, 64), shear=0.5, rms=1e-9, T=0.01, variables="velocity")
    profile = 0.5 * torch.tanh(3 * torch.sin(torch.arange(64) * 2 * torch.pi / 64))
    assert torch.allclose(v.inputs[0, 0], profile, atol=1e-5)
    assert v.inputs[0, 1].abs().max() < 1e-6
