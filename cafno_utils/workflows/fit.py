"""`cafno fit`: from a file to a saved model and its scores."""

import sys
from pathlib import Path
from typing import Any

from cafno_utils.data.read import stream
from cafno_utils.model.files import save_model
from cafno_utils.model.operator import evaluate
from cafno_utils.modes import ModeSet
from cafno_utils.spectral.diagnosis import diagnose
from cafno_utils.training.config import Config
from cafno_utils.training.fit import fit
from cafno_utils.training.task import Moments
from cafno_utils.training.trainer import Diverged
from cafno_utils.workflows.analyze import require_analysable
from cafno_utils.workflows.outputs import PICTURES, Outcome, claim, draw
from cafno_utils.workflows.scores import scores

STREAM_BYTES = 2**29  # `fit` leaves more data than this on disk


def fit_file(
    file: Path, layout: dict[str, Any], out: Path, plot: Path | None, force: bool, **options: Any
) -> Outcome:
    """Train on most of a file, score on the rest, and save the model. None means the default."""
    options = {name: value for name, value in options.items() if value is not None}
    config = Config(**options)
    config.torch_device()  # refuses a missing device before the file is read
    source = stream(file, **layout)
    claim([(out, None), (plot, PICTURES)], source.paths, force)
    require_analysable(source, config.budget)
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
    claim([(out, None), (plot, PICTURES)], source.paths, force)  # training may have taken hours
    save_model(run.model, out)
    if config.scheme_names() != ["ridge"]:  # which neither reads nor writes one
        checkpoint.unlink(missing_ok=True)
    if failure:
        raise Diverged(f"{failure}; the best model before that is saved as {out}", run)

    linear = run if run.model.network is None else fit(train, val, "ridge", device=config.device)
    mean = Moments.of(u for _, u in train.batches()).mean_field
    test = test.held()
    predictions = evaluate(run.model, test.inputs)
    baselines = {"ridge": evaluate(linear.model, test.inputs), "mean": mean.expand_as(predictions)}
    facts, text = scores(predictions, test, source, **baselines)
    draw("predictions", plot, test.inputs, predictions, test.targets)
    facts["test_relative_l2"] = facts.pop("relative_l2")
    facts |= {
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
        f"{', a ridge branch' * facts['ridge_branch']}; saved as {out}\n{text}"
    )
