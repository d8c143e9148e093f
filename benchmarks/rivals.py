"""An FNO, a U-Net, a DeepONet and a classical solver on Burgers' equation, for notebook 14.

The models, their training loop and the solver are the notebook's own, read from its source. Each
network tries as many settings as the others, each for the same time on one thread. Every choice is
made on validation data. It takes about ten minutes.
"""

import ast
import math
import statistics
import time
from collections.abc import Callable
from functools import partial
from itertools import product
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import torch
from common import report

import cafno_utils as ca

NOTEBOOK = Path(__file__).parents[1] / "notebooks" / "14_where_fnos_fail.py"
SHARED = {"block", "UNet", "mlp", "DeepONet", "build", "train_rival", "solve"}
PROBLEMS = {"smooth": 0.1, "shocks": 0.01}  # their viscosities
FIRST_GUESS = {"FNO": (16, 1e-2), "U-Net": (16, 1e-2), "DeepONet": (64, 1e-2)}  # width, rate
SECONDS, SETTINGS, SEEDS, LONGER = 5.0, 13, (1, 2, 3), 4
POINTS = (16, 24, 32, 48, 64, 96, 128, 160, 192, 256)
STEPS = (2, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128)

Row = dict[str, Any]
Place = tuple[int, int]  # doublings of the width, and triplings of the rate, from the first guess


def from_notebook() -> SimpleNamespace:
    """Run the notebook's imports and its `SHARED` definitions, and none of its experiments."""
    tree = ast.parse(NOTEBOOK.read_text(encoding="utf-8"))
    tree.body = [
        node
        for node in tree.body
        if isinstance(node, ast.Import | ast.ImportFrom) or getattr(node, "name", "") in SHARED
    ]
    names: dict[str, Any] = {}
    exec(compile(tree, NOTEBOOK, "exec"), names)
    return SimpleNamespace(**names)


def timed(run: Callable[[], Any]) -> tuple[Any, float]:
    started = time.process_time()
    return run(), time.process_time() - started


@torch.no_grad()
def error(model: Callable, data: ca.Pairs) -> float:
    value = float(ca.relative_l2(model(data.inputs), data.targets))
    return value if math.isfinite(value) else math.inf


@torch.no_grad()
def cost(model: Callable, data: ca.Pairs) -> float:
    """Milliseconds a sample, at the better of two batch sizes."""

    def seconds(batch: int) -> float:
        def run() -> list[torch.Tensor]:
            return [model(part) for part in data.inputs.split(batch)]

        return statistics.median(timed(run)[1] for _ in range(7))

    return 1e3 * min(seconds(20), seconds(100)) / len(data)


def tune(lab: SimpleNamespace, name: str, train: ca.Pairs, val: ca.Pairs) -> list[Row]:
    """A 3 × 3 grid, then always the untried setting nearest the best, so that no end binds."""
    tried: dict[Place, Row] = {}
    steps: dict[int, int] = {}

    def attempt(place: Place) -> None:
        width, lr = FIRST_GUESS[name]
        width, lr = int(width * 2.0 ** place[0]), float(f"{lr * 3.0 ** place[1]:.2g}")
        run = partial(lab.train_rival, name, width, lr, data=train)
        if width not in steps:
            steps[width] = round(SECONDS * 30 / min(timed(partial(run, 30))[1] for _ in range(3)))
        model, seconds = timed(partial(run, steps[width]))
        setting = {"model": name, "width": width, "lr": lr, "steps": steps[width]}
        tried[place] = setting | {"seconds": seconds, "val_error": error(model, val)}

    def best() -> Place:
        return min(tried, key=lambda place: tried[place]["val_error"])

    for place in product((-1, 0, 1), repeat=2):
        attempt(place)
    while len(tried) < SETTINGS:
        untried = [place for place in product(range(-3, 4), repeat=2) if place not in tried]
        attempt(min(untried, key=partial(math.dist, best())))
    i, j = best()  # it is `enclosed` if all four of its neighbours were tried, and lost
    enclosed = {(i - 1, j), (i + 1, j), (i, j - 1), (i, j + 1)} <= tried.keys()
    return [
        row | {"best": place == (i, j), "enclosed": place == (i, j) and enclosed}
        for place, row in sorted(tried.items())
    ]


def solver_front(
    lab: SimpleNamespace, nu: float, train: ca.Pairs, val: ca.Pairs, test: ca.Pairs
) -> list[Row]:
    """The solver's settings that no cheaper one beats on validation data.

    Too long a step blows up on rare inputs, so a setting must also survive the training set.
    """
    rows = []
    for points, steps in product(POINTS, STEPS):
        solver = partial(lab.solve, nu=nu, points=points, steps=steps)
        if (val_error := error(solver, val)) < 0.3 and error(solver, train) < 0.3:
            rows.append(
                {"points": points, "steps": steps, "ms": cost(solver, val)}
                | {"val_error": val_error, "test_error": error(solver, test)}
            )
    front: list[Row] = []
    for row in sorted(rows, key=lambda row: row["ms"]):
        if not front or row["val_error"] < front[-1]["val_error"]:
            front.append(row)
    return front


def main() -> None:
    torch.set_num_threads(1)
    lab = from_notebook()
    tables: dict[str, list[Row]] = {"Seeds": [], "Longer": [], "Solver": [], "Tuning": []}
    for problem, nu in PROBLEMS.items():
        data = ca.generate("burgers", 600, 256, nu=nu)
        train, val, test = data[:400], data[400:500], data[500:]
        label = {"problem": problem}
        for name in FIRST_GUESS:
            tried = tune(lab, name, train, val)
            tables["Tuning"] += [label | row for row in tried]
            best = next(row for row in tried if row["best"])
            print(problem, best, flush=True)
            runs = [("Seeds", seed, best["steps"]) for seed in SEEDS]
            if problem == "shocks":
                runs.append(("Longer", SEEDS[0], LONGER * best["steps"]))
            for table, seed, steps in runs:
                setting = {"width": best["width"], "lr": best["lr"], "steps": steps, "seed": seed}
                model, seconds = timed(partial(lab.train_rival, name, **setting, data=train))
                row = label | {"model": name} | setting | {"seconds": seconds}
                row["parameters"] = sum(p.numel() for p in model.parameters())
                row["ms"] = cost(model, val)
                row |= {"val_error": error(model, val), "test_error": error(model, test)}
                tables[table].append(row)
        tables["Solver"] += [label | row for row in solver_front(lab, nu, train, val, test)]
    report("rivals", tables)


if __name__ == "__main__":
    main()
