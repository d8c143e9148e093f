"""Darcy flow, against a manufactured solution, a series and a direct sparse solve."""

import numpy as np
import pytest
import scipy.sparse as sp
import torch
from scipy.sparse.linalg import spsolve

from cafno_utils.data.fields import Draws
from cafno_utils.data.generate import generate
from cafno_utils.data.pdes.darcy import Darcy, solve_darcy


def direct(a):
    """The five-point scheme, assembled one node at a time."""
    nx, ny = a.shape
    A, b = sp.lil_matrix(sp.eye(nx * ny)), np.zeros(nx * ny)
    for i in range(1, nx - 1):
        for j in range(1, ny - 1):
            row = i * ny + j
            A[row, row], b[row] = 0, 1
            for p, q, n in [(i - 1, j, nx), (i + 1, j, nx), (i, j - 1, ny), (i, j + 1, ny)]:
                conductance = (a[i, j] + a[p, q]) / 2 * (n - 1) ** 2
                A[row, row] += conductance
                A[row, p * ny + q] = -conductance
    return spsolve(A.tocsc(), b).reshape(nx, ny)


@pytest.mark.parametrize(("grid", "high"), [((33, 32), 12), ((16, 41), 3e4), ((4, 4), 0.1)])
def test_against_a_direct_solve(grid, high):
    data = generate("darcy", 2, grid, solve_grid=4, high=high)
    for a, u in zip(data.inputs[:, 0].double().numpy(), data.targets[:, 0], strict=True):
        truth = direct(a)
        assert np.linalg.norm(u.numpy() - truth) < 1e-5 * np.linalg.norm(truth)


def test_a_manufactured_solution_converges_at_second_order():
    def miss(n):
        z = torch.linspace(0, 1, n, dtype=torch.float64)
        x, y = z[:, None], z
        a, u = torch.exp(x - y), torch.sin(torch.pi * x) * y * (1 - y)
        ux = torch.pi * torch.cos(torch.pi * x) * y * (1 - y)
        uy, uyy = torch.sin(torch.pi * x) * (1 - 2 * y), -2 * torch.sin(torch.pi * x)
        f = -a * (ux - uy - torch.pi**2 * u + uyy)
        return float((solve_darcy(a[None], f[1:-1, 1:-1])[0] - u).abs().max())

    orders = -np.diff(np.log2([miss(n) for n in (17, 33, 65)]))
    assert orders == pytest.approx([2, 2], abs=0.05)


def test_a_uniform_medium_gives_the_series_solution():
    m = np.arange(1, 400, 2)
    term = np.sin(m * np.pi / 2) / m
    centre = 16 / np.pi**4 * (np.outer(term, term) / (m**2 + m[:, None] ** 2)).sum()
    u = generate("darcy", 1, (17, 17), high=2, low=2).targets[0, 0]
    assert float(u[8, 8]) == pytest.approx(centre / 2, rel=1e-4)


def test_what_flows_out_is_what_the_source_put_in():
    a = Darcy().draw(Draws(0, range(2)), (41, 41))[:, 0]
    u, outflow = solve_darcy(a), 0
    for turn in range(4):
        side_a, side_u = a.rot90(turn, (1, 2)), u.rot90(turn, (1, 2))
        outflow += ((side_a[:, 0] + side_a[:, 1]) / 2 * side_u[:, 1]).sum(1)
    assert outflow.tolist() == pytest.approx([(39 / 40) ** 2] * 2, rel=1e-6)


def test_85_points_are_solved_at_169():
    coarse, fine = generate("darcy", 2, (85, 85)), generate("darcy", 2, (169, 169))
    assert torch.equal(coarse.inputs, fine.inputs[..., ::2, ::2])
    assert torch.equal(coarse.targets, fine.targets[..., ::2, ::2])
    assert coarse.inputs.unique().tolist() == [3, 12]
    u = coarse.targets
    assert (u[..., 1:-1, 1:-1] > 0).all()
    assert not u[..., [0, -1], :].any() and not u[..., [0, -1]].any()


def test_the_medium_has_the_published_covariance():
    # Signs of Gaussians with correlation ρ have the mean product (2/π) arcsin ρ.
    signs = Darcy(cutoff=8).draw(Draws(0, range(4000)), (5, 5)).flatten(1).sub(7.5).sign()
    j = np.arange(17)
    basis = np.cos(np.pi * np.outer(np.linspace(0, 1, 5), j)) * np.where(j > 0, 2**0.5, 1)
    power = (np.pi**2 * (j**2 + j[:, None] ** 2) + 9).ravel() ** -2.0
    basis = np.kron(basis, basis)[:, 1:] * np.sqrt(power[1:])
    basis /= np.linalg.norm(basis, axis=1, keepdims=True)
    expected = 2 / np.pi * np.arcsin((basis @ basis.T).clip(-1, 1))
    assert abs((signs.T @ signs / 4000).numpy() - expected).max() < 0.06
