"""Many seeds of a small model, against neuraloperator taking one seed after another.

Every side trains and validates the standard FNO for a few epochs, on data that is already made.
"""

import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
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


def peer(shape: Shape, splits: list[Split]) -> None:
    for train, val in splits:
        model = shape.peer()
        optimiser = torch.optim.Adam(model.parameters())
        for _ in range(EPOCHS):
            for i in torch.randperm(len(train)).split(shape.batch):
                optimiser.zero_grad()
                (model(train.inputs[i]) - train.targets[i]).square().mean().backward()
                optimiser.step()
            with torch.no_grad():
                ca.relative_l2(model(val.inputs), val.targets)


def together(shape: Shape, splits: list[Split]) -> None:
    ca.fit_many(splits, range(len(splits)), **options(shape))


def main() -> None:
    rows, cores = [], torch.get_num_threads()
    with ProcessPoolExecutor(cores, get_context("spawn"), torch.set_num_threads, (1,)) as pool:
        for name, shape in CASES.items():
            data = (ca.generate("heat", 1000, shape.grid, seed) for seed in range(SEEDS))
            splits = [pairs.split(0.8, 0.2) for pairs in data]
            ways = {
                "peer": partial(peer, shape),
                "fit": lambda some, s=shape: [ca.fit(*split, **options(s)) for split in some],
                "fit_many": partial(together, shape),
                "fit_many on a worker a core": lambda some, s=shape: list(
                    pool.map(together, [s] * cores, [some[i::cores] for i in range(cores)])
                ),
            }
            seconds = dict.fromkeys(ways, 0.0)
            for run in ways.values():
                run(splits[:cores])
            for turn in range(ROUNDS):
                for way, run in ways.items():
                    started = time.perf_counter()
                    run(splits[turn::ROUNDS])
                    seconds[way] += time.perf_counter() - started
            for way, spent in seconds.items():
                speed = {"seconds": spent, "speed-up": seconds["peer"] / spent}
                rows.append({"model": name, "way": way} | speed)
    report("seeds", {f"{SEEDS} seeds, {EPOCHS} epochs of 800 samples": rows})


if __name__ == "__main__":
    main()
