"""From data to a trained operator, under any scheme."""

import time
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

import pandas as pd
import torch

from cafno_utils.data.pairs import Pairs
from cafno_utils.devices import for_float64, memory_advice
from cafno_utils.kernels.cuda import tf32
from cafno_utils.model.operator import Operator
from cafno_utils.training import bridges, extensions, incremental, loop, symmetry
from cafno_utils.training.checkpoint import Checkpoint
from cafno_utils.training.config import Config
from cafno_utils.training.plan import Plan, moments
from cafno_utils.training.trainer import HISTORY, Diverged, Run, Trainer, balanced_error

__all__ = ["Diverged", "Run", "fit", "fit_many"]
MEMORY_REMEDY = "use a smaller batch_size or width, fewer samples, a coarser grid or another device"


@memory_advice(MEMORY_REMEDY)
def fit(
    train: Pairs,
    val: Pairs | None = None,
    scheme: str | Sequence[str] = "auto",
    *,
    checkpoint: str | Path | None = None,
    progress: bool = True,
    **options: Any,
) -> Run:
    """Choose modes by `scheme` and train. `options` are the fields of `Config`: `epochs`, `seed`,
    `width`, `modes`, `device` and more.

    Without `val`, a tenth of `train` is held out. With `checkpoint`, the state is written there
    after each epoch, and a fit of the same data and options resumes from it. The model comes back
    on the device of `train`.
    """
    plan = _plan(train, val, scheme, options)
    return _run([plan], checkpoint, progress, [train])[0]


@memory_advice(MEMORY_REMEDY)
def fit_many(
    splits: Sequence[tuple[Pairs, Pairs]],
    seeds: Sequence[int],
    scheme: str | Sequence[str] = "auto",
    *,
    progress: bool = True,
    **options: Any,
) -> list[Run]:
    """`fit` for each (train, val) and its seed, with small models stepped as one batch.

    Each model trains as it would alone, up to round-off.
    """
    if len(splits) != len(seeds) or not splits:
        raise ValueError(f"{len(splits)} splits and {len(seeds)} seeds: give one seed for each")
    pairs = zip(splits, seeds, strict=True)
    plans = [_plan(*split, scheme, options | {"seed": seed}) for split, seed in pairs]
    return _run(plans, None, progress, [train for train, _ in splits])


def _plan(train: Pairs, val: Pairs | None, scheme: Any, options: dict[str, Any]) -> Plan:
    known = [field.name for field in fields(Config)]
    if unknown := options.keys() - known:
        raise ValueError(f"unknown option {min(unknown)!r}; the options are {', '.join(known)}")
    config = Config(scheme, **options)
    if not isinstance(train, Pairs) or not isinstance(val, Pairs | None):
        raise ValueError("train and val must be Pairs: wrap arrays as Pairs(inputs, targets)")
    if val is None:
        train, val = train.split(0.9, 0.1, seed=config.seed)
    if (train.inputs.shape[1:], train.targets.shape[1:]) != (
        val.inputs.shape[1:],
        val.targets.shape[1:],
    ):
        raise ValueError(f"train and val must have the same channels and grid: {train} and {val}")
    if len(train) < 2:
        raise ValueError("there is one sample to train on; fitting needs at least two")
    if (train.targets.amax(0) == train.targets.amin(0)).all():
        raise ValueError("the targets are constant, the same in every sample: nothing to learn")
    exact = for_float64(config.torch_device())
    return Plan(config, train.to(exact), val.to(exact))


def _ridge_alone(plan: Plan) -> Run:
    started = time.perf_counter()
    model = Operator(None, extensions.ridge_branch(plan)).to(plan.train.inputs.device)
    row = {"epoch": 0, "modes": len(model.modes[0]), "seconds": time.perf_counter() - started}
    row |= balanced_error(model, plan.val, moments(plan.train.targets)[1])
    return Run(model, pd.DataFrame([row], columns=HISTORY), {0: model.modes})


@torch.inference_mode(False)
@tf32(False)  # whatever the caller has set: `precision` decides, and for the steps alone
def _run(
    plans: list[Plan], path: str | Path | None, progress: bool, homes: list[Pairs]
) -> list[Run]:
    config = plans[0].config
    base, *extras = config.steps()
    if base == "ridge":
        runs = [_ridge_alone(plan) for plan in plans]
    else:
        checkpoint = None if path is None else Checkpoint(path, plans[0])
        for plan in plans:
            plan.choose(base)
            if config.lam:
                bridges.carry(plan, config.lam)
            if "learned_lambda" in extras and "ridge" not in (config.without or ()):
                extensions.learned_lambda(plan)
            if "per_layer" in extras:
                extensions.per_layer(plan)
        if checkpoint:
            checkpoint.settle(plans[0])
        trainers = [Trainer(plan) for plan in plans]
        for trainer in trainers if base == "incremental" else ():
            incremental.start(trainer)
        if checkpoint:
            checkpoint.restore(trainers[0])
            symmetry.augment(trainers[0])
        for trainer in trainers:
            bridges.follow_hessians(trainer)

        def after_epoch(trainer: Trainer) -> None:
            if "dynamic" in extras:
                extensions.dynamic(trainer)
            if base == "incremental":
                incremental.grow(trainer)
            if config.uses("symmetries"):
                symmetry.find_symmetries(trainer)
                symmetry.augment(trainer)
            bridges.follow_hessians(trainer)
            trainer.remember()
            if checkpoint:
                checkpoint.save(trainer)

        loop.train(trainers, after_epoch, progress)
        runs = [trainer.run(best=config.keep == "best") for trainer in trainers]
    for run, home in zip(runs, homes, strict=True):
        run.model.to_device(home.inputs.device)
    return runs
