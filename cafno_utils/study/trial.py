"""One training run, as a function from a JSON configuration to a JSON record."""

import math
import os
import platform
import threading
import time
import traceback
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import nn

from cafno_utils import __version__, devices
from cafno_utils.data.generate import PROBLEMS, describe, generate
from cafno_utils.data.metrics import relative_l2
from cafno_utils.data.pairs import Pairs
from cafno_utils.model.operator import evaluate
from cafno_utils.modes import ModeSet
from cafno_utils.provenance import fingerprint, require_unchanged
from cafno_utils.spectral.analysis import analyze
from cafno_utils.spectral.geometry import best_box
from cafno_utils.study import original
from cafno_utils.study.rivals import fit_rival
from cafno_utils.training.config import Config
from cafno_utils.training.fit import fit
from cafno_utils.training.loss import errors
from cafno_utils.training.plan import Plan
from cafno_utils.training.schemes import RULES
from cafno_utils.training.task import Task

Record = dict[str, Any]
_ALONE = threading.Lock()  # torch has one generator a process, and a Dask worker may have threads
EXTRAS = ("box_like", "third_of_box", "first_layer_mask", "finer", "rival")
# The columns of a history that a record keeps, each with its name there.
CURVES = {name: name for name in ("train_loss", "val_error", "val_mse")} | {"modes": "mode_counts"}


def configure(
    data: dict[str, Any], samples: tuple[int, int], grid: tuple[int, ...], options: dict[str, Any]
) -> Record:
    """What a trial is asked to do, with every default spelt out.

    `options` go to `fit`, but for `EXTRAS`. `box_like` holds another arm's options: the trial
    trains the best box with as many modes as that arm chooses, k = 0 aside. `third_of_box` is a
    box's size: the trial narrows until it has a third of that box's spectral parameters.
    `first_layer_mask` is the original protocol's. `finer` asks for the error on a grid that many
    times finer. `rival` names another network, to train in the FNO's place.
    """
    extras = {name: value for name, value in options.items() if name in EXTRAS}
    options = {name: value for name, value in options.items() if name not in extras}
    config = Config(**options)
    # An option at None is left out, so that a new one with that default keeps the trials' keys.
    spelt = {name: value for name, value in asdict(config).items() if value is not None}
    spelt["scheme"] = config.scheme_names()
    if "problem" in data:
        data = describe(**data)
        del data["revision"]  # `code` covers it
    return {"data": data, "fit": spelt, "samples": samples, "grid": grid} | extras


def _roots(config: Record) -> list[Any]:
    problem = config["data"].get("problem")
    return [_measure, PROBLEMS[problem]] if problem else [_measure]


def code(config: Record) -> str:
    """The fingerprint of all the code that decides this trial's result."""
    return fingerprint(*_roots(config))


def current_codes() -> set[str]:
    """Every value that `code` has today."""
    return {fingerprint(_measure), *(fingerprint(_measure, pde) for pde in PROBLEMS.values())}


def require_loaded_code() -> None:
    require_unchanged(_measure, *PROBLEMS.values())


def machine(device: str = "cpu") -> Record:
    hardware = torch.cpu.get_capabilities().get("cpu_name") or platform.machine()
    if devices.kind(device) == "cuda":
        hardware = torch.cuda.get_device_name(device)
    elif devices.kind(device) == "mps":
        hardware += " (GPU)"
    else:  # a cloud gives processors of different generations one name
        hardware += f" ({torch.backends.cpu.get_cpu_capability()})"
    versions = {"cafno": __version__, "torch": torch.__version__, "numpy": np.__version__}
    versions["python"] = platform.python_version()
    return {
        "hardware": hardware,
        "versions": ", ".join(f"{name} {version}" for name, version in versions.items()),
        "preload": "LD_PRELOAD" in os.environ,  # which can change the speed and the round-off
    }


def run_trial(config: Record) -> Record:
    """Train and score a configuration, which also names its `device` and `code`. An exception
    becomes the record's `failure`."""
    with _ALONE:
        threads = torch.get_num_threads()
        torch.set_num_threads(1)  # the same sums in the same order, however the trial is run
        try:
            if config["code"] != code(config):
                raise ValueError("this worker has another version of cafno: install the same one")
            return _measure(config) | machine(config["device"]) | {"failure": None}
        except Exception as error:
            return {"failure": traceback.format_exception_only(error)[-1].strip()}
        finally:
            torch.set_num_threads(threads)


def _sized(config: Record, train: Pairs, val: Pairs) -> Record:
    """The options of `fit` that a trial's extras settle once the data is there."""

    def chosen(**changes: Any) -> ModeSet:
        plan = Plan.of(Config(**config["fit"] | changes), Task(train, val))
        return RULES[plan.config.scheme_names()[0]](plan)

    if "box_like" in config:
        # Every box holds k = 0, which must not cost it a mode where the targets have no mean.
        count = len(chosen(**config["box_like"]) | ModeSet([[0] * len(train.grid)]))
        return {"modes": best_box(analyze(train), count)}
    if "third_of_box" in config:
        count = len(ModeSet.box(*[config["third_of_box"]] * len(train.grid)))
        share = min(1, count / 3 / len(chosen(budget=count)))
        return {"budget": count, "width": max(1, int(config["fit"]["width"] * math.sqrt(share)))}
    if "first_layer_mask" in config:
        return {"modes": original.first_layer_mask(train, chosen())}
    return {}


def _measure(config: Record) -> Record:
    options, (n, held_out) = config["fit"] | {"device": config["device"]}, config["samples"]
    problem = config["data"]

    def draw(part: int, count: int, finer: int = 1, **changes: Any) -> Pairs:
        grid = [finer * points for points in config["grid"]]
        seed = 3 * options["seed"] + part
        if "original" in problem:
            return original.pairs(problem["original"], count, tuple(grid), seed)
        return generate(n=count, grid=grid, seed=seed, **problem | changes)

    # The three parts have their own seeds, so they share no sample. Test targets carry no noise.
    train, val, test = draw(0, n), draw(1, held_out), draw(2, held_out, output_noise=0)
    # On one thread, its own time is the wall time of an idle core, whatever else is running.
    clock = time.thread_time if options["device"] == "cpu" else time.perf_counter
    started = clock()
    model, history, record = _trained(config, train, val, options)
    seconds = clock() - started

    targets = Task(train, val).targets
    record |= {
        "test_error": float(relative_l2(evaluate(model, test.inputs), test.targets)),
        "test_mse": errors(model, test, targets)[1],
        "train_mse": errors(model, train[:held_out], targets)[1],
        "parameters": sum(p.numel() * (1 + p.is_complex()) for p in model.parameters()),
        "seconds": round(seconds, 3),
    }
    if "finer" in config:
        fine = draw(2, held_out, config["finer"], output_noise=0)
        record["finer_error"] = float(relative_l2(evaluate(model, fine.inputs), fine.targets))
    for column in history.columns.intersection(list(CURVES)):
        record[CURVES[column]] = [float(f"{x:.4g}") for x in history[column].dropna()]
    return record


def _trained(
    config: Record, train: Pairs, val: Pairs, options: Record
) -> tuple[nn.Module, pd.DataFrame, Record]:
    """The model, its history, and the facts that only our own models have."""
    if "rival" in config:
        return *fit_rival(config["rival"], Task(train, val), Config(**options)), {}
    run = fit(train, val, progress=False, **options | _sized(config, train, val))
    spectral = [p for name, p in run.model.named_parameters() if "spectral" in name]
    facts = {
        "modes": [len(modes) for modes in run.model.modes],
        "spectral_parameters": sum(p.numel() for p in spectral),
        "ridge_branch": run.model.ridge is not None,
        "symmetries": list(run.symmetries),
    }
    return run.model, run.history, facts
