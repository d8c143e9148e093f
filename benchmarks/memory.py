"""Peak resident memory, on Linux, macOS and Windows. This module does not import torch."""

import multiprocessing
import sys
from concurrent.futures import ProcessPoolExecutor
from typing import Any


def peak_mib() -> float:
    """The most memory that this process has held so far."""
    if sys.platform == "win32":
        import psutil

        return psutil.Process().memory_info().peak_wset / 2**20
    import resource

    unit = 1 if sys.platform == "darwin" else 2**10
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 2**20


def new_processes(count: int, **options: Any) -> ProcessPoolExecutor:
    """A pool with a new process for each task. A child's peak can start from its parent's, so
    these descend from a small server, which has imported nothing."""
    context = multiprocessing.get_context("spawn" if sys.platform == "win32" else "forkserver")
    context.set_forkserver_preload([])
    return ProcessPoolExecutor(count, context, max_tasks_per_child=1, **options)
