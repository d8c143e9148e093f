"""The three ways for λ to reach a network, each against the formula that it claims."""

import pytest
import torch
from test_training import fit, splits, trainer
from torch.testing import assert_close

import cafno_utils as ca
from cafno_utils.training.parts.bridges import lambdas
from cafno_utils.training.schemes import BRIDGES
from cafno_utils.training.trainer import Trainer

CA = "condition_aware"


def matrix(fields, k):
    return torch.fft.rfft(fields.double(), norm="forward")[..., k].conj()


def test_the_ridge_bridge_is_eq_1_on_the_kept_modes_and_nothing_elsewhere():
    train, val = splits("wave")
    model = fit(train, val, CA, lam=0.5, bridge="ridge", budget=4, epochs=1).model
    found = model.ridge(val.inputs)
    for k in range(17):
        X, Y = matrix(train.inputs, k), matrix(train.targets, k)
        B = torch.linalg.solve(X.mH @ X + 0.5 * torch.eye(2), X.mH @ Y) * ((k,) in model.modes[0])
        assert_close(matrix(found, k), matrix(val.inputs, k) @ B, atol=1e-6, rtol=1e-4)


def test_the_penalty_weighs_against_the_loss_as_in_eq_1():
    """A one-channel layer is C_k itself, so its objective must be least at the ridge solution."""
    train, val = splits("heat")
    t, (_, bridge, *_) = trainer(train, val, CA, modes=ca.ModeSet([1, 2, 5]), lam=3.0, padding=0)
    layer = ca.SpectralConv(1, 1, t.plan.sets[0])
    layer.multiplier = ca.ridge(t.task.raw_spectrum, 3.0)[[1, 2, 5]]
    t.network.spectral[0] = layer
    bridge.before_epoch(t)
    error = (layer(train.inputs) - train.targets).square().mean() / train.inputs.var()
    penalty = bridge.penalty(t, None, None)
    pull, push = (torch.autograd.grad(term, layer.weight)[0] for term in (error, penalty))
    assert push.norm() > 0.01 and (pull + push).norm() < 1e-4 * push.norm()


def test_the_hessian_bridge_takes_the_newton_step_of_a_layers_own_ridge_regression():
    t, (_, bridge, *_) = trainer(*splits(), CA, modes=4, lam=0.1, bridge="hessian", padding=0)
    bridge.before_epoch(t)
    _, v, _ = t.network.features(t.loss.encode(t.task.train).x)
    layer, v = t.network.spectral[1], v.detach()
    # With zero targets the regression's minimiser is zero, which one Newton step must reach.
    X = torch.fft.rfft(v, norm="forward")[..., 2]
    M = torch.complex(*layer.weight[2])
    ((X @ M).abs().square().sum() + 0.1 * M.abs().square().sum()).backward()
    t.network.spectral[0].weight.grad = torch.zeros_like(t.network.spectral[0].weight)
    bridge.before_update(t)
    assert_close(layer.weight.grad[2] / (2 * 0.1), layer.weight[2].detach(), atol=1e-4, rtol=0)


@pytest.mark.parametrize("bridge", BRIDGES)
@pytest.mark.parametrize("scheme", [CA, "dynamic", "learned_lambda"])
def test_each_bridge_acts_and_resumes_exactly(tmp_path, monkeypatch, bridge, scheme):
    data, record = splits("heat"), Trainer.record
    options = {"as_written": True, "bridge": bridge, "keep": "last"}
    options["lam"] = None if scheme == "learned_lambda" else 0.1
    whole = fit(*data, scheme, **options)
    plain = fit(*data, "dynamic" if scheme == "dynamic" else CA, as_written=True, keep="last")
    assert not whole.history.val_error.equals(plain.history.val_error)

    def interrupt(self, *args):
        if len(self.history) == 3:
            raise KeyboardInterrupt
        record(self, *args)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Trainer, "record", interrupt)
        fit(*data, scheme, checkpoint=tmp_path / "state", **options)
    resumed = fit(*data, scheme, checkpoint=tmp_path / "state", **options)
    assert resumed.history.val_error.equals(whole.history.val_error)


@pytest.mark.parametrize(("norm", "gain"), [("forward", 1), ("ortho", 32**0.5), ("backward", 32)])
def test_algorithm_1_sees_unit_variance_through_the_transform_that_is_named(norm, gain):
    train, val = splits("poisson", output_noise=0.2)
    t, _ = trainer(train, val, "learned_lambda", as_written=True, fft_norm=norm)
    x, y = gain / train.inputs.std(), gain / train.targets.std()
    seen, held_out = (ca.Pairs(x * d.inputs, y * d.targets) for d in (train, val))
    scaled = ca.analyze(seen, standardize=False)
    expected = ca.ridge(scaled, ca.learn_lambda(scaled, held_out, as_written=True)) * x / y
    assert_close(ca.ridge(t.task.raw_spectrum, lambdas(t.plan)), expected, atol=1e-6, rtol=1e-4)


def test_a_checkpoint_belongs_to_its_lambda(tmp_path):
    fit(*splits(), CA, epochs=1, checkpoint=(path := tmp_path / "state"))
    older = {k: v for k, v in torch.load(path).items() if k not in ("lam", "bridge")}
    torch.save(older, path)  # as written before these options existed
    with pytest.raises(ValueError, match="not a checkpoint of this data"):
        fit(*splits(), CA, epochs=1, checkpoint=path, lam=1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"lam": 1}, "does not learn its own"),
        ({"scheme": "ridge", "lam": 1}, "does not learn its own"),
        ({"scheme": CA, "lam": 0}, "greater than 0"),
        ({"scheme": CA, "lam": "1"}, "valid number"),
        ({"scheme": CA, "lam": 1, "bridge": "decay"}, "'penalty', 'ridge' or 'hessian'"),
        ({"scheme": CA, "bridge": "ridge"}, "needs a λ"),
        ({"scheme": "dynamic", "final_update": False}, "with as_written"),
        ({"scheme": "dynamic", "as_written": True, "final_update": "False"}, "valid boolean"),
        ({"rule": "energy"}, "modes chosen as written"),
        ({"scheme": CA, "modes": 4, "rule": "energy"}, "modes chosen as written"),
        ({"scheme": CA, "fft_norm": "ortho"}, "learned_lambda with as_written"),
    ],
)
def test_a_reading_that_would_have_no_effect_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        fit(*splits(), **options)
