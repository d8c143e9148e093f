"""Training steps, inference and peak memory on the CPU, by turns with neuraloperator."""

from functools import partial
from statistics import median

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


def compare(times: dict[str, float]) -> dict[str, float]:
    row = {f"{name} ms": ms for name, ms in times.items()}
    return row | {f"{name} speed-up": times["peer"] / times[name] for name in list(times)[1:]}


def training(shape: Shape) -> dict[str, object]:
    steps = {
        "peer": training_step(shape.peer(), shape),
        "float32": training_step(shape.ours(), shape),
        "bfloat16": training_step(shape.ours(), shape, half=True),
    }
    size = {"grid": "×".join(map(str, shape.grid)), "modes": len(shape.mode_set())}
    times = race(steps, 10 if shape is REFERENCE else 2)
    return size | {"width": shape.width, "batch": shape.batch} | compare(times)


@torch.inference_mode()
def inference(shape: Shape, batch: int) -> dict[str, object]:
    x = torch.randn(batch, 1, *shape.grid)
    models = {"peer": shape.peer(), "float32": shape.ours()}
    return {"batch": batch} | compare(race({k: partial(m, x) for k, m in models.items()}, 0.3))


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
        peaks = list(pool.map(peak_megabytes, ("peer", "ours") * 3, [shape] * 6))
    peer, ours = median(peaks[::2]), median(peaks[1::2])
    return {"peer MB": peer, "float32 MB": ours, "share": ours / peer}


def main() -> None:
    few = ("reference", "1D, long", "3D")
    cases = [(name, batch) for name in ("1D study", *few) for batch in (1, 64)]
    tables = {
        "Training step": [{"shape": name} | training(shape) for name, shape in SHAPES.items()],
        "Inference": [{"shape": name} | inference(SHAPES[name], batch) for name, batch in cases],
        "Peak memory": [{"shape": name} | memory(SHAPES[name]) for name in few],
    }
    report("training", tables)


if __name__ == "__main__":
    main()
