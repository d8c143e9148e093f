"""The Triton kernels against the torch definition: on a GPU if there is one, else interpreted."""

import importlib
import os
import subprocess
import sys

import pytest
import torch
import truths

import cafno_utils as ca
from cafno_utils.kernels import block
from cafno_utils.model import fno

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
if DEVICE == "cpu" and __name__ != "__main__":
    os.environ["TRITON_INTERPRET"] = "1"  # read when a kernel is defined
triton = pytest.importorskip("triton")
gpu = importlib.import_module("cafno_utils.kernels.gpu")


def operands(lines, n, d_in, width, rows, out, head, dtype=torch.float32):
    torch.manual_seed(0)
    shapes = [(lines, n, d_in), (d_in, width), (width,), (lines, rows, width), (n, rows)]
    shapes.append((width, out) if head else (out, n))
    *first, last = (0.4 * torch.randn(shape, device=DEVICE, dtype=dtype) for shape in shapes)
    return [*first, None, last] if head else [*first, last, None]


@pytest.mark.parametrize("head", [False, True])
@pytest.mark.parametrize(
    "sizes",
    [(3, 64, 16, 32, 16, 16), (5, 85, 2, 20, 6, 1), (2, 300, 33, 7, 18, 3), (7, 5, 3, 3, 2, 2)],
)
def test_results_and_gradients(monkeypatch, sizes, head):
    monkeypatch.setattr(gpu, "PROGRAMS", 3)  # so that a program takes several lines, or runs out
    given = operands(*sizes, head)
    leaves = [x.requires_grad_() for i, x in enumerate(given) if x is not None and i not in (4, 5)]
    found, expected = (
        torch.cat([y.flatten().cpu() for y in results if y is not None])
        for results in (block.Fused.apply(gpu, None, *given), block.definition(*given))
    )
    truths.assert_same_with_gradients(found, expected, leaves, 2e-5)


@pytest.mark.parametrize("grid", [(19,), (6, 9), (3, 4, 6)])
def test_a_whole_network_on_irregular_sets(monkeypatch, grid):
    def through_kernels(v, W, b, branch, S, A=None, R=None):
        g = branch()
        assert gpu.suits(v, W, b, g, S, A, R)
        return block.Fused.apply(gpu, None, v, W, b, g, S, A, R)

    monkeypatch.setattr(fno, "block", through_kernels)
    torch.manual_seed(0)
    sets = [ca.ModeSet(torch.randint(-3, 4, (7, len(grid)))) for _ in range(3)]
    model, x = ca.FNO(2, 2, 20, sets), truths.white(2, 2, grid).float()
    expected = truths.fno(x, model)
    weights = {name: p.to(DEVICE) for name, p in model.named_parameters()}
    found = torch.func.functional_call(model, weights, x.to(DEVICE)).cpu()
    truths.assert_same_with_gradients(found, expected, list(model.parameters()), 2e-5)


def test_what_the_kernels_cannot_take_is_left_to_torch():
    assert not gpu.suits(*operands(2, 8, 4, 129, 4, 4, False))
    assert not gpu.suits(*operands(2, 8, 4, 4, 4, 4, False, torch.float64))


def compile_for_hopper():
    """The reference layers, and the largest that `suits` lets through."""
    from triton.backends.compiler import GPUTarget

    most = [gpu.LIMITS[name] for name in ("IN", "C", "ROWS", "OUT")]
    cases = [((64, 64, 24, 24), False, "fp32", "tf32"), ((64, 128, 24, 1), True, "bf16", "tf32")]
    cases += [
        ((2, 20, 6, 6), False, "fp32", "ieee"),
        (most, False, "fp32", "tf32"),
        (most, True, "fp32", "tf32"),
    ]
    for sizes, head, dtype, precision in cases:
        v, W, _, _, S, A, R = operands(1, 64, *sizes, head)
        fixed = gpu.constants(v, W, S, *gpu._edge(A, R)) | {"EACH": 3, "PRECISION": precision}
        types = dict.fromkeys(("h", "dW", "db", "dg", "dR"), "*fp32") | {"lines": "i32"}
        types |= dict.fromkeys(fixed, "constexpr")
        for kernel in (gpu.forward_kernel, gpu.backward_kernel):
            signature = {name: types.get(name, f"*{dtype}") for name in kernel.arg_names}
            constants = {name: fixed[name] for name in signature if name in fixed}
            built = triton.compile(
                triton.compiler.ASTSource(kernel, signature, constants),
                GPUTarget("cuda", 90, 32),
                {"num_warps": gpu.WARPS, "num_stages": 1},
            )
            print(len(built.asm["cubin"]), built.metadata.shared)


def test_the_kernels_compile_for_sm_90_within_its_shared_memory():
    compiling = os.environ | {"TRITON_INTERPRET": "0"}
    done = subprocess.run([sys.executable, __file__], env=compiling, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    built = [tuple(map(int, line.split())) for line in done.stdout.splitlines()]
    assert len(built) == 10 and all(size > 0 and shared <= 227 * 1024 for size, shared in built)


if __name__ == "__main__":
    compile_for_hopper()
