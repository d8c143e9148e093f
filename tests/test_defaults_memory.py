"""What a model file remembers, and what it refuses."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from test_released import STORED

import cafno_utils as ca

WAVE = ca.generate("wave", 60, 32)


@pytest.fixture
def cafno(cafno):
    """Runs beside the model m, which maps the arrays a and b to u."""
    a, b = WAVE.inputs.unbind(1)
    np.savez("wave.npz", a=a, b=b, c=b, u=WAVE.targets)
    cafno("fit wave.npz --inputs a,b --targets u --out m --scheme ridge")
    return cafno


@pytest.mark.parametrize("keys", ["--inputs a,b", "--inputs b,a", "--inputs a,c", ""])
def test_keys_are_put_in_the_order_of_training(cafno, keys):
    assert cafno(f"predict m wave.npz {keys} --targets u --out p.npy")["relative_l2"] < 1e-6


def test_a_known_key_in_another_place_is_refused(cafno):
    assert "a, b, in that order" in cafno("predict m wave.npz --inputs c,a --out p.npy", fails=True)


def test_axes_and_times_are_remembered(cafno):
    states = ca.generate_trajectories("heat", 32, 32, frames=3).states[:, :, 0]
    np.save("runs.npy", states.permute(2, 1, 0))
    cafno("fit runs.npy --axes xtn --input-time 1 --target-time 3 --out h --scheme ridge")
    cafno("predict h runs.npy --out p.npy")
    assert ca.relative_l2(np.load("p.npy")[:, 0], states[:, 3]) < 1e-5
    np.save("plain.npy", states[:5, 1])  # another layout, which needs no options
    cafno("predict h plain.npy --out q.npy")
    assert ca.relative_l2(np.load("q.npy")[:, 0], states[:5, 3]) < 1e-5


def test_a_transposed_grid_is_refused():
    model = ca.fit(data := ca.generate("heat", 30, (8, 12)), scheme="ridge").model
    with pytest.raises(ValueError, match="same order"):
        ca.predict(model, data.inputs.mT)


@pytest.mark.filterwarnings("error")
def test_inputs_far_outside_the_training_range_are_reported(cafno):
    fresh = ca.generate("wave", 60, 32, seed=1).inputs
    ca.predict(ca.load_model("m"), fresh)
    with pytest.warns(ca.OutsideRange, match="training range") as caught:
        ca.predict(ca.load_model("m"), 5 * fresh)
    assert caught[0].filename == __file__
    np.savez("loud.npz", a=fresh[:, 0], b=5 * fresh[:, 1])
    (warning,) = cafno("predict m loud.npz --out p.npy")["warnings"]
    assert "b runs from" in warning and not cafno("predict m wave.npz --out q.npy")["warnings"]


@pytest.mark.parametrize(
    "junk", [bytes(4096), np.random.default_rng(0).bytes(4096)], ids=["0", "?"]
)
def test_damaged_weights_are_refused(cafno, junk):
    cafno("fit wave.npz --inputs a,b --targets u --out big --epochs 1")
    whole = Path("big").read_bytes()
    Path("big").write_bytes(whole[:-20000] + junk + whole[4096 - 20000 :])
    assert "damaged" in cafno("predict big wave.npz --out p.npy", fails=True)


def test_a_changed_header_is_refused(cafno):
    Path("m").write_bytes(Path("m").read_bytes().replace(b'stride\\": 1', b'stride\\": 2'))
    assert "damaged" in cafno("predict m wave.npz --out p.npy", fails=True)


def test_a_released_model_with_nan_in_it_is_refused(tmp_path):
    path = Path(shutil.copy(STORED / "model.safetensors", tmp_path))
    path.write_bytes(path.read_bytes()[:-64] + torch.full((16,), torch.nan).numpy().tobytes())
    with pytest.raises(ValueError, match="damaged"):
        ca.load_model(path)
