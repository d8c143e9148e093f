"""The `cafno` command. Commands import what they need when they run, so that help is instant."""

import sys
from collections.abc import Sequence

import typer

from cafno_utils.cli import files, study

app = typer.Typer(
    help="Condition-aware Fourier neural operators: choose modes, train, and run the study.",
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (files.analyze, files.fit, files.predict):
    app.command()(command)
app.command(context_settings={"ignore_unknown_options": True})(study.lab)
for task in (study.study, study.trials, study.figures, study.reproduce, study.student):
    app.command()(task)


def main(args: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status. Bad input gets one line on standard error."""
    args = list(sys.argv[1:] if args is None else args) or ["--help"]
    try:
        return app(args, prog_name="cafno", standalone_mode=False) or 0
    except typer.TyperException as error:
        message, status = error.format_message(), error.exit_code
    except (ValueError, OSError, MemoryError) as error:
        message, status = str(error) or type(error).__name__, 1
    print("cafno:", *message.split(), file=sys.stderr)
    return status
