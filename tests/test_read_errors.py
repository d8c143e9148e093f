"""A bad file or option is refused with its cause, and an ambiguous one with the option it needs."""

import os
import pickle
import re

import h5py
import numpy as np
import pytest
import torch
from test_read_layouts import WRITERS, random

import cafno_utils as ca
from cafno_utils.data.read import source, stream


@pytest.fixture
def npz(tmp_path):
    def npz(**arrays):
        np.savez(tmp_path / "data.npz", **arrays)
        return tmp_path / "data.npz"

    return npz


@pytest.mark.parametrize(
    ("shapes", "advice", "grid"),
    [
        ([(9, 16), (9, 17, 16)], "--axes nx,ntx --target-time -1", (16,)),
        ([(9, 16), (9, 16, 16)], "--axes nx,ntx --target-time -1", (16,)),
        ([(9, 8, 8), (9, 8, 8, 20)], "--axes nxy,nxyt --target-time -1", (8, 8)),
        ([(9, 2, 16), (9, 1, 16)], "--axes ncx", (16,)),
        ([(9, 8, 8, 3), (9, 8, 8, 2)], "--axes nxyc", (8, 8)),
        ([(9, 11, 16)], "--axes ntx --input-time 0 --target-time -1", (16,)),
        ([(9, 8, 8, 20)], "--axes nxyt --input-time 0 --target-time -1", (8, 8)),
        ([(9, 11, 8, 8, 2)], "--axes ntxyc --input-time 0 --target-time -1", (8, 8)),
    ],
)
def test_the_message_shows_options_that_work(npz, shapes, advice, grid):
    path = npz(**{key: random(*shape) for key, shape in zip("xy", shapes, strict=False)})
    with pytest.raises(ValueError, match=f"{advice}$"):
        ca.load(path)
    options = {k.replace("-", "_"): v for k, v in re.findall(r"--(\S+) (\S+)", advice)}
    assert ca.load(path, **options).grid == grid


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"inputs": "z"}, r"no array is named 'z'.* u \(4, 6, 8\)"),
        ({"axes": "ntx"}, "6 time steps: choose with --input-time"),
        ({"axes": "ntx", "input_time": 0}, "choose with --target-time"),
        ({"axes": "ntx", "input_time": 0, "target_time": 6}, "within the 6 time steps"),
        ({"axes": "ntx", "input_time": "0:9", "target_time": 5}, "within the 6 time steps"),
        ({"axes": "ntx", "input_time": "::-1", "target_time": 5}, "rising slice"),
        ({"axes": "ntx", "input_time": 0.5, "target_time": 5}, "must be an index"),
        ({"axes": "ntx", "input_time": 5, "target_time": -1}, "the same values"),
        ({"input_time": 0, "target_time": 1}, "needs a time axis.*--axes ntx"),
        ({"axes": "nxx"}, "each axis once"),
        ({"axes": "bhw"}, "each axis once"),
        ({"axes": "ntxy"}, "has 4 letters"),
        ({"axes": "ncc"}, "no axis is space"),
        ({"stride": 0}, "--stride must be greater than or equal to 1"),
        ({"samples": -1}, "--samples must be greater than or equal to 1"),
        ({"inputs": "v", "stride": 8}, r"grid \(1, 1\).*smaller --stride"),
        ({"inputs": "v", "slide": 1}, "--slide needs a time axis"),
        ({"inputs": "v", "drop_endpoint": "z"}, "here xy"),
        ({"inputs": "few"}, r"unequal numbers of samples: few \(3, 6, 8\), u \(4, 6, 8\)"),
        ({"inputs": "fine"}, r"share a grid.*fine \(4, 12, 16\)"),
        ({"inputs": "text"}, "must be an array of numbers"),
        ({"inputs": "empty"}, "is empty"),
        ({"inputs": "other.npy"}, "there is no file other.npy"),
        ({"inputs": None}, "say which arrays"),
    ],
)
def test_bad_options(npz, options, message):
    u = random(4, 6, 8)
    path = npz(u=u, v=-u, few=u[:3], fine=random(4, 12, 16), text=["a"], empty=u[:0])
    with pytest.raises(ValueError, match=message):
        ca.load(path, **{"inputs": "u", "targets": "u"} | options)


def test_coordinates_named_x_and_y_are_not_taken_for_data(npz):
    x, y = np.meshgrid(np.arange(8.0), np.arange(8.0))
    with pytest.raises(ValueError, match="say which arrays"):
        ca.load(npz(x=x, y=y, f=random(4, 8, 8), g=random(4, 8, 8)))
    assert ca.load(npz(x=x, y=y, a=random(4, 8, 8), u=random(4, 8, 8))).grid == (8, 8)


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_the_sample_that_is_not_finite_is_named(npz, monkeypatch, bad):
    monkeypatch.setattr(source, "SLAB_VALUES", 64)
    y = random(30, 8)
    y[23, 5] = bad
    path = npz(x=random(30, 8), y=y)
    for read in (ca.load, lambda path: list(stream(path).batches())):
        with pytest.raises(ValueError, match="targets hold NaN or Inf, first in sample 23"):
            read(path)


@pytest.mark.parametrize("name", [*WRITERS, "data.npy"])
@pytest.mark.parametrize("kept", [0, 0.01, 0.7])
def test_a_truncated_file(tmp_path, name, kept):
    u, path = random(20, 4, 64), tmp_path / name
    WRITERS.get(name, lambda path, arrays: np.save(path, u))(path, {"u": u})
    os.truncate(path, int(kept * path.stat().st_size))
    with pytest.raises(ValueError, match=f"{name} (cannot be read: it is truncated|is damaged)"):
        ca.load(path, axes="ntx", input_time=0, target_time=1)


def test_paths_that_are_not_data(tmp_path):
    (tmp_path / "data.csv").write_text("1,2")
    for name, message in (("data.csv", "unknown suffix"), ("", "folder"), ("a.h5", "no file")):
        with pytest.raises(ValueError, match=message):
            ca.load(tmp_path / name)


class MakesAFolder:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


@pytest.mark.parametrize("name", ["data.pt", "data.pth", "data.npy", "data.npz"])
def test_a_pickle_never_runs(tmp_path, name):
    trap, path = MakesAFolder(tmp_path / "ran"), tmp_path / name
    {
        "data.pt": lambda: torch.save({"x": trap, "y": torch.ones(2, 8)}, path),
        "data.pth": lambda: path.write_bytes(pickle.dumps(trap, protocol=2)),
        "data.npy": lambda: np.save(path, np.array([[trap] * 2] * 2)),
        "data.npz": lambda: np.savez(path, x=np.array([[trap] * 2] * 2), y=np.ones((2, 2))),
    }[name]()
    with pytest.raises(ValueError, match="Python objects"):
        ca.load(path)
    assert not (tmp_path / "ran").exists()


def test_sizes_are_refused_from_shapes_alone(tmp_path, monkeypatch):
    path = tmp_path / "vast.h5"
    with h5py.File(path, "w") as file:  # unwritten chunks take no room on disk
        for key in "xy":
            file.create_dataset(key, (2**20, 256, 256), "f4", chunks=(1, 256, 256))
        for key in "pq":
            file.create_dataset(key, (4, 2**16, 2**16), "f4", chunks=(1, 256, 256))
    with pytest.raises(ValueError, match=r"512\.00 GiB and the limit is 4 GiB.*--samples"):
        ca.load(path, inputs="x", targets="y")
    with pytest.raises(ValueError, match=r"one sample on grid \(65536, 65536\).*--stride"):
        stream(path, inputs="p", targets="q")
    assert len(ca.load(path, inputs="x", targets="y", samples=3)) == 3
    assert len(next(stream(path, inputs="x", targets="y").batches())[0]) < 100
    monkeypatch.setenv("CAFNO_MAX_GIB", "0.001")
    with pytest.raises(ValueError, match=r"the limit is 0\.001 GiB"):
        ca.load(path, inputs="x", targets="y", samples=3)


def test_formats_that_cannot_stream_say_so(npz, monkeypatch):
    monkeypatch.setenv("CAFNO_MAX_GIB", "1e-6")
    with pytest.raises(ValueError, match=r"can only load whole.*HDF5"):
        stream(npz(x=random(100, 8), y=random(100, 8)), samples=2)
