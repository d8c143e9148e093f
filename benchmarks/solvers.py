"""Time the PDE solvers, cache off, and write results/benchmarks/solvers.json.

Run it on an idle machine: python benchmarks/solvers.py
"""

import json
import os
import statistics
import time
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse as sp
import torch
from memory import new_processes, peak_mib
from scipy.sparse.linalg import splu

from cafno_utils.data.fields import Draws
from cafno_utils.data.generate import generate
from cafno_utils.data.metrics import relative_l2
from cafno_utils.data.pdes.darcy import Darcy
from cafno_utils.study.trial import machine

N, REPEATS = 1200, 3
OUT = Path(__file__).parents[1] / "results" / "benchmarks" / "solvers.json"
# Problem, grid, and the finer solve_grid that its error is measured against (None: it is exact).
CASES = [
    ("heat", (64, 64), None),
    ("wave", (32, 32, 32), None),
    ("burgers", (256,), 1024),
    ("burgers", (8192,), 1024),
    ("darcy", (85, 85), 841),
    ("navier_stokes", (64, 64), 256),
    ("variable_wave", (64, 64), 192),
]


def timed(function, *args, **kwargs):
    start = time.perf_counter()
    result = function(*args, **kwargs)
    return time.perf_counter() - start, result


def dataset(problem, grid, finer):
    seconds = [timed(generate, problem, N, grid, cache=False)[0] for _ in range(REPEATS)]
    error = None
    if finer:
        ours = generate(problem, 8, grid, cache=False).targets
        truth = generate(problem, 8, grid, cache=False, solve_grid=finer).targets
        error = float(relative_l2(ours, truth))
    return {
        "problem": problem,
        "grid": "×".join(map(str, grid)),
        "seconds": statistics.median(seconds),
        "slowest": max(seconds),
        "error": error,
        "against_solve_grid": finer,
    }


def sparse_direct(a):
    """SuperLU with its settings for symmetric matrices. Assembly is left out of the time."""
    m = len(a) - 2
    d, one = sp.diags([1.0, -1.0], [0, -1], (m + 1, m)) * (m + 1), sp.eye(m)
    faces = (a[1:, 1:-1] + a[:-1, 1:-1]) / 2, (a[1:-1, 1:] + a[1:-1, :-1]) / 2
    gradients = sp.kron(d, one), sp.kron(one, d)
    A = sum(g.T @ sp.diags(f.ravel()) @ g for g, f in zip(gradients, faces, strict=True)).tocsc()
    settings = {"diag_pivot_thresh": 0, "options": {"SymmetricMode": True}}
    return timed(lambda: splu(A, "MMD_AT_PLUS_A", **settings).solve(np.ones(m * m)))


def darcy_against_direct(threads, samples=24):
    torch.set_num_threads(threads)
    a = Darcy().draw(Draws(0, range(samples)), (169, 169))
    ours, direct = [], []
    for _ in range(REPEATS):  # in turns, so that both meet the same load
        seconds, u = timed(Darcy().solve, a)
        ours.append(seconds)
        times, solutions = zip(*(sparse_direct(x[0].numpy()) for x in a), strict=True)
        direct.append(sum(times))
    return {
        "threads": threads,
        "ours_ms": 1e3 * statistics.median(ours) / samples,
        "direct_ms": 1e3 * statistics.median(direct) / samples,
        "speedup": statistics.median(direct) / statistics.median(ours),
        "difference": float(relative_l2(u[..., 1:-1, 1:-1].flatten(1), np.stack(solutions))),
    }


def memory(problem, grid, n):
    """The peak of a fresh process, Python and PyTorch included, less the dataset itself."""
    data = generate(problem, n, grid, cache=False)
    result = (data.inputs.nbytes + data.targets.nbytes) / 2**20
    return {"problem": problem, "n": n, "result_mib": result, "beyond_mib": peak_mib() - result}


def main():
    threads = torch.get_num_threads()
    slow = [("burgers", (8192,)), ("darcy", (85, 85)), ("navier_stokes", (64, 64))]
    with new_processes(1) as pool:
        peaks = [pool.submit(memory, *case, n).result() for case in slow for n in (300, 2400)]
    tables = {
        "datasets": [dataset(*case) for case in CASES],
        "darcy_against_direct": [darcy_against_direct(t) for t in sorted({1, threads})],
        "memory": peaks,
    }
    for name, rows in tables.items():
        print(name, pd.DataFrame(rows).to_string(index=False, float_format="%.3g"), "", sep="\n")
    hardware = {"cpu": machine()["hardware"], "cores": os.cpu_count(), "threads": threads}
    report = {"hardware": hardware, "torch": torch.__version__, "n": N, "repeats": REPEATS}
    OUT.parent.mkdir(parents=True, exist_ok=True)
    OUT.write_text(json.dumps(report | tables, indent=1) + "\n")


if __name__ == "__main__":
    main()
