import pytest
import torch
from pytest import approx
from torch.testing import assert_close
from truths import at_dc, white

import cafno_utils as ca
from cafno_utils.spectral.hessian import curvature, descend, gradient, hessian
from cafno_utils.spectral.regularisation import algorithm_1
from cafno_utils.spectral.ridge import RidgeError


def noisy(n, seed):
    v = white(n, 3, (6,), seed) + 1
    return ca.Pairs(v, v[:, :2].roll(1, -1) + white(n, 2, (6,), seed + 10))


def test_the_printed_gradient_is_half_of_autograds():
    torch.manual_seed(0)
    X, Y, C = (torch.randn(shape, dtype=torch.cdouble) for shape in ((9, 3), (9, 2), (2, 3)))
    C.requires_grad_()
    ((X @ C.mH - Y).abs().square().sum() + 0.3 * C.abs().square().sum()).backward()
    assert_close(C.grad, 2 * gradient(X, Y, C.mH, 0.3).mH)


@pytest.mark.parametrize(
    ("lam", "kappa", "rate", "steps", "minimiser"),
    [
        (0, 100, 0.980198, 691, (1, 1)),
        (0.01, 50.5, 0.961165, 349, (0.9901, 0.5)),
        (1, 1.9802, 0.328904, 13, (0.5, 0.0099)),
    ],
)
def test_descent_contracts_at_the_proved_rate(lam, kappa, rate, steps, minimiser):
    X = torch.tensor([[1, 0], [0, 0.1]], dtype=torch.float64)
    Y = X.sum(1, keepdim=True)
    best = ca.ridge(ca.analyze(at_dc(X, Y), standardize=False), lam)[0].mH.real
    distance = (descend(X, Y, lam, 700) - best).norm(dim=(1, 2))
    assert torch.linalg.cond(hessian(X, lam)) == approx(kappa, rel=1e-5)
    assert distance[5] / distance[4] == approx(rate, abs=1e-6)
    assert (distance > 1e-6 * distance[0]).sum() == steps
    assert best.flatten().tolist() == approx(minimiser, abs=1e-4)


def test_eq_3_against_autograd():
    train, val = noisy(12, 0), noisy(9, 1)
    spectrum = ca.analyze(train, standardize=False)
    (X, Y), (X_val, Y_val) = (spectrum.matrices(d.inputs, d.targets) for d in (train, val))
    alpha = torch.linspace(-2, 2, 4, dtype=torch.float64, requires_grad=True)
    B = torch.linalg.solve(X.mH @ X + alpha.exp()[:, None, None] * torch.eye(3), X.mH @ Y)
    loss = (X_val @ B - Y_val).abs().square().sum((1, 2))
    error, lam = RidgeError(spectrum, val), alpha.detach().exp()[:, None]
    assert_close(error(lam)[:, 0], loss)
    assert_close(error.slope(lam)[:, 0], torch.autograd.grad(loss.sum(), alpha)[0])


@pytest.mark.parametrize("leave_one_out", [False, True])
def test_slopes_against_finite_differences(leave_one_out):
    train = noisy(12, 0)
    error = RidgeError(ca.analyze(train), train if leave_one_out else noisy(9, 1), leave_one_out)
    lam = torch.tensor([[0.1, 3.0]], dtype=torch.float64).expand(4, 2)
    difference = (error(lam * 1.00001) - error(lam / 1.00001)) / 2e-5
    assert_close(error.slope(lam), difference, rtol=1e-4, atol=1e-8)


@pytest.mark.parametrize("centre", [False, True])
def test_leave_one_out_against_refitting(centre):
    data, lam, total = noisy(10, 0), 0.7, 0
    for i in range(10):
        others = ca.analyze(data[torch.arange(10) != i], standardize=False, centre=centre)
        X, Y = others.matrices(data[i].inputs, data[i].targets)
        total += (X @ ca.ridge(others, lam).mH - Y).abs().square().sum((1, 2))
    error = RidgeError(ca.analyze(data, standardize=False, centre=centre), data, True)
    assert_close(error(torch.full((4, 1), lam, dtype=torch.float64))[:, 0], total)


def scalar_problem(c):
    """X = c, Y = 2c against X_val = c, Y_val = 1.6c. A row of zeros makes up two samples."""
    spectrum = ca.analyze(at_dc([[c], [0]], [2 * c, 0]), standardize=False)
    return spectrum, at_dc([[c]], [1.6 * c])


def test_algorithm_1_starts_as_published():
    error, one = RidgeError(*scalar_problem(1)), torch.ones(1, 1, dtype=torch.float64)
    assert (error(one).item(), error.slope(one).item()) == approx((0.36, 0.6))


@pytest.mark.parametrize(
    ("c", "end", "factor"), [(1, 0.25, 1.001), (1 / 64, 4096, 1.001), (8, 1e-21, 3)]
)
def test_algorithm_1_depends_on_scale_and_the_search_does_not(c, end, factor):
    spectrum, val = scalar_problem(c)
    assert 1 / factor < ca.learn_lambda(spectrum, val, as_written=True) / c**2 / end < factor
    assert ca.learn_lambda(spectrum, val).item() / c**2 == approx(0.25, rel=1e-3)


def test_the_search_finds_the_lower_of_two_minima():
    spectrum = ca.analyze(at_dc([[1, 0], [0, 0.01]], [1, 0.01]), standardize=False)
    val = at_dc(torch.eye(2), [0.5, 0.9])
    error = RidgeError(spectrum, val)
    written, best = algorithm_1(error)[-1], ca.learn_lambda(spectrum, val)
    assert (written.item(), error(written[:, None]).item()) == approx((1, 0.81), abs=2e-3)
    assert (best.item(), error(best[:, None]).item()) == approx((1.1e-5, 0.25), rel=0.02)


def test_the_leave_one_out_optimum():
    data = at_dc([[1]] * 4, [0, 1, 2, 3])
    spectrum = ca.analyze(data, standardize=False)
    lam = ca.learn_lambda(spectrum, data, leave_one_out=True)
    assert lam.item() == approx(10 / 11, rel=1e-3)
    assert ca.ridge(spectrum, lam).real.item() == approx(11 / 9, rel=1e-4)
    assert RidgeError(spectrum, data, True)(lam[:, None]).item() == approx(360 / 43)


@pytest.mark.parametrize("scale", [1e-6, 1e3])
def test_the_recommended_fit_ignores_scale(scale):
    def fitted(c):
        data = ca.Pairs(c * noisy(20, 0).inputs, c * noisy(20, 0).targets)
        spectrum = ca.analyze(data)
        return ca.ridge(spectrum, ca.learn_lambda(spectrum, data, leave_one_out=True))

    assert_close(fitted(scale), fitted(1))


def test_fewer_samples_than_channels_is_not_interpolated():
    data = ca.Pairs(white(4, 6, (8,)), white(4, 1, (8,), seed=1))
    spectrum = ca.analyze(data)
    lam = ca.learn_lambda(spectrum, data, leave_one_out=True)
    assert (
        (spectrum.rank == 3).all() and (lam > 0).all() and ca.ridge(spectrum, lam).isfinite().all()
    )


def test_curvature_finds_a_quadratics_eigenvalues():
    X, x = white(20, 6, ()), torch.ones(6, dtype=torch.float64, requires_grad=True)
    values, shares = curvature((X @ x).square().sum() / 2, [x])
    assert_close(values, torch.linalg.eigvalsh(hessian(X)))
    assert shares.sum() == approx(1)
