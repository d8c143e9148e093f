"""A model of the scheme auto on other grids, and data that repeat their endpoint."""

import math

import numpy as np
import pytest
import torch
from operators import interpolated, rod, smooth
from torch.testing import assert_close

import cafno_utils as ca
from cafno_utils.model.axis import Axis
from cafno_utils.spectral.boundaries import wall_gap

QUICK = {"epochs": 15, "width": 16, "progress": False}


def error(prediction, data):
    return ca.relative_l2(prediction, data.targets)


@pytest.mark.parametrize("centres, points, finer", [(False, 33, 257), (True, 32, 256)])
def test_between_walls_a_finer_grid_is_as_good_as_interpolation(centres, points, finer):
    model = ca.fit(rod(400, points, centres), **QUICK).model
    coarse, fine = (rod(50, n, centres, seed=1) for n in (points, finer))
    by_spline = interpolated(model(coarse.inputs), finer, "centres" if centres else "ends")
    assert error(model(fine.inputs), fine) < 1.1 * error(by_spline, fine) < 0.02


def test_a_forced_flow_is_as_good_on_a_finer_grid():
    flow = {"problem": "navier_stokes", "T": 5, "cutoff": 7}
    model = ca.fit(ca.generate(n=60, grid=(16, 16), **flow), **QUICK).model
    coarse, fine = (ca.generate(n=10, grid=(n, n), seed=1, **flow) for n in (16, 32))
    assert error(model(fine.inputs), fine) < 1.1 * error(model(coarse.inputs), coarse)


def test_without_interpolation_the_network_itself_sees_the_finer_grid():
    v = smooth(100, (16,), alpha=0).float()
    model = ca.fit(ca.Pairs(v, v.tanh()), without=["interpolation", "ridge"], **QUICK).model
    fine = smooth(10, (64,), alpha=0).float()
    assert ca.relative_l2(model(fine), fine.tanh()) < 0.6  # 16 points hold a quarter of its energy


@pytest.mark.parametrize("gaps", [(0, 0), (0.5, 0.5), (1, 1), (0, 1)])
@pytest.mark.parametrize("wave", [torch.sin, torch.cos], ids=["fixed value", "fixed slope"])
def test_the_walls_are_found_and_fields_pass_between_grids(gaps, wave):
    def fields(n):
        x = (torch.arange(n).double() + gaps[0]) / (n - 1 + sum(gaps))
        weights = torch.randn(20, 1, 2, generator=torch.Generator().manual_seed(0)).double()
        return weights @ wave(math.pi * torch.arange(1, 3)[:, None] * x)

    data = ca.Pairs(smooth(20, (40,), alpha=0), fields(40))
    assert (wall_gap(data, 0, far=False), wall_gap(data, 0, far=True)) == gaps
    axis = Axis(40, periodic=False, gaps=gaps)
    for n in (27, 100):
        assert_close(axis.from_training_grid(fields(40), 2, n), fields(n), atol=5e-3, rtol=0)
        assert_close(axis.to_training_grid(fields(n), 2), fields(40), atol=5e-3, rtol=0)


def closed(fields):
    return torch.cat([fields, fields[..., :1]], -1)


@pytest.mark.parametrize("scheme", ["auto", "ridge"])
@pytest.mark.parametrize("grid", [(64,), (12, 16)])
def test_a_repeated_endpoint_is_dropped_and_restored(scheme, grid, tmp_path):
    data = ca.generate("heat", 100, grid)
    repeated = ca.Pairs(closed(data.inputs), closed(data.targets))
    ca.save_model(ca.fit(repeated, None, scheme, **QUICK | {"epochs": 1}).model, tmp_path / "m")
    model = ca.load_model(tmp_path / "m")
    plain = ca.fit(data, scheme="ridge").model
    for size in (grid, tuple(2 * n for n in grid)):
        test = ca.generate("heat", 5, size, seed=1, band=(1, 4))
        assert error(model(test.inputs), test) < 1e-6
        for m in (model, plain):
            assert ca.relative_l2(m(closed(test.inputs)), closed(test.targets)) < 1e-6


@pytest.mark.parametrize("options", ["--stride 2", "--stride 3", "--stride 2 --drop-endpoint x"])
def test_predict_remembers_the_stride_and_the_endpoint(cafno, options):
    data = ca.generate("heat", 200, 128, band=(1, 4))
    np.savez("heat.npz", x=closed(data.inputs)[:, 0], y=closed(data.targets)[:, 0])
    trained = cafno(f"fit heat.npz --out m --epochs 10 --width 8 {options}")["test_relative_l2"]
    facts = cafno("predict m heat.npz --targets y --out u.npy")
    # A stride of 3 stops two points short of the end, and those must be extrapolated.
    slack = 1e-3 if options == "--stride 3" else 1e-6
    assert facts["shape"] == [200, 1, 129] and facts["relative_l2"] < 3 * trained + slack


def test_a_stride_that_breaks_the_period_is_refused(cafno):
    data = ca.generate("heat", 50, 64)
    np.savez("heat.npz", x=data.inputs, y=data.targets)
    cafno("fit heat.npz --out m --scheme ridge")
    assert "does not divide" in cafno("predict m heat.npz --out u.npy --stride 3", fails=True)


@pytest.mark.parametrize("points", [64, 65])
def test_walls_that_show_only_in_the_mean_field(points):
    """The targets fall from 105 to 100, and what varies about that is periodic."""

    def pairs(n, seed, points):
        x, k = torch.linspace(0, 1, points), torch.arange(1, 4)[:, None]
        waves = (2 * torch.pi * k * x).sin()
        a = torch.randn(n, 3, generator=torch.Generator().manual_seed(seed))
        return ca.Pairs(a @ waves, 105 - 5 * x + a @ (waves / k**2))

    model = ca.fit(pairs(100, 0, points), epochs=10, width=8, progress=False).model
    for test in (pairs(20, 1, points), pairs(20, 1, 2 * points - 1)):
        assert (ca.predict(model, test.inputs) - test.targets).abs().max() < 1
