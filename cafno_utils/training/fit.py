"""From data to a trained operator, under any scheme."""

import math
import time
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import fields, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from cafno_utils.data.pairs import Pairs
from cafno_utils.data.samples import Samples
from cafno_utils.data.trajectories import Trajectories
from cafno_utils.devices import Device, for_float64, memory_advice
from cafno_utils.kernels.cuda import tf32
from cafno_utils.model.fno import FNO
from cafno_utils.model.layer import FourierLayer
from cafno_utils.model.operator import Operator
from cafno_utils.modes import ModeSet
from cafno_utils.options import known_options
from cafno_utils.training import loop
from cafno_utils.training.checkpoint import Checkpoint
from cafno_utils.training.config import (
    Bridge,
    Config,
    FFTNorm,
    Keep,
    LossFunction,
    LossName,
    Precision,
    Rule,
    Schedule,
)
from cafno_utils.training.loss import errors
from cafno_utils.training.part import Part, planned
from cafno_utils.training.parts.start import as_start
from cafno_utils.training.plan import Plan
from cafno_utils.training.schemes import parts_of
from cafno_utils.training.steps import rollout_errors
from cafno_utils.training.task import Task
from cafno_utils.training.trainer import HISTORY, Interrupted, Run, Trainer

Scheme = str | Sequence[str | Part]
MEMORY_REMEDY = "use a smaller batch_size or width, fewer samples, a coarser grid or another device"
ENDLESS = 10**9  # epochs, where only the time ends a run


@known_options
def fit(
    train: Samples | Trajectories,
    val: Samples | Trajectories | None = None,
    scheme: Scheme = "auto",
    *,
    start: Operator | FNO | str | Path | None = None,
    width: int = Config.width,
    layers: int | None = None,
    layer: type[FourierLayer] | None = None,
    modes: int | ModeSet | Sequence[ModeSet] | None = None,
    eta: float | None = None,
    budget: int | None = None,
    coordinates: bool | None = None,
    padding: float | Sequence[float] | None = None,
    epochs: int | None = None,
    minutes: float | None = None,
    batch_size: int | None = None,
    seed: int = Config.seed,
    lr: float | None = None,
    schedule: Schedule = Config.schedule,
    weight_decay: float | None = None,
    loss: LossName | LossFunction = Config.loss,
    keep: Keep = Config.keep,
    precision: Precision = Config.precision,
    device: Device | None = None,
    without: str | Sequence[str] | None = None,
    as_written: bool = False,
    rule: Rule | None = None,
    bootstrap: float = Config.bootstrap,
    updates: int = Config.updates,
    rho: float = Config.rho,
    lam: float | None = None,
    bridge: Bridge | None = None,
    final_update: bool | None = None,
    fft_norm: FFTNorm | None = None,
    checkpoint: str | Path | None = None,
    progress: bool = True,
) -> Run:
    """Choose modes by `scheme`, and train. docs/interface.md explains each option in full.

    `train` and `val` are `Pairs` or `Trajectories`, or come from `stream`. Without `val`, a tenth
    of `train` is held out. `scheme` is a name, or a list of names and of your own `Part` objects.
    An option left at None is decided by the scheme or by the data.

    - `start` is a model, or its file, to go on from. It is left as it is.
    - From `width` to `padding`, the options shape a new model.
    - From `epochs` to `device`, they shape its training. That lasts 50 epochs unless you give
      `epochs` or `minutes`. With both, it lasts until the first of them runs out.
    - `without` switches off parts of the scheme `auto`.
    - From `as_written` to `fft_norm`, they belong to the write-up's rules.
    - With `checkpoint`, the state is written there after each epoch, and a fit of the same data
      and options resumes from it.

    The model comes back on the device of `train`. After Ctrl-C, the exception's `run` holds the
    best model so far.
    """
    given, started = locals(), time.perf_counter()
    names, own_parts = _names_and_parts(scheme)
    if epochs is None:
        given["epochs"] = ENDLESS if minutes else Config.epochs
    config = Config(
        **{field.name: given[field.name] for field in fields(Config)} | {"scheme": names}
    )
    model = None
    if start is not None:
        model, config = as_start(start, config)
    train, val = _as_pairs(train), _as_pairs(val)
    home = train.inputs.device if isinstance(train, Pairs) else torch.device("cpu")
    # TF32 is off whatever the caller has set: `precision` decides, and for the steps alone.
    with memory_advice(MEMORY_REMEDY), torch.inference_mode(False), tf32(False):
        task, parts = _task(train, val, config), parts_of(config, model, own_parts)
        saved = None
        if checkpoint and config.scheme_names() != ["ridge"]:
            saved = Checkpoint(checkpoint, config, task, own_parts, model)
        plan = _plan(config, task, parts, saved, started)
        run = _trained(plan, parts, saved, progress) if plan.sets else _solved(plan, started)
        if plan.task.feedback:
            steps = rollout_errors(run.model, plan.task.val.leading(), plan.task.feedback)
            run.rollout = steps if len(steps) > 1 else None
        run.model.to_device(home)
    if run.model.origin and run.model.origin.interrupted:
        raise Interrupted(run)
    return run


def fit_many(
    splits: Sequence[tuple[Samples, Samples]],
    seeds: Sequence[int],
    scheme: Scheme = "auto",
    **options: Any,
) -> list[Run]:
    """`fit` for each (train, val) and its seed. `options` are those of `fit`."""
    if len(splits) != len(seeds) or not splits:
        raise ValueError(f"{len(splits)} splits and {len(seeds)} seeds: give one seed for each")
    if options.get("checkpoint"):
        raise ValueError("a checkpoint belongs to one fit: call fit for each seed instead")
    return [
        fit(train, val, deepcopy(scheme), seed=seed, **options)  # parts keep state
        for (train, val), seed in zip(splits, seeds, strict=True)
    ]


def _names_and_parts(scheme: Scheme) -> tuple[Any, list[Part]]:
    if not isinstance(scheme, list | tuple):
        return scheme, []
    parts = [item for item in scheme if isinstance(item, Part)]
    names = [item for item in scheme if not isinstance(item, Part)]
    if any(isinstance(name, type) for name in names):
        raise ValueError("a scheme takes a part and not its class, as in ['auto', YourPart()]")
    if parts and names in ([], ["ridge"]):
        raise ValueError("a part needs a network's scheme to join, as in ['auto', YourPart()]")
    return names, parts


def _as_pairs(data: Any) -> Any:
    return data.pairs() if isinstance(data, Trajectories) else data


def _task(train: Any, val: Any, config: Config) -> Task:
    if not isinstance(train, Samples) or not isinstance(val, Samples | None):
        raise ValueError("train and val must be Pairs: wrap arrays as Pairs(inputs, targets)")
    if val is None:
        train, val = train.split(0.9, 0.1, seed=config.seed)
    exact = for_float64(config.torch_device())
    return Task(train.ready(exact), val.ready(exact))


def _plan(
    config: Config, task: Task, parts: list[Part], saved: Checkpoint | None, started: float
) -> Plan:
    # Whoever asks for padding says that the data is not periodic.
    if not np.any(config.padding) and not (saved and saved.is_earlier):
        task = task.without_endpoints()
    deadline = started + 60 * (config.minutes or math.inf)
    plan = planned(replace(Plan.of(config, task), deadline=deadline), parts)
    return saved.settle(plan) if saved else plan


def _solved(plan: Plan, started: float) -> Run:
    """The ridge fit alone, which needs no training."""
    model = plan.build()
    val_error, val_mse = errors(model, plan.task.val, plan.task.targets)
    row = {"epoch": 0, "val_error": val_error, "val_mse": val_mse, "modes": len(model.modes[0])}
    row["seconds"] = time.perf_counter() - started
    return Run(model, pd.DataFrame([row], columns=HISTORY), {0: model.modes})


def _trained(plan: Plan, parts: list[Part], saved: Checkpoint | None, progress: bool) -> Run:
    trainer, run = Trainer(plan), None
    if trainer.clock.share >= 1:
        raise ValueError(f"{plan.config.minutes:.3g} minutes passed before training could begin")
    if saved:
        saved.restore(trainer, parts)

    def finish(best: bool) -> Run:
        nonlocal run
        run = trainer.run(best)
        for part in parts:
            part.after_training(trainer, run)
        return run

    try:
        loop.train(trainer, parts, progress, partial(saved.save, trainer, parts) if saved else None)
        return finish(best=plan.config.keep == "best")
    except KeyboardInterrupt:
        run = run or finish(best=True)
        run.model.origin = run.model.origin and replace(run.model.origin, interrupted=True)
        return run
