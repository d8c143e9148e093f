"""Run a sample of the committed trials again, and say whether they come out the same."""

import math
import random

import pandas as pd
import torch

from cafno_utils.progress import bar
from cafno_utils.study import places
from cafno_utils.study.store import read_rows
from cafno_utils.study.studies import STUDIES, find
from cafno_utils.study.trial import Record
from cafno_utils.study.workers import execute

ROUND_OFF = 1e-6  # errors this close are those of a model that is exact
QUICK_SECONDS = 60  # a longer trial is drawn only if its study is named


def reproduce(name: str | None, count: int, tolerance: float, seed: int | None) -> None:
    committed: dict[str, Record] = {}
    for study in [name] if name else STUDIES:
        rows = read_rows(places.table_path(places.HOME, study, "paper"))
        trials = {t["key"]: t["config"] for t in find(study).trials("paper", None, "cpu", rows)}
        for row in rows:
            if row["key"] in trials and (name or row["seconds"] < QUICK_SECONDS):
                committed[row["key"]] = row | {"study": study, "config": trials[row["key"]]}
    if not committed:
        raise ValueError(f"{name} has no committed trial of today's configuration")
    keys = random.Random(seed).sample(sorted(committed), min(count, len(committed)))
    ended = execute({key: committed[key]["config"] for key in keys}, torch.get_num_threads())
    again, rows = dict(bar(ended, total=len(keys), unit="trial")), []
    for key in keys:
        old, new = committed[key]["test_error"], again[key].get("test_error", math.nan)
        close = math.isclose(new, old, rel_tol=tolerance, abs_tol=ROUND_OFF)
        found = "identical" if new == old else "within tolerance" if close else "DIFFERS"
        labels = {label: committed[key][label] for label in ("study", "problem", "arm", "seed")}
        rows.append(
            labels
            | {"committed": old, "now": new, "result": again[key]["failure"] or found, "ok": close}
        )
    table = pd.DataFrame(rows)
    print(table.drop(columns="ok").to_string(index=False, float_format="{:.4g}".format))
    summary = f"{table.ok.sum()} of {len(table)} test errors reproduce within {100 * tolerance:g}%"
    if not table.ok.all():
        raise ValueError(f"only {summary}")
    print(summary)
