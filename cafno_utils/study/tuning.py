"""Settings that one study takes from another's committed table. Validation errors decide them."""

from cafno_utils.study import places
from cafno_utils.study.design import Options, Study, Tuned
from cafno_utils.study.statistics import best_settings
from cafno_utils.study.store import read_rows, read_table


def _finished(name: str, problem: str) -> list[Options]:
    rows = read_rows(places.table_path(places.HOME, name, "paper"))
    rows = [row for row in rows if row["problem"] == problem and not row["failure"]]
    if not rows:
        raise ValueError(
            f"{name} has no result for {problem}: run cafno trials {name} --profile paper"
        )
    return sorted(rows, key=lambda row: min(row["val_error"]))


def best_baselines(name: str, tuning: Study, problem: str, epochs: int) -> dict[str, Options]:
    """Each baseline's setting with the least validation error; and what holds `auto` to the best
    standard FNO's box, or to a third of its spectral parameters."""
    found: dict[str, Options] = {}
    baselines = {arm: search.name for search in tuning.searches for arm in search.arms()}
    for row in _finished(name, problem):
        found.setdefault(baselines[row["arm"]], tuning.arms[row["arm"]])
    box = found["standard"]["modes"]
    return found | {"box": {"modes": box}, "size": {"third_of_box": box}}


def with_equal_time(name: str, tuned: Tuned, problem: str, epochs: int) -> dict[str, Options]:
    """`tuned`, and the epochs in which `auto` takes as long as the best baseline of the study
    `name`. It never gets more epochs than that baseline."""
    rows = _finished(name, problem)
    auto = next(row for row in rows if row["arm"] == "auto")
    best = next(row for row in rows if row is not auto)
    share = min(1, best["seconds"] / auto["seconds"])
    return tuned(problem, epochs) | {"time": {"epochs": max(1, int(epochs * share))}}


def best_lambda(name: str, problem: str, epochs: int) -> dict[str, Options]:
    """Under each bridge's name, that bridge with the fixed λ that suits it best."""
    trials = read_table(places.table_path(places.HOME, name, "paper"))
    best = best_settings(trials[trials.problem == problem]).dropna(subset="setting")
    bridges = best.arm.str.split().str[-1]
    return {b: {"bridge": b, "lam": lam} for b, lam in zip(bridges, best.setting, strict=True)}
