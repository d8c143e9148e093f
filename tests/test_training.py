import inspect
import json
import subprocess
import sys
from dataclasses import fields
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file
from torch.testing import assert_close
from truths import white, with_energies

import cafno_utils as ca
from cafno_utils.training import graph, loop
from cafno_utils.training.config import EXTENSIONS, Config
from cafno_utils.training.domain import Domain
from cafno_utils.training.part import planned
from cafno_utils.training.parts import dynamic, per_layer, symmetries
from cafno_utils.training.parts.weight_decay import WeightDecay
from cafno_utils.training.plan import Plan
from cafno_utils.training.schemes import parts_of
from cafno_utils.training.task import Moments, Task
from cafno_utils.training.trainer import Trainer

SMALL = {"epochs": 5, "width": 8, "layers": 2, "progress": False, "device": "cpu"}


def fit(train, val, scheme="auto", **options):
    return ca.fit(train, val, scheme, **SMALL | options)


def splits(problem="burgers", n=80, grid=(32,), seed=0, **options):
    return ca.generate(problem, n, grid, seed, **options).split(0.75, 0.25)


def trainer(train, val, scheme="static", **options):
    """A trainer that has yet to start, and its parts."""
    config = Config(scheme, **{"width": 8, "layers": 2} | options)
    parts = parts_of(config)
    return Trainer(planned(Plan.of(config, Task(train, val)), parts)), parts


def error(run, data):
    return ca.relative_l2(ca.predict(run.model, data.inputs), data.targets)


@pytest.mark.parametrize("problem", ["heat", "poisson", "wave"])
@pytest.mark.parametrize("scheme", ["ridge", "auto"])
def test_linear_problems_are_solved_to_round_off_on_any_grid(problem, scheme):
    run = fit(*splits(problem, grid=(16, 17)), scheme, epochs=1)
    assert error(run, ca.generate(problem, 5, (16, 17), seed=1)) < 2e-6
    smooth = {"band": (1, 4), "seed": 1}
    assert all(error(run, ca.generate(problem, 5, g, **smooth)) < 1e-5 for g in [(12, 9), (40, 33)])


def test_the_ridge_branch_carries_a_mean_field_to_finer_grids():
    def mean(n):  # its second wave is at the training grid's Nyquist frequency
        x = 2 * torch.pi * torch.arange(n) / n
        return 3 + x.sin() + (4 * x).cos()

    v = white(40, 1, (8,)) + 5
    run = fit(*ca.Pairs(v, 2 * v + mean(8)).split(0.8, 0.2), "ridge")
    assert_close(run.model(torch.ones(1, 1, 24))[0, 0], 2 + mean(24))


def test_the_default_beats_each_of_its_parts_on_a_nonlinear_problem():
    train, val = splits(n=300, grid=(64,))
    runs = (fit(train, val, s, epochs=25, width=16, layers=4) for s in ("auto", "static", "ridge"))
    auto, static, ridge = (error(run, val) for run in runs)
    assert auto < static < ridge / 4


def test_each_base_scheme_uses_its_rule():
    train, val = splits("wave", grid=(64,))
    expected = {
        "standard": ca.ModeSet.box(12),
        "condition_aware": ca.select(ca.analyze(train, standardize=False), "score", eta=0.95),
        "static": ca.select(ca.analyze(train)),
    }
    for scheme, modes in expected.items():
        model = fit(train, val, scheme, epochs=1).model
        assert model.modes == [modes] * 2 and model.ridge is None


def test_periodic_axes_get_circles_and_the_others_lines_and_padding():
    periodic = fit(*splits("heat", grid=(16, 16)), epochs=1).model.network
    run = fit(*splits("darcy", 40, (16, 16)), epochs=1)
    assert periodic.coordinates == ("circle", "circle") and not any(periodic.padding)
    assert not fit(*splits("heat"), "standard", epochs=1).model.network.coordinates
    assert run.model.network.coordinates == ("line", "line") and all(run.model.network.padding)
    for grid in [(32, 32), (33, 33), (32, 33), (8, 8)]:
        out = run.model(torch.full((2, 1, *grid), 3.0))
        assert out.shape == (2, 1, *grid) and out.isfinite().all()


def test_padding_keeps_the_chosen_frequencies():
    train, val = splits("heat", grid=(64,), band=(20, 21))
    assert list(fit(train, val, "static", epochs=1, padding=0.25).model.modes[0]) == [
        (0,),
        (25,),
        (26,),
    ]


@pytest.mark.parametrize("as_written", [False, True])
@pytest.mark.parametrize("scheme", [*EXTENSIONS, EXTENSIONS])
@pytest.mark.parametrize("grid", [(24,), (9, 8), (4, 5, 6)])
def test_extensions_learn_and_survive_saving(tmp_path, grid, scheme, as_written):
    data = ca.generate("wave", 60, grid, output_noise=0.05)
    train, val = ca.Pairs(data.inputs, torch.cat([data.targets, data.targets**2], 1)).split(
        0.8, 0.2
    )
    run = fit(
        train, val, scheme, as_written=as_written, batch_size=8, padding=0.2 * (len(grid) == 2)
    )
    assert run.history.train_loss.iloc[-1] < run.history.train_loss.iloc[0]
    ca.save_model(run.model, tmp_path / "m.safetensors")
    loaded = ca.load_model(tmp_path / "m.safetensors")
    assert loaded.modes == run.model.modes and torch.equal(
        loaded(val.inputs), run.model(val.inputs)
    )


@pytest.mark.parametrize("scale", [2.0**-20, 2.0**10])  # exact, as training magnifies round-off
@pytest.mark.parametrize("scheme", ["static", "auto", EXTENSIONS])
def test_rescaling_the_data_changes_nothing(scheme, scale):
    train, val = splits()
    scaled = [ca.Pairs(scale * d.inputs, scale * d.targets) for d in (train, val)]
    plain, other = fit(train, val, scheme), fit(*scaled, scheme)
    assert other.sets == plain.sets
    assert ca.relative_l2(other.model(scaled[1].inputs) / scale, plain.model(val.inputs)) < 1e-6


def test_a_seed_decides_everything_and_leaves_the_callers_generator_alone():
    data, state = splits(), torch.get_rng_state()
    first, again, other = (fit(*data, seed=seed).history.val_error.tolist() for seed in (0, 0, 1))
    assert first == again != other and torch.equal(state, torch.get_rng_state())


def test_fit_many_is_a_fit_for_each_seed():
    data = [splits(seed=seed) for seed in range(2)]
    runs = ca.fit_many(data, [4, 5], **SMALL)
    for (train, val), seed, run in zip(data, [4, 5], runs, strict=True):
        assert run.history.val_error.equals(fit(train, val, seed=seed).history.val_error)


def test_the_signature_shows_every_option_with_its_default():
    shown = inspect.signature(ca.fit).parameters
    assert {f.name: shown[f.name].default for f in fields(Config)} == {
        f.name: f.default for f in fields(Config)
    } | {"epochs": None}  # which depends on `minutes`


def test_moments_from_batches_keep_their_digits_under_an_offset():
    fields = 1e6 + white(50, 2, (4, 5)) * torch.tensor([1.0, 1e-3]).view(2, 1, 1)
    found = Moments.of(fields.split(7))
    assert_close(found.std.flatten(), fields.std((0, 2, 3)), rtol=1e-7, atol=0)
    assert_close(found.mean_field, fields.mean(0), rtol=1e-14, atol=0)


@pytest.mark.parametrize(
    ("grid", "padded"),
    [((27, 27), (30, 30)), ((9,), (10,)), ((8, 7), (9, 12)), ((5, 6, 7), (6, 6, 8))],
)
def test_a_padded_mode_reads_the_nearest_frequency_of_the_data(grid, padded):
    modes, every = ca.ModeSet.full(padded), ca.ModeSet.full(grid).wavenumbers
    found = Domain(grid, padded, (True,) * len(grid), True).lookup(modes, every)
    wanted = modes.wavenumbers * torch.tensor(grid) / torch.tensor(padded)
    assert (found.abs() - wanted.abs()).abs().max() <= 0.5


@pytest.mark.parametrize("loss", ["relative", "mse"])
def test_the_reported_loss_is_the_real_one(loss):
    train, val = splits()
    run = fit(train, val, epochs=1, lr=1e-12, loss=loss, keep="last")
    mse = ((run.model(train.inputs) - train.targets) / train.targets.std()).square().mean()
    expected = error(run, train) if loss == "relative" else mse.detach()
    assert run.history.train_loss[0] == pytest.approx(float(expected), rel=1e-4)


@pytest.mark.parametrize("options", [{"loss": "mse", "lam": 1}, {"loss": "relative"}])
def test_a_batch_in_uneven_pieces_gives_the_same_step(monkeypatch, options):
    whole = fit(*splits(), "static", epochs=2, **options)
    monkeypatch.setattr(loop, "PIECE_VALUES", 7 * 8 * 32)
    pieces = fit(*splits(), "static", epochs=2, **options)
    for column in ("train_loss", "val_error"):
        assert list(pieces.history[column]) == pytest.approx(list(whole.history[column]), rel=1e-4)


def test_bfloat16_trains():
    train, val = splits(n=200)
    full, half = (error(fit(train, val, precision=p), val) for p in ("float32", "bfloat16"))
    assert half != full and half < 1.2 * full


def test_decay_starts_only_when_the_model_memorises():
    t, _ = trainer(*splits())
    t.first_error = 0.5
    for seen, unseen, decay in ((0.1, 0.1, 0), (0.2, 0.1, 0), (0.045, 0.1, 5), (4e-4, 1e-3, 0)):
        t.history = [{"train_error": seen, "val_error": unseen}]
        WeightDecay().before_epoch(t)
        assert [group["weight_decay"] for group in t.optimiser.param_groups] == [decay, 0]


def test_the_preconditioner_diagonalises_each_modes_hessian():
    torch.manual_seed(0)
    model, x = ca.FNO(3, 1, 4, ca.ModeSet.box(3), 2), white(30, 3, (8,)).float()
    optimiser = ca.Preconditioned(model, lr=1e-3)
    model(x).square().mean().backward()
    optimiser.step()
    optimiser.refresh(x)
    layer, v = model.spectral[1], list(model.features(x))[1].detach()

    def loss(weight):
        return torch.func.functional_call(layer, {"weight": weight}, v).square().mean()

    H = torch.autograd.functional.hessian(loss, layer.weight)[2, :, :, 0, 2, :, :, 0].reshape(8, 8)
    Q = optimiser.state[layer.weight]["Q"][2]
    turned = Q.T @ H @ Q
    assert (
        (turned - turned.diag().diag()).abs().max() < 1e-5 * H.max() < (H - H.diag().diag()).max()
    )


def test_a_preconditioned_step_is_adams_in_the_turned_basis():
    torch.manual_seed(0)
    model, x = ca.FNO(3, 1, 4, ca.ModeSet.box(3), 2), white(30, 3, (8,)).float()
    optimiser = ca.Preconditioned(model, lr=0.01, betas=(0.0, 0.0), weight_decay=0.5)
    weight = model.pointwise[1].weight
    for _ in range(2):
        optimiser.zero_grad()
        model(x).square().mean().backward()
        optimiser.refresh(x)
        before, gradient = weight.detach().clone(), weight.grad.clone()
        optimiser.step()
    Q, P = optimiser.state[weight]["Q"][0], optimiser.state[weight]["P"]
    turned = P.T @ gradient @ Q  # without momentum, Adam steps by the gradient's sign
    step = P @ (turned / (turned.abs() + 1e-8)) @ Q.T
    assert_close(weight, 0.995 * before - 0.01 * step, atol=2e-4, rtol=0)


@pytest.mark.parametrize("scheme", ["auto", "learned_lambda"])
def test_only_auto_is_preconditioned(scheme):
    t, parts = trainer(*splits(), scheme, epochs=1)
    loop.train(t, parts, progress=False)
    turned = [name for name, p in t.network.named_parameters() if "Q" in t.optimiser.state[p]]
    assert len(turned) == (8 if scheme == "auto" else 0)  # two layers' M, W and O; the head's two


def overfitted(lopsided):
    """Few samples of a nonlinear map that has every symmetry of the square, or none."""
    data = ca.generate("heat", 100, (8, 8), alpha=3, T=1)
    u = data.targets + lopsided * data.inputs.roll((1, 2), (2, 3)) / 2
    return ca.Pairs(data.inputs, u.square()).split(0.4, 0.6)


def test_auto_uses_a_true_symmetry_and_gains_by_it(monkeypatch):
    train, val = overfitted(False)
    auto = fit(train, val, epochs=30, batch_size=4, width=16)
    monkeypatch.setattr(symmetries, "LEAST_GAP", 2)
    plain = fit(train, val, epochs=30, batch_size=4, width=16)
    assert auto.symmetries and not any("negated" in name for name in auto.symmetries)
    assert error(auto, val) < error(plain, val)


def test_auto_finds_no_symmetry_where_there_is_none():
    run = fit(*overfitted(True), epochs=30, batch_size=4, width=24, coordinates=False)
    last = run.history.iloc[-1]
    assert last.train_error < 0.8 * last.val_error < 0.25 and not run.symmetries


def symmetries_of(operator, inputs, monkeypatch):
    """What is found by a model that is the operator, but for an error of 5%."""
    t, _ = trainer(*ca.Pairs(inputs, operator(inputs)).split(0.5, 0.5))
    t.history = [{"train_error": 0.01, "val_error": 0.05}]
    monkeypatch.setattr(symmetries, "evaluate", lambda model, v: 1.05 * operator(v))
    (part := symmetries.Symmetries()).before_epoch(t)
    part.after_epoch(t)
    return part.names


def test_a_symmetry_must_hold_for_the_smallest_channel_too(monkeypatch):
    def operator(v):
        return torch.cat([1000 * v, v.roll(5, -1)], 1)

    v = white(60, 1, (16,))
    assert symmetries_of(operator, v, monkeypatch) == ["negate"]  # linear, but no reflection holds


def test_each_channel_is_learned_whatever_its_offset_and_units():
    data = ca.generate("heat", 80, (32,))

    def second_channels_error(offset, unit):
        second = unit * (data.targets.double() ** 2 + offset)
        train, val = ca.Pairs(data.inputs, torch.cat([data.targets, second], 1)).split(0.8, 0.2)
        miss = ca.predict(fit(train, val, batch_size=4).model, val.inputs) - val.targets
        return float(miss[:, 1].std() / second.std())

    plain = second_channels_error(0, 1)
    assert second_channels_error(300, 1) < 1.5 * plain
    assert second_channels_error(0, 1e-4) == pytest.approx(plain, rel=0.02)


def test_numpy_options_train_save_and_resume(tmp_path):
    whole = {"width": 4, "seed": 1, "batch_size": 8, "modes": 4, "epochs": 1}
    options = {name: np.int64(value) for name, value in whole.items()}
    options |= {"lr": np.float64(0.01), "padding": np.float32(0.1), "coordinates": np.True_}
    for _ in range(2):
        with torch.inference_mode():
            model = fit(*splits(), checkpoint=tmp_path / "state", **options).model
    ca.save_model(model, tmp_path / "m")
    assert ca.load_model(tmp_path / "m").network.padding == (3 / 32,)


def test_a_fitted_model_trains_on_and_its_new_modes_learn_at_once():
    train, val = splits()
    model = fit(train, val, modes=4).model
    optimiser = ca.Preconditioned(model, lr=1e-3)

    def closure():
        optimiser.zero_grad()
        ca.relative_l2(model(train.inputs), train.targets).backward()

    optimiser.step(closure)
    optimiser.refresh(train.inputs)
    optimiser.set_modes(conv := model.network.spectral[0], ca.ModeSet.box(6))
    optimiser.step(closure)
    assert conv.weight[4:].any((1, 2, 3)).all()


def test_the_written_lambda_decays_the_network():
    train, val = splits("heat")
    plain, decayed = (
        fit(train, val, scheme, as_written=True, epochs=20).model.network.spectral[0].weight.norm()
        for scheme in ("condition_aware", "learned_lambda")
    )
    assert decayed < 0.9 * plain


def test_the_ridge_branch_is_left_out_where_it_explains_little():
    v = white(80, 1, (16,))
    assert fit(*ca.Pairs(v, v**2).split(0.8, 0.2), epochs=1).model.ridge is None


def test_lifted_features_have_the_rank_of_the_input():
    train, val = splits("heat")
    model = fit(train, val, "static", epochs=1).model
    raw, scaled = (next(per_layer.layer_spectra(model, train.inputs, s)) for s in (False, True))
    assert raw.kappa[1:-1].min() > 1e6
    assert (scaled.rank[1:-1] == 1).all() and (scaled.kappa == 1).all()


def test_per_layer_sets_differ_and_the_recommended_ones_only_add():
    train, val = splits("heat", grid=(64,))
    written, recommended = (fit(train, val, "per_layer", as_written=w).model for w in (True, False))
    assert written.modes[0] != written.modes[1]
    assert all(ca.select(ca.analyze(train)) <= modes for modes in recommended.modes)


@pytest.mark.parametrize("scheme", ["condition_aware", "dynamic"])
def test_the_energy_criterion_can_be_read_as_the_smallest_set(scheme):
    data = with_energies((1, 96, 2, 1), (1, 100, 1, 1))
    options = {"as_written": True, "epochs": 1, "lr": 1e-9, "padding": 0, "keep": "last"}
    by_score, by_energy = (fit(data, data, scheme, rule=r, **options) for r in (None, "energy"))
    assert len(by_score.model.modes[0]) == 4
    assert by_energy.model.modes[0] == ca.ModeSet([[1]])


def test_per_layer_sets_by_energy_leave_out_what_only_round_off_favours():
    train, val = splits("heat", grid=(64,))
    by_score, by_energy = (
        fit(train, val, "per_layer", as_written=True, rule=rule).model.modes
        for rule in (None, "energy")
    )
    assert (32,) in by_score[0] and (32,) not in by_energy[0]
    assert all(len(a) <= len(b) for a, b in zip(by_energy, by_score, strict=True))


def test_the_halving_rate_is_torchs_staircase():
    optimiser = torch.optim.SGD([torch.zeros(1)], lr=1e-3)
    staircase, expected = torch.optim.lr_scheduler.StepLR(optimiser, 20, 0.5), []
    for _ in range(41):
        expected += staircase.get_last_lr()
        optimiser.step()
        staircase.step()
    train, val = (data[:4] for data in splits())
    run = fit(train, val, "standard", epochs=41, lr=1e-3, schedule="halving")
    assert list(run.history.lr) == pytest.approx(expected)


def test_update_schedules():
    assert dynamic.update_epochs(50, 5, 0.5, as_written=True) == [3, 6, 12, 25, 50]
    assert dynamic.update_epochs(50, 5, 0.5) == [20, 30, 35, 37, 38]
    assert dynamic.update_epochs(50, 0) == []


def test_the_written_rule_drops_what_was_learned(monkeypatch):
    """With an exact refit after each update, the set alternates."""
    data = with_energies((100, 10, 1, 0.1), (1, 1, 1, 1))
    t, _ = trainer(data, data, "dynamic", as_written=True, epochs=4, padding=0)
    t.history = [{}] * 4

    def exact(model, v):
        mask = torch.tensor([(k,) in model.modes[0] for k in range(4)])
        return torch.fft.irfft(torch.fft.rfft(data.targets) * mask, 7)

    monkeypatch.setattr(dynamic, "evaluate", exact)
    for modes, loss in [([0, 1], 1.1), ([2, 3], 110)] * 2:
        assert t.network.modes == [ca.ModeSet(modes)] * 2
        assert dynamic.residual_energy(t, t.task.raw_spectrum).sum() == pytest.approx(loss)
        dynamic.DynamicAsWritten().after_epoch(t)


def test_dynamic_finds_missing_modes_and_makes_no_new_svd(monkeypatch):
    calls, svd = [], torch.linalg.svd
    monkeypatch.setattr(torch.linalg, "svd", lambda *a, **k: calls.append(1) or svd(*a, **k))
    train, val = splits("heat", 200, (64,), band=(10, 12))
    grown, fixed = (fit(train, val, s, modes=8, epochs=15) for s in ("dynamic", "static"))
    assert ca.ModeSet([10, 11, 12]) <= grown.model.modes[0] and len(calls) == 1
    assert error(grown, val) < error(fixed, val)


def test_dynamic_drops_idle_modes_but_none_that_the_targets_need(monkeypatch):
    """Even where validation sees no harm, as it does not while the error is large."""
    train, val = splits("poisson", grid=(64,))
    needed = ca.select(ca.analyze(train))
    monkeypatch.setattr(Trainer, "validate", lambda *args: 0)
    monkeypatch.setattr(dynamic, "_grow", lambda plan, kept, *args: kept)
    run = fit(train, val, "dynamic", modes=len(needed) + 4, epochs=10)
    assert run.sets[max(run.sets)] == [needed] * 2


def test_the_written_rule_can_leave_out_its_final_update():
    literal, sensible = (
        fit(*splits("wave"), "dynamic", as_written=True, epochs=8, final_update=wanted)
        for wanted in (True, False)
    )
    assert (list(literal.sets), list(sensible.sets)) == ([0, 2, 4, 8], [0, 2, 4])
    assert literal.history.train_loss.equals(sensible.history.train_loss)


def test_adams_moments_follow_their_modes():
    t, _ = trainer(*splits(), modes=ca.ModeSet([0, 2, 5]))
    batch = t.loss.encode(t.task.train)
    t.set_rate(0.01)
    loop.step(t, [], batch)
    conv = t.network.spectral[0]
    before = t.optimiser.state[conv.weight]["exp_avg"]
    t.set_modes([ca.ModeSet([1, 5])] * 2)
    assert torch.equal(
        t.optimiser.state[conv.weight]["exp_avg"], torch.stack([0 * before[0], before[2]])
    )
    loop.step(t, [], batch)
    assert conv.weight[0].any() and len(t.optimiser.state) == len(list(t.network.parameters()))


def test_a_replayed_step_sees_each_batch(monkeypatch):
    """The bookkeeping round a CUDA graph, with a plain call standing in for the graph."""
    captures = []
    monkeypatch.setattr(graph, "capture", lambda work: captures.append(work) or work)
    replayed = graph.Replayed(lambda batch: sum(batch).sum())
    replayed.constants = []
    batches = [ca.Batch(i, 2 * i, 3 * i, 0 * i) for i in torch.arange(11).split(2) * 4]
    assert [replayed(b) for b in batches] == [6 * b.x.sum() for b in batches] and len(captures) == 2


def test_a_graph_never_replays_a_users_python_unasked():
    class Own(ca.Part):
        pass

    class Promised(ca.Part):
        replayable = True

    class Refuses(ca.Part):
        def __init__(self):
            self.replayable = False

    class OwnLayer(ca.FourierLayer):
        pass

    t, parts = trainer(*splits())
    assert graph.can_replay(t, parts) and graph.can_replay(t, [*parts, Promised()])
    assert not any(graph.can_replay(t, [*parts, part]) for part in (Own(), Refuses()))
    for module in (t.network, t.network.lift):
        with module.register_forward_hook(lambda *given: None):
            assert not graph.can_replay(t, parts)
    for options in ({"layer": OwnLayer}, {"loss": ca.relative_l2}):
        assert not graph.can_replay(*trainer(*splits(), **options))


def test_a_graph_is_made_again_only_when_what_it_holds_has_changed():
    class Watch(ca.Part):
        def before_step(self, trainer, batch):
            seen[trainer.epoch] = graph.constants(trainer, parts)

    def changes():
        return [epoch for epoch in range(1, 5) if seen[epoch] != seen[epoch - 1]]

    # A constant rate stands in for the GPU's tensor, which changes in place. Doubtful modes start
    # to decay after one epoch.
    options, seen = {"epochs": 5, "schedule": "constant", "lr": 1e-3, "weight_decay": 1}, {}
    for scheme, expected in (("auto", [1]), (["auto", "dynamic"], [1, 2, 3])):
        t, parts = trainer(*splits(), scheme, **options)
        loop.train(t, [*parts, Watch()], progress=False)
        assert changes() == expected


@pytest.mark.parametrize("scheme", ["auto", EXTENSIONS, ["auto", "dynamic"]])
def test_an_interrupted_fit_resumes_exactly(tmp_path, monkeypatch, scheme):
    data, path, record = splits(), tmp_path / "state", Trainer.record
    monkeypatch.setattr(Trainer, "gap", 0.2)  # so that there is a symmetry to resume with
    monkeypatch.setattr(symmetries, "RISE", 2)
    monkeypatch.setattr(symmetries, "MOST_LEFT", 2)
    whole = fit(*data, scheme, epochs=8)

    def interrupt(self, *args):
        if len(self.history) == 4:
            raise KeyboardInterrupt
        record(self, *args)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Trainer, "record", interrupt)
        fit(*data, scheme, epochs=8, checkpoint=path)
    with pytest.raises(ValueError, match="not a checkpoint of this data"):
        fit(*data, scheme, epochs=9, checkpoint=path)
    first = torch.load(path)["history"][0]["seconds"]
    resumed = fit(*data, scheme, epochs=8, checkpoint=path)
    assert bool(resumed.symmetries) == ("auto" in scheme)
    assert resumed.history.seconds[0] == first and resumed.sets == whole.sets
    assert torch.equal(resumed.model(data[1].inputs), whole.model(data[1].inputs))


def test_divergence_stops_and_keeps_the_best_model():
    train, val = splits()
    with pytest.raises(ca.Diverged, match="try an lr below") as caught:
        fit(train, val, lr=1e4)
    assert error(caught.value.run, val) < 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"modes": 64}, r"limit on grid \(16,\) is \(8,\)"),
        ({"modes": ca.ModeSet.box(4, 4)}, "2D"),
        ({"budget": 64}, "limit"),
        ({"scheme": "best"}, "unknown scheme"),
        ({"scheme": ["standard", "static"]}, "can be added"),
        ({"epoch": 3}, "unknown option 'epoch'"),
        ({"lr": "1e-3"}, "lr must be a valid number"),
        ({"scheme": None}, "scheme must be"),
        ({"scheme": "ridge", "modes": 4}, "every mode"),
        ({"epochs": 0}, "equal to 1"),
        ({"modes": 4, "budget": 3}, "budget would have no effect"),
        ({"modes": 4, "eta": 0.9}, "eta would have no effect"),
        ({"scheme": "standard", "eta": 0.9}, "eta would have no effect"),
        ({"scheme": "static", "as_written": True}, "as_written would have no effect"),
        ({"scheme": "dynamic", "as_written": "False"}, "as_written must be a valid boolean"),
        ({"coordinates": "no"}, "coordinates must be"),
        ({"updates": 5}, "needs the scheme dynamic"),
        ({"scheme": [ca.Part()]}, "a part needs"),
        ({"device": "cuda:99"}, "no device"),
        ({"width": 10**5}, "limit"),
    ],
)
def test_impossible_fits(options, message):
    with pytest.raises(ValueError, match=message):
        fit(*splits("heat", grid=(16,)), **options)


def test_a_model_predicts_the_same_in_a_new_process(tmp_path):
    train, val = splits()
    model = fit(train, val).model
    ca.save_model(model, tmp_path / "m.safetensors")
    save_file({"x": val.inputs, "y": model(val.inputs)}, tmp_path / "io")
    code = """
import sys, torch, safetensors.torch, cafno_utils as ca, cafno_utils.study.runner
torch.set_num_threads(1)
io = safetensors.torch.load_file("io")
assert torch.equal(ca.load_model("m.safetensors")(io["x"]), io["y"])
assert not {"IPython", "jupytext", "dask", "cafno_utils.kernels.gpu"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)


def test_a_format_1_model_still_opens():
    folder = Path(__file__).parent / "stored"
    io = load_file(folder / "model_1_io.safetensors")
    assert_close(ca.load_model(folder / "model_1.safetensors")(io["x"]), io["y"])


def test_a_bare_network_saves_too(tmp_path):
    model, x = (
        ca.FNO(2, 1, 4, [ca.ModeSet([1]), ca.ModeSet([0, 3])], padding=0.25),
        white(2, 2, (9,)),
    )
    ca.save_model(model, tmp_path / "m")
    assert torch.equal(ca.load_model(tmp_path / "m")(x), model(x))


def test_files_that_are_not_models(tmp_path):
    path = tmp_path / "m"
    with pytest.raises(ValueError, match="cannot read"):
        ca.load_model(path)
    ca.save_model(ca.FNO(1, 1, 4, ca.ModeSet.box(2)), path)
    whole = path.read_bytes()
    for write, message in [
        (lambda: path.write_bytes(whole[:-9]), "damaged"),
        (lambda: torch.save(print, path), "not a cafno model"),
        (lambda: save_file({"x": torch.ones(1)}, path), "not a cafno model"),
        (
            lambda: save_file({"x": torch.ones(1)}, path, {"cafno": json.dumps({"format": 99})}),
            "upgrade",
        ),
    ]:
        write()
        with pytest.raises(ValueError, match=message):
            ca.load_model(path)
