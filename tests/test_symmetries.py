"""Mirrors that stand anywhere, and predictions that are averaged over mirrors."""

from dataclasses import replace

import pytest
import torch
from test_training import error, fit, overfitted, symmetries_of, trainer
from torch.testing import assert_close
from truths import white

import cafno_utils as ca
from cafno_utils.data.pdes.navier_stokes import NavierStokes
from cafno_utils.model.symmetry import Symmetry
from cafno_utils.training.candidates import mirrors
from cafno_utils.training.trainer import Trainer

BRIEF = {"epochs": 15, "batch_size": 4, "width": 12}


@pytest.fixture(scope="module")
def averaged():
    return fit(*overfitted(False), **BRIEF)


def test_undone_is_the_inverse_even_where_two_applications_are_not():
    turn = Symmetry(swapped=(2, 3), flipped=(2,), shifts=(1, 3), target_sign=-1)
    u = white(2, 3, (6, 6))
    assert not torch.equal(turn.on_targets(turn.on_targets(u)), u)
    assert torch.equal(turn.undone(turn.on_targets(u)), u)


def test_a_mirror_is_found_wherever_a_source_puts_it(monkeypatch):
    source = 3 * torch.tensor([0, 0, 1, 4, 9, 4, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0])
    found = symmetries_of(lambda v: v.square() + source, white(60, 1, (16,)).float(), monkeypatch)
    assert found == ["reflect x, shifted"]


def test_the_shifted_mirrors_of_a_stirred_flow_are_symmetries_of_its_solver():
    flow = ca.generate("navier_stokes", 60, (16, 16), T=5, cutoff=7)
    candidates = mirrors(trainer(flow[:50], flow[50:])[0])
    solver, v = NavierStokes(T=5, solve_grid=32), flow.inputs[:2].double()
    for name in ("reflect xy, shifted", "swap xy, negated, shifted"):
        s = candidates[name]
        assert ca.relative_l2(solver.solve(s.on_inputs(v)), s.on_targets(solver.solve(v))) < 1e-3


def test_averaging_lowers_the_error_on_fresh_samples(averaged):
    data = ca.generate("heat", 200, (8, 8), seed=1, alpha=3, T=1)
    fresh = ca.Pairs(data.inputs, data.targets.square())
    plain = fit(*overfitted(False), without="averaging", **BRIEF)
    assert averaged.model.origin.averaged and not plain.model.origin.averaged
    assert error(averaged, fresh) < 0.9 * error(plain, fresh)


def test_an_averaged_model_obeys_its_last_symmetry_exactly(averaged):
    s, v = averaged.model.origin.averaged[-1], overfitted(False)[1].inputs
    assert_close(averaged.model(s.on_inputs(v)), s.on_targets(averaged.model(v)))


def test_an_averaged_model_comes_back_from_its_file(averaged, tmp_path):
    ca.save_model(averaged.model, tmp_path / "model.safetensors")
    loaded, v = ca.load_model(tmp_path / "model.safetensors"), overfitted(False)[1].inputs
    assert loaded.origin.averaged == averaged.model.origin.averaged
    assert torch.equal(loaded(v), averaged.model(v))


def test_fine_tuning_forgets_the_symmetries_that_new_data_lacks(averaged):
    tuned = ca.fit(*overfitted(True), start=averaged.model, progress=False, epochs=20, batch_size=4)
    assert all(not (s.swapped or s.flipped) for s in tuned.model.origin.averaged)


@pytest.mark.parametrize("options", [{"without": "symmetries"}, {"keep": "last"}])
def test_averaging_stays_off_where_it_is_not_wanted(options):
    assert not fit(*overfitted(False), **BRIEF | options).model.origin.averaged


def test_a_flaw_that_the_few_samples_miss_is_caught_by_the_rest():
    train, val = overfitted(False)
    t, parts = trainer(train, val, "auto", epochs=1)
    # This model is exact on every sample, so any mean with a mirror image can only be worse.
    t.task = replace(t.task, val=ca.Pairs(val.inputs, ca.predict(t.model, val.inputs)))
    (part,) = (p for p in parts if type(p).__name__ == "Averaging")
    part._choose, t.step = lambda *_: [Symmetry(flipped=(2,))], t.plan.steps
    part.after_training(t, run := t.run(best=False))
    assert not run.model.origin.averaged


def test_a_large_validation_set_is_read_once_an_epoch_and_still_shows_a_mirror(monkeypatch):
    v, seen = white(4040, 1, (8,)).float(), []
    data, forward = ca.Pairs(v, v.square()), ca.FNO.forward
    monkeypatch.setattr(ca.FNO, "forward", lambda net, x: (seen.append(len(x)), forward(net, x))[1])
    monkeypatch.setattr(Trainer, "gap", 0.2)
    run = fit(data[:40], data[40:], without="averaging", **BRIEF)
    assert "reflect x about middle" in run.symmetries
    assert sum(seen) < 1.5 * 4000 * BRIEF["epochs"]
