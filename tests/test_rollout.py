"""Stepping through time: `rollout`, the error by step, and training on several steps at once."""

import numpy as np
import pytest
import torch
from matplotlib.image import imread
from torch.testing import assert_close

import cafno_utils as ca
from cafno_utils.cli import main
from cafno_utils.training.config import Config
from cafno_utils.training.part import planned
from cafno_utils.training.parts.unrolled import STEPS, LaterSteps
from cafno_utils.training.plan import Plan
from cafno_utils.training.schemes import parts_of
from cafno_utils.training.steps import chain
from cafno_utils.training.task import Task
from cafno_utils.training.trainer import Trainer


def forced_waves(n=12, times=8):
    """u(t + 1) = shifted u(t) - u(t - 1) / 2 + f: it needs two states, and a fixed field."""
    f, *u = torch.randn(3, n, 1, 16, generator=torch.Generator().manual_seed(0))
    while len(u) < times:
        u.append(0.7 * u[-1].roll(1, -1) - u[-2] / 2 + f)
    return torch.stack(u, 1), f


def test_any_module_rolls_out_with_the_start_first():
    model, x = torch.nn.Conv1d(2, 2, 1), torch.randn(3, 2, 8)
    states = ca.rollout(model, x, 2)
    assert_close(states, torch.stack([x, model(x), model(model(x))], 1).detach())


@pytest.mark.parametrize("cut_by_hand", [False, True])
def test_a_saved_model_knows_its_history_and_its_fixed_fields(tmp_path, cut_by_hand):
    u, f = forced_waves()
    pairs = ca.Trajectories(u, f).pairs(history=2)
    pairs = ca.Pairs(pairs.inputs, pairs.targets) if cut_by_hand else pairs
    ca.save_model(ca.fit(pairs, scheme="ridge").model, tmp_path / "m")
    states = ca.rollout(ca.load_model(tmp_path / "m"), torch.cat([u[:, 0], u[:, 1], f], 1), 6)
    assert_close(states, u[:, 1:], atol=1e-4, rtol=0)


def test_a_model_that_is_no_stepper_is_refused():
    model, x = torch.nn.Conv1d(3, 1, 1), torch.randn(2, 3, 8)
    with pytest.raises(ValueError, match=r"maps 3 channel.* to 1"):
        ca.rollout(model, x, 2)
    assert_close(ca.rollout(model, x, 2, history=2)[:, 0], x[:, 1:2])
    with pytest.raises(ValueError, match="the limit is 4 GiB"):
        ca.rollout(model, x, 10**9, history=1)


def test_the_commands_report_and_draw_the_error_by_step(cafno):
    u, f = forced_waves(20)
    np.savez("runs.npz", f=f[:, 0], u=u[:, :, 0])
    layout = "--inputs f,u --targets u --axes ntx --input-time 0:2 --target-time 2 --slide 1"
    table = cafno(f"fit runs.npz {layout} --scheme ridge --out m --plot fit.png")["rollout"]
    assert len(table["error"]) == 6 and max(table["error"]) < 1e-4 < min(table["no_change"])
    cafno("predict m runs.npz --steps 6 --out u.npy --plot steps.png")
    np.testing.assert_allclose(np.load("u.npy"), u[:, 1:], atol=1e-4)
    assert imread("fit.png").shape[0] > imread("steps.png").shape[0]


def test_a_run_scores_its_rollouts_as_trajectories_do():
    runs = ca.generate_trajectories("burgers", 12, 32, frames=5)
    run = ca.fit(runs[:9], runs[9:], epochs=2, width=8, progress=False)
    assert run.rollout.error.tolist() == pytest.approx(runs[9:].score(run.model).tolist(), rel=1e-3)
    still = runs[9:].score(torch.clone).tolist()
    assert run.rollout.no_change.tolist() == pytest.approx(still, rel=1e-5)


@pytest.mark.parametrize("land", [False, True])
def test_the_loss_over_several_steps_has_autograd_s_gradient(land):
    states = ca.generate_trajectories("burgers", 3, 16, frames=STEPS + 1).states[:, : STEPS + 1]
    states[..., :3] = torch.nan if land else states[..., :3]
    pairs = ca.Trajectories(states).pairs()
    config, task = Config("standard", width=4, modes=3), Task(pairs, pairs)
    trainer = Trainer(planned(Plan.of(config, task), parts_of(config)))
    first = ca.Batch(*(tensor[::STEPS] for tensor in trainer.loss.encode(pairs)))
    output, part = trainer.network(first.x), LaterSteps(torch.tensor(chain(pairs, task.feedback)))
    ours = trainer.loss.unit * (trainer.loss(output, first) + part.penalty(trainer, first, output))

    u, plain = states[:, 0], 0
    for t in range(1, STEPS + 1):
        u = trainer.model(u)
        plain = plain + ca.relative_l2(u, states[:, t])
    weight = trainer.network.lift.weight
    assert_close(*(torch.autograd.grad(loss, weight) for loss in (ours, plain)))


@pytest.mark.parametrize("noise", [0, 0.1])
def test_training_on_several_steps_helps_with_noise_and_never_hurts_on_validation(noise):
    states = ca.generate_trajectories("burgers", 30, 32, frames=15).states
    scatter = torch.randn(states.shape, generator=torch.Generator().manual_seed(0))
    runs = ca.Trajectories(states + noise * states.std() * scatter)
    alone, longer = (
        ca.fit(runs[:24], runs[24:], epochs=10, width=8, progress=False, without=without)
        for without in ("unrolling", None)
    )
    assert alone.steps_trained == 1 and (longer.steps_trained == STEPS or not noise)
    assert longer.rollout.error.mean() <= alone.rollout.error.mean()


def test_a_channel_that_is_nearly_empty_at_a_mode_gets_no_huge_gain():
    """At the shortest wave, only the second channel has more than a trace, which a nonlinear term
    feeds. A fit may explain that by the first channel's trace."""
    rng = np.random.default_rng(0)
    u = [np.fft.irfft(rng.standard_normal((12, 2, 9)) * (np.arange(9) < 3), 16)]
    for _ in range(8):
        a, b = u[-1].transpose(1, 0, 2)
        fed = 1e-4 * (a**2).mean(-1, keepdims=True) * (-1.0) ** np.arange(16)
        u.append(np.stack([0.9 * a + 1e-7 * fed, 0.5 * b + 0.1 * a**2 + fed], 1))
    runs = ca.Trajectories(np.stack(u, 1))
    model, x = ca.fit(runs, scheme="ridge").model, runs.states[:, 3]
    nudge = 1e-6 * (-1.0) ** torch.arange(16)
    assert (model(x + nudge) - model(x)).abs().max() < 1e-5


def test_a_rollout_that_leaves_the_training_range_is_reported():
    start = torch.randn(12, 1, 16, generator=torch.Generator().manual_seed(0))
    growing = ca.Trajectories(torch.stack([1.5**t * start for t in range(4)], 1))
    model = ca.fit(growing, scheme="ridge").model
    with pytest.warns(UserWarning, match="at step 11, input channel 0 .* far outside"):
        ca.rollout(model, start, 12)


@pytest.mark.parametrize("scheme", ["ridge", "standard --epochs 1 --width 4"])
def test_the_command_warns_of_rollouts_far_worse_than_no_change(tmp_path, capsys, scheme):
    start = np.random.default_rng(0).standard_normal((20, 1, 16))
    np.save(path := tmp_path / "u.npy", start * 0.99 ** np.arange(5)[:, None])
    options = f"--axes ntx --input-time 0 --target-time 1 --slide 1 --scheme {scheme}"
    assert main(["fit", str(path), *options.split(), "--out", str(tmp_path / "m")]) == 0
    assert ("far worse than no change" in capsys.readouterr().err) == (scheme != "ridge")


@pytest.mark.parametrize("count", [20, 50, 200])
def test_a_spread_of_steps_takes_every_moment_of_the_trajectories(count):
    moments = torch.arange(10.0).repeat(400)[:, None, None].expand(-1, 1, 4)
    steps = ca.Pairs(moments, moments + 1, groups=torch.arange(4000) // 10)
    assert len(steps.spread(count).inputs.unique()) == 10
