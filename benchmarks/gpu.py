"""On a machine with a GPU: run the GPU tests, then time each way of taking a training step."""

import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import torch
from common import REFERENCE, Shape, race, report, training_step

from cafno_utils.training.graph import capture
from cafno_utils.training.loop import tf32

SHAPES = {
    "reference": REFERENCE,
    "1D study": Shape((128,), 12, 32, 20),
    "32²": Shape((32, 32), 8, 32, 20),
    "256²": Shape((256, 256), 16, 32, 8),
    "3D": Shape((64, 64, 64), 8, 32, 4),
}


def prepared(model, shape, *, fast=False, triton=False, half=False):
    """A step: eager in float32, or with `fast` as a CUDA graph in TF32."""
    adam = {"capturable": True, "fused": not any(p.is_complex() for p in model.parameters())}
    step = training_step(model, shape, "cuda", half, **adam if fast else {})
    if not fast:
        return step
    os.environ["CAFNO_CUDA"] = "triton" if triton else ""
    with tf32(True):
        for _ in range(3):
            step()
        replay = capture(step)
    os.environ["CAFNO_CUDA"] = ""
    return lambda held=step: replay()  # the graph needs the step's tensors to stay alive


def main() -> None:
    if not torch.cuda.is_available():
        sys.exit("there is no GPU here")
    tests = Path(__file__).parents[1] / "tests"
    files = [tests / "test_triton.py", tests / "test_cuda.py"]
    subprocess.run([sys.executable, "-m", "pytest", "-q", *files], check=True)
    rows = []
    for name, shape in SHAPES.items():
        steps = {
            "eager": prepared(shape.ours(), shape),
            "graph": prepared(shape.ours(), shape, fast=True),
            "graph, Triton": prepared(shape.ours(), shape, fast=True, triton=True),
            "graph, Triton, bfloat16": prepared(
                shape.ours(), shape, fast=True, triton=True, half=True
            ),
        }
        if find_spec("neuralop"):
            steps["peer as shipped"] = prepared(shape.peer(), shape)
            steps["peer at its best"] = prepared(shape.peer(), shape, fast=True)
        rows.append({"shape": name} | race(steps, 2))
    report("gpu", {"Milliseconds a training step": rows}, "cuda")


if __name__ == "__main__":
    main()
