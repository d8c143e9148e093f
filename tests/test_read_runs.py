"""Data in pieces: folders and patterns of files, HDF5 links, and arrays stored across samples."""

from pathlib import Path

import h5py
import hdf5storage
import numpy as np
import pytest
from test_read_labelled import OPTIONS, STEP, steps
from test_read_layouts import WRITERS, check, random, small_reads  # noqa: F401

import cafno_utils as ca
from cafno_utils.data.read import hdf5, staging


@pytest.fixture
def sweep(tmp_path):
    u = random(13, 4, 8)
    (tmp_path / "runs").mkdir()
    for i, run in enumerate(u):
        np.save(tmp_path / "runs" / f"run_{i}.npy", run)
    (tmp_path / "runs" / "notes.txt").write_text("not data")
    (tmp_path / "runs" / "._run_0.npy").write_text("what macOS leaves on a shared disk")
    return u[:, :, None]


@pytest.mark.parametrize("axes", ["ntx", "tx"])
@pytest.mark.parametrize("place", ["runs", "runs/run_*.npy"])
def test_runs_come_in_numeric_order(tmp_path, sweep, place, axes):
    data = check(tmp_path / place, *steps(sweep), axes=axes, **STEP)
    assert data.groups.tolist() == np.arange(13).repeat(3).tolist()


def test_a_pattern_that_the_shell_expanded_and_one_run_alone(sweep, cafno):
    files = sorted(map(str, Path("runs").glob("run_*")))
    cafno(f"fit --axes ntx {OPTIONS} --scheme ridge --out m", *files)
    cafno("predict m --out all.npy", *files)
    cafno("predict m runs/run_10.npy --out one.npy")
    np.testing.assert_allclose(np.load("all.npy")[10:11], np.load("one.npy"), atol=1e-6)
    assert "another of" in cafno("predict m runs --out runs/run_3.npy --force", fails=True)


def test_a_run_that_differs_is_named(tmp_path, sweep):
    np.save(tmp_path / "runs" / "run_7.npy", random(3, 8))
    with pytest.raises(ValueError, match=r"run_7\.npy:array is \(3, 8\)"):
        ca.load(tmp_path / "runs", axes="ntx", **STEP)
    (tmp_path / "runs" / "run_7.npy").write_bytes(b"")
    with pytest.raises(ValueError, match=r"run_7\.npy cannot be read"):
        ca.load(tmp_path / "runs", axes="ntx", **STEP)


@pytest.mark.parametrize("name", WRITERS)
def test_each_run_with_its_own_parameters(tmp_path, name):
    u, p = random(5, 4, 16), random(5, 2)
    for i in range(5):
        WRITERS[name](tmp_path / f"{i}{name}", {"u": u[i], "p": p[i], "x": random(16)})
    inputs = np.concatenate([u[:, :1], p[:, :, None].repeat(16, 2)], 1)
    times = {"input_time": 0, "target_time": -1}
    check(tmp_path, inputs, u[:, -1:], inputs="u,p", targets="u", axes="ntx", **times)


def test_files_of_several_samples_are_joined(tmp_path):
    x, y = random(9, 8), random(9, 8, seed=1)
    for i, part in enumerate((slice(4), slice(4, 6), slice(6, 9))):
        np.savez(tmp_path / f"batch{i}.npz", x=x[part], y=y[part])
    check(tmp_path, x[:, None], y[:, None], axes="nx")


def test_a_folder_of_the_well_has_a_parameter_in_each_file(tmp_path):
    u, cooling = random(5, 3, 6, 8), np.float32([0.5, 2])
    for i, part in enumerate((u[:2], u[2:])):
        with h5py.File(tmp_path / f"cooling_{i}.hdf5", "w") as file:
            file["t0_fields/density"], file["scalars/tcool"] = part, cooling[i]
            flags = {"sample_varying": True, "time_varying": True, "dim_varying": [True, True]}
            file["t0_fields/density"].attrs.update(flags)
            file["scalars/tcool"].attrs.update(sample_varying=False, time_varying=False)
    x, y = steps(u[:, :, None])
    x = np.concatenate(np.broadcast_arrays(x, cooling.repeat([4, 6])[:, None, None, None]), 1)
    check(tmp_path, x, y, inputs="density,tcool", targets="density", **STEP)


def test_inputs_and_targets_in_two_folders(tmp_path):
    x, y = random(11, 8), random(11, 8, seed=1)
    for name, values in (("in", x), ("out", y)):
        (tmp_path / name).mkdir()
        for i, field in enumerate(values):
            np.save(tmp_path / name / f"{i}.npy", field)
    check(tmp_path / "in", x[:, None], y[:, None], targets=tmp_path / "out")
    (tmp_path / "in" / "3.npy").unlink()
    (tmp_path / "out" / "7.npy").unlink()
    with pytest.raises(ValueError, match=r"3\.npy:array has no partner"):
        ca.load(tmp_path / "in", targets=tmp_path / "out")


@pytest.mark.parametrize("kind", ["soft", "hard", "external"])
def test_links_to_arrays(tmp_path, kind):
    x, y = random(4, 8), random(4, 8, seed=1)
    with h5py.File(tmp_path / "all.h5", "w") as file, h5py.File(tmp_path / "raw.h5", "w") as raw:
        (raw if kind == "external" else file).update({"a/first": x, "a/second": y})
        for name, path in (("x", "/a/first"), ("y", "/a/second")):
            links = {"soft": h5py.SoftLink(path), "external": h5py.ExternalLink("raw.h5", path)}
            file[name] = links.get(kind) or file[path]
        file["loop"] = h5py.SoftLink("/")
        file["elsewhere"] = h5py.ExternalLink("gone.h5", "/")
    check(tmp_path / "all.h5", x[:, None], y[:, None])


@pytest.mark.parametrize("target", ["/", "/u"])
def test_a_file_of_links_to_runs(tmp_path, cafno, target):
    u = random(11, 4, 8)
    with h5py.File("all.h5", "w") as file:
        for i, run in enumerate(u):
            WRITERS["data.h5"](f"{i}.h5", {"u": run})
            file[f"run_{i}"] = h5py.ExternalLink(f"{i}.h5", target)
    check(tmp_path / "all.h5", *steps(u[:, :, None]), axes="ntx", **STEP)
    line = f"fit all.h5 --axes ntx {OPTIONS} --scheme ridge --force --out"
    assert "another of" in cafno(line, "4.h5", fails=True)
    Path("4.h5").unlink()
    assert "links to 4.h5, which cannot be found" in cafno(line, "m", fails=True)


def test_a_virtual_dataset_whose_source_is_gone(tmp_path):
    u, layout = random(2, 3, 8), h5py.VirtualLayout((2, 3, 8), "f4")
    for i in range(2):
        WRITERS["data.h5"](tmp_path / f"{i}.h5", {"u": u[i]})
        layout[i] = h5py.VirtualSource(f"{i}.h5", "u", (3, 8))
    with h5py.File(tmp_path / "all.h5", "w") as file:
        file.create_virtual_dataset("u", layout)
    options = {"axes": "ntx", "input_time": 0, "target_time": 2}
    check(tmp_path / "all.h5", u[:, :1], u[:, 2:], **options)
    (tmp_path / "1.h5").unlink()
    with pytest.raises(ValueError, match=r"1\.h5, which does not exist"):
        ca.load(tmp_path / "all.h5", **options)


@pytest.mark.parametrize("count", [100, 1000])
def test_streaming_matlab_passes_over_each_array_once(tmp_path, monkeypatch, count):
    a, u, read, touched = random(count, 6, 8), random(count, 6, 8, seed=1), hdf5._read, []
    hdf5storage.savemat(str(tmp_path / "a.mat"), {"a": a, "u": u}, format="7.3")

    def counted(path, name, attributes, index):
        values = read(path, name, attributes, index)
        touched.append(values.size / values.shape[-1] * max(values.shape[-1], count / 8))
        return values

    monkeypatch.setattr(hdf5, "_read", counted)
    monkeypatch.setattr(staging, "BLOCK_VALUES", 2000)
    batches = list(ca.stream(tmp_path / "a.mat").batches())
    np.testing.assert_array_equal(np.concatenate([y for _, y in batches])[:, 0], u)
    assert sum(touched) <= 1.5 * (a.size + u.size)


def test_a_file_with_just_one_of_the_numbered_groups(cafno):
    x = random(30, 6, 8)
    WRITERS["data.h5"](
        "all.h5", {f"run_{i}/{k}": s * x[i] for i in range(30) for k, s in (("a", 1), ("b", 2))}
    )
    WRITERS["data.h5"]("one.h5", {"run_7/a": x[7], "run_7/b": x[0]})
    cafno("fit all.h5 --inputs a --targets b --scheme ridge --out m")
    cafno("predict m one.h5 --out u.npy")
    np.testing.assert_allclose(np.load("u.npy")[0, 0], 2 * x[7], atol=1e-4)


def test_the_recipe_for_the_well_trains_from_disk(cafno, monkeypatch):
    monkeypatch.setattr("cafno_utils.workflows.fit.STREAM_BYTES", 0)
    flags = {"sample_varying": True, "time_varying": True, "dim_varying": [True, True]}
    shapes = {"t0_fields/density": (), "t0_fields/pressure": (), "t1_fields/velocity": (2,)}
    for seed, name in enumerate(("train/a", "train/b", "valid/a")):
        Path(name).parent.mkdir(exist_ok=True)
        with h5py.File(f"{name}.hdf5", "w") as file:
            for i, (key, components) in enumerate(shapes.items()):
                start = random(4, 8, 12, *components, seed=3 * seed + i)
                file[key] = np.stack([0.9**t * start for t in range(5)], 1)
                file[key].attrs.update(flags)
    keys = "--inputs density,pressure,velocity --targets density,pressure,velocity"
    facts = cafno(f"fit train --val valid --stride 2 {keys} {OPTIONS} --epochs 1 --width 4 --out m")
    assert facts["samples"] == {"train": 28, "val": 16, "test": 4}
    assert len(facts["rollout"]["error"]) == 4 and max(facts["rollout"]["error"]) < 1e-4


def test_runs_keep_their_decoded_values_whatever_type_each_is_stored_in(tmp_path):
    u = np.arange(160, 256, dtype="f4").reshape(3, 4, 8)
    u[2] += 0.5
    with h5py.File(path := tmp_path / "runs.h5", "w") as file:
        for i in range(2):
            file[f"run_{i}"] = u[i].astype("u1").view("i1")
            file[f"run_{i}"].attrs["_Unsigned"] = "true"
        file["run_2"] = u[2]
    data = ca.load(path, axes="ntx", input_time=0, target_time=-1)
    np.testing.assert_array_equal(data.targets[:, 0], u[:, -1])
