"""On a machine with a GPU: run the GPU tests, then time each way of taking a training step."""

import os
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from unittest import mock

import torch
from common import REFERENCE, Shape, race, report, training_step

from cafno_utils.kernels.cuda import tf32
from cafno_utils.training.graph import WARMUP_STEPS, capture

SHAPES = {
    "reference": REFERENCE,
    "1D study": Shape((128,), 12, 32, 20),
    "32²": Shape((32, 32), 8, 32, 20),
    "85²": Shape((85, 85), 12, 32, 20),
    "256²": Shape((256, 256), 16, 32, 8),
    "3D": Shape((64, 64, 64), 8, 32, 4),
}
STEPS = 5  # in one turn, queued without waiting, as in training


def graphed(model, shape: Shape, precision: str = "tf32", option: str = "triton") -> Callable:
    """A step with fused Adam, as a CUDA graph. `option` is the value of CAFNO_CUDA."""
    step = training_step(model, shape, "cuda", precision == "bfloat16", fused=True, capturable=True)
    with tf32(precision == "tf32"), mock.patch.dict(os.environ, CAFNO_CUDA=option):
        for _ in range(WARMUP_STEPS):
            step()
        replay = capture(step)
    return lambda held=step: replay()  # the graph needs the step's tensors to stay alive


def milliseconds(steps: dict[str, Callable], seconds: float = 1) -> dict[str, float]:
    turns = {name: lambda s=step: [s() for _ in range(STEPS)] for name, step in steps.items()}
    return {name: ms / STEPS for name, ms in race(turns, seconds).items()}


def measure(shape: Shape) -> dict[str, float]:
    steps = {
        "peer as shipped": training_step(shape.peer(), shape, "cuda"),
        "peer, best in float32": graphed(shape.tuned_peer(), shape, "float32"),
        "peer, best in TF32": graphed(shape.tuned_peer(), shape),
        "plain torch": training_step(shape.ours(), shape, "cuda"),
        "float32": graphed(shape.ours(), shape, "float32"),
        "TF32 without Triton": graphed(shape.ours(), shape, option="none"),
        "TF32": graphed(shape.ours(), shape),
        "bfloat16": graphed(shape.ours(), shape, "bfloat16"),
    }
    with mock.patch.dict(os.environ, CAFNO_CUDA="none"):  # the graphs have made their choice
        return milliseconds(steps)


def speed_ups(ms: dict[str, float]) -> dict[str, float]:
    return {
        "float32, over as shipped": ms["peer as shipped"] / ms["float32"],
        "float32, over its best": ms["peer, best in float32"] / ms["float32"],
        "TF32, over as shipped": ms["peer as shipped"] / ms["TF32"],
        "TF32, over its best": ms["peer, best in TF32"] / ms["TF32"],
    }


def time_steps() -> None:
    times = {name: measure(shape) for name, shape in SHAPES.items()}
    tables = {
        "Milliseconds a training step": [{"shape": name} | ms for name, ms in times.items()],
        "Speed-up over the peer": [{"shape": name} | speed_ups(ms) for name, ms in times.items()],
    }
    report("gpu", tables, "cuda")


def main() -> None:
    if not torch.cuda.is_available():
        sys.exit("there is no GPU here")
    tests = Path(__file__).parents[1] / "tests"
    files = [tests / "test_triton.py", tests / "test_cuda.py"]
    subprocess.run([sys.executable, "-m", "pytest", "-q", "-n", "auto", *files], check=True)
    time_steps()


if __name__ == "__main__":
    main()
