"""The model and the recipe, changed from outside the package."""

import copy

import pytest
import torch
import torch.nn.functional as F
import truths
from test_docs import run_page
from test_training import fit, splits
from torch.testing import assert_close

import cafno_utils as ca
from cafno_utils.model import fused

X = truths.white(3, 2, (8, 9))


def network(**options):
    torch.manual_seed(0)
    return ca.FNO(2, 1, 4, ca.ModeSet.box(3, 3), 3, coordinates=True, padding=0.2, **options)


class Silent(ca.SpectralConv):
    def forward(self, x):
        return 0 * super().forward(x)


class Residual(ca.FourierLayer):
    def forward(self, v):
        return v + super().forward(v)


def test_the_architecture_page_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_page("docs/architecture.md", names := {})
    gated, train, val = names["gated"], names["train"], names["val"]
    assert all(isinstance(layer, names["Gated"]) for layer in gated.model.network.layers)
    assert gated.history.val_error.min() < 0.5 * gated.history.val_error[0]
    assert torch.equal(names["model"](val.inputs), gated.model(val.inputs))
    plain = ca.fit(train, val, ["auto"], **names["small"])
    assert plain.history.train_loss.equals(
        names["averaged"].history.train_loss[: len(plain.history)]
    )
    assert names["averaged"].history.val_error.iloc[-1] != plain.history.val_error.iloc[-1]


@pytest.mark.parametrize(
    "name", ["lift", "layers.1", "layers.0.spectral", "layers.2.pointwise", "head", "readout"]
)
@pytest.mark.parametrize("kind", ["forward", "forward_pre", "full_backward", "full_backward_pre"])
def test_a_hook_fires_and_changes_nothing(name, kind):
    model, calls, x = network(), [], X.clone().requires_grad_()
    expected = model(x)
    register = getattr(model.get_submodule(name), f"register_{kind}_hook")
    with register(lambda *args: calls.append(name)):
        truths.assert_same_with_gradients(model(x), expected, [x, *model.parameters()], 1e-6)
    assert calls == [name] and fused.applies(model)


def test_a_global_hook_fires():
    model, seen = network(), []
    with torch.nn.modules.module.register_module_forward_hook(lambda m, *_: seen.append(type(m))):
        model(X)
    assert seen.count(ca.SpectralConv) == 3


def replace_the_conv(model):
    model.spectral[1] = Silent(4, 4, model.modes[1])


def patch_its_forward(model):
    model.layers[1].spectral.forward = torch.zeros_like


def parametrise_its_weight(model):
    mute = torch.nn.Threshold(1e9, 0)
    torch.nn.utils.parametrize.register_parametrization(model.spectral[1], "weight", mute)


@pytest.mark.parametrize("change", [replace_the_conv, patch_its_forward, parametrise_its_weight])
def test_a_changed_conv_is_really_used(change):
    model, expected = network(), network()
    expected.spectral[1].multiplier = torch.zeros(4, 4)
    change(model)
    assert_close(model(X), expected(X))
    assert (model(X) - network()(X)).abs().max() > 1e-4


def test_a_changed_activation_is_used():
    model = network()
    model.layers[0].activation = F.relu
    assert (model(X) - network()(X)).abs().max() > 1e-4


def test_a_file_never_loses_a_change_in_silence(tmp_path):
    model, path = network(), tmp_path / "m"
    replace_the_conv(model)
    with pytest.raises(ValueError, match="were replaced"):
        ca.save_model(model, path)
    ca.save_model(residual := network(layer=Residual), path)
    with pytest.raises(ValueError, match="'Residual'"):
        ca.load_model(path)
    assert torch.equal(ca.load_model(path, Residual)(X), residual(X))


def test_weights_under_the_released_names_load_into_a_wrapped_network():
    model = torch.nn.Sequential(network())
    old = {}
    for name, weight in model.state_dict().items():
        words = name.split(".")
        old[".".join([words[0], words[3], words[2], words[4]]) if "layers" in words else name] = (
            2 * weight
        )
    doubled = copy.deepcopy(model)
    doubled.load_state_dict(old)
    assert all(map(torch.equal, doubled.parameters(), (2 * p for p in model.parameters())))


def test_the_preconditioner_finds_a_new_layers_own_maps():
    class Mixed(ca.FourierLayer):
        def __init__(self, *parts):
            super().__init__(*parts)
            self.mix = torch.nn.Linear(4, 4)

        def forward(self, v):
            return self.mix(super().forward(v).movedim(1, -1)).movedim(-1, 1)

    model, x = network(layer=Mixed), X.float()
    optimiser = ca.Preconditioned(model)
    model(x).square().mean().backward()
    optimiser.step()
    optimiser.refresh(x)
    assert all("Q" in optimiser.state[layer.mix.weight] for layer in model.layers)


def test_hooks_are_called_in_the_order_that_part_lists_them():
    calls = []

    def spy(name):
        return lambda *args: calls.append(name) or getattr(ca.Part, name)(*args)

    hooks = [name for name in vars(ca.Part) if not name.startswith("_") and "state" not in name]
    part = type("Spy", (ca.Part,), {name: spy(name) for name in hooks})()
    fit(*splits(), ["standard", part], epochs=1, batch_size=100)
    assert calls == hooks


def test_a_users_part_resumes_with_its_own_state(tmp_path):
    class Count(ca.Part):
        def __init__(self, stop=None):
            self.steps, self.stop = 0, stop

        def before_step(self, trainer, batch):
            if self.steps == self.stop:
                raise KeyboardInterrupt
            self.steps += 1

        def state_dict(self):
            return {"steps": self.steps}

    options = {"checkpoint": tmp_path / "state"}
    with pytest.raises(KeyboardInterrupt):
        fit(*splits(), ["auto", Count(stop=7)], **options)
    with pytest.raises(ValueError, match="not a checkpoint of this data"):
        fit(*splits(), **options)
    fit(*splits(), ["auto", count := Count()], **options)
    assert count.steps == 5 * 3
