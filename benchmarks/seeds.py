"""Many seeds of a small model, against neuraloperator taking one seed after another.

Every side trains and validates the standard FNO for a few epochs, on data that is already made.
"""

import time
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from multiprocessing import get_context

import torch
from common import Shape, report

import cafno_utils as ca
from cafno_utils.study.studies import WRITE_UP

SEEDS, EPOCHS, ROUNDS = 80, 2, 4
CASES = {"1D study": Shape((128,), 12, 32, 20), "tiny": Shape((32,), 8, 16, 20)}
Split = tuple[ca.Pairs, ...]


def options(shape: Shape) -> dict[str, object]:
    size = {"width": shape.width, "modes": shape.modes, "coordinates": False, "padding": 0}
    return WRITE_UP | size | {"scheme": "standard", "epochs": EPOCHS, "progress": False}


@cache
def splits(shape: Shape) -> list[Split]:
    """Each process makes its own: sending tensors starts threads that slow the sender's torch."""
    return [ca.generate("heat", 1000, shape.grid, seed).split(0.8, 0.2) for seed in range(SEEDS)]


def peer(shape: Shape, seeds: range) -> None:
    for train, val in (splits(shape)[seed] for seed in seeds):
        model = shape.peer()
        optimiser = torch.optim.Adam(model.parameters())
        for _ in range(EPOCHS):
            for i in torch.randperm(len(train)).split(shape.batch):
                optimiser.zero_grad()
                (model(train.inputs[i]) - train.targets[i]).square().mean().backward()
                optimiser.step()
            with torch.no_grad():
                ca.relative_l2(model(val.inputs), val.targets)


def in_turn(shape: Shape, seeds: range) -> None:
    for seed in seeds:
        ca.fit(*splits(shape)[seed], seed=seed, **options(shape))


def main() -> None:
    rows, cores = [], torch.get_num_threads()
    with ProcessPoolExecutor(cores, get_context("spawn"), torch.set_num_threads, (1,)) as pool:

        def on_workers(shape: Shape, seeds: range) -> None:
            list(pool.map(in_turn, [shape] * cores, [seeds[i::cores] for i in range(cores)]))

        ways = {"peer": peer, "fit": in_turn, "fit, a process a core": on_workers}
        for name, shape in CASES.items():
            seconds = dict.fromkeys(ways, 0.0)
            for run in ways.values():
                run(shape, range(cores))
            for turn in range(ROUNDS):
                for way, run in ways.items():
                    started = time.perf_counter()
                    run(shape, range(turn, SEEDS, ROUNDS))
                    seconds[way] += time.perf_counter() - started
            for way, spent in seconds.items():
                speed = {"seconds": spent, "speed-up": seconds["peer"] / spent}
                rows.append({"model": name, "way": way} | speed)
    report("seeds", {f"{SEEDS} seeds, {EPOCHS} epochs of 800 samples": rows})


if __name__ == "__main__":
    main()
