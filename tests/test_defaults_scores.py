"""Numbers that must not mislead: splits, each channel's score, and the baseline of no change."""

import numpy as np
import pytest
import torch
from operators import kuramoto_sivashinsky, multiply, smooth

import cafno_utils as ca
from cafno_utils.data.frames import feedback

RUNS = kuramoto_sivashinsky(8, 320, 0.25)[:, 200:]  # (run, time, 1, x), once it is chaotic
TIMES = torch.arange(8)[:, None] * 1000 + torch.arange(120)  # tells each frame's run and time


def places(fields):
    """The run and the time of each frame in (N, channels, 64)."""
    frames = RUNS.flatten(0, 2)
    return TIMES.flatten()[(fields.flatten(0, 1)[:, None] == frames).all(2).int().argmax(1)]


def frames_of(part):
    return set(places(torch.cat([part.inputs, part.targets], 1)).tolist())


def ordered(count, order):
    index = torch.arange(count)
    shuffled = torch.randperm(count, generator=torch.Generator().manual_seed(0))
    return {"by run": index, "by time": index.view(8, -1).T.flatten(), "shuffled": shuffled}[order]


@pytest.mark.parametrize("order", ["by run", "by time", "shuffled"])
@pytest.mark.parametrize("lead", [1, 20, 70])
def test_pairs_cut_from_runs_are_split_by_run(order, lead):
    data = ca.Pairs(RUNS[:, :-lead].flatten(0, 1), RUNS[:, lead:].flatten(0, 1))
    parts = data[ordered(len(data), order)].split(0.5, 0.25, 0.25)
    runs = [{frame // 1000 for frame in frames_of(part)} for part in parts]
    if lead < 60:
        assert [len(r) for r in runs] == [4, 2, 2] and len(set.union(*runs)) == 8
    assert sum(map(len, parts)) == len(data)


@pytest.mark.parametrize("shuffled", [False, True])
@pytest.mark.parametrize("first_target", [1, 3])
def test_one_run_is_cut_into_blocks_that_share_no_frame(shuffled, first_target):
    windows = RUNS[0, :, 0].unfold(0, 4, 1).mT
    data = ca.Pairs(windows[:, :3], windows[:, first_target:])
    data = (
        data[torch.randperm(len(data), generator=torch.Generator().manual_seed(0))]
        if shuffled
        else data
    )
    train, val, test = map(frames_of, parts := data.split(0.8, 0.1, 0.1))
    assert not (train & val or train & test or val & test) and len(parts[0]) > 0.5 * len(data)


@pytest.mark.parametrize("read", [ca.load, ca.stream])
def test_overlapping_windows_share_no_frame_across_a_split(read, tmp_path):
    np.save(tmp_path / "u.npy", RUNS[0, :, 0].unfold(0, 6, 2).mT)
    data = read(tmp_path / "u.npy", axes="ntx", input_time=0, target_time=1, slide=1)
    train, test = (frames_of(part.pairs()) for part in data.split(0.8, 0.2))
    assert train and test and not train & test


def test_fixed_fields_and_parameters_do_not_join_samples():
    v, ones = smooth(60), torch.ones(60, 1, 64)
    settings = [ones * (torch.arange(60) % m)[:, None, None] for m in (2, 3)]
    medium = smooth(1, seed=1) * ones
    data = ca.Pairs(torch.cat([v, medium, *settings], 1), torch.cat([v**2, medium], 1))
    assert [len(part) for part in data.split(0.9, 0.1)] == [54, 6]


def test_the_printed_error_of_flattened_runs_is_that_of_fresh_runs(cafno):
    for name, runs in {"u": RUNS, "new": kuramoto_sivashinsky(8, 320, 0.25, 1)[:, 200:]}.items():
        np.savez(f"{name}.npz", x=runs[:, :-20].flatten(0, 1), y=runs[:, 20:].flatten(0, 1))
    printed = cafno("fit u.npz --out m --epochs 15 --width 16")["test_relative_l2"]
    true = cafno("predict m new.npz --targets y --out p.npy")["relative_l2"]
    assert true / 3 < printed < 3 * true


@pytest.mark.parametrize("scale, offset", [(1e5, 0), (1, 101325)])
def test_a_channel_of_noise_shows_in_the_scores(cafno, scale, offset):
    data = ca.generate("heat", 300, 64)
    np.savez("d.npz", x=data.inputs, p=offset + scale * data.targets, q=smooth(300, alpha=0))
    facts = cafno("fit d.npz --inputs x --targets p,q --out m --epochs 2 --width 4")
    assert facts["variation_errors"] == [
        pytest.approx(0, abs=0.01 * bool(offset) + 1e-5),
        pytest.approx(1, abs=0.06),
    ]


def test_variation_errors_ignore_units_offsets_and_the_mean_field():
    u, pattern = smooth(2000), 1e3 * smooth(1, seed=1) + 1e5
    found = ca.variation_errors(
        torch.cat([0.9 * u + pattern, 0 * u], 1), torch.cat([u + pattern, u], 1)
    )
    assert found.tolist() == pytest.approx([0.1, 1], rel=1e-3)
    assert ca.variation_errors(0.9 * u[:1] + 5, u[:1] + 5).item() == pytest.approx(0.1)


@pytest.mark.parametrize("seed", range(3))
def test_a_slow_field_is_predicted_no_worse_than_by_no_change(cafno, seed):
    np.save("u.npy", (10 * smooth(1, seed=9) + 0.05 * smooth(300, seed=seed).cumsum(0))[:, 0])
    steps = "--axes tx --input-time 0 --target-time 1 --slide 1"
    facts = cafno(f"fit u.npy {steps} --out m --epochs 8 --width 8")
    assert facts["test_relative_l2"] <= facts["no_change_relative_l2"] * (1 + 1e-6)


def stepper(trajectories, history=1, **options):
    return ca.fit(trajectories.pairs(history), progress=False, **options).model


@torch.no_grad()
def rolled(model, states, steps):
    for _ in range(steps):
        states = torch.cat([states[:, 1:], model(states)], 1)
    return states


def test_a_burgers_stepper_decays():
    runs = ca.generate_trajectories("burgers", 40, (64,), frames=20, seed=2)
    start = runs.states[30:, 0]
    assert rolled(stepper(runs[:30]), start, 100).abs().max() < 0.5 * start.abs().max()


@pytest.mark.parametrize("history", [1, 2])
def test_the_ridge_branch_of_a_stepper_does_not_grow(history):
    runs = ca.generate_trajectories("burgers", 30, (64,), frames=20, seed=2)
    model, start = stepper(runs, history, scheme="ridge"), runs.states[:, :history, 0]
    assert rolled(model, start, 500).abs().max() < 3 * start.abs().max()


def test_real_growth_is_still_learned():
    runs = ca.Trajectories(kuramoto_sivashinsky(20, 21, 1.0))
    states = runs[15:].rollout(stepper(runs[:15], epochs=30))
    assert runs.states[15:, -1].norm() > 3 * runs.states[15:, 0].norm()
    assert ca.relative_l2(states[:, -1], runs.states[15:, -1]) < 0.25
    exact = ca.Trajectories(torch.stack([smooth(20) * 1.1**t for t in range(5)], 1))
    assert exact.score(stepper(exact, scheme="ridge")).max() < 1e-6


def test_a_gain_above_one_stays_where_pairs_are_not_steps():
    v = smooth(200)
    u = multiply(v, lambda k: 1 + k[0].abs() / 10)
    model = ca.fit(ca.Pairs(v, u + 0.01 * smooth(200, seed=1)), scheme="ridge").model
    assert ca.relative_l2(model(v), u) < 0.005


def test_the_frames_show_how_a_rollout_refills_the_inputs():
    states = torch.cat([RUNS, RUNS**2], 2)[:, :10]
    pairs = ca.Trajectories(states, smooth(8).float()).pairs(history=2)
    assert feedback(pairs.fingerprints(), 5) == {0: 2, 1: 3, 2: 5, 3: 6}
