"""`cafno fit`: from a file to a saved model and its scores."""

import sys
import time
from dataclasses import dataclass
from math import inf
from pathlib import Path
from typing import Any

from cafno_utils.data.read import stream
from cafno_utils.data.read.keys import OTHER_FILE
from cafno_utils.data.read.source import SIDES, Source
from cafno_utils.data.samples import Samples
from cafno_utils.model.files import load_model, save_model
from cafno_utils.model.operator import evaluate
from cafno_utils.modes import ModeSet
from cafno_utils.progress import note, warn
from cafno_utils.spectral.diagnosis import diagnose
from cafno_utils.storage import write_text
from cafno_utils.training.config import Config
from cafno_utils.training.fit import fit
from cafno_utils.training.task import Moments
from cafno_utils.training.trainer import Diverged, Interrupted, Run
from cafno_utils.workflows.analyze import require_analysable
from cafno_utils.workflows.outputs import PICTURES, Outcome, captions, claim, draw
from cafno_utils.workflows.scores import by_step, scores

FAR_WORSE = 2  # a few test rollouts cannot show a smaller ratio of errors
STREAM_BYTES = 2**29  # `fit` leaves more data than this on disk


@dataclass
class Files:
    """Those that the command line names."""

    data: Any
    out: Path
    plot: Path | None = None
    history: Path | None = None
    val: Path | None = None
    val_targets: str | None = None
    start: Path | None = None
    force: bool = False

    @property
    def checkpoint(self) -> Path:
        return Path(f"{self.out}.checkpoint")

    def claim(self, sources: list[Source]) -> None:
        """Refuse outputs that exist, but not the model that an interrupted run of this left."""
        reads = [path for source in sources for path in source.paths]
        reads += [self.start] if self.start else []
        others = [(self.plot, PICTURES), (self.history, [".csv"])]
        claim([(self.out, None), (self.checkpoint, None), *others], reads, force=True)
        claim(others if self._resumes() else [(self.out, None), *others], [], self.force)

    def _resumes(self) -> bool:
        try:
            model: Any = self.checkpoint.exists() and load_model(self.out)
            return model.origin.interrupted
        except (ValueError, AttributeError):
            return False


def fit_file(files: Files, layout: dict[str, Any], started: float, **options: Any) -> Outcome:
    """Train on most of a file, score on the rest, and save the model. None means the default."""
    options = {name: value for name, value in options.items() if value is not None}
    config = Config(**options)
    config.torch_device()  # refuses a missing device before the file is read
    source, *others = sources = _sources(files, layout)
    files.claim(sources)
    require_analysable(source, config.budget)
    if isinstance(config.modes, int):
        ModeSet.box(*[config.modes] * len(source.grid)).require(source.grid)

    train, val, test = _split(source, others, config.seed)
    linear = fit(train, val, "ridge", device=config.device)
    mean = Moments.of(u for _, u in train.batches()).mean_field
    if config.minutes:  # the time is the whole command's
        options["minutes"] = config.minutes - (time.perf_counter() - started) / 60
        if options["minutes"] <= 0:
            raise ValueError(f"{config.minutes:g} minutes passed before training could begin")
    run = _train(files, sources, train, val, options)

    some = test.held()
    predictions = evaluate(run.model, some.inputs)
    baselines = {"ridge": evaluate(linear.model, some.inputs), "mean": mean.expand_as(predictions)}
    facts, text = scores(predictions, some, source, **baselines)
    table, (more, last) = by_step(run.model, test.leading(), ridge=linear.model)
    fields = some.inputs, predictions, some.targets
    draw("predictions", files.plot, *fields, table, captions(source))
    if files.history:
        write_text(files.history, run.history.to_csv(index=False))
    if facts["relative_l2"] > facts["mean_relative_l2"]:
        warn("the model is worse than the mean field: check how the file's axes were read")
    if table is not None and table.error.mean() > FAR_WORSE * table.mean().get("no_change", inf):
        warn("the model's rollouts are far worse than no change: trust it for few steps at most")
    facts["test_relative_l2"] = facts.pop("relative_l2")
    facts |= more | {
        "modes": max(map(len, run.model.modes)),
        "parameters": sum(p.numel() for p in run.model.parameters()),
        "ridge_branch": run.model.ridge is not None,
        "epochs": int(run.history["epoch"].max()),
        "samples": {"train": len(train), "val": len(val), "test": len(test)},
        "model": str(files.out),
    }
    return facts, (
        f"split    {len(train):,} to train, {len(val):,} to validate, {len(test):,} to test\n"
        f"model    {facts['modes']:,} modes, {facts['parameters']:,} trained parameters"
        f"{', a ridge branch' * facts['ridge_branch']}; saved as {files.out}\n{text}{last}"
    )


def _sources(files: Files, layout: dict[str, Any]) -> list[Source]:
    """The data, and then any validation file. Each is read in step with what came before it."""
    origin = getattr(load_model(files.start), "origin", None) if files.start else None
    source = stream(files.data, **layout, like=_order_of(origin and origin.layout))
    if files.val is None:
        if files.val_targets:
            raise ValueError("--val-targets needs --val")
        return [source]
    if not files.val_targets and any(OTHER_FILE.fullmatch(f.found.name) for f in source.sides[1]):
        raise ValueError("the targets are in a file of their own: name --val's with --val-targets")
    layout = layout | {"targets": files.val_targets or layout.get("targets"), "samples": None}
    return [source, stream(files.val, **layout, like=source.layout)]


def _order_of(layout: Any) -> dict[str, Any] | None:
    """What a model's layout says of its channels. Tuning may take it to another region, to other
    units or to another time step."""
    if not layout:
        return None
    sides = {side: [facts | {"attrs": {}} for facts in layout[side]] for side in SIDES}
    return layout | sides | {"frame": None, "spacing": None}


def _is_large(source: Source) -> bool:
    return len(source) * source.record.itemsize > STREAM_BYTES


def _split(source: Source, validation: list[Source], seed: int) -> tuple[Samples, ...]:
    data = source[:] if _is_large(source) else source.pairs()  # a slice is a scratch copy
    for warning in diagnose(data).warnings():
        warn(warning)
    held = min(0.15, max(0.05, 10 / len(data)))  # 5% each, but ten samples if they can be spared
    if not validation:
        return data.split(1 - 2 * held, held, held, seed=seed)
    train, test = data.split(1 - held, held, seed=seed)
    (val,) = validation  # it is not split, so none of its pairs need be left out
    return train, val[:] if _is_large(val) else val.unsplit(), test


def _train(
    files: Files, sources: list[Source], train: Samples, val: Samples, options: dict[str, Any]
) -> Run:
    """Fit, and save the best model however that ends."""

    def save(run: Run, finished: bool = True) -> None:
        files.claim(sources)  # again: training may have taken hours
        save_model(run.model, files.out)
        if finished and run.model.network is not None:  # ridge has no checkpoint of its own
            files.checkpoint.unlink(missing_ok=True)

    if files.checkpoint.exists():
        note(f"{'resume':<8} found {files.checkpoint}")
    try:
        run = fit(train, val, start=files.start, checkpoint=files.checkpoint, **options)
    except Diverged as error:
        assert error.run is not None
        save(error.run)
        raise Diverged(f"{error}; the best model before that is saved as {files.out}") from None
    except Interrupted as stop:
        saved = ""
        if files.checkpoint.exists():  # or else not one epoch has ended
            save(stop.run, finished=False)
            saved = f"the best model so far is saved as {files.out}; "
        print(f"cafno: interrupted; {saved}repeat the command to resume", file=sys.stderr)
        raise
    save(run)
    return run
