"""The model and the recipe, changed from outside the package."""

import copy

import numpy as np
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


def test_the_architecture_page_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_page("docs/architecture.md", names := {})
    gated, train, val = names["gated"], names["train"], names["val"]
    assert all(isinstance(layer, names["Gated"]) for layer in gated.model.network.layers)
    assert gated.history.val_error.min() < 0.5 * gated.history.val_error[0]
    assert torch.equal(names["model"](val.inputs), gated.model(val.inputs))
    ca.fit(train, val, ["incremental", names["Average"]()], epochs=3, width=4)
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


def other_bases(model):
    model.spectral[0] = ca.SpectralConv(4, 4, model.modes[0], "ends")


def wider_head(model):
    model.head, model.readout = torch.nn.Linear(4, 16), torch.nn.Linear(16, 1)


def doubling_hook(model):
    model.head.register_forward_hook(lambda module, inputs, output: 2 * output)


def own_forward(model):
    model.__class__ = type("Own", (ca.FNO,), {"forward": lambda self, x: x[:, :1]})


@pytest.mark.parametrize(
    "change", [replace_the_conv, other_bases, wider_head, doubling_hook, own_forward]
)
def test_a_file_never_loses_a_change_in_silence(tmp_path, change):
    change(model := network())
    with pytest.raises(ValueError, match="would load as another"):
        ca.save_model(model, tmp_path / "m")


@pytest.mark.parametrize("scheme", ["auto", "ridge"])
@pytest.mark.parametrize("module", ["", "ridge"])
def test_nor_a_hook_outside_the_network(tmp_path, scheme, module):
    size = {"epochs": 1, "width": 4} if scheme == "auto" else {}
    model = ca.fit(ca.generate("heat", 40, 16), None, scheme, progress=False, **size).model
    model.get_submodule(module).register_forward_hook(lambda module, inputs, output: 2 * output)
    with pytest.raises(ValueError, match="would load as another"):
        ca.save_model(model, tmp_path / "m")


class Everything(ca.FourierLayer):
    """What people put in a layer."""

    def __init__(self, spectral, pointwise, activation):
        width = spectral.in_channels
        super().__init__(spectral, pointwise, torch.nn.SiLU())
        self.normed = torch.nn.utils.parametrizations.weight_norm(torch.nn.Linear(width, width))
        self.noise = torch.nn.Sequential(torch.nn.BatchNorm1d(width), torch.nn.Dropout(0.3))
        self.constant = torch.eye(width).flip(0)

    def forward(self, v):
        return self.noise(self.constant @ self.normed(super().forward(v).mT).mT)


def test_a_layer_with_dropout_norms_and_constants_is_seeded_scored_and_saved(tmp_path):
    class Stop(ca.Part):
        armed = True

        def before_epoch(self, trainer):
            if trainer.epoch == 2 and Stop.armed:
                raise KeyboardInterrupt

    train, val = (ca.Pairs(d.inputs.double(), d.targets.double()) for d in splits())
    options = {"layer": Everything, "keep": "last", "checkpoint": tmp_path / "state"}
    with pytest.raises(KeyboardInterrupt):
        fit(train, val, ["auto", Stop()], **options)
    Stop.armed = False
    resumed = fit(train, val, ["auto", Stop()], **options).model
    model = fit(train, val, layer=Everything, keep="last").model.train()
    expected = ca.predict(model, val.inputs)
    assert model.training and torch.equal(ca.predict(resumed, val.inputs), expected)
    assert_close(ca.predict(model, val.inputs[:1]), expected[:1], atol=1e-5, rtol=0)
    assert model.network.layers[0].noise[0].num_batches_tracked == 5 * 3
    ca.save_model(model, tmp_path / "m")
    with pytest.raises(ValueError, match="'Everything'"):
        ca.load_model(tmp_path / "m")
    assert_close(ca.load_model(tmp_path / "m", Everything)(val.inputs), expected, atol=1e-5, rtol=0)


@pytest.mark.parametrize(
    ("hooks", "message"),
    [
        ({"plan": lambda self, plan: None}, "must return the plan"),
        ({"samples": lambda self, trainer, pairs: pairs[1:]}, "as many Pairs"),
        ({"state_dict": lambda self: {"mean": np.float64(1)}}, "could not be read back"),
    ],
)
def test_a_mistake_in_a_part_is_named(tmp_path, hooks, message):
    with pytest.raises(ValueError, match=message):
        fit(*splits(), ["static", type("Mine", (ca.Part,), hooks)()], checkpoint=tmp_path / "c")


def test_a_part_can_freeze_a_layer_and_keep_a_column_of_the_history():
    class Freeze(ca.Part):
        def before_epoch(self, trainer):
            self.weight = trainer.network.spectral[0].weight.requires_grad_(False)

        def after_epoch(self, trainer):
            trainer.history[-1]["size"] = float(self.weight.norm())

    assert fit(*splits(), ["auto", Freeze()], weight_decay=1).history["size"].nunique() == 1


def test_a_checkpoint_belongs_to_its_rate_and_to_its_parts_settings(tmp_path):
    class Slower(ca.Part):
        def __init__(self, factor):
            self.factor = factor

    options = {"epochs": 1, "checkpoint": tmp_path / "state"}
    fit(*splits(), ["auto", Slower(0.5)], **options)
    for factor, lr in ((0.1, None), (0.5, 0.01)):
        with pytest.raises(ValueError, match="not a checkpoint of this data"):
            fit(*splits(), ["auto", Slower(factor)], lr=lr, **options)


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

    hooks = [name for name, hook in vars(ca.Part).items() if callable(hook) and "state" not in name]
    part = type("Spy", (ca.Part,), {name: spy(name) for name in hooks})()
    fit(*splits(), ["standard", part], epochs=1, batch_size=100)
    assert calls == hooks


def test_a_users_part_resumes_with_its_own_state(tmp_path):
    class Count(ca.Part):
        def __init__(self, stop=None):
            self.steps, self.last = 0, stop

        def before_step(self, trainer, batch):
            if self.steps == self.last:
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
