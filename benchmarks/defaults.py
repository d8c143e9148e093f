"""The default `fit` outside the recipe's suite: random operators, finer grids, rollouts.

Each result is stored as it ends, so an interrupted run goes on where it stopped.
"""

import inspect
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import Any

import operators
import torch
from common import report
from operators import RandomOperator, interpolated, kuramoto_sivashinsky, rod
from tqdm import tqdm

import cafno_utils as ca
from cafno_utils.storage import digest
from cafno_utils.study.store import Store
from cafno_utils.study.trial import current_codes

Row = dict[str, Any]
FLOW = {"problem": "navier_stokes", "T": 5, "cutoff": 7}
# For each problem: its grid's kind, its points, and its pairs as a function of (n, points, seed).
GRIDS: dict[str, tuple[str, int, Callable[[int, int, int], ca.Pairs]]] = {
    "rod, points on the walls": ("ends", 33, lambda n, m, seed: rod(n, m, seed=seed)),
    "rod, cell centres": ("centres", 32, lambda n, m, seed: rod(n, m, True, seed)),
    "darcy": ("ends", 17, lambda n, m, seed: ca.generate("darcy", n, (m, m), seed)),
    "burgers": ("periodic", 32, lambda n, m, seed: ca.generate("burgers", n, m, seed)),
    "navier_stokes": (
        "periodic",
        16,
        lambda n, m, s: ca.generate(n=n, grid=(m, m), seed=s, **FLOW),
    ),
}
SEEDS = range(500, 600)  # the defaults were developed on others
RUNS = {"burgers": 20, "kuramoto_sivashinsky": 5, "navier_stokes": 5}


def random_operator(seed: int) -> list[Row]:
    """`auto` beside the standard FNO with coordinates, by the measure that favours it least."""
    operator, errors = RandomOperator(seed), []
    data = operator.pairs(340)
    train, val, test = data[:200], data[200:240], data[240:]
    for options in ({}, {"scheme": "standard", "coordinates": True}):
        u = ca.fit(train, val, progress=False, **options).model(test.inputs).detach()
        pooled = ca.relative_l2(u, test.targets)
        errors.append(torch.cat([pooled[None], ca.variation_errors(u, test.targets)]))
    traits = {name: "none" if t is None else str(t) for name, t in operator.traits.items()}
    ratio = float((errors[0] / errors[1]).max())
    return [{"seed": seed, "dim": len(operator.grid)} | traits | {"error ratio": ratio}]


def finer_grids(name: str) -> list[Row]:
    kind, points, pairs = GRIDS[name]
    model, rows = ca.fit(pairs(300, points, 0), progress=False).model, []
    coarse = pairs(30, points, 1)
    prediction = ca.predict(model, coarse.inputs)
    for factor in (2, 4, 8):
        finer = factor * (points - 1) + 1 if kind == "ends" else factor * points
        fine = pairs(30, finer, 1)
        errors = {
            "training grid": ca.relative_l2(prediction, coarse.targets),
            "interpolated": ca.relative_l2(interpolated(prediction, finer, kind), fine.targets),
            "model": ca.relative_l2(ca.predict(model, fine.inputs), fine.targets),
        }
        errors["ratio"] = errors["model"] / errors["interpolated"]
        rows.append({"problem": name, "finer": factor} | {k: float(e) for k, e in errors.items()})
    return rows


@torch.no_grad()
def rollout(name: str, seed: int) -> list[Row]:
    """The mean error within the trained horizon, and the largest value over ten times as long."""
    if name == "burgers":
        runs = ca.generate_trajectories(name, 40, 64, seed, frames=20)
    elif name == "navier_stokes":
        runs = ca.generate_trajectories(name, 24, (16, 16), seed, frames=10, T=10, cutoff=7)
    else:
        runs = ca.Trajectories(kuramoto_sivashinsky(20, 41, 1.0, seed))
    train, test = runs[: len(runs) * 3 // 4], runs[len(runs) * 3 // 4 :]
    model, state, peak = ca.fit(train.pairs(), progress=False).model, test.states[:, 0], []
    for _ in range(10 * (runs.states.shape[1] - 1)):
        state = model(state)
        peak.append(state.abs().max() / runs.states.abs().max())
    facts = {"error": test.score(model).mean(), "peak ÷ the data's": torch.stack(peak).max()}
    return [{"problem": name, "seed": seed} | {k: float(x) for k, x in facts.items()}]


def stored(measure: Callable[..., list[Row]], *arguments: Any) -> list[Row]:
    code = [inspect.getsource(measure), inspect.getsource(operators), *sorted(current_codes())]
    store, key = Store(), digest([code, arguments])
    if (record := store.get(key)) is None:
        torch.set_num_threads(1)
        store.put(key, {}, record := {"rows": measure(*arguments)})
    return record["rows"]


def main() -> None:
    jobs = {
        "Finer grids": [(finer_grids, name) for name in GRIDS],
        "Rollouts": [(rollout, name, seed) for name in RUNS for seed in SEEDS[: RUNS[name]]],
        "Random operators": [(random_operator, seed) for seed in SEEDS],
    }
    tables: dict[str, list[Row]] = {}
    with ProcessPoolExecutor(torch.get_num_threads(), get_context("spawn")) as pool:
        for title, cases in jobs.items():
            for done in tqdm([pool.submit(stored, *case) for case in cases], title):
                tqdm.write(str(done.result()), sys.stderr)
                tables[title] = tables.get(title, []) + done.result()
    report("defaults", tables)


if __name__ == "__main__":
    main()
