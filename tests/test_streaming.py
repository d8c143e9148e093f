"""Training on samples that stay on disk."""

import h5py
import numpy as np
import pytest
import torch
from test_training import fit
from torch.testing import assert_close

import cafno_utils as ca
from cafno_utils.data import samples
from cafno_utils.storage import cache_dir


@pytest.fixture
def path(tmp_path):
    """Compressed, with samples on the last axis, two types, and some samples twice."""
    data = ca.generate("burgers", 100, (32,))[np.r_[:100, :10]]
    with h5py.File(tmp_path / "data.h5", "w") as file:
        file.create_dataset("a", data=data.inputs[:, 0].T, compression="gzip")
        file["u"] = data.targets[:, 0].T.double()
    return tmp_path / "data.h5"


def both(path, **layout):
    layout = {"inputs": "a", "targets": "u", "axes": "xn"} | layout
    return ca.load(path, **layout), ca.stream(path, **layout)


def test_a_stream_splits_as_the_loaded_file_does(path):
    for held, stored in zip(
        *(data.split(0.7, 0.2, 0.1, seed=3) for data in both(path)), strict=True
    ):
        read = stored.pairs()
        assert torch.equal(read.inputs, held.inputs) and torch.equal(read.targets, held.targets)


def test_a_part_of_a_stream_remembers_that_it_is_complex(tmp_path):
    z = np.random.default_rng(0).standard_normal((60, 32), np.float32).view(np.complex64)
    np.savez(path := tmp_path / "z.npz", x=z, y=1j * z)
    model = ca.fit(ca.stream(path)[:50].pairs(), None, "ridge").model
    np.testing.assert_allclose(ca.predict(model, z[50:, None])[:, 0], 1j * z[50:], atol=1e-4)


def test_pairs_between_blocks_of_time_are_left_out_of_a_stream_too(tmp_path):
    np.save(path := tmp_path / "u.npy", np.random.default_rng(0).random((1, 90, 8)))
    layout = {"axes": "ntx", "input_time": 0, "target_time": 1, "slide": 1}
    held, stored = (read(path, **layout).split(0.5, 0.5)[0] for read in (ca.load, ca.stream))
    assert torch.equal(stored.pairs().inputs, held.inputs)
    held, stored = (read(path, **layout)[:60].split(0.5, 0.5)[0] for read in (ca.load, ca.stream))
    assert torch.equal(stored.pairs().inputs, held.inputs)  # a slice keeps its groups


@pytest.mark.parametrize(
    "options",
    [
        {"scheme": "standard", "loss": "mse"},
        {"scheme": "auto", "without": "symmetries"},
        {"scheme": "dynamic"},
        {"scheme": "ridge"},
    ],
)
def test_a_stream_in_small_chunks_trains_the_same_model(path, monkeypatch, options):
    held, stored = both(path)
    monkeypatch.setattr(samples, "HELD_VALUES", 64 * 45)  # half of the training samples
    options = options | {"weight_decay": 0}  # which would follow the error on those that are held
    expected, found = (fit(data, None, epochs=3, **options) for data in (held, stored))
    assert found.sets == expected.sets
    assert_close(found.model(held.inputs), expected.model(held.inputs), atol=1e-3, rtol=0)


def test_a_whole_stream_trains_and_resumes_from_a_checkpoint_made_in_memory(path, tmp_path):
    (held, stored), state = both(path), tmp_path / "state"
    first = fit(held, held, checkpoint=state)
    assert fit(stored, stored, checkpoint=state).history.equals(first.history)
    assert not any(cache_dir("scratch").iterdir())


def test_a_disk_without_room_is_refused_before_the_copy(path, monkeypatch):
    monkeypatch.setattr("shutil.disk_usage", lambda folder: type("Disk", (), {"free": 1000}))
    with pytest.raises(ValueError, match="CAFNO_CACHE"):
        both(path)[1].split(0.5, 0.5)
