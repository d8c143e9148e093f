"""One training run, as a function from a JSON configuration to a JSON record."""

import platform
import time
import traceback
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import torch

from cafno_utils import __version__
from cafno_utils.data.generate import describe, generate
from cafno_utils.data.metrics import relative_l2
from cafno_utils.data.pairs import Pairs
from cafno_utils.model.operator import predict
from cafno_utils.modes import ModeSet
from cafno_utils.spectral.analysis import analyze
from cafno_utils.spectral.geometry import best_box
from cafno_utils.training.config import Config
from cafno_utils.training.fit import fit
from cafno_utils.training.plan import Plan, moments

# Raise this when a change of method, beyond options and their defaults, changes a trial's result.
REVISION = 1
Record = dict[str, Any]


def configure(
    data: dict[str, Any], samples: tuple[int, int], grid: tuple[int, ...], options: dict[str, Any]
) -> Record:
    """All that decides a trial's result, with every default spelt out.

    `options` go to `fit`. Under `box_like` they may hold another arm's options: the trial then
    trains the best box with as many modes as that arm chooses, k = 0 aside. Under `finer` they
    may ask for the error on a grid that many times finer.
    """
    extras = {name: value for name, value in options.items() if name in ("box_like", "finer")}
    config = Config(**{name: value for name, value in options.items() if name not in extras})
    # An option at None is left out, so that a new one with that default keeps old trials valid.
    spelt = {name: value for name, value in asdict(config).items() if value is not None}
    spelt |= {"scheme": config.steps(), "device": config.torch_device().type}
    sizes = {"samples": samples, "grid": grid}
    return {"revision": REVISION, "data": describe(**data), "fit": spelt} | sizes | extras


def machine(device: str = "cpu") -> dict[str, str]:
    info = Path("/proc/cpuinfo")
    names = info.read_text().splitlines() if info.exists() else []
    cpu = next((n.split(": ")[1] for n in names if n.startswith("model name")), platform.machine())
    versions = {"cafno": __version__, "torch": torch.__version__, "numpy": np.__version__}
    versions["python"] = platform.python_version()
    return {
        "hardware": torch.cuda.get_device_name() if device == "cuda" else cpu,
        "versions": ", ".join(f"{name} {version}" for name, version in versions.items()),
    }


def run_trial(config: Record) -> Record:
    """Train and score. An exception becomes the record's `failure`."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # the same sums in the same order, however the trial is run
    try:
        return _measure(config) | machine(config["fit"]["device"]) | {"failure": None}
    except Exception as error:
        return {"failure": traceback.format_exception_only(error)[-1].strip()}
    finally:
        torch.set_num_threads(threads)


def _measure(config: Record) -> Record:
    options, (n, held_out) = dict(config["fit"]), config["samples"]
    problem = {name: value for name, value in config["data"].items() if name != "revision"}

    def draw(part: int, count: int, finer: int = 1, **changes: Any) -> Pairs:
        grid = [finer * points for points in config["grid"]]
        return generate(n=count, grid=grid, seed=3 * options["seed"] + part, **problem | changes)

    # The three parts have their own seeds, so they share no sample. Test targets carry no noise.
    train, val, test = draw(0, n), draw(1, held_out), draw(2, held_out, output_noise=0)
    started = time.perf_counter()
    if "box_like" in config:
        other = Plan(Config(**options | config["box_like"]), train, val)
        other.choose(other.config.steps()[0])
        # Every box holds k = 0, which must not cost it a mode where the targets have no mean.
        count = len(other.sets[0] | ModeSet([[0] * len(train.grid)]))
        options["modes"] = best_box(analyze(train), count)
    run = fit(train, val, progress=False, **options)
    seconds = time.perf_counter() - started

    prediction = predict(run.model, test.inputs)
    record = {
        "test_error": float(relative_l2(prediction, test.targets)),
        "test_mse": float(
            ((prediction - test.targets) / moments(train.targets)[1]).square().mean()
        ),
        "modes": [len(modes) for modes in run.model.modes],
        "parameters": sum(p.numel() for p in run.model.parameters()),
        "ridge_branch": run.model.ridge is not None,
        "seconds": round(seconds, 3),
        "train_seconds": round(float(run.history.seconds.sum()), 3),
    }
    if "finer" in config:
        fine = draw(2, held_out, config["finer"], output_noise=0)
        record["finer_error"] = float(relative_l2(predict(run.model, fine.inputs), fine.targets))
    curves = {"train_loss": "train_loss", "val_error": "val_error", "mode_counts": "modes"}
    for name, column in curves.items():
        record[name] = [float(f"{x:.4g}") for x in run.history[column].dropna()]
    return record
