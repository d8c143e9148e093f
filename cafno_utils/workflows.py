"""What `cafno analyze`, `fit` and `predict` do. Each returns its facts and a few lines of text."""

import math
import os
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import scipy.io
import torch
from torch import Tensor

from cafno_utils.data.metrics import relative_l2
from cafno_utils.data.read import stream
from cafno_utils.data.read.limits import require_memory
from cafno_utils.data.read.source import Source
from cafno_utils.data.samples import Samples
from cafno_utils.model.files import load_model, save_model
from cafno_utils.model.operator import predict
from cafno_utils.modes import ModeSet
from cafno_utils.spectral.diagnosis import diagnose
from cafno_utils.spectral.reasons import explain
from cafno_utils.storage import atomic
from cafno_utils.training.config import Config
from cafno_utils.training.fit import fit
from cafno_utils.training.task import Moments
from cafno_utils.training.trainer import Diverged

Outcome = tuple[dict[str, Any], str]
PICTURES = (".png", ".pdf", ".svg")
STREAM_BYTES = 2**29  # `fit` leaves more data than this on disk
ANALYSIS_BYTES = 144  # for each entry of a mode's R factor, with the rows that wait to join it
PREDICT_BYTES = 32  # for each hidden channel at each grid point


def _write_hdf5(path: Path, values: np.ndarray) -> None:
    with h5py.File(path, "w") as file:
        file["predictions"] = values


WRITERS = {
    ".npy": lambda path, values: np.save(path, values),
    ".npz": lambda path, values: np.savez(path, predictions=values),
    ".mat": lambda path, values: scipy.io.savemat(path, {"predictions": values}),
    ".h5": _write_hdf5,
    ".hdf5": _write_hdf5,
    ".pt": lambda path, values: torch.save({"predictions": torch.from_numpy(values)}, path),
}


def _claim(outputs: list[tuple[Path | None, Any]], reads: list[Path], force: bool) -> None:
    """Refuse now any (path, allowed suffixes) that could not or should not be written later."""
    taken = [path.resolve() for path in reads]
    for path, suffixes in outputs:
        if path is None:
            continue
        if suffixes and path.suffix not in suffixes:
            raise ValueError(f"{path} must end in one of {', '.join(suffixes)}")
        if path.resolve() in taken:
            raise ValueError(f"{path} is also another of this command's files: choose a new name")
        if path.exists() and not path.is_file():
            raise ValueError(f"{path} is not a regular file: name a file to write")
        if path.exists() and not force:
            raise ValueError(f"{path} exists: choose another name, or replace it with --force")
        folder = next(parent for parent in path.absolute().parents if parent.exists())
        if not folder.is_dir() or not os.access(folder, os.W_OK):
            raise ValueError(f"{path} cannot be written: {folder} is not a writable folder")
        taken.append(path.resolve())


def _require_analysable(source: Source, budget: int | None) -> None:
    require_memory(
        ANALYSIS_BYTES * math.prod(source.grid) / 2 * (1 + sum(source.channels)) ** 2,
        f"analysing {sum(source.channels)} channels on grid {source.grid}",
        "use a larger --stride or fewer channels",
    )
    if budget is not None:
        ModeSet.lowpass(budget, source.grid)  # refuses more modes than the grid has


def _draw(name: str, path: Path | None, *data: Any) -> None:
    if path is not None:
        from cafno_utils.plots import report  # matplotlib is slow to import

        with atomic(path) as scratch:
            getattr(report, name)(*data).savefig(scratch, dpi=150)


def _score(model: Callable[[Tensor], Tensor], data: Samples) -> float:
    return sum(len(v) * float(relative_l2(model(v), u)) for v, u in data.batches()) / len(data)


def analyze_file(
    file: Path, layout: dict[str, Any], report: Path | None, force: bool, **rule: Any
) -> Outcome:
    source = stream(file, **layout)
    _claim([(report, PICTURES)], source.paths, force)
    _require_analysable(source, rule.get("budget"))
    diagnosis = diagnose(source, **rule)
    _draw("report", report, diagnosis, file.name)
    facts = diagnosis.facts()
    if rule.pop("rule") == "auto":
        facts["reasons"] = list(
            explain(diagnosis.spectrum, **rule).sort_index().query("kept").reason
        )
    return facts, str(diagnosis)


def fit_file(
    file: Path, layout: dict[str, Any], out: Path, plot: Path | None, force: bool, **options: Any
) -> Outcome:
    """Train on most of a file, score on the rest, and save the model. None means the default."""
    options = {name: value for name, value in options.items() if value is not None}
    config = Config(**options)
    config.torch_device()  # refuses a missing device before the file is read
    source = stream(file, **layout)
    _claim([(out, None), (plot, PICTURES)], source.paths, force)
    _require_analysable(source, config.budget)
    if isinstance(config.modes, int):
        ModeSet.box(*[config.modes] * len(source.grid)).require(source.grid)

    data = source if len(source) * source.record.itemsize > STREAM_BYTES else source.pairs()
    for note in diagnose(data[:]).warnings():  # a slice of a source is its scratch copy
        print(f"{'warning':<8} {note}", file=sys.stderr)
    held = min(0.15, max(0.05, 10 / len(data)))  # 5% each, but ten samples if they can be spared
    train, val, test = data.split(1 - 2 * held, held, held, seed=config.seed)
    del data

    checkpoint = out.with_name(f"{out.name}.checkpoint")
    if checkpoint.exists():
        print(f"{'resume':<8} found {checkpoint}", file=sys.stderr)
    failure = None
    try:
        run = fit(train, val, checkpoint=checkpoint, **options)
    except KeyboardInterrupt:
        print("cafno: interrupted; repeat the command to resume", file=sys.stderr)
        raise
    except Diverged as error:
        assert error.run is not None
        run, failure = error.run, error
    _claim([(out, None), (plot, PICTURES)], source.paths, force)  # training may have taken hours
    save_model(run.model, out)
    if config.scheme_names() != ["ridge"]:  # which neither reads nor writes one
        checkpoint.unlink(missing_ok=True)
    if failure:
        raise Diverged(f"{failure}; the best model before that is saved as {out}", run)

    linear = run if run.model.network is None else fit(train, val, "ridge", device=config.device)
    mean = Moments.of(u for _, u in train.batches()).mean_field
    errors = {
        "test": _score(partial(predict, run.model), test),
        "ridge": _score(partial(predict, linear.model), test),
        "mean": _score(lambda v: mean.expand(len(v), *mean.shape), test),
    }
    if plot:
        shown = test.held()
        _draw("predictions", plot, shown.inputs, predict(run.model, shown.inputs), shown.targets)
    facts: dict[str, Any] = {f"{name}_relative_l2": error for name, error in errors.items()} | {
        "modes": max(map(len, run.model.modes)),
        "parameters": sum(p.numel() for p in run.model.parameters()),
        "ridge_branch": run.model.ridge is not None,
        "epochs": int(run.history["epoch"].max()),
        "samples": {"train": len(train), "val": len(val), "test": len(test)},
        "model": str(out),
    }
    return facts, (
        f"split    {len(train):,} to train, {len(val):,} to validate, {len(test):,} to test\n"
        f"model    {facts['modes']:,} modes, {facts['parameters']:,} trained parameters"
        f"{', a ridge branch' * facts['ridge_branch']}; saved as {out}\n"
        f"error    {errors['test']:.3g} (relative L2 on the test samples)\n"
        f"         {errors['ridge']:.3g} for ridge alone, {errors['mean']:.3g} for the mean field"
    )


def predict_file(
    model_file: Path, file: Path, layout: dict[str, Any], out: Path, plot: Path | None, force: bool
) -> Outcome:
    """Predict on the file's own grid, and score if its targets are named."""
    model = load_model(model_file)
    scored = bool(layout.get("targets")) or layout.get("target_time") is not None
    source = stream(file, **layout, inputs_only=not scored)
    _claim([(out, WRITERS), (plot, PICTURES)], [model_file, *source.paths], force)
    channels = (model.in_channels, model.out_channels)
    if (source.channels, len(source.grid)) != (channels[: 1 + scored], model.dim):
        raise ValueError(
            f"the model maps {channels[0]} to {channels[1]} channel(s) in {model.dim}D, but the "
            f"file was read as {' to '.join(map(str, source.channels))} on grid {source.grid}: "
            "use the --inputs, --axes and time options that it was trained with"
        )
    width = getattr(getattr(model, "network", model), "width", sum(channels))
    points = math.prod(source.grid)
    require_memory(
        points * (PREDICT_BYTES * width + 8 * len(source) * (channels[0] + 2 * channels[1])),
        f"predicting {len(source):,} samples on grid {source.grid}",
        "take fewer with --samples or a coarser grid with --stride",
    )
    parts = [(v, predict(model, v), *u) for v, *u in source.batches()]
    inputs, predictions, *targets = (torch.cat(side) for side in zip(*parts, strict=True))
    with atomic(out) as scratch:
        WRITERS[out.suffix](scratch, predictions.numpy())
    _draw("predictions", plot, inputs, predictions, *targets)
    facts: dict[str, Any] = {"shape": list(predictions.shape), "out": str(out)}
    text = f"wrote    {tuple(predictions.shape)} (samples, channels, *grid) to {out}"
    if targets:
        facts["relative_l2"] = float(relative_l2(predictions, targets[0]))
        text += f"\nerror    {facts['relative_l2']:.3g} (relative L2)"
    return facts, text
