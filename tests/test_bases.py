"""Axes between walls, against integrals that are known exactly."""

import math

import pytest
import torch
import truths
from torch.testing import assert_close

import cafno_utils as ca

PERIOD = 1.125


def points(basis, n):
    i = torch.arange(n).double()
    return {"periodic": i / n, "centres": (i + 0.5) / n, "ends": i / (n - 1)}[basis]


def miss(basis, n):
    """How far a multiplier on k = 2 is from what it does to eˣ in the continuum."""
    layer = ca.SpectralConv(1, 1, ca.ModeSet([2]), basis).double()
    layer.multiplier = torch.tensor([[1 + 2j]])
    x, w = points(basis, n), 2j * math.pi * 2 / PERIOD
    coefficient = (math.e ** (1 - w) - 1) / (1 - w) / PERIOD
    exact = 2 * ((1 + 2j) * coefficient * (w * x).exp()).real
    return float((layer(x.exp()[None, None]).detach()[0, 0] - exact).abs().max())


@pytest.mark.parametrize(("basis", "order"), [("centres", 2), ("ends", 4)])
def test_a_layer_converges_to_its_integral_at_the_order_of_its_rule(basis, order):
    assert math.log2(miss(basis, 129) / miss(basis, 257)) == pytest.approx(order, abs=0.1)


@pytest.mark.parametrize("bases", [("centres", "periodic"), ("periodic", "centres")])
def test_cell_centres_are_a_field_padded_with_zeros(bases):
    """16 cells and two of zeros make up one period."""
    walled = ca.SpectralConv(2, 3, ca.ModeSet.box(4, 5), bases).double()
    plain = ca.SpectralConv(2, 3, walled.modes)
    plain.weight = walled.weight
    x = truths.white(2, 2, (16, 16)).requires_grad_()
    padded = torch.nn.functional.pad(x, (0, 2) if bases[1] == "centres" else (0, 0, 0, 2))
    expected = truths.spectral_conv(padded, plain)[..., :16, :16]
    truths.assert_same_with_gradients(walled(x), expected, [x, walled.weight], 1e-11)


def test_a_network_between_walls_is_the_same_function_on_a_finer_grid(tmp_path):
    torch.manual_seed(0)
    model = ca.FNO(1, 1, 8, ca.ModeSet.box(4), coordinates=True, bases="ends")
    for conv in model.spectral:
        torch.nn.init.normal_(conv.weight, std=0.3)
    ca.save_model(model, tmp_path / "m")
    coarse = model(points("ends", 65).exp()[None, None])
    fine = ca.load_model(tmp_path / "m")(points("ends", 513).exp()[None, None])
    assert_close(fine[..., ::8], coarse, atol=2e-4 * float(coarse.detach().abs().max()), rtol=0)
    with model.layers[0].register_forward_hook(lambda *args: None):  # without the fast path
        assert_close(model(points("ends", 65).exp()[None, None]), coarse)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bases": "walls"}, "'ends' or 'centres'"),
        ({"bases": ["ends"]}, "each of the 2 axes"),
        ({"bases": "ends", "padding": 0.1}, "no padding"),
    ],
)
def test_impossible_bases(options, message):
    with pytest.raises(ValueError, match=message):
        ca.FNO(1, 1, 4, ca.ModeSet.box(2, 2), **options)
