"""Settings that one study takes from another's committed table. Validation errors decide them."""

from cafno_utils.study import places
from cafno_utils.study.design import Options, Study
from cafno_utils.study.statistics import best_settings
from cafno_utils.study.store import read_rows, read_table


def best_baselines(name: str, tuning: Study, problem: str, epochs: int) -> dict[str, Options]:
    """Each baseline's setting with the least validation error; and what holds `auto` to the best
    standard FNO's time, to its box, or to a third of its spectral parameters."""
    rows = read_rows(places.table_path(places.HOME, name, "paper"))
    rows = [row for row in rows if row["problem"] == problem and not row["failure"]]
    best = {}
    for row in sorted(rows, key=lambda row: -min(row["val_error"])):
        best[tuning.arms[row["arm"]]["scheme"]] = row
    if len(best) < 3:
        raise ValueError(f"the baselines are not tuned: run cafno trials {name} --profile paper")
    found = {scheme: tuning.arms[row["arm"]] for scheme, row in best.items()}
    share = min(1, best["standard"]["seconds"] / best["auto"]["seconds"])
    return found | {
        "time": {"epochs": max(1, int(epochs * share))},
        "box": {"modes": found["standard"]["modes"]},
        "size": {"third_of_box": found["standard"]["modes"]},
    }


def best_lambda(name: str, problem: str, epochs: int) -> dict[str, Options]:
    """Under each bridge's name, that bridge with the fixed λ that suits it best."""
    trials = read_table(places.table_path(places.HOME, name, "paper"))
    best = best_settings(trials[trials.problem == problem]).dropna(subset="setting")
    bridges = best.arm.str.split().str[-1]
    return {b: {"bridge": b, "lam": lam} for b, lam in zip(bridges, best.setting, strict=True)}
