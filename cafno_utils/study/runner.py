"""Run the trials of a study that are missing, on local workers, and publish its table."""

import time
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor, as_completed
from multiprocessing import get_context
from pathlib import Path

import pandas as pd
import torch
from tqdm import tqdm

from cafno_utils.study import places
from cafno_utils.study.statistics import caption, paired_table
from cafno_utils.study.store import Store, read_rows, write_rows
from cafno_utils.study.studies import Study, find
from cafno_utils.study.trial import Record, run_trial


def _execute(configs: dict[str, Record], workers: int) -> Iterator[tuple[str, Record]]:
    if min(workers, len(configs)) <= 1:
        yield from ((key, run_trial(config)) for key, config in configs.items())
        return
    pool = ProcessPoolExecutor(
        workers, get_context("spawn")
    )  # a fork would inherit torch's threads
    try:
        futures = {pool.submit(run_trial, config): key for key, config in configs.items()}
        for future in as_completed(futures):
            died = isinstance(future.exception(), BrokenExecutor)
            yield futures[future], {"failure": "a worker died"} if died else future.result()
    finally:
        pool.shutdown(cancel_futures=True)


def run_study(
    study: Study,
    profile: str,
    seeds: int | None = None,
    workers: int | None = None,
    since: float = 0,
) -> list[Record]:
    """A row for every trial. Each is stored as it ends; a failed one is tried again next time."""
    trials, store = study.trials(profile, seeds), Store(since)
    configs = {trial["key"]: trial.pop("config") for trial in trials}
    records = {
        key: record for key in configs if (record := store.get(key)) and not record["failure"]
    }
    missing = {key: config for key, config in configs.items() if key not in records}
    # Starting a worker takes longer than a whole smoke study, and one process fills a GPU.
    workers = workers or (
        1 if profile == "smoke" or torch.cuda.is_available() else torch.get_num_threads()
    )
    ended = _execute(missing, workers)
    for key, record in tqdm(ended, total=len(configs), initial=len(records), unit="trial"):
        store.put(key, configs[key], record)
        records[key] = record
    size = study.sizes[profile]
    shape = {
        "grid": size.grid,
        "samples": size.samples[0],
        "width": size.width,
        "epochs": size.epochs,
    }
    return [trial | shape | records[trial["key"]] for trial in trials]


def publish(name: str, profile: str, rows: list[Record], root: Path) -> Path:
    """Write the study's table. Seeds already in it stay, and no failure replaces a result."""
    path = places.table_path(root, name, profile)
    study = find(name)
    old = (r for r in read_rows(path) if r["problem"] in study.problems and r["arm"] in study.arms)
    kept, new = ({(r["seed"], r["problem"], r["arm"]): r for r in side} for side in (old, rows))
    if any(kept[cell]["key"] != row["key"] for cell, row in new.items() if cell in kept):
        finished = sum(not row["failure"] for row in rows)
        if profile == "paper" and finished < len(kept):
            raise ValueError(
                f"{path} has {len(kept)} trials of another configuration, and this run finished "
                f"only {finished}: finish as many, or give --out. Your trials are stored"
            )
        kept = {}
    kept |= {cell: row for cell, row in new.items() if not (row["failure"] and cell in kept)}
    write_rows(path, kept.values())
    return path


def run_and_report(
    name: str, profile: str, seeds: int | None, workers: int | None, fresh: bool, out: Path | None
) -> None:
    rows = run_study(find(name), profile, seeds, workers, time.time() if fresh else 0)
    trials = pd.DataFrame(rows)
    print(caption(trials), paired_table(trials).to_string(index=False), sep="\n")
    print("Wrote", publish(name, profile, rows, places.output(profile, out)))
    if failed := [row for row in rows if row["failure"]]:
        first = "{problem}, {arm}, seed {seed}: {failure}".format(**failed[0])
        raise ValueError(f"{len(failed)} of {len(rows)} trials failed, first {first}")
