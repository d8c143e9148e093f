"""Missing points and packed values, as files really hold them."""

import h5py
import numpy as np
import pytest
import torch
from torch.testing import assert_close

import cafno_utils as ca

DATA = ca.generate("burgers", 200, 48)
X, Y = 280 + DATA.inputs.numpy(), 280 + DATA.targets.numpy()
LAND = np.broadcast_to(np.arange(48) >= 32, X.shape)
SMALL = {"epochs": 3, "width": 8, "progress": False}


def in_hdf5(path, fill, attributes, missing=LAND, **options):
    with h5py.File(path, "w") as file:
        for name, values in {"x": X, "y": Y}.items():
            stored = file.create_dataset(
                name, data=np.where(missing, np.float32(fill), values), **options
            )
            stored.attrs.update(attributes)
    return path


def masked(missing=LAND):
    return ca.Pairs(np.ma.array(X, mask=missing), np.ma.array(Y, mask=missing))


def test_every_way_to_say_missing_gives_the_same_model(tmp_path):
    path = tmp_path / "sea.h5"
    ways = [
        ca.load(in_hdf5(path, -9999, {"_FillValue": -9999.0})),
        ca.load(in_hdf5(path, 1e20, {"missing_value": 1e20})),
        ca.load(in_hdf5(path, 0, {"valid_range": [200, 400]})),
        ca.load(in_hdf5(path, -5000, {}, fillvalue=-5000)),
        ca.load(in_hdf5(path, np.nan, {})),
        ca.stream(in_hdf5(path, -9999, {}))[:].pairs(),
        ca.Pairs(np.where(LAND, np.nan, X), np.where(LAND, np.nan, Y)),
    ]
    expected = masked()
    for data in ways:
        assert_close(
            (data.inputs, data.targets), (expected.inputs, expected.targets), equal_nan=True
        )
    assert (expected.inputs.isnan().numpy() == LAND).all()
    first, second = (ca.fit(data, **SMALL).model for data in (expected, ways[0]))
    assert_close(first(expected.inputs), second(expected.inputs), equal_nan=True)


@pytest.mark.parametrize("scheme", ["auto", "standard", "ridge", ["dynamic", "per_layer"]])
def test_a_mask_is_left_out_of_the_scales_and_is_missing_in_the_prediction(scheme, tmp_path):
    train, val, test = masked().split(0.8, 0.1, 0.1)
    ca.save_model(ca.fit(train, val, scheme, **SMALL).model, tmp_path / "m")
    model = ca.load_model(tmp_path / "m")
    prediction = ca.predict(model, test.inputs)
    assert (prediction.isnan() == test.targets.isnan()).all()
    assert_close(ca.predict(model, test.inputs.nan_to_num(-9999)), prediction, equal_nan=True)
    sea = prediction[..., :32], test.targets[..., :32]
    assert_close(ca.relative_l2(prediction, test.targets), ca.relative_l2(*sea))
    assert_close(ca.variation_errors(prediction, test.targets), ca.variation_errors(*sea))
    assert ca.variation_errors(*sea) < 0.7
    if model.network:
        assert model.x_scale.item() == pytest.approx(train.inputs[..., :32].std().item(), rel=1e-4)


@pytest.mark.parametrize("stream", [False, True])
def test_the_commands_score_the_valid_points(cafno, stream, monkeypatch):
    monkeypatch.setattr("cafno_utils.workflows.fit.STREAM_BYTES", 0 if stream else 2**30)
    in_hdf5("sea.h5", -9999, {"_FillValue": -9999.0})
    cafno("analyze sea.h5 --report report.png")
    cafno("fit sea.h5 --out m --epochs 3 --width 8 --plot fit.png")
    facts, u = cafno("predict m sea.h5 --targets y --out u.npy"), np.load("u.npy")
    assert (np.isnan(u) == LAND).all()
    assert facts["relative_l2"] == pytest.approx(ca.relative_l2(u[..., :32], Y[..., :32]).item())


def test_declared_gaps_may_move_from_sample_to_sample(tmp_path):
    clouds = np.random.default_rng(0).random(X.shape) < 0.1
    data = ca.load(in_hdf5(tmp_path / "d.h5", -9999, {"_FillValue": -9999.0}, clouds))
    assert (data.inputs.isnan().numpy() == clouds).all()
    prediction = ca.predict(ca.fit(data[:150], **SMALL).model, data.inputs[150:])
    assert (prediction.isnan().numpy() == clouds[150:]).all()
    filling = ca.fit(ca.Pairs(np.ma.array(X, mask=clouds), Y)[:150], **SMALL).model
    assert ca.predict(filling, data.inputs[150:]).isfinite().all()


def test_a_stray_nan_is_still_an_error(tmp_path):
    x = np.where(LAND, np.nan, X)
    x[7, 0, 3] = np.nan
    with pytest.raises(ValueError, match="NaN or Inf, first in sample 7"):
        ca.Pairs(x, Y)
    with h5py.File(in_hdf5(tmp_path / "d.h5", -9999, {"_FillValue": -9999.0}), "a") as file:
        file["y"][9, 0, 3] = np.nan
    with pytest.raises(ValueError, match="targets hold NaN or Inf, first in sample 9"):
        ca.load(tmp_path / "d.h5")
    for model in (ca.fit(data, scheme="ridge").model for data in (masked(), ca.Pairs(X, Y))):
        with pytest.raises(ValueError, match="NaN"):
            ca.predict(model, x[7:8])


def test_a_masked_model_refuses_another_grid():
    with pytest.raises(ValueError, match="belong to its grid"):
        ca.predict(ca.fit(masked(), scheme="ridge").model, torch.full((1, 1, 96), 280.0))


def test_a_masked_trajectory_is_rolled_out():
    states = ca.generate_trajectories("heat", 20, 48).states.numpy()
    runs = ca.Trajectories(np.where(LAND[0], np.nan, states))
    assert runs.score(ca.fit(runs.pairs(), **SMALL).model).max() < 0.7


@pytest.mark.parametrize(
    "extra", [{}, {"valid_range": [200.0, 400.0]}, {"valid_min": -32000, "missing_value": 1e20}]
)
def test_packed_integers_are_read_as_physical_values(tmp_path, extra):
    with h5py.File(tmp_path / "d.h5", "w") as file:
        for name, values in {"x": X, "y": Y}.items():
            file[name] = np.where(LAND, -32767, np.rint((values - 280) / 1e-4)).astype("i2")
            file[name].attrs.update(
                extra, scale_factor=1e-4, add_offset=280.0, _FillValue=np.int16(-32767)
            )
    assert_close(
        ca.load(tmp_path / "d.h5").targets,
        masked().targets.double(),
        atol=1e-4,
        rtol=0,
        equal_nan=True,
    )


def test_large_integers_are_read_without_loss(tmp_path):
    x = (1e9 + 10 * DATA.inputs.double().numpy()).astype("i4")
    np.savez(tmp_path / "d.npz", x=x, y=x[..., ::-1])
    for data in (ca.load(tmp_path / "d.npz"), ca.Pairs(x, x[..., ::-1])):
        assert (data.inputs.numpy() == x).all() and ca.analyze(data).rank.any()
