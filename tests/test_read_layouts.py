"""Each layout is written with its users' own library, and compared with plain NumPy indexing."""

import h5py
import hdf5storage
import numpy as np
import pytest
import scipy.io
import torch

import cafno_utils as ca
from cafno_utils.data.read import containers, source, stream


def random(*shape, seed=0, dtype=np.float32):
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype(dtype)


def write_hdf5(path, arrays):
    with h5py.File(path, "w") as file:
        file.update(arrays)


WRITERS = {
    "v5.mat": scipy.io.savemat,
    "v73.mat": lambda path, arrays: hdf5storage.savemat(str(path), arrays, format="7.3"),
    "data.h5": write_hdf5,
    "data.npz": lambda path, arrays: np.savez_compressed(path, **arrays),
    "data.pt": lambda path, arrays: torch.save(
        {k: torch.tensor(v) for k, v in arrays.items()}, path
    ),
}


@pytest.fixture
def write(tmp_path):
    def write(name, **arrays):
        WRITERS[name](tmp_path / name, arrays)
        return tmp_path / name

    return write


def check(path, expected_inputs, expected_targets, **options):
    """Loading and streaming both give exactly these arrays."""
    data = ca.load(path, **options)
    streamed = [torch.cat(side) for side in zip(*stream(path, **options).batches(), strict=True)]
    for inputs, targets in ((data.inputs, data.targets), streamed):
        np.testing.assert_array_equal(inputs.numpy(), expected_inputs, strict=True)
        np.testing.assert_array_equal(targets.numpy(), expected_targets, strict=True)
    return data


@pytest.fixture(autouse=True)
def small_reads(monkeypatch):
    """Make these small files take several slabs, batches and maps, as large ones do."""
    monkeypatch.setattr(source, "SLAB_VALUES", 150)
    monkeypatch.setattr("cafno_utils.data.samples.BATCH_VALUES", 40)
    monkeypatch.setattr(containers, "MAPPED_BYTES", 100)


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_every_container_gives_the_same_3_4_5_array(write, name, dtype):
    a = np.arange(60, dtype=dtype).reshape(3, 4, 5) / 7
    check(write(name, a=a, u=-a), a[:, None], -a[:, None], inputs="a", targets="u")


def test_fno_burgers(write):
    a, u = random(5, 8192, dtype=float), random(5, 8192, seed=1, dtype=float)
    path = write("v5.mat", a=a, a_smooth=2 * a, a_x=a[:, 1:], u=u, note="text")
    check(path, a[:, None, ::32], u[:, None, ::32], stride=32)


def test_fno_darcy_strided_to_an_odd_grid(write):
    coeff, sol = random(3, 421, 421), random(3, 421, 421, seed=1)
    path = write("v5.mat", coeff=coeff, sol=sol)
    expected = coeff[:2, None, ::5, ::5], sol[:2, None, ::5, ::5]
    assert check(path, *expected, stride=5, samples=2).grid == (85, 85)


@pytest.mark.parametrize("name", ["v5.mat", "v73.mat"])
def test_fno_navier_stokes_with_time_last(write, name):
    a, u = random(4, 6, 8), random(4, 6, 8, 12)
    path = write(name, a=a, u=u, t=np.arange(12.0)[None])
    frames = np.moveaxis(u, -1, 1)
    check(path, a[:, None], frames[:, -1:], axes="nxyt", target_time=-1)
    times = {"input_time": "0:10", "target_time": slice(10, None)}
    check(path, frames[:, :10], frames[:, 10:], inputs="u", targets="u", axes="nxyt", **times)


def test_neuraloperator_darcy_and_burgers(write):
    x, y = random(4, 8, 8) > 0, random(4, 8, 8, seed=1)
    check(write("data.pt", x=x, y=y), x[:, None].astype("f4"), y[:, None])
    x, y = random(4, 8), random(4, 5, 8)
    path = write("data.pt", x=x, y=y, visc=np.ones((1, 1)))
    check(path, x[:, None], y[:, 1::2], axes="nx,ntx", target_time="1::2")


def test_pdebench_1d(write):
    u = random(4, 6, 16)
    path = write("data.h5", tensor=u, **{"x-coordinate": random(16), "t-coordinate": random(7)})
    check(path, u[:, :1], u[:, 5:], axes="ntx", input_time=0, target_time=-1)


def test_pdebench_darcy(write):
    nu, u = random(4, 6, 8), random(4, 1, 6, 8)
    check(write("data.h5", nu=nu, tensor=u), nu[:, None], u)


def test_pdebench_cfd_keys_become_channels(write):
    fields = {
        k: random(3, 4, 6, 8, seed=i) for i, k in enumerate(["density", "pressure", "Vx", "Vy"])
    }
    u = np.stack(list(fields.values()), axis=2)
    keys = {"inputs": "density, pressure,Vx,Vy", "targets": ["Vy", "density"]}
    options = {"axes": "ntxy", "input_time": 0, "target_time": 3}
    check(write("data.h5", **fields), u[:, 0], u[:, 3, [3, 0]], **keys, **options)


@pytest.mark.parametrize("group", ["{:04d}", "sample_{}"])
def test_pdebench_group_per_sample(write, group):
    u = random(12, 3, 6, 8, 2)
    arrays = {f"{group.format(i)}/data": sample for i, sample in enumerate(u)}
    arrays |= {f"{group.format(i)}/grid/{axis}": random(6) for i in range(12) for axis in "xyt"}
    frames = np.moveaxis(u, -1, 2)
    options = {"axes": "ntxyc", "input_time": 0, "target_time": 2}
    path = write("data.h5", **arrays)
    check(path, frames[:, 0], frames[:, 2], inputs="data", targets="data", **options)


def test_the_well_names_its_own_axes(tmp_path):
    n, t, x, y = 3, 4, 6, 8
    fields = {  # values; varies with (sample, time); varies with (x, y)
        "t0_fields/density": (random(n, t, x, y), (1, 1), (1, 1)),
        "t0_fields/speed": (random(n, x, y), (1, 0), (1, 1)),
        "t0_fields/mask": (random(x, y), (0, 0), (1, 1)),
        "t0_fields/layers": (random(n, 1, y), (1, 0), (0, 1)),
        "t0_fields/stripes": (random(n, x), (1, 0), (1, 0)),
        "t1_fields/velocity": (random(n, t, x, y, 2), (1, 1), (1, 1)),
        "t2_fields/stress": (random(n, t, x, y, 2, 2), (1, 1), (1, 1)),
        "scalars/reynolds": (random(n), (1, 0), ()),
    }
    with h5py.File(tmp_path / "well.hdf5", "w") as file:
        for name, (values, (sample, time), space) in fields.items():
            file[name] = values
            file[name].attrs.update(sample_varying=bool(sample), time_varying=bool(time))
            if space:
                file[name].attrs["dim_varying"] = np.array(space, bool)
    rho, speed, mask, layers, stripes, v, stress, re = (entry[0] for entry in fields.values())
    channels = [rho[:, 1], speed, mask, layers, stripes[..., None], v[:, 1, ..., 0]]
    channels += [v[:, 1, ..., 1], re[:, None, None]]
    check(
        tmp_path / "well.hdf5",
        np.stack(np.broadcast_arrays(*channels), axis=1),
        np.moveaxis(stress[:, -1].reshape(n, x, y, 4), -1, 1),
        inputs="density,speed,mask,layers,stripes,t1_fields/velocity,reynolds",
        targets="stress",
        input_time=1,
        target_time=-1,
    )


def test_two_files(tmp_path, write):
    x, y = random(5, 8), random(5, 8, seed=1)
    np.save(tmp_path / "x.npy", x)
    torch.save(torch.tensor(y, requires_grad=True), tmp_path / "y.pt")
    check(tmp_path / "x.npy", x[:, None], y[:, None], targets=tmp_path / "y.pt")
    other = write("data.h5", p=x, q=y)
    check(tmp_path / "x.npy", x[:, None], y[:, None], targets=f"{other}:q")


@pytest.mark.parametrize("axes", ["nxyc", "ncxy", "xycn", "cynx"])
@pytest.mark.parametrize("order", ["C", "F"])
def test_any_axis_order(tmp_path, axes, order):
    x, y = random(7, 3, 6, 8), random(7, 2, 6, 8)
    for name, values in (("x", x), ("y", y)):
        np.save(tmp_path / name, np.einsum(f"ncxy->{axes}", values).copy(order))
    options = {"targets": tmp_path / "y.npy", "axes": axes, "stride": 2}
    check(tmp_path / "x.npy", x[..., ::2, ::2], y[..., ::2, ::2], **options)


def test_words_of_one_length_go_to_inputs_then_targets(write):
    x, y = random(4, 8, 2), random(4, 5, 8)
    check(write("data.npz", x=x, y=y), x.swapaxes(1, 2), y[:, 4:], axes="nxc,ntx", target_time=4)


def test_an_axis_of_length_one_is_the_channel(write):
    x, y = random(4, 1, 8), random(4, 8, 1)
    check(write("data.npz", x=x, y=y), x, y.swapaxes(1, 2))


@pytest.mark.parametrize("samples", [None, 2, 7, 10])
def test_a_window_slides_along_each_trajectory(tmp_path, samples):
    u = random(4, 9, 16)
    np.save(tmp_path / "u.npy", u)
    starts = [(n, t) for n in range(4) for t in (0, 2, 4)][:samples]
    expected = [np.stack([u[n, t + a : t + b] for n, t in starts]) for a, b in ((0, 2), (3, 4))]
    options = {"axes": "ntx", "input_time": "0:2", "target_time": 3, "slide": 2, "samples": samples}
    data = check(tmp_path / "u.npy", *expected, **options)
    assert data.groups.tolist() == [n for n, _ in starts]


def test_a_static_field_goes_with_every_window(write):
    c, u = random(3, 8), random(3, 4, 8)
    inputs = np.stack([(c[n], u[n, t]) for n in range(3) for t in range(3)])
    options = {"axes": "ntx", "input_time": 0, "target_time": 1, "slide": 1}
    path = write("data.h5", c=c, u=u)
    check(path, inputs, u[:, 1:].reshape(9, 1, 8), inputs="c,u", targets="u", **options)


@pytest.mark.parametrize(("history", "slide"), [(1, 1), (4, 1), (3, 2), (1, 5)])
def test_no_time_step_of_a_single_trajectory_is_in_two_parts(tmp_path, history, slide):
    u = np.arange(200.0) + np.arange(8)[:, None] / 8  # (X, T), whose integer part is the time
    np.save(tmp_path / "u.npy", u)
    options = {"axes": "xt", "input_time": f":{history}", "target_time": history, "slide": slide}
    data = ca.load(tmp_path / "u.npy", **options)
    assert torch.equal(data.targets, data.inputs[:, -1:] + 1)
    assert len(stream(tmp_path / "u.npy", **options)) == len(range(0, 200 - history, slide))
    assert len(data) > 0.8 * (200 - history) / slide
    for seed in range(5):
        parts = data.split(0.8, 0.1, 0.1, seed=seed)
        seen = [set(torch.cat([p.inputs, p.targets], 1).long().flatten().tolist()) for p in parts]
        assert sum(map(len, seen)) == len(set().union(*seen))


def test_copies_stay_on_one_side_of_a_split(write):
    x = np.tile(random(10, 8), (3, 1))
    train, test = ca.load(write("data.npz", x=x, y=random(30, 8))).split(0.5, 0.5)
    assert len(train) == len(test) == 15
    assert torch.cdist(train.inputs[:, 0], test.inputs[:, 0]).min() > 0.1


def test_trajectories_that_all_start_at_rest_can_still_be_split(write):
    u = random(12, 6, 8)
    u[:, 0] = 0
    u[5] = u[2]
    data = ca.load(write("data.npz", u=u), axes="ntx", input_time=0, target_time=1, slide=1)
    for seed in range(5):
        train, test = data.split(0.5, 0.5, seed=seed)
        assert min(len(train), len(test)) >= 15 and len(train) + len(test) >= 55
        assert torch.cdist(train.targets[:, 0], test.targets[:, 0]).min() > 0.1


def test_the_endpoint_is_dropped_before_striding(write):
    x, y = random(3, 9, 9), random(3, 9, 9, seed=1)
    expected = x[:, None, ::2, :8:2], y[:, None, ::2, :8:2]
    check(write("data.npz", x=x, y=y), *expected, drop_endpoint="y", stride=2)


def test_what_was_read_is_printed_to_standard_error(write, capsys):
    data = ca.load(write("data.pt", x=random(5, 16, 16), y=random(5, 16, 16, seed=1)), stride=2)
    out, err = capsys.readouterr()
    assert data.grid == (8, 8) and out == ""
    assert "x (5, 16, 16) as nxy" in err and "(5, 1, 8, 8) -> (5, 1, 8, 8)" in err


@pytest.mark.parametrize(
    ("name", "suffix"),
    [("data.pt", ".PTH"), ("data.h5", ".HDF5"), ("v5.mat", ".Mat"), ("data.npz", ".NPZ")],
)
def test_suffixes_in_any_case(write, name, suffix):
    x, path = random(3, 8), write(name, x=random(3, 8), y=-random(3, 8))
    check(path.rename(path.with_name(f"my data, é{suffix}")), x[:, None], -x[:, None])


@pytest.mark.parametrize("dtype", [">f4", "f2", "i8", "u1"])
@pytest.mark.parametrize("name", ["data.h5", "data.npz"])
def test_other_number_types_become_float32(write, name, dtype):
    x = np.arange(24, dtype="f4").reshape(3, 1, 8)
    check(write(name, x=x.astype(dtype), y=(2 * x).astype(dtype)), x, 2 * x)


@pytest.mark.parametrize("name", ["v5.mat", "v73.mat"])
def test_matlab_structs(write, name):
    a = random(3, 4, 5)
    check(write(name, s={"a": a, "u": -a}), a[:, None], -a[:, None], inputs="s/a", targets="u")


def test_nested_torch_files(tmp_path):
    x, path = torch.arange(24.0).reshape(3, 1, 8), tmp_path / "data.pt"
    torch.save((x.bfloat16(), -x), path)
    check(path, x.numpy(), -x.numpy(), inputs="0", targets="1")
    torch.save([{"x": row, "y": -row, "label": "text"} for row in x], path)
    check(path, x.numpy(), -x.numpy(), inputs="x", targets="y")


def test_a_torch_file_in_the_old_format_is_refused_with_the_remedy(tmp_path):
    torch.save(torch.ones(3, 1, 8), tmp_path / "old.pt", _use_new_zipfile_serialization=False)
    with pytest.raises(ValueError, match=r"before torch 1\.6.*save it again"):
        ca.load(tmp_path / "old.pt")


def test_pdebench_diffusion_sorption(write):
    u = random(4, 3, 8, 1)
    path = write("data.h5", **{f"{i:04d}/data": run for i, run in enumerate(u)})
    options = {"inputs": "data", "targets": "data", "input_time": 0, "target_time": -1}
    check(path, u[:, :1, :, 0], u[:, 2:, :, 0], axes="ntxc", **options)


def test_pdebench_incompressible_flow(write):
    v, ink, force = random(3, 2, 8, 8, 2), random(3, 2, 8, 8, 1), random(3, 8, 8, 2)
    path = write("data.h5", velocity=v, particles=ink, force=force, t=random(3, 2))
    sides = [v[:, 0], ink[:, 0], force], [v[:, 1], ink[:, 1]]
    expected = (np.moveaxis(np.concatenate(side, -1), -1, 1)[..., ::4, ::4] for side in sides)
    keys = {"inputs": "velocity,particles,force", "targets": "velocity,particles"}
    options = {"input_time": 0, "target_time": 1, "slide": 1, "stride": 4}
    check(path, *expected, axes="ntxyc,nxyc", **keys, **options)
