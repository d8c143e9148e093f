"""Do fine-tuning and training on several steps pay? Does `minutes` keep its time?"""

import time

import numpy as np
import torch
from common import report
from memory import new_processes
from scipy import stats

import cafno_utils as ca

SEEDS, GRID = range(5), 128
NU = 0.03  # the first model has the default, 0.1
STEPPERS: dict[str, dict] = {
    "Clean steps": {},
    "Steps with 5% noise": {"noise": 0.05},
    "Steps on too coarse a grid": {"grid": 128, "stride": 8, "nu": 0.02},
}


def fine_tuning() -> list[dict]:
    """One model, tuned on each seed's 50 samples at another viscosity, of which 5 validate."""
    start, rows = ca.fit(ca.generate("burgers", 500, GRID, 100), progress=False).model, []
    for seed in SEEDS:
        few, test = (ca.generate("burgers", n, GRID, s, nu=NU) for n, s in ((50, seed), (200, 99)))
        models = {
            "untuned": start,
            "from nothing": ca.fit(few, seed=seed, progress=False).model,
            "fine-tuned": ca.fit(few, start=start, seed=seed, progress=False).model,
        }
        errors = {
            k: ca.relative_l2(ca.predict(m, test.inputs), test.targets) for k, m in models.items()
        }
        rows.append({"seed": seed} | {name: float(error) for name, error in errors.items()})
    return rows


def several_steps(noise: float = 0, grid: int = 64, stride: int = 1, nu: float = 0.1) -> list[dict]:
    """The mean error of a rollout of 20 steps of Burgers, from clean test states."""
    rows = []
    for seed in SEEDS:
        runs = ca.generate_trajectories("burgers", 50, grid, 50 + seed, frames=20, nu=nu)
        states = runs.states[..., ::stride]
        scatter = torch.randn(states[:40].shape, generator=torch.Generator().manual_seed(seed))
        train = ca.Trajectories(states[:40] + noise * states.std() * scatter)
        row = {"seed": seed}
        for name, without in (("one step", "unrolling"), ("default", None)):
            run = ca.fit(train, seed=seed, epochs=30, width=16, without=without, progress=False)
            row[name] = float(ca.Trajectories(states[40:]).score(run.model).mean())
        rows.append(row)
    return rows


def ratio(rows: list[dict], ours: str, baseline: str) -> dict:
    logs = np.log([row[ours] / row[baseline] for row in rows])
    low, high = np.exp(stats.ttest_1samp(logs, 0).confidence_interval())
    return {"of": f"{ours} ÷ {baseline}", "ratio": np.exp(logs.mean()), "95% from": low, "to": high}


def one_minute() -> list[dict]:
    cases = {
        "burgers, 200 × 64": ca.generate("burgers", 200, 64),
        "darcy, 1,000 × 64²": ca.generate("darcy", 1000, (64, 64)),
        "burgers, 40 trajectories": ca.generate_trajectories("burgers", 40, 64, frames=20),
    }
    rows = []
    for name, data in cases.items():
        started = time.perf_counter()
        history = ca.fit(data, minutes=1, progress=False).history
        row = {"data": name, "seconds": time.perf_counter() - started, "epochs": len(history)}
        rows.append(row | {"last rate ÷ the highest": history.lr.iloc[-1] / history.lr.max()})
    return rows


def main() -> None:
    # Errors are computed on one thread each. Only `minutes` is timed, with all of them.
    cores = torch.get_num_threads()
    with new_processes(cores, initializer=torch.set_num_threads, initargs=(1,)) as pool:
        jobs = {"Fine-tuning": pool.submit(fine_tuning)}
        jobs |= {name: pool.submit(several_steps, **options) for name, options in STEPPERS.items()}
        tables = {name: job.result() for name, job in jobs.items()}
    ratios = [{"case": "Fine-tuning"} | ratio(tables["Fine-tuning"], "fine-tuned", "from nothing")]
    ratios += [{"case": name} | ratio(tables[name], "default", "one step") for name in STEPPERS]
    report("control", {"Paired ratios": ratios, "minutes=1": one_minute()} | tables)


if __name__ == "__main__":
    main()
