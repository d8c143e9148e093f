"""What only a GPU can check. `make gpu` runs these."""

import pytest
import torch
import truths
from torch.testing import assert_close

import cafno_utils as ca
from cafno_utils.kernels.cuda import tf32
from cafno_utils.spectral.diagnosis import diagnose
from cafno_utils.training.graph import capture
from cafno_utils.training.schemes import BRIDGES

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
OPTIONS = ["none", "graph", "triton", "graph,triton"]


@pytest.mark.parametrize("batch", [1, 300])
@pytest.mark.parametrize("grid", [(512,), (8, 6), (96, 96), (6, 5, 4)])
def test_the_layer_agrees_with_the_cpu_at_dc_and_nyquist(grid, batch):
    layer, x = ca.SpectralConv(2, 2, ca.ModeSet.full(grid)), truths.white(batch, 2, grid).float()
    expected = layer(x)
    assert_close(layer.cuda()(x.cuda()).cpu(), expected)


@pytest.mark.parametrize("problem", ["wave", "burgers", "darcy", "navier_stokes"])
def test_generation_and_analysis_stay_on_the_device(problem):
    grid = (64,) if problem == "burgers" else (32, 32)
    here, there = (ca.generate(problem, 20, grid, device=d, cache=False) for d in ("cpu", "cuda"))
    assert ca.relative_l2(there.targets.cpu(), here.targets) < 1e-4
    spectrum = ca.analyze(here.to("cuda"))
    assert there.inputs.is_cuda and spectrum.score.is_cuda
    assert ca.select(spectrum) == ca.select(ca.analyze(here))


@pytest.mark.parametrize("option", OPTIONS)
@pytest.mark.parametrize("scheme", ["auto", ["per_layer", "dynamic"]])
def test_training_agrees_with_the_cpu_through_changes_of_modes(monkeypatch, scheme, option):
    monkeypatch.setenv("CAFNO_CUDA", option)
    train, val = ca.generate("burgers", 110, (64,)).split(0.8, 0.2)
    options = {"epochs": 6, "width": 16, "lr": 1e-3, "progress": False}
    here, there = (ca.fit(train, val, scheme, device=d, **options) for d in ("cpu", "cuda"))
    assert there.sets == here.sets
    assert ca.relative_l2(there.model(val.inputs), here.model(val.inputs)) < 1e-2


@pytest.mark.parametrize("option", OPTIONS)
@pytest.mark.parametrize("precision", ["tf32", "bfloat16"])
def test_lower_precisions_learn(monkeypatch, option, precision):
    monkeypatch.setenv("CAFNO_CUDA", option)
    train, val = ca.generate("heat", 250, (64,)).split(0.8, 0.2)
    run = ca.fit(train, val, "static", epochs=10, precision=precision, progress=False)
    assert run.history.val_error.iloc[-1] < 0.1


@pytest.mark.parametrize("bridge", BRIDGES)
def test_each_bridge_agrees_with_the_cpu(monkeypatch, bridge):
    monkeypatch.setenv("CAFNO_CUDA", "graph,triton")
    train, val = ca.generate("burgers", 110, (64,)).split(0.8, 0.2)
    options = {"epochs": 6, "width": 16, "lr": 1e-3, "progress": False, "lam": 1, "bridge": bridge}
    here, there = (ca.fit(train, val, "static", device=d, **options) for d in ("cpu", "cuda"))
    assert ca.relative_l2(there.model(val.inputs), here.model(val.inputs)) < 1e-2


def test_a_diagnosis_is_the_same_on_the_device():
    data = ca.generate("heat", 300, (16, 16), sensors=2, output_noise=0.1)
    assert str(diagnose(data.to("cuda"))) == str(diagnose(data))


def test_the_kernels_keep_the_accuracy_of_float32_and_tf32_does_not_shrink_it(monkeypatch):
    monkeypatch.setenv("CAFNO_CUDA", "triton")
    torch.manual_seed(0)
    model, x = ca.FNO(1, 1, 64, ca.ModeSet.box(12, 12)), truths.white(2, 1, (64, 64)).float()
    exact = truths.fno(x, model)
    for wanted, allowed in ((False, 1e-5), (True, 3e-3)):
        with tf32(wanted):
            found = model.cuda()(x.cuda()).cpu().double()
        assert ca.relative_l2(found, exact) < allowed
        assert abs(found.std() / exact.std() - 1) < allowed / 3


def test_a_fit_ignores_and_restores_the_callers_tf32():
    train, val = ca.generate("burgers", 110, (64,)).split(0.8, 0.2)
    errors = []
    for setting in ("high", "highest"):
        torch.set_float32_matmul_precision(setting)
        errors.append(ca.fit(train, val, epochs=3, width=16, progress=False).history.val_error)
        assert torch.get_float32_matmul_precision() == setting
    assert errors[0].equals(errors[1])


def test_a_graph_outlives_those_captured_before_and_after_it():
    tall = torch.randn(2**15, 64, device="cuda")  # cuBLAS sums this product in its workspace
    expected = tall.T @ tall
    replay = [capture(lambda: tall.T @ tall) for _ in range(40)][20]
    torch.cuda.empty_cache()
    assert_close(replay(), expected)
