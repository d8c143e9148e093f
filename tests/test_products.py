"""The network of `auto`: layers with products, and learned coordinates."""

import math

import pytest
import torch
import truths
from torch.testing import assert_close

import cafno_utils as ca
from cafno_utils.kernels import cpu
from cafno_utils.model import fused

SMALL = {"width": 8, "layers": 2, "epochs": 2, "progress": False}


def network(**options):
    torch.manual_seed(0)
    return ca.FNO(2, 1, 6, ca.ModeSet.box(3, 3), layer=ca.ProductLayer, **options)


@torch.no_grad()
def test_a_layer_can_multiply_two_fields_exactly():
    layer = ca.FNO(1, 1, 4, ca.ModeSet.box(2), 1, layer=ca.ProductLayer).double().layers[0]
    for weight in layer.parameters():
        weight.zero_()
    layer.pointwise.weight[2:, :2] = torch.tensor([[1, 1], [1, -1]])  # a + b and a - b
    layer.mix.weight[3, 2:] = torch.tensor([0.5, -0.5])
    v = truths.white(3, 4, (16,))
    assert_close((layer(v) - 0.75 * v)[:, 3], v[:, 0] * v[:, 1])


@pytest.mark.parametrize("chunk", [2**8, 2**30])
def test_a_huge_input_gives_an_output_in_proportion(monkeypatch, chunk):
    monkeypatch.setattr(cpu, "CHUNK_BYTES", chunk)
    model, x = network(), (1e6 * truths.white(3, 2, (8, 9))).requires_grad_()
    assert ca.relative_l2(model(1e3 * x), 1e3 * model(x)) < 1e-3
    leaves = [x, *model.parameters()]
    truths.assert_same_with_gradients(model(x), truths.fno(x, model), leaves, 1e-6)


def test_the_modules_agree_with_the_fast_path():
    model = network(coordinates=True, padding=0.2, learned_coordinates=ca.ModeSet.box(2, 3))
    torch.nn.init.normal_(model.learned_coordinates.weight)
    x = truths.white(3, 2, (8, 9)).requires_grad_()
    assert fused.applies(model)
    expected = model(x)
    model.layers[1].mix.register_forward_hook(lambda *_: None)
    assert not fused.applies(model)
    truths.assert_same_with_gradients(model(x), expected, [x, *model.parameters()], 1e-6)


@pytest.mark.parametrize("points", [4, 16, 33])
@torch.no_grad()
def test_learned_coordinates_are_one_series_on_any_grid_that_holds_it(points):
    fields = ca.FNO(1, 1, 2, ca.ModeSet([1]), learned_coordinates=ca.ModeSet([1, 3]))
    fields = fields.learned_coordinates
    fields.weight[0, 0, 0, 0], fields.weight[1, 1, 0, 0] = 0.5, 1.5
    angle = 2 * math.pi * torch.arange(points) / points
    expected = angle.cos() - (3 * angle).sin() * (points > 6)
    assert_close(fields((points,), angle)[0], expected)


def test_learned_coordinates_need_a_set_of_the_right_dimension():
    with pytest.raises(ValueError, match="ModeSet in 2D"):
        network(learned_coordinates=ca.ModeSet.box(3))


@pytest.mark.parametrize(
    ("options", "layer", "learns"),
    [
        ({}, ca.ProductLayer, True),
        ({"scheme": ["auto", "dynamic"], "epochs": 4}, ca.ProductLayer, True),
        ({"without": "products"}, ca.FourierLayer, True),
        ({"layer": ca.FourierLayer}, ca.FourierLayer, True),
        ({"without": "learned_coordinates"}, ca.ProductLayer, False),
        ({"coordinates": False}, ca.ProductLayer, False),
        ({"scheme": "standard", "coordinates": True}, ca.FourierLayer, False),
        ({"scheme": "standard", "layer": ca.ProductLayer}, ca.ProductLayer, False),
    ],
)
def test_the_options_decide_the_network_and_its_file_keeps_it(tmp_path, options, layer, learns):
    data = ca.generate("burgers", 40, 32)
    model = ca.fit(data, **SMALL | options).model
    ca.save_model(model, tmp_path / "m")
    loaded = ca.load_model(tmp_path / "m")
    assert {type(one) for one in loaded.network.layers} == {layer}
    assert (loaded.network.learned_coordinates is not None) == learns
    assert torch.equal(loaded(data.inputs), model(data.inputs))


def test_steps_in_time_get_the_classical_network_unless_the_user_asks():
    runs = ca.generate_trajectories("burgers", 10, 32, frames=5)
    network = ca.fit(runs, **SMALL).model.network
    assert type(network.layers[0]) is ca.FourierLayer and network.learned_coordinates is None
    network = ca.fit(runs, layer=ca.ProductLayer, **SMALL).model.network
    assert type(network.layers[0]) is ca.ProductLayer


def error(data, **options):
    run = ca.fit(data[:160], data[160:], **SMALL | {"epochs": 25} | options)
    return run.history.val_error.min()


def test_products_help_with_a_product():
    v = ca.generate("heat", 400, 32).inputs.view(200, 2, 32)
    data = ca.Pairs(v, v[:, :1] * v[:, 1:].roll(3, -1))
    assert error(data) < 0.7 * error(data, without="products")


def test_learned_coordinates_help_with_a_rough_medium():
    v = ca.generate("heat", 200, 32).inputs
    data = ca.Pairs(v, v * (1 + 0.5 * truths.white(1, 1, (32,)).float()))
    assert error(data) < 0.5 * error(data, without="learned_coordinates")
