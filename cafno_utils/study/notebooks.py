"""Execute the notebooks with papermill, to the same bytes each time."""

import os
import re
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from cafno_utils.storage import missing_extra, write_text
from cafno_utils.study import places
from cafno_utils.study.build import Build
from cafno_utils.study.runner import Where

try:
    import nbformat
    import papermill
    from traitlets.config import Config

    from cafno_utils.study import pairing
except ImportError as error:
    raise missing_extra("running notebooks", "notebooks") from error


def sources(only: Sequence[str] = ()) -> list[Path]:
    """The course's .py files, or those with these numbers. A copy such as 01_x-Copy1 is not one."""
    scripts = sorted((places.own_course() or places.HOME).glob("notebooks/*.py"))
    found = [path for path in scripts if re.fullmatch(r"\d\d_\w+", path.stem)]
    numbers = dict.fromkeys(path.name[:2] for path in found)
    wanted = {number.zfill(2) for given in only for number in given.split(",")}
    if unknown := wanted - numbers.keys():
        raise ValueError(f"there is no notebook {min(unknown)}; there are {', '.join(numbers)}")
    return [path for path in found if path.name[:2] in wanted or not wanted]


def execute(notebook: nbformat.NotebookNode, name: str, parameters: dict[str, Any]) -> None:
    """Fill in the notebook's outputs, from a clean kernel."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        # Papermill works on a copy, since it adds a cell and metadata of its own.
        copy = Path(folder) / "notebook.ipynb"
        nbformat.write(notebook, copy)
        if unknown := parameters.keys() - papermill.inspect_notebook(copy).keys():
            raise ValueError(f"{name} has no parameter {min(unknown)!r}")
        try:
            done = papermill.execute_notebook(
                copy, None, parameters, kernel_name="python3", cwd=folder,
                config=Config(KernelManager={"transport": "ipc" if os.name == "posix" else "tcp"}),
                extra_arguments=["--IPKernelApp.log_level=CRITICAL"],  # it logs its own shutdown
                progress_bar={"desc": name, "disable": None},
            )  # fmt: skip
        except papermill.PapermillExecutionError as error:
            line = error.source.strip().splitlines()[0]
            raise ValueError(
                f"{name} failed in code cell {error.exec_count - bool(parameters)} "
                f"({line}): {error.ename}: {error.evalue}"
            ) from None
    ran = (cell for cell in done.cells if "injected-parameters" not in cell.metadata["tags"])
    count = 0
    for cell, result in zip(notebook.cells, ran, strict=True):
        if cell.cell_type == "code":
            cell.execution_count = count = count + 1
            cell.outputs = _settled(result.outputs, count)
            cell.metadata.pop("execution", None)
        # A folded heading hides all under it. A folded cell would still show its first line.
        if "solution" in cell.metadata.get("tags", []) and cell.source.startswith("#### "):
            cell.metadata["jp-MarkdownHeadingCollapsed"] = True


def _settled(outputs: list[Any], count: int) -> list[Any]:
    """Outputs without what differs from run to run: where a stream was cut, and cell numbers."""
    settled: list[Any] = []
    for output in outputs:
        if "execution_count" in output:
            output.execution_count = count
        if settled and "name" in output and settled[-1].get("name") == output.name:
            settled[-1].text += output.text
        else:
            settled.append(output)
    return settled


@contextmanager
def _environment(settings: dict[str, str]) -> Iterator[None]:
    """Papermill has no way to give a kernel its environment, other than by inheritance."""
    before = os.environ.copy()
    os.environ.update(settings)
    try:
        yield
    finally:
        for name in settings:
            del os.environ[name]
        os.environ.update(before)


def build(source: Path, target: Path, profile: str) -> None:
    """Execute one pair into `target`, which is written only if every cell succeeds."""
    notebook = pairing.latest(source)
    before = pairing.script(notebook)
    execute(notebook, source.stem, {"profile": profile})
    # A notebook runs for minutes, in which the reader may have saved it.
    pairing.require_replaceable(target, source, profile)
    if pairing.script(pairing.latest(source)) != before:
        raise ValueError(f"{source.stem} was edited while it ran. The edit is kept: run it again")
    if target.resolve() == source.with_suffix(".ipynb").resolve():
        pairing.update_script(source, notebook)
    pairing.stamp(notebook, profile)
    write_text(target, nbformat.writes(notebook) + "\n")


def run_notebooks(profile: str, only: Sequence[str], where: Where, out: Path | None) -> None:
    root = places.output(places.check_profile(profile), out)
    targets = {source: root / "notebooks" / f"{source.stem}.ipynb" for source in sources(only)}
    for source, target in targets.items():  # any reason to stop is found before the first one runs
        pairing.latest(source)
        pairing.require_replaceable(target, source, profile)
    settings = Build(root, where).environment()
    for place, (source, target) in enumerate(targets.items(), 1):
        started = time.perf_counter()
        print(f"[{place}/{len(targets)}] Running {source.stem} ({profile})", file=sys.stderr)
        with _environment(settings):
            build(source, target, profile)
        print(f"Wrote {target} in {time.perf_counter() - started:.0f} s", file=sys.stderr)
