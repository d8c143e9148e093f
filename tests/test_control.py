"""Control of a fit: a model to start from, a loss of one's own, a time budget, and Ctrl-C."""

import math
import time
from copy import deepcopy
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from safetensors.torch import load_file
from torch.testing import assert_close

import cafno_utils as ca
from cafno_utils.cli import main
from cafno_utils.training.loss import h1_norms

QUICK = {"width": 8, "progress": False}


def burgers(n, seed=0, points=32, **options):
    return ca.generate("burgers", n, points, seed, **options)


def error(model, data):
    return float(ca.relative_l2(ca.predict(model, data.inputs), data.targets))


@pytest.fixture(scope="module")
def trained():
    return ca.fit(burgers(200), epochs=15, **QUICK).model


@pytest.mark.parametrize("points", [32, 64])
def test_fine_tuning_beats_a_fresh_start_and_leaves_the_model_alone(trained, points):
    few, test = (burgers(n, seed, points, nu=0.03) for n, seed in ((30, 1), (50, 2)))
    before = error(trained, test)
    tuned = ca.fit(few, start=trained, epochs=15, progress=False).model
    assert (
        error(tuned, test) < min(before, error(ca.fit(few, epochs=15, **QUICK).model, test)) / 1.5
    )
    assert error(trained, test) == before


def test_fine_tuning_starts_from_the_same_function(trained):
    few = burgers(30, 1, nu=0.03)
    model = ca.fit(few, start=trained, epochs=1, lr=1e-12, keep="last", progress=False).model
    single = deepcopy(trained)  # new data must show for itself which mirrors it has
    single.origin = replace(trained.origin, averaged=())
    assert_close(ca.predict(model, few.inputs), ca.predict(single, few.inputs))


def test_an_exact_linear_model_is_tuned_to_another_law():
    start = ca.fit(ca.generate("heat", 60, 32), epochs=1, **QUICK).model
    for problem, bound in (("poisson", 1e-5), ("burgers", 0.3)):
        data = ca.generate(problem, 100, 32, 1)
        assert (
            error(ca.fit(data[:80], start=start, epochs=10, progress=False).model, data[80:])
            < bound
        )


def test_a_released_model_can_be_tuned():
    stored = Path(__file__).parent / "stored" / "510fd9e"
    data = load_file(stored / "data.safetensors")
    pairs = ca.Pairs(data["inputs"], -data["targets"])
    run = ca.fit(pairs, start=stored / "model.safetensors", epochs=2, progress=False)
    assert error(run.model, pairs) < error(ca.load_model(stored / "model.safetensors"), pairs)


@pytest.mark.parametrize("options", [{"width": 5}, {"modes": 4}, {"scheme": "ridge"}])
def test_start_refuses_what_would_make_another_model(trained, options):
    with pytest.raises(ValueError, match="start decides the model"):
        ca.fit(burgers(20), start=trained, **options)


def test_start_refuses_other_channels(trained):
    with pytest.raises(ValueError, match="start maps 1 to 1"):
        ca.fit(ca.generate("wave", 20, 32), start=trained)


def test_the_h1_norm_of_a_wave():
    x = torch.arange(256).double() / 256
    wave = torch.sin(6 * math.pi * x)[None, None]
    ratio = h1_norms(wave, [True]) / wave.norm()
    assert float(ratio) == pytest.approx(math.hypot(1, 6 * math.pi), rel=1e-3)


def test_h1_gives_better_slopes():
    data, slopes = burgers(160), {}
    for loss in ("relative", "h1"):
        model = ca.fit(data[:120], loss=loss, epochs=10, **QUICK).model
        wrong = ca.predict(model, data.inputs[120:]) - data.targets[120:]
        slopes[loss] = wrong.diff().norm()
    assert slopes["h1"] < slopes["relative"]


def test_a_loss_of_ones_own_decides_what_is_learned_and_kept():
    def doubled(prediction, target):
        return ca.relative_l2(prediction, 2 * target)

    data = burgers(120)
    run = ca.fit(data[:100], data[100:], loss=doubled, epochs=15, **QUICK)
    found = float(doubled(ca.predict(run.model, data.inputs[100:]), data.targets[100:]))
    assert found < 0.2 and found == pytest.approx(run.history.val_loss.min(), rel=1e-4)


@pytest.mark.parametrize("loss", [lambda u, v: u - v, lambda u, v: (u - v).norm().detach()])
def test_a_loss_must_be_one_differentiable_number(loss):
    with pytest.raises(ValueError, match="must return one number"):
        ca.fit(burgers(20), loss=loss, **QUICK)


@pytest.mark.parametrize("steps_in_time", [False, True])
def test_minutes_fit_the_schedule_to_the_time(monkeypatch, steps_in_time):
    data = ca.generate_trajectories("burgers", 20, 16, frames=8) if steps_in_time else burgers(150)
    steps, set_rate = [], ca.Trainer.set_rate
    # Each step takes one second of a pretend clock. Three are left for choosing mirrors.
    monkeypatch.setattr(time, "perf_counter", lambda: len(steps))
    monkeypatch.setattr(ca.Trainer, "set_rate", lambda *both: steps.append(set_rate(*both)))
    rates = ca.fit(data, minutes=1, **QUICK).history.lr
    assert len(steps) == 57 and rates.iloc[-1] < 0.01 * rates.max()


def test_ctrl_c_leaves_the_best_model(tmp_path):
    class Stop(ca.Part):
        def before_update(self, trainer):
            if trainer.epoch == 3:
                trainer.network.lift.weight.data.zero_()  # as it may be in the middle of a step
                raise KeyboardInterrupt

    train, val = burgers(80).split(0.8, 0.2)
    with pytest.raises(KeyboardInterrupt) as stop:
        ca.fit(train, val, ["static", Stop()], **QUICK)
    run = stop.value.run
    assert error(run.model, val) == pytest.approx(run.history.val_error.min(), rel=0.02)
    ca.save_model(run.model, tmp_path / "m")


def test_the_command_has_them_all(cafno, capsys):
    for name, data in (("a", burgers(60)), ("b", burgers(15, 1))):
        np.save(f"{name}_x.npy", data.inputs)
        np.save(f"{name}_y.npy", data.targets)
    line = "fit a_x.npy --targets a_y.npy --val b_x.npy --epochs 2"
    assert "--val-targets" in cafno(line, "--out", "m", fails=True)
    line += " --val-targets b_y.npy"
    facts = cafno(f"{line} --layers 2 --width 4 --loss h1 --history h.csv --out m")
    assert facts["samples"] == {"train": 51, "val": 15, "test": 9}
    assert pd.read_csv("h.csv").epoch.tolist() == [1, 2] and len(ca.load_model("m").modes) == 2
    for out in ("m", "b_y.npy"):
        assert "another of" in cafno(f"{line} --start m --force --out {out}", fails=True)
    assert main(f"{line} --start m --minutes 60 --out tuned --quiet".split()) == 0
    assert capsys.readouterr().err == "" and len(ca.load_model("tuned").modes) == 2


def test_frozen_parameters_stay_as_they_are(trained):
    start = deepcopy(trained)
    start.network.lift.requires_grad_(False)
    tuned = ca.fit(
        burgers(30, 1, nu=0.03), start=start, epochs=2, keep="last", progress=False
    ).model
    assert torch.equal(tuned.network.lift.weight, trained.network.lift.weight)
    assert not torch.equal(tuned.network.head.weight, trained.network.head.weight)
