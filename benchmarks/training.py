"""Training steps, inference and peak memory on the CPU, by turns with neuraloperator."""

import os
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from statistics import median
from typing import Any
from unittest import mock

import torch
from common import REFERENCE, Shape, race, report, training_step
from memory import new_processes, peak_mib

SHAPES = {
    "reference": REFERENCE,
    "1D study": Shape((128,), 12, 32, 20),
    "1D, wide": Shape((1024,), 16, 64, 20),
    "1D, half of the axis": Shape((1024,), 256, 32, 20),
    "1D, long": Shape((8192,), 16, 32, 8),
    "2D, small": Shape((32, 32), 8, 32, 20),
    "2D, odd": Shape((85, 85), 12, 32, 20),
    "2D, half of each axis": Shape((128, 128), 32, 32, 4),
    "2D, large": Shape((256, 256), 16, 32, 4),
    "3D": Shape((32, 32, 32), 8, 16, 4),
    "2D, sparse": Shape((64, 64), 24, 32, 20, share=0.1),
    "1D, nearly full": Shape((512,), 250, 32, 20),
    "2D, nearly full": Shape((64, 64), 31, 32, 8),
}
FEW = ("reference", "1D, long", "3D")
COMPILED = ("reference", "1D study")  # compiling the peer takes about a minute a shape
# Told this, glibc keeps the memory that it has, which saves the page faults of getting it again.
ALLOCATOR = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**36)}

Table = list[dict[str, Any]]


def compare(runners: dict[str, Callable[[], Any]], seconds: float) -> dict[str, float]:
    """Each one's time, and our speed-up over the fastest of the others."""
    times = race(runners, seconds)
    peer = min(ms for name, ms in times.items() if name != "ours")
    return {f"{name} ms": ms for name, ms in times.items()} | {"speed-up": peer / times["ours"]}


def steps(best: bool, half: bool = False) -> Table:
    """With `best`, the peer has one activation a layer, and both sides have fused Adam."""
    rows, adam = [], {"fused": True} if best else {}
    for name, shape in SHAPES.items():
        models = {"peer": shape.tuned_peer() if best else shape.peer(), "ours": shape.ours()}
        runners = {side: training_step(m, shape, half=half, **adam) for side, m in models.items()}
        size = {"grid": "×".join(map(str, shape.grid)), "modes": len(shape.mode_set())}
        size |= {"width": shape.width, "batch": shape.batch}
        rows.append({"shape": name} | size | compare(runners, 10 if shape is REFERENCE else 2))
    return rows


def compiled(shape: Shape) -> dict[str, float]:
    models = {
        "peer": shape.tuned_peer(),
        "compiled peer": torch.compile(shape.tuned_peer(), dynamic=False),
        "ours": shape.ours(),
    }
    return compare({side: training_step(m, shape, fused=True) for side, m in models.items()}, 5)


@torch.inference_mode()
def inference(shape: Shape, batch: int) -> dict[str, float]:
    x = torch.randn(batch, 1, *shape.grid)
    models = {"peer": shape.tuned_peer(), "ours": shape.ours()}
    return {"batch": batch} | compare({side: partial(m, x) for side, m in models.items()}, 0.3)


def at_best() -> dict[str, Table]:
    """The tables that need a process which started with `ALLOCATOR`."""
    tables = {"Training step, both at their best": steps(best=True)}
    features = torch.cpu.get_capabilities()
    if any(value for name, value in features.items() if "bf16" in name):  # else it is emulated
        tables["The same in bfloat16"] = steps(best=True, half=True)
    cases = [(name, batch) for name in ("1D study", *FEW) for batch in (1, 64)]
    return tables | {
        "Compiling the peer": [{"shape": name} | compiled(SHAPES[name]) for name in COMPILED],
        "Inference": [{"shape": name} | inference(SHAPES[name], batch) for name, batch in cases],
    }


def peak_megabytes(side: str, shape: Shape) -> float:
    """How far five steps raise a new process's peak resident memory, with the model counted."""
    tiny = Shape((8,) * len(shape.grid), 2, 4, 1)
    training_step(getattr(tiny, side)(), tiny)()  # imports and libraries are not the step's
    before = peak_mib()
    step = training_step(getattr(shape, side)(), shape)
    for _ in range(5):
        step()
    return peak_mib() - before


def memory(shape: Shape) -> dict[str, float]:
    """The median of three processes a side, since the allocator's holes differ from run to run."""
    with new_processes(2, initializer=torch.set_num_threads, initargs=(1,)) as pool:
        peaks = list(pool.map(peak_megabytes, ("tuned_peer", "ours") * 3, [shape] * 6))
    peer, ours = median(peaks[::2]), median(peaks[1::2])
    return {"peer MB": peer, "ours MB": ours, "share": ours / peer}


def main() -> None:
    with (
        mock.patch.dict(os.environ, ALLOCATOR),
        ProcessPoolExecutor(1, get_context("spawn")) as pool,
    ):
        tables = pool.submit(at_best).result()
    tables["Training step, both as shipped"] = steps(best=False)
    tables["Peak memory"] = [{"shape": name} | memory(SHAPES[name]) for name in FEW]
    report("training", tables)


if __name__ == "__main__":
    main()
