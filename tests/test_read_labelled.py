"""NetCDF, Zarr and xarray's objects: read by their dimensions' names, and written with them."""

import os
import sys

import netCDF4
import numpy as np
import pandas as pd
import pytest
import torch
import xarray as xr
from test_read_layouts import check, random, small_reads  # noqa: F401

import cafno_utils as ca

STEP = {"input_time": 0, "target_time": 1, "slide": 1}
OPTIONS = "--input-time 0 --target-time 1 --slide 1"
SAVERS = {
    "3.nc": lambda data, path, **o: data.to_netcdf(path, format="NETCDF3_CLASSIC", **o),
    "4.nc": lambda data, path, **o: data.to_netcdf(path, **o),
    "2.zarr": lambda data, path, **o: data.to_zarr(path, zarr_format=2, **o),
    "3.zarr": lambda data, path, **o: data.to_zarr(path, consolidated=False, **o),
    "no suffix": lambda data, path, **o: data.to_zarr(path, consolidated=False, **o),
}


def climate(u, dims=("time", "lat", "lon"), name="sst"):
    sizes = dict(zip(dims, u.shape, strict=True))
    coords = {
        "time": pd.date_range("2000-01-01", periods=sizes.get("time", 1)),
        "lat": np.linspace(60, -60, sizes.get("lat", 1)),
        "lon": np.linspace(0, 360, sizes.get("lon", 1), endpoint=False),
    }
    coords = {dim: points for dim, points in coords.items() if dim in dims}
    return xr.Dataset({name: (dims, u, {"units": "K"})}, coords)


def steps(u):
    """The pairs of runs (n, t, c, *grid), by plain indexing."""
    return (side.reshape(-1, *u.shape[2:]) for side in (u[:, :-1], u[:, 1:]))


@pytest.mark.parametrize("name", [*SAVERS, "Dataset", "DataArray"])
def test_every_labelled_format_gives_the_plain_pairs(tmp_path, name):
    u = random(3, 5, 2, 6, 8)
    data = climate(u, ("member", "time", "level", "lat", "lon"))
    if name in SAVERS:
        SAVERS[name](data, place := tmp_path / name)
    else:
        place = data if name == "Dataset" else data.sst
    check(place, *steps(u), **STEP)


def test_dimensions_in_any_order_and_fields_that_lack_some(tmp_path):
    u, depth, rate = random(3, 4, 6, 8), random(8, 6), random(3)
    data = climate(u.transpose(2, 3, 1, 0), ("lat", "lon", "time", "run"))
    data = data.assign(depth=(("lon", "lat"), depth), rate=("run", rate))
    data.to_netcdf(tmp_path / "a.nc")
    x, y = steps(u[:, :, None])
    fixed = np.broadcast_arrays(x, depth.T, rate.repeat(3)[:, None, None, None])
    options = {"inputs": "sst,depth,rate", "targets": "sst"}
    check(tmp_path / "a.nc", np.concatenate(fixed, 1), y, **options, **STEP)


@pytest.mark.parametrize("form", ["NETCDF3_CLASSIC", "NETCDF4"])
def test_packed_values_land_and_an_odd_calendar(tmp_path, form):
    u = 290 + random(3, 4, 6, 8).round(2)
    land = np.broadcast_to(random(6, 8) > 0.5, u.shape)
    with netCDF4.Dataset(tmp_path / "sea.nc", "w", format=form) as file:
        for dim, n in zip(("realization", "T", "j", "i"), u.shape, strict=True):
            file.createDimension(dim, n)
        file.createVariable("T", "f8", "T").setncatts({"units": "months since 1960-01-01"})
        sst = file.createVariable("sst", "i2", tuple(file.dimensions), fill_value=-32767)
        sst.setncatts({"scale_factor": 0.01, "add_offset": 290.0})
        sst[:] = np.ma.array(u, mask=land)
    data = ca.load(tmp_path / "sea.nc", **STEP)
    expected, _ = steps(np.where(land, np.nan, u)[:, :, None])
    np.testing.assert_allclose(data.inputs, expected, atol=1e-4)


@pytest.mark.parametrize("name", SAVERS)
def test_clouds_that_move_are_missing_points(tmp_path, name):
    u = random(3, 4, 6, 8)
    u[u > 1] = np.nan
    data = climate(u, ("member", "time", "lat", "lon"))
    SAVERS[name](data, tmp_path / name)
    for place in (data, tmp_path / name):
        check(place, *steps(u[:, :, None]), **STEP)


def test_a_file_for_each_month_is_one_run(tmp_path):
    data = climate(random(60, 6, 8))
    for i, start in enumerate(range(0, 60, 5)):
        part = data.isel(time=slice(start, start + 5))
        part.to_netcdf(tmp_path / f"{i}.nc", encoding={"time": {"units": "days since 2000-01-01"}})
    assert torch.equal(ca.load(tmp_path, **STEP).inputs, ca.load(data, **STEP).inputs)


def test_two_files_whose_latitudes_run_in_opposite_ways(tmp_path):
    x, y = random(4, 6, 8), random(4, 6, 8, seed=1)
    climate(x, ("sample", "lat", "lon")).to_netcdf(tmp_path / "x.nc")
    other = climate(y, ("sample", "lat", "lon")).sortby("lat").transpose("lon", "sample", "lat")
    other.to_netcdf(tmp_path / "y.nc")
    expected = x[:, None, ::2, ::2], y[:, None, ::2, ::2]
    check(tmp_path / "x.nc", *expected, targets=tmp_path / "y.nc", stride=2)


@pytest.mark.parametrize("name", ["3.nc", "4.nc"])
@pytest.mark.parametrize("kept", [0, 0.5, 0.98])
def test_a_cut_file_is_refused(tmp_path, name, kept):
    SAVERS[name](climate(random(20, 16, 16)), path := tmp_path / name)
    os.truncate(path, int(kept * path.stat().st_size))
    with pytest.raises(ValueError, match=f"{name} cannot be read: it is truncated"):
        ca.load(path, **STEP)


def test_the_missing_extra_is_named(tmp_path, monkeypatch):
    climate(random(4, 6, 8)).to_netcdf(tmp_path / "a.nc")
    monkeypatch.setitem(sys.modules, "xarray", None)
    with pytest.raises(ValueError, match=r"^NetCDF or Zarr needs the extra \[xarray\]"):
        ca.load(tmp_path / "a.nc", **STEP)


def drifting(members=12, times=6):
    """Each day, the field moves one cell east and one cell south."""
    start = random(members, 6, 8)
    u = np.stack([np.roll(start, (t, t), (1, 2)) for t in range(times)], 1)
    return climate(u, ("member", "time", "lat", "lon")).assign_coords(
        member=range(10, 10 + members)
    )


@pytest.fixture
def stepper(cafno):
    drifting().to_netcdf("sea.nc")
    cafno(f"fit sea.nc {OPTIONS} --scheme ridge --out m")
    return cafno


@pytest.mark.parametrize("out", ["u.nc", "u.zarr"])
@pytest.mark.parametrize("turned", [False, True])
def test_a_rollout_is_written_with_its_coordinates(stepper, out, turned):
    truth = drifting(2, 7)
    if turned:
        truth = truth.sortby("lat").transpose("member", "time", "lon", "lat")
    truth.isel(time=slice(3)).to_netcdf("new.nc")
    for _ in range(2):  # the second replaces the first
        stepper(f"predict m new.nc --input-time -1 --steps 4 --out {out} --force")
    with xr.open_dataset(out, **{"consolidated": False} if "zarr" in out else {}) as found:
        xr.testing.assert_allclose(found, truth.isel(time=slice(2, None)), atol=1e-3)
        assert found.sst.units == "K"


def test_predictions_have_the_times_of_their_targets(stepper):
    stepper("predict m sea.nc --slide 1 --out u.nc")
    xr.testing.assert_allclose(
        xr.load_dataset("u.nc"), drifting(12, 7).isel(time=slice(1, 7)), atol=1e-3
    )


def test_a_dataset_in_gives_a_dataset_out(stepper):
    model, truth = ca.load_model("m"), drifting(1, 5).isel(member=0, drop=True)
    found = ca.rollout(model, truth.isel(time=slice(2)), 3, input_time=-1)
    xr.testing.assert_allclose(found, truth.isel(time=slice(1, 5)), atol=1e-3)
    found = ca.predict(model, truth.isel(time=0))
    np.testing.assert_allclose(found.sst, truth.sst[1:2], atol=1e-3)


def test_another_domain_is_refused(stepper):
    data = drifting()
    data.assign_coords(lon=data.lon - 180).to_netcdf("west.nc")
    assert "the same domain" in stepper("predict m west.nc --out u.nc", fails=True)


def test_no_output_goes_into_a_store_that_is_read(stepper):
    drifting().to_zarr("sea.zarr", consolidated=False)
    for out in ("sea.zarr", "sea.zarr/sst/u.npy"):
        assert "another of" in stepper(f"predict m sea.zarr --out {out} --force", fails=True)


def test_a_nan_that_the_file_does_not_declare(tmp_path):
    u = random(3, 4, 6, 8)
    u[:, :, 0], u[1, 2, 3] = np.nan, -9999  # land, and a cloud
    for stray in (False, True):
        u[2, 1, 4, 4] = np.nan if stray else 0
        with netCDF4.Dataset(path := tmp_path / "sea.nc", "w") as file:
            for dim, n in zip(("run", "time", "y", "x"), u.shape, strict=True):
                file.createDimension(dim, n)
            file.createVariable("sst", "f4", tuple(file.dimensions), fill_value=-9999)[:] = u
        if not stray:
            check(path, *steps(np.where(u == -9999, np.nan, u)[:, :, None]), **STEP)
    with pytest.raises(ValueError, match="hold NaN or Inf, first in sample 7"):
        ca.load(path, **STEP)


def dated(times):
    """One run, which also fades, so that no frame comes twice."""
    data = drifting(1, len(times)).isel(member=0, drop=True).assign_coords(time=times)
    return data.copy(data={"sst": data.sst.values * 0.99 ** np.arange(len(times))[:, None, None]})


def test_files_that_count_time_from_different_days_are_joined(tmp_path):
    data = dated(pd.date_range("2000-01-01", periods=40))
    for i in range(4):
        data.isel(time=slice(10 * i, 10 * i + 10)).to_netcdf(tmp_path / f"{i}.nc")
    assert torch.equal(ca.load(tmp_path, **STEP).inputs, ca.load(data, **STEP).inputs)


@pytest.mark.parametrize(
    ("rule", "calendar"), [("MS", "standard"), ("D", "noleap"), ("MS", "360_day")]
)
def test_forecasts_follow_the_calendar(cafno, rule, calendar):
    times = xr.date_range("2003-11-01", periods=124, freq=rule, calendar=calendar)
    dated(times[:120]).to_netcdf("a.nc")
    cafno(f"fit a.nc {OPTIONS} --scheme ridge --out m")
    cafno("predict m a.nc --input-time -1 --steps 4 --out u.nc")
    assert xr.load_dataset("u.nc").indexes["time"].tolist() == times[119:].tolist()


def test_forecasts_are_dated_by_the_model_s_own_step(stepper):
    model, truth = ca.load_model("m"), drifting(2, 11)
    for start in (truth.isel(time=slice(0, 11, 5)), truth.isel(time=0)):
        xr.testing.assert_allclose(
            ca.rollout(model, start, 2).transpose(*truth.sst.dims),
            truth.isel(time=slice(3)),
            atol=1e-3,
        )
    truth.isel(time=slice(0, 11, 5)).to_netcdf("sparse.nc")
    line = "predict m sparse.nc --target-time 1 --out u.nc"
    assert "5 times as long" in stepper(line, fails=True)


def test_pairs_across_a_gap_are_left_out_and_backward_time_is_refused():
    data = drifting(3, 12)
    gappy = ca.load(data.drop_isel(time=[4, 5]), **STEP)
    assert len(gappy) == 3 * 8 and torch.equal(gappy.inputs.roll((1, 1), (2, 3)), gappy.targets)
    with pytest.raises(ValueError, match="time runs backwards"):
        ca.load(data.isel(time=slice(None, None, -1)), **STEP)


def test_other_units_are_refused(stepper):
    model, data = ca.load_model("m"), drifting()
    data.sst.attrs["units"] = "kelvin"
    assert ca.predict(model, data).sst.units == "K"
    data.sst.attrs["units"] = "degC"
    with pytest.raises(ValueError, match="'degC', and the model was trained on 'K'"):
        ca.predict(model, data)


def test_a_level_of_its_own_stays_a_dimension(cafno):
    data = dated(pd.date_range("2000-01-01", periods=60)).expand_dims(zlev=[0.0], axis=1)
    data.to_netcdf("a.nc")
    cafno(f"fit a.nc {OPTIONS} --scheme ridge --out m")
    found = ca.rollout(ca.load_model("m"), data.isel(time=0), 2)
    xr.testing.assert_allclose(found, data.isel(time=slice(3)), atol=1e-3)


def test_a_stride_keeps_the_right_coordinates_of_a_turned_file(cafno):
    x = climate(random(40, 6, 8), ("sample", "lat", "lon")).sst
    xr.Dataset({"x": x, "y": 2 * x}).to_netcdf("a.nc")
    x.sortby("lat").to_dataset(name="x").to_netcdf("turned.nc")
    cafno("fit a.nc --stride 2 --scheme ridge --out m")
    cafno("predict m turned.nc --stride 2 --out u.nc")
    found = xr.load_dataset("u.nc").y
    xr.testing.assert_allclose(found, 2 * x.sel(lat=found.lat, lon=found.lon), atol=1e-4)


def test_tuning_may_move_to_another_region_and_time_step(cafno):
    data, options = drifting(), f"{OPTIONS} --epochs 1 --scheme standard"
    data.to_netcdf("a.nc")
    data.assign_coords(lat=data.lat / 4).isel(time=slice(0, 6, 2)).to_netcdf("b.nc")
    cafno(f"fit a.nc {options} --width 4 --out m")
    cafno(f"fit b.nc {options} --start m --out tuned")
    cafno("predict tuned b.nc --target-time 1 --out u.nc")
    assert "the same domain" in cafno("predict tuned a.nc --out v.nc", fails=True)


@pytest.mark.parametrize("time", ["time", "t"])
def test_a_rollout_from_a_snapshot_has_its_times(time):
    truth = drifting().assign_coords(time=100 + 2.5 * np.arange(6)).rename(time=time)
    model = ca.fit(ca.load(truth, **STEP), scheme="ridge").model
    found = ca.rollout(model, truth.isel({time: 1}), 3)
    np.testing.assert_allclose(found[time], truth[time][1:5])
