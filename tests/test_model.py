import pytest
import torch
import truths
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

import cafno_utils as ca
from cafno_utils.kernels import block, cpu, transform
from cafno_utils.kernels.transform import FFT_FLOPS

CPU = torch.device("cpu")


@pytest.fixture(params=["matrix", "fft"], scope="module")
def method(request):
    with pytest.MonkeyPatch.context() as patch:
        limit = 1e9 if request.param == "matrix" else -1
        patch.setattr(transform, "FFT_FLOPS", dict.fromkeys((1, 2, 3), limit))
        transform._cached.cache_clear()
        yield request.param
    transform._cached.cache_clear()


def lively(model):
    """Weights large enough that a mistake in the Fourier branch shows."""
    for name, parameter in model.named_parameters():
        if "spectral" in name:
            torch.nn.init.normal_(parameter, std=0.3)
    return model


@given(st.data(), truths.grids)
def test_the_layer_matches_a_plain_fft(method, data, grid):
    torch.manual_seed(0)
    layer = ca.SpectralConv(2, 3, data.draw(truths.mode_sets(grid))).double()
    x = truths.white(2, 2, grid).requires_grad_()
    expected = truths.spectral_conv(x, layer)
    truths.assert_same_with_gradients(layer(x), expected, [x, layer.weight], 1e-11)


both_layers = pytest.mark.parametrize("layer", [ca.FourierLayer, ca.ProductLayer])


@both_layers
@given(st.data(), truths.grids, st.booleans(), st.sampled_from([0, 0.3]), st.integers(1, 3))
def test_the_network_matches_the_plain_one(method, layer, data, grid, coordinates, padding, layers):
    torch.manual_seed(0)
    sets = [data.draw(truths.mode_sets(grid)) for _ in range(layers)]
    width = data.draw(st.sampled_from([3, 16]))
    options = {"coordinates": coordinates, "padding": padding, "layer": layer}
    model = lively(ca.FNO(2, 2, width, sets, **options)).double()
    x = truths.white(2, 2, grid).requires_grad_()
    leaves = [x, *model.parameters()]
    truths.assert_same_with_gradients(model(x), truths.fno(x, model), leaves, 1e-10)


@both_layers
@pytest.mark.parametrize("keep", [0, 2**30])
@pytest.mark.parametrize(("grid", "outputs"), [((50,), 1), ((13, 10), 2), ((5, 6, 7), 1)])
def test_the_chunked_path_in_float32(method, monkeypatch, layer, keep, grid, outputs):
    monkeypatch.setattr(cpu, "CHUNK_BYTES", 2**13)
    monkeypatch.setattr(cpu, "KEEP_BYTES", keep)
    torch.manual_seed(0)
    model = lively(ca.FNO(2, outputs, 16, ca.ModeSet.box(*[3] * len(grid)), 3, layer=layer))
    x = truths.white(5, 2, grid).float().requires_grad_()
    leaves = [x, *model.parameters()]
    truths.assert_same_with_gradients(model(x), truths.fno(x, model), leaves, 2e-5)


@both_layers
@pytest.mark.parametrize("keep", [0, 2**30])
def test_the_chunked_path_has_second_derivatives(method, monkeypatch, layer, keep):
    monkeypatch.setattr(cpu, "KEEP_BYTES", keep)
    monkeypatch.setattr(cpu, "CHUNK_BYTES", 2**8)
    torch.manual_seed(0)
    model = lively(ca.FNO(1, 1, 4, ca.ModeSet.box(3, 3), 3, layer=layer)).double()
    x = truths.white(3, 1, (6, 7)).requires_grad_()
    outputs = model(x), truths.fno(x, model)
    slopes = [torch.autograd.grad(y.square().sum(), x, create_graph=True)[0] for y in outputs]
    truths.assert_same_with_gradients(*slopes, [x, *model.parameters()], 1e-10)


def test_the_layer_equals_neuraloperators():
    peer = pytest.importorskip("neuralop.layers.spectral_convolution").SpectralConv(3, 2, (22,))
    ours, x = ca.SpectralConv(3, 2, ca.ModeSet.box(12)), truths.white(3, 3, (64,)).float()
    ours.multiplier = peer.weight.to_tensor().permute(2, 1, 0)
    assert_close(ours(x), peer(x) - peer.bias)


def test_the_cheaper_transform_is_chosen(monkeypatch):
    monkeypatch.setattr(transform, "FFT_FLOPS", FFT_FLOPS)
    few, many = (
        transform._build(ca.ModeSet.box(m).key, (4096,), ("periodic",), torch.float32, CPU)
        for m in (16, 999)
    )
    assert isinstance(few, transform.MatrixTransform) and isinstance(many, transform.FFTTransform)


@pytest.mark.parametrize("grid", [(17, 16), (85, 85), (33, 32), (8, 8), (6, 4, 5)])
def test_identity_weights_return_the_input(method, grid):
    layer = ca.SpectralConv(2, 2, ca.ModeSet.full(grid))
    layer.multiplier = torch.eye(2)
    x = truths.white(2, 2, grid).float()
    assert_close(layer(x), x)


@pytest.mark.parametrize("batch", [1, 300])
def test_dc_and_nyquist_ignore_an_imaginary_weight(method, batch):
    layer = ca.SpectralConv(1, 1, ca.ModeSet([(0, 0), (4, 0), (0, 3), (4, 3)]))
    x = truths.white(batch, 1, (8, 6)).float()
    layer.multiplier = torch.tensor([[2.0]])
    real = layer(x)
    layer.multiplier = torch.tensor([[2 + 5j]])
    assert_close(layer(x), real)


def test_mirror_modes_are_independent(method):
    x, y = torch.meshgrid(*[2 * torch.pi * torch.arange(8) / 8] * 2, indexing="ij")
    layer = ca.SpectralConv(1, 1, ca.ModeSet([(-1, 1), (1, 1)]))
    layer.multiplier = torch.tensor([2.0, 3.0])[:, None, None]
    out = layer(((y - x).cos() + (x + y).sin())[None, None])
    assert_close(out[0, 0], 2 * (y - x).cos() + 3 * (x + y).sin())


def test_modes_too_fine_for_the_grid_are_left_out_not_aliased(method):
    x = truths.white(2, 1, (8,))
    assert not ca.SpectralConv(1, 1, ca.ModeSet([5, 7]))(x).any()


def test_padding_grows_only_the_axes_that_ask():
    model = ca.FNO(1, 1, 4, ca.ModeSet.box(3, 3), padding=(0, 0.25))
    x = torch.zeros(1, 1, 8, 12)
    assert next(model.features(x)).shape == (1, 4, 8, 15) and model(x).shape == x.shape


def test_features_end_where_the_head_begins():
    model = lively(ca.FNO(2, 1, 5, ca.ModeSet.box(3, 2), coordinates=True))
    x = truths.white(2, 2, (7, 8)).float()
    *_, last = model.features(x)
    out = model.readout(torch.nn.functional.gelu(model.head(last.movedim(1, -1))))
    assert_close(out.movedim(-1, 1), model(x))


@pytest.mark.parametrize("depth", range(4))
def test_every_layers_set_matters_and_every_parameter_learns(depth):
    torch.manual_seed(0)
    model, x = lively(ca.FNO(1, 1, 4, ca.ModeSet.box(4))), truths.white(2, 1, (16,))
    before = model(x)
    before.square().sum().backward()
    assert all(p.grad.any() for p in model.parameters())
    model.spectral[depth].set_modes(ca.ModeSet.box(6))
    assert_close(model(x), before, rtol=0, atol=1e-14)  # new modes start at zero
    model.spectral[depth].set_modes(ca.ModeSet.box(3))
    assert (model(x) - before).abs().max() > 1e-5


def test_a_dropped_mode_has_no_weights_and_a_complex_one_counts_twice():
    layer = ca.SpectralConv(3, 5, ca.ModeSet([(0, 0), (40, 40)]))
    assert sum(p.numel() for p in layer.parameters()) == 2 * 2 * 3 * 5


def test_precisions_in_any_order(method, monkeypatch):
    monkeypatch.setattr(cpu, "CHUNK_BYTES", 2**14)
    torch.manual_seed(0)
    model, x = lively(ca.FNO(1, 1, 16, ca.ModeSet.box(4, 4))), truths.white(4, 1, (20, 20))
    with torch.inference_mode():
        exact = model(x)
    assert exact.dtype == torch.float64 and model(x).requires_grad
    assert_close(model(x.float()), exact.float())
    with torch.autocast("cpu", torch.bfloat16):
        rough = model(x.float())
    assert ca.relative_l2(rough, exact) < 0.03
    rough.float().sum().backward()
    assert all(
        p.grad.dtype == torch.float32 and p.grad.isfinite().all() for p in model.parameters()
    )


@pytest.mark.parametrize("shape", [(2, 3, 8, 8), (2, 1, 8), (8, 8)])
def test_a_wrong_shape_is_named(shape):
    with pytest.raises(ValueError, match=r"\(samples, 1, \*grid\) on a 2D grid"):
        ca.FNO(1, 1, 4, ca.ModeSet.box(2, 2))(torch.zeros(shape))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"modes": (12, 12)}, "ModeSet.box"),
        ({"modes": [ca.ModeSet.box(2)] * 3, "layers": 4}, "4 layers"),
        ({"modes": [ca.ModeSet.box(2), ca.ModeSet.box(2, 2)]}, "one dimension"),
        ({"padding": 8}, "fraction"),
        ({"layers": 0}, "layer"),
        ({"width": 2**15}, "weights"),
    ],
)
def test_impossible_models(options, message):
    with pytest.raises(ValueError, match=message), torch.device("meta"):
        ca.FNO(1, 1, **{"width": 4, "modes": ca.ModeSet.box(2)} | options)


@pytest.mark.parametrize("keep", [0, 2**30])
def test_a_skip_connection_round_a_block_keeps_its_gradient(monkeypatch, keep):
    """Both branches of a sum are handed the same tensor as their gradient."""
    monkeypatch.setattr(cpu, "CHUNK_BYTES", 2**10)
    monkeypatch.setattr(cpu, "KEEP_BYTES", keep)
    torch.manual_seed(0)
    shapes = [(6, 10, 16), (16, 16), (16,), (6, 4, 16), (10, 4), (4, 10)]
    v, W, b, g, S, A = (0.3 * torch.randn(shape).double() for shape in shapes)
    leaves = [x.requires_grad_() for x in (v, W, b, g)]

    def skipped(function):
        around = v.sin()  # made first, so that it is the last to use the gradient
        u, h = function()
        return (u + around).square() + h.sum()

    found = skipped(lambda: block.block(v, W, b, lambda: g, S, A))
    expected = skipped(lambda: block.definition(v, W, b, g, S, A, None))
    truths.assert_same_with_gradients(found, expected, leaves, 1e-12)
