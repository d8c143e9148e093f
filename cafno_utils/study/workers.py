"""Where trials run: in this process, on local workers, or on a Dask cluster.

Only JSON travels, a configuration out and a record back, so no disk is shared.
"""

import os
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, Executor, ProcessPoolExecutor, as_completed
from contextlib import contextmanager
from multiprocessing import get_context, parent_process

from cafno_utils.storage import missing_extra
from cafno_utils.study.trial import Record, run_trial


def end_with_parent() -> None:
    """A parent that is killed cannot stop its workers, so each watches for that itself."""

    def watch() -> None:
        parent_process().join()  # type: ignore[union-attr]
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


@contextmanager
def _processes(count: int) -> Iterator[Executor]:
    # A fork would inherit torch's threads.
    pool = ProcessPoolExecutor(count, get_context("spawn"), initializer=end_with_parent)
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)


@contextmanager
def _cluster(address: str) -> Iterator[Executor]:
    try:
        from distributed import Client
    except ImportError:
        raise missing_extra("--scheduler", "cluster") from None
    with Client(address, set_as_default=False) as client:  # leaving cancels what is unfinished
        if not client.nthreads():
            print(f"Waiting for a worker to join {address}", file=sys.stderr)
        yield client.get_executor(pure=False)


def execute(
    configs: dict[str, Record], workers: int = 1, scheduler: str | None = None
) -> Iterator[tuple[str, Record]]:
    """Each key with its record, as trials end. Dask gives a dead worker's trial to another."""
    if not configs or (not scheduler and min(workers, len(configs)) <= 1):
        yield from ((key, run_trial(config)) for key, config in configs.items())
        return
    with _cluster(scheduler) if scheduler else _processes(workers) as pool:
        futures = {pool.submit(run_trial, config): key for key, config in configs.items()}
        for future in as_completed(futures):
            try:
                record = future.result()
            except BrokenExecutor:
                record = {"failure": "a worker died"}
            except Exception as error:  # the cluster's: a trial's own errors are in its record
                record = {"failure": f"the cluster lost it ({type(error).__name__}: {error})"}
            yield futures[future], record
