"""Run the trials of a study that are missing, and publish its table."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import torch

from cafno_utils import devices
from cafno_utils.progress import bar
from cafno_utils.storage import digest
from cafno_utils.study import places, tables
from cafno_utils.study.design import Size, Study
from cafno_utils.study.store import Store, read_rows, write_rows
from cafno_utils.study.studies import find
from cafno_utils.study.trial import Record, require_loaded_code
from cafno_utils.study.workers import execute


@dataclass(frozen=True)
class Where:
    """How trials are run. Those stored before the time `since` are run again."""

    workers: int | None = None
    scheduler: str | None = None
    device: str | None = None
    since: float = 0

    def __post_init__(self) -> None:
        if self.workers and self.scheduler:
            raise ValueError("a cluster has its own workers: give --workers or --scheduler")

    def checked_device(self) -> str:
        """The trials' device, which must be on this machine unless they go to a cluster."""
        return devices.wanted(self.device) if self.scheduler else str(devices.choose(self.device))


def run_study(
    study: Study, profile: str, seeds: int | None = None, where: Where | None = None
) -> list[Record]:
    """A row for every trial. Each is stored as it ends; a failed one is tried again next time."""
    require_loaded_code()
    where = where or Where()
    device, rows = where.checked_device(), list[Record]()
    # Starting a worker takes longer than a whole smoke study, and one process fills a GPU.
    alone = profile == "smoke" or device != "cpu"
    # One round, unless the study is a search, which asks for more as the results come in.
    while len(trials := study.trials(profile, seeds, device, rows)) > len(rows):
        rows = _rows(trials, study.sizes[profile], alone, where)
    return rows


def _rows(trials: list[Record], size: Size, alone: bool, where: Where) -> list[Record]:
    store = Store(where.since)
    # The store's keys cover the device and the code as well as what is asked.
    keys = [digest(trial["config"]) for trial in trials]
    configs = {key: trial.pop("config") for key, trial in zip(keys, trials, strict=True)}
    records = {
        key: record for key in configs if (record := store.get(key)) and not record["failure"]
    }
    missing = {key: config for key, config in configs.items() if key not in records}
    workers = where.workers or (1 if alone else torch.get_num_threads())
    ended = execute(missing, workers, where.scheduler)
    for key, record in bar(ended, total=len(configs), initial=len(records), unit="trial"):
        store.put(key, configs[key], record)
        records[key] = record
    shape: Record = {"grid": size.grid, "samples": size.samples[0]}
    shape |= {"width": size.width, "epochs": size.epochs}
    return [trial | shape | records[key] for key, trial in zip(keys, trials, strict=True)]


def publish(name: str, profile: str, rows: list[Record], root: Path) -> Path:
    """Write these rows into the study's table for their device, where other arms stay as they are.

    An arm's other seeds stay if the same code made them from the same options, and no failure
    replaces a result.
    """
    path = places.table_path(root, name, profile, devices.kind(rows[0]["device"]))
    study, table = find(name), read_rows(path)
    problems, merged = list(study.problems), list[Record]()
    table = [row for row in table if row["problem"] in problems]
    for arm in study.arms:
        old, new = (
            {(r["seed"], r["problem"]): r for r in side if r["arm"] == arm}
            for side in (table, rows)
        )
        both = old.keys() & new.keys()
        if any(old[cell].get(name) != new[cell][name] for cell in both for name in ("key", "code")):
            finished = sum(not row["failure"] for row in new.values())
            if profile == "paper" and finished < len(old):
                raise ValueError(
                    f"{path} has {len(old)} trials of {arm} from other options or other code, and "
                    f"this run finished only {finished}: finish as many, or give --out. Your "
                    "trials are stored"
                )
            old = {}
        old |= {cell: row for cell, row in new.items() if not (row["failure"] and cell in old)}
        merged += old.values()
    write_rows(path, sorted(merged, key=lambda r: (r["seed"], problems.index(r["problem"]))))
    return path


def run_and_report(
    name: str, profile: str, seeds: int | None, arms: Sequence[str], where: Where, out: Path | None
) -> None:
    rows = run_study(find(name).only(arms), profile, seeds, where)
    print(tables.paired(pd.DataFrame(rows)).markdown())
    print("Wrote", publish(name, profile, rows, places.output(profile, out)))
    if failed := [row for row in rows if row["failure"]]:
        first = "{problem}, {arm}, seed {seed}: {failure}".format(**failed[0])
        raise ValueError(f"{len(failed)} of {len(rows)} trials failed, first {first}")
