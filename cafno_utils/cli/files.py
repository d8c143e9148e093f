"""Arguments of the commands that work on a user's file."""

import json
import time
from collections.abc import Callable
from functools import partial, wraps
from inspect import Parameter, signature
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

Outcome = tuple[dict[str, Any], str]
FILE_HELP = "A .nc, .zarr, .mat, .h5, .npz, .npy or .pt file; or a folder or pattern, a file a run."
File = Annotated[list[Path], Argument(metavar="FILE", help=FILE_HELP)]
Force = Annotated[bool, Option("--force", help="Replace output files that exist.")]
Plot = Annotated[Path | None, Option(help="Draw predictions and errors to this .png or .pdf.")]
Eta = Annotated[float | None, Option(min=0, max=1, help="Keep this share of the energy.")]
Budget = Annotated[int | None, Option(min=1, help="Keep at most this many modes.")]
DEVICE_HELP = "cpu, cuda or mps. By default CAFNO_DEVICE, or else cuda if present."

# Every command reads its file with these: (type, placeholder, help).
LAYOUT = {
    "inputs": (list[str], "KEY", "Input arrays: a,b become channels; FILE:KEY is in another file."),
    "targets": (list[str], "KEY", "Target arrays, likewise."),
    "axes": (str, "WORD", "A letter an axis: n samples, t time, c channels, x y z space."),
    "input_time": (str, "STEPS", "Time steps of the inputs, such as 0 or 0:10."),
    "target_time": (str, "STEPS", "Time steps of the targets, such as -1."),
    "slide": (int, "N", "Cut trajectories into pairs by moving those steps N at a time."),
    "stride": (int, "N", "Keep every Nth grid point."),
    "samples": (int, "N", "Use only the first N pairs."),
    "drop_endpoint": (str, "AXES", "Drop the repeated last point of these axes, such as xy."),
}
HIDDEN = ("layout", "started")  # arguments that are not options


def file_command(function: Callable[..., Outcome]) -> Callable[..., None]:
    """Give a command the layout options, gathered in its `layout`, and `--json` for its outcome."""

    @wraps(function)
    def command(file: list[Path], as_json: bool, quiet: bool, **options: Any) -> None:
        options |= {"started": time.perf_counter()} if "minutes" in options else {}
        from cafno_utils.data.read.runs import in_numeric_order
        from cafno_utils.progress import quietly

        # Several files are a pattern that the shell has expanded, in its own order.
        place = file[0] if len(file) == 1 else sorted(file, key=in_numeric_order)
        given = {name: value for name in LAYOUT if (value := options.pop(name)) is not None}
        layout = {name: ",".join(v) if isinstance(v, list) else v for name, v in given.items()}
        with quietly(quiet):
            facts, text = function(layout=layout, file=place, **options)
        print(json.dumps(facts) if as_json else text)

    keyword = partial(Parameter, kind=Parameter.KEYWORD_ONLY)
    flag: Any = Annotated[bool, Option("--json", help="Print one JSON object instead of text.")]
    parameters = [p for p in signature(function).parameters.values() if p.name not in HIDDEN]
    for name, (kind, metavar, text) in LAYOUT.items():
        annotation: Any = Annotated[kind | None, Option(metavar=metavar, help=text)]
        parameters.append(keyword(name, default=None, annotation=annotation))
    parameters.append(keyword("as_json", default=False, annotation=flag))
    flag = Annotated[bool, Option("--quiet", help="Show only results, warnings and errors.")]
    parameters.append(keyword("quiet", default=False, annotation=flag))
    command.__signature__ = signature(function).replace(parameters=parameters)  # type: ignore[attr-defined]
    return command


@file_command
def analyze(
    layout: dict[str, Any],
    file: File,
    report: Annotated[Path | None, Option(help="Draw one page to this .png or .pdf.")] = None,
    rule: Annotated[Literal["auto", "score", "energy"], Option(help="How to choose.")] = "auto",
    eta: Eta = None,
    budget: Budget = None,
    force: Force = False,
) -> Outcome:
    """Say which Fourier modes a data set needs, and why."""
    from cafno_utils.workflows.analyze import analyze_file

    return analyze_file(file, layout, report, force, rule=rule, eta=eta, budget=budget)


@file_command
def fit(
    layout: dict[str, Any],
    file: File,
    out: Annotated[Path, Option(metavar="MODEL", help="The .safetensors file to write.")],
    plot: Plot = None,
    history: Annotated[Path | None, Option(help="Write each epoch's errors to this .csv.")] = None,
    val: Annotated[Path | None, Option(metavar="FILE", help="Validate on this file.")] = None,
    val_targets: Annotated[str | None, Option(metavar="KEY", help="Its --targets.")] = None,
    start: Annotated[Path | None, Option(metavar="MODEL", help="Fine-tune this model.")] = None,
    scheme: Annotated[str, Option(help="auto, static, standard, ridge, ...; a,b joins.")] = "auto",
    without: Annotated[str | None, Option(help="Parts of auto to switch off: a,b.")] = None,
    epochs: Annotated[int | None, Option(help="Passes over the training samples.")] = None,
    minutes: Annotated[float | None, Option(help="Train for this long.")] = None,
    loss: Annotated[Literal["relative", "mse", "h1"] | None, Option(help="To train on.")] = None,
    width: Annotated[int | None, Option(help="Hidden channels.")] = None,
    layers: Annotated[int | None, Option(help="Fourier layers.")] = None,
    modes: Annotated[int | None, Option(help="Keep the box of all |k| below this.")] = None,
    eta: Eta = None,
    budget: Budget = None,
    lr: Annotated[float | None, Option(help="The peak learning rate.")] = None,
    batch_size: Annotated[int | None, Option(help="Samples in a step.")] = None,
    seed: Annotated[int, Option(max=2**32, help="Seeds the split and the training.")] = 0,
    device: Annotated[str | None, Option(help=DEVICE_HELP)] = None,
    force: Force = False,
    started: float = 0,
) -> Outcome:
    """Train a model, and score it on held-out samples. Repeat an interrupted fit to resume it."""
    from cafno_utils.workflows.fit import Files, fit_file

    files = Files(file, out, plot, history, val, val_targets, start, force)
    return fit_file(
        files, layout, started, scheme=scheme.split(","), epochs=epochs, minutes=minutes, loss=loss,
        width=width, layers=layers, modes=modes, eta=eta, budget=budget, lr=lr, seed=seed,
        batch_size=batch_size, device=device, without=without.split(",") if without else None,
    )  # fmt: skip


@file_command
def predict(
    layout: dict[str, Any],
    model: Annotated[Path, Argument(metavar="MODEL", help="A file that fit wrote.")],
    file: File,
    out: Annotated[
        Path, Option(metavar="FILE", help="To write: .npy, .npz, .mat, .h5, .pt, .nc, .zarr.")
    ],
    steps: Annotated[int | None, Option(min=1, help="Roll the model out this many steps.")] = None,
    plot: Plot = None,
    force: Force = False,
) -> Outcome:
    """Apply a model to a file's inputs, on any grid. With --targets, also score it."""
    from cafno_utils.workflows.predict import predict_file

    return predict_file(model, file, layout, out, plot, force, steps)
