"""The Triton kernels against the torch definition: on a GPU if there is one, else interpreted."""

import importlib
import os
import random
import subprocess
import sys
from functools import partial

import pytest
import torch
import truths

import cafno_utils as ca
from cafno_utils.kernels import block
from cafno_utils.kernels.cuda import tf32
from cafno_utils.model import spectral_conv

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
if DEVICE == "cpu" and __name__ != "__main__":
    os.environ["TRITON_INTERPRET"] = "1"  # read when a kernel is defined
triton = pytest.importorskip("triton")
gpu = importlib.import_module("cafno_utils.kernels.gpu")
gpu_mix = importlib.import_module("cafno_utils.kernels.gpu_mix")


def operands(lines, n, d_in, width, rows, out, head, dtype=torch.float32):
    torch.manual_seed(0)
    shapes = [(lines, n, d_in), (d_in, width), (width,), (lines, rows, width), (n, rows)]
    shapes.append((width, out) if head else (out, n))
    *first, last = (0.4 * torch.randn(shape, device=DEVICE, dtype=dtype) for shape in shapes)
    return [*first, None, last] if head else [*first, last, None]


@pytest.mark.parametrize(("head", "squares"), [(False, 0), (True, 0), (True, 2)])
@pytest.mark.parametrize(
    "sizes",
    [(3, 64, 16, 32, 16, 16), (5, 85, 2, 20, 6, 1), (2, 300, 33, 7, 18, 3), (7, 5, 3, 3, 2, 2)],
)
def test_results_and_gradients(monkeypatch, sizes, head, squares):
    monkeypatch.setattr(gpu, "PROGRAMS", 3)  # so that a program takes several lines, or runs out
    given = operands(*sizes, head)
    if squares:
        given[2] = 20 * given[2].flip(0).cumsum(0)  # so that some squares go straight
    leaves = [x.requires_grad_() for i, x in enumerate(given) if x is not None and i not in (4, 5)]
    found, expected = (
        torch.cat([y.flatten().cpu() for y in results if y is not None])
        for results in (
            block.Fused.apply(gpu, None, squares, *given),
            block.definition(*given, squares),
        )
    )
    truths.assert_same_with_gradients(found, expected, leaves, 2e-5)


TOLERANCES = {"float32": 2e-5, "tf32": 4e-3, "bfloat16": 4e-2}


# A compiler's fault may show at one size alone. The interpreter is slow, and has no bfloat16.
@pytest.mark.parametrize("seed", range(12 if DEVICE == "cuda" else 2))
@pytest.mark.parametrize("precision", TOLERANCES if DEVICE == "cuda" else ["float32"])
def test_random_sizes_in_each_precision(precision, seed):
    draw, dtype = random.Random(seed), torch.bfloat16 if precision == "bfloat16" else torch.float32
    sizes = [draw.choice([2, 16, 24, 32, 34, 64]) for _ in range(5)]
    given, results = operands(5, *sizes, seed % 2, dtype), []
    with tf32(precision == "tf32"):
        for kind, compute in (
            (dtype, partial(block.Fused.apply, gpu, None, 0)),
            (torch.float64, block.definition),
        ):
            cast = [None if x is None else x.detach().to(kind) for x in given]
            leaves = [x.requires_grad_() for x in (*cast[:4], cast[6]) if x is not None]
            outputs = [y for y in compute(*cast) if y is not None]
            results.append([*outputs, *torch.autograd.grad(outputs, leaves, outputs)])
    for found, exact in zip(*results, strict=True):
        assert (found - exact).norm() < TOLERANCES[precision] * exact.norm()


@pytest.fixture
def calls(monkeypatch):
    """Send a model through the kernels, and list those that it launches."""
    launched = []
    for module in (block, spectral_conv):
        monkeypatch.setattr(module, "uses_triton", lambda like: True)
    for module in (gpu, gpu_mix):
        for kernel in (module.forward_kernel, module.backward_kernel):
            monkeypatch.setattr(
                kernel, "pre_run_hooks", [lambda *args, k=kernel, **kwargs: launched.append(k)]
            )
    return launched


def on_device(model, x):
    weights = {name: p.to(DEVICE) for name, p in model.named_parameters()}
    return torch.func.functional_call(model, weights, x.to(DEVICE)).cpu()


def test_a_network_with_products(calls):
    torch.manual_seed(0)
    model = ca.FNO(2, 2, 20, ca.ModeSet.box(2, 2), 2, layer=ca.ProductLayer)
    x = truths.white(2, 2, (6, 9)).float().requires_grad_()
    leaves = [x, *model.parameters()]
    truths.assert_same_with_gradients(on_device(model, x), truths.fno(x, model), leaves, 2e-5)
    assert len(calls) == 2 * 4


@pytest.mark.parametrize(("grid", "batch"), [((19,), 35), ((6, 9), 2), ((3, 4, 6), 2)])
def test_a_whole_network_on_irregular_sets(calls, grid, batch):
    torch.manual_seed(0)
    sets = [ca.ModeSet(torch.randint(-3, 4, (7, len(grid)))) for _ in range(3)]
    model, x = ca.FNO(2, 2, 20, sets), truths.white(batch, 2, grid).float().requires_grad_()
    leaves = [x, *model.parameters()]
    truths.assert_same_with_gradients(on_device(model, x), truths.fno(x, model), leaves, 2e-5)
    assert len(calls) == 3 * 4


@pytest.mark.parametrize("modes", [ca.ModeSet.full((4, 6)), ca.ModeSet([(5, 5)])])
def test_mixing_at_dc_and_nyquist_and_with_no_mode_that_the_grid_holds(calls, modes):
    layer, x = ca.SpectralConv(3, 17, modes), truths.white(2, 3, (4, 6)).float().requires_grad_()
    found, expected = on_device(layer, x), truths.spectral_conv(x, layer)
    truths.assert_same_with_gradients(found, expected, [x, layer.weight], 2e-5)
    assert len(calls) == 2


def test_second_derivatives(calls):
    torch.manual_seed(0)
    model = ca.FNO(2, 2, 20, ca.ModeSet.box(2, 2), 3)
    x = truths.white(2, 2, (4, 5)).float().requires_grad_()
    outputs = on_device(model, x), truths.fno(x, model)
    slopes = [torch.autograd.grad(y.square().sum(), x, create_graph=True)[0] for y in outputs]
    truths.assert_same_with_gradients(*slopes, [x, *model.parameters()], 1e-4)
    assert calls


def test_what_the_kernels_cannot_take_is_left_to_torch():
    assert not gpu.suits(*operands(2, 8, 4, 129, 4, 4, False))


@pytest.mark.parametrize("kernel", ["forward_kernel", "backward_kernel"])
def test_torch_stands_in_for_a_kernel_that_exceeds_the_cards_memory(calls, monkeypatch, kernel):
    def refuse(*args, **kwargs):
        raise triton.OutOfResources(2**17, 2**16, "shared memory")

    monkeypatch.setattr(getattr(gpu, kernel), "run", refuse)
    torch.manual_seed(0)
    model, x = ca.FNO(2, 2, 20, ca.ModeSet.box(2, 2), 3), truths.white(2, 2, (4, 5)).float()
    leaves = list(model.parameters())
    truths.assert_same_with_gradients(on_device(model, x), truths.fno(x, model), leaves, 2e-5)


def shared_memory(kernel, fixed, architecture):
    """Compile for a card that need not be here."""
    from triton.backends.compiler import GPUTarget

    field = "*bf16" if fixed["PRECISION"] == "bfloat16" else "*fp32"
    types = dict.fromkeys([*gpu.VARYING, "batch"], "i32") | {"modes": "*i64", "sums": "*fp32"}
    types |= dict.fromkeys(fixed, "constexpr")
    signature = {name: types.get(name, field) for name in kernel.arg_names}
    constants = {name: fixed[name] for name in signature if name in fixed}
    options = {name: fixed[name] for name in fixed.keys() - constants.keys()}
    source = triton.compiler.ASTSource(kernel, signature, constants)
    compiled = triton.compile(source, GPUTarget("cuda", architecture, 32), options)
    assert "mma.sync" in compiled.asm["ptx"] and "wgmma" not in compiled.asm["ptx"]
    return compiled.metadata.shared


def print_shared_memory(architecture):
    """The layers of the default width, and the widest mixing, which has no fallback."""
    for dtype, wanted in ((torch.float32, False), (torch.float32, True), (torch.bfloat16, False)):
        with tf32(wanted):
            M = torch.empty(1, 2, gpu_mix.WIDEST, gpu_mix.WIDEST, dtype=dtype)
            cases = [(gpu_mix, gpu_mix.constants(M))]
            hidden, last, products = (32, 32, 24, 24), (32, 64, 24, 1), (32, 32, 24, 32)
            for sizes, head, squares in ((hidden, False, 0), (last, True, 0), (products, True, 16)):
                v, W, _, _, S, A, R = operands(1, 64, *sizes, head, dtype)
                cases.append((gpu, gpu.constants(v, W, S, A, R, squares)))
        for module, fixed in cases:
            for kernel in (module.forward_kernel, module.backward_kernel):
                print(shared_memory(kernel, fixed, architecture))


@pytest.mark.parametrize(("architecture", "kib"), [(80, 163), (86, 99), (89, 99), (90, 227)])
def test_the_kernels_compile_within_each_cards_shared_memory(architecture, kib):
    command = [sys.executable, __file__, str(architecture)]
    compiling = os.environ | {"TRITON_INTERPRET": "0"}
    done = subprocess.run(command, env=compiling, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    used = list(map(int, done.stdout.split()))
    assert len(used) == 24 and max(used) <= kib * 1024


if __name__ == "__main__":
    print_shared_memory(int(sys.argv[1]))
