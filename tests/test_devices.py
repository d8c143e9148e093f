import pytest
import torch
from pretend_mps import pretend_mps
from torch.testing import assert_close

import cafno_utils as ca
from cafno_utils import cli, devices
from cafno_utils.study import runner, trial
from cafno_utils.study.build import Build
from cafno_utils.study.studies import STUDIES
from cafno_utils.training import loop
from cafno_utils.training.parts.preconditioner import REFRESH

SMALL = {"epochs": 4, "width": 6, "layers": 2, "batch_size": 10, "lr": 1e-3, "progress": False}


def splits(problem="burgers", grid=(16,)):
    return ca.generate(problem, 50, grid, cache=False).split(0.8, 0.2)


def test_the_stand_in_refuses_what_mps_does():
    with pretend_mps():
        there = torch.ones(2, 2, device="mps")
        assert (2 * there).device.type == "mps" and there.cpu().double().device.type == "cpu"
        for fault in (there.double, there.numpy, lambda: there + torch.ones(2)):
            with pytest.raises((TypeError, RuntimeError), match="mps"):
                fault()


@pytest.mark.parametrize(
    ("problem", "grid", "options"),
    [
        ("burgers", (16,), {"weight_decay": 1}),
        ("burgers", (16,), {"loss": "h1"}),  # this is worked out on the CPU, in float64
        ("heat", (256,), {"modes": 120}),  # elsewhere these would take the FFT
        ("darcy", (9, 9), {}),
        ("wave", (16,), {"scheme": "incremental"}),
        ("wave", (16,), {"scheme": "condition_aware", "lam": 1, "bridge": "hessian"}),
        ("burgers", (16,), {"scheme": ["per_layer", "dynamic"]}),
        ("wave", (16,), {"scheme": ["learned_lambda", "per_layer", "dynamic"], "as_written": True}),
    ],
)
def test_mps_trains_in_float32_what_the_cpu_trains(problem, grid, options, tmp_path):
    train, val = splits(problem, grid)
    here = ca.fit(train, val, device="cpu", **SMALL, **options)
    with pretend_mps() as operations:
        for _ in range(2):  # the second resumes
            there = ca.fit(train, val, device="mps", checkpoint=tmp_path / "c", **SMALL, **options)
        assert {p.device.type for p in there.model.parameters()} == {"cpu"}
    assert {"bmm", "gelu_backward", "_fused_adamw_"} <= operations.names
    assert there.sets == here.sets
    assert ca.relative_l2(there.model(val.inputs), here.model(val.inputs)) < 1e-3


def test_the_stand_in_notices_each_way_of_waiting_for_it():
    with pretend_mps() as operations:
        there, here = torch.ones(2, device="mps"), torch.ones(2)
        (2 * there).sum().exp()
        assert not operations.waits
        for wait in (
            there.sum().item,
            there.tolist,
            there.cpu,
            there.nonzero,
            lambda: bool(there.all()),
            lambda: there[there > 0],
            lambda: there[[0]],
            lambda: here.copy_(there),
            lambda: here.to("mps"),
            lambda: torch.tensor([1.0], device="mps"),
        ):
            operations.waits.clear()
            wait()
            assert operations.waits


@pytest.mark.parametrize(
    ("problem", "grid", "options"),
    [
        ("burgers", (16,), {}),
        ("darcy", (9, 9), {"loss": "mse", "weight_decay": 1}),
        ("burgers", (16,), {"scheme": "standard"}),
        ("wave", (16,), {"scheme": "incremental"}),
        ("wave", (16,), {"scheme": "condition_aware", "lam": 1}),
        ("wave", (16,), {"scheme": "condition_aware", "lam": 1, "bridge": "hessian"}),
        ("burgers", (16,), {"scheme": ["per_layer", "dynamic"]}),
    ],
)
def test_the_host_does_not_wait_for_the_device_from_step_to_step(
    problem, grid, options, monkeypatch
):
    step, between = loop.step, []

    def watched(trainer, parts, batch):
        loss = step(trainer, parts, batch)
        # An epoch's first step follows a validation, and may make transforms for new modes.
        if trainer.step % 4 and trainer.step % REFRESH != 1:
            between.append(list(operations.waits))
        operations.waits.clear()
        return loss

    monkeypatch.setattr(loop, "step", watched)
    with pretend_mps() as operations:
        ca.fit(*splits(problem, grid), device="mps", **SMALL, **options)
    assert len(between) >= 11 and [waits for waits in between if waits] == []


def test_data_that_is_on_mps_is_analysed_fitted_and_scored():
    train, val = splits()
    with pretend_mps():
        there = ca.generate("burgers", 50, (16,), device="mps", cache=False).split(0.8, 0.2)
        assert_close(ca.analyze(there[0]).energy, ca.analyze(train).energy)
        prediction = ca.fit(*there, device="mps", **SMALL).model(there[1].inputs)
        assert prediction.device.type == "mps"
        error = ca.relative_l2(prediction, there[1].targets).item()
    here = ca.fit(train, val, device="cpu", **SMALL).model
    assert error == pytest.approx(ca.relative_l2(here(val.inputs), val.targets).item(), rel=1e-2)


def test_mps_refuses_a_lower_precision():
    with pretend_mps(), pytest.raises(ValueError, match="mps trains in float32"):
        ca.fit(*splits(), device="mps", precision="bfloat16")


def test_the_variable_chooses_for_every_fit_that_names_no_device(monkeypatch):
    monkeypatch.setenv("CAFNO_DEVICE", "mps")
    with pretend_mps() as operations:
        ca.fit(*splits(), device="cpu", **SMALL)
        assert not operations.names
        ca.fit(*splits(), **SMALL)
        assert operations.names
        (row, *_) = runner.run_study(STUDIES["published_burgers"], "smoke")
        assert (row["device"], row["failure"]) == ("mps", None) and "GPU" in row["hardware"]


def test_a_study_hands_its_device_to_the_notebooks_own_fits(tmp_path, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    for asked, used in ((None, "cuda"), ("cpu", "cpu")):
        with monkeypatch.context() as kernel:
            for setting in Build(tmp_path, runner.Where(device=asked)).environment().items():
                kernel.setenv(*setting)
            assert devices.wanted() == Build.inherited().where.device == used


def test_a_clusters_device_need_not_be_here(tmp_path, monkeypatch):
    monkeypatch.setattr(devices, "present", lambda: ["cpu"])
    where = runner.Where(scheduler="tcp://127.0.0.1:8786", device="cuda")
    assert Build(tmp_path, where).environment()["CAFNO_DEVICE"] == "cpu"
    with pytest.raises(ValueError, match="no device 'cuda'; this machine has cpu"):
        Build(tmp_path, runner.Where(device="cuda")).environment()


def exhaust_the_cpu(*args):
    torch.empty(2**60, dtype=torch.uint8)


def fail_with(error):
    def step(*args):
        raise error

    return step


@pytest.mark.parametrize(
    "step",
    [
        exhaust_the_cpu,
        fail_with(torch.OutOfMemoryError("CUDA out of memory.\nTried to allocate 2 GiB.")),
        fail_with(RuntimeError("MPS backend out of memory (MPS allocated: 9 GB)")),
    ],
)
def test_running_out_of_memory_gives_one_line_with_the_remedy(step, monkeypatch, tmp_path, capsys):
    train, _ = splits()
    torch.save({"x": train.inputs, "y": train.targets}, tmp_path / "data.pt")
    monkeypatch.setattr(loop, "step", step)
    assert cli.main(["fit", str(tmp_path / "data.pt"), "--out", str(tmp_path / "m")]) == 1
    line = capsys.readouterr().err.splitlines()[-1]
    assert line.startswith("cafno: the device ran out of memory: use a smaller batch_size")
    config = STUDIES["published_burgers"].trials("smoke")[0]["config"]
    assert "smaller batch_size" in trial.run_trial(config)["failure"]


def test_other_errors_are_not_blamed_on_memory(monkeypatch):
    monkeypatch.setattr(loop, "step", fail_with(RuntimeError("shapes differ")))
    with pytest.raises(RuntimeError, match="shapes differ"):
        ca.fit(*splits(), **SMALL)
