"""Execute the notebooks from their sources with papermill, to the same bytes each time."""

import os
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from unittest import mock

from cafno_utils.storage import atomic
from cafno_utils.study import places
from cafno_utils.study.runner import Where

try:
    import jupytext
    import nbformat
    import papermill
    from traitlets.config import Config
except ImportError as error:
    raise ValueError(f"running notebooks needs {error.name}: install cafno[notebooks]") from None


def sources(only: Sequence[str] = ()) -> list[Path]:
    found = {path.name[:2]: path for path in sorted(places.HOME.glob("notebooks/[0-9][0-9]_*.py"))}
    wanted = {number.zfill(2) for numbers in only for number in numbers.split(",")}
    if unknown := wanted - found.keys():
        raise ValueError(f"there is no notebook {min(unknown)}; there are {', '.join(found)}")
    return [path for number, path in found.items() if number in wanted or not wanted]


def execute(source: Path, target: Path, parameters: dict[str, Any]) -> None:
    """Run `source` from a clean kernel. `target` is written only if every cell succeeds."""
    notebook = jupytext.read(source)
    with tempfile.TemporaryDirectory() as folder:
        # Papermill works on a copy: in place, its injected cell would be synced into the source.
        copy = Path(folder) / target.name
        nbformat.write(notebook, copy)
        if unknown := parameters.keys() - papermill.inspect_notebook(copy).keys():
            raise ValueError(f"{source.name} has no parameter {min(unknown)!r}")
        try:
            done = papermill.execute_notebook(
                copy, None, parameters, kernel_name="python3", cwd=folder,
                config=Config(KernelManager={"transport": "ipc" if os.name == "posix" else "tcp"}),
                extra_arguments=["--IPKernelApp.log_level=CRITICAL"],  # it logs its own shutdown
                progress_bar={"desc": source.stem, "disable": None},
            )  # fmt: skip
        except papermill.PapermillExecutionError as error:
            line = error.source.strip().splitlines()[0]
            raise ValueError(
                f"{source.name} failed in code cell {error.exec_count - bool(parameters)} "
                f"({line}): {error.ename}: {error.evalue}"
            ) from None
    ran = (cell for cell in done.cells if "injected-parameters" not in cell.metadata["tags"])
    count = 0
    for number, (cell, result) in enumerate(zip(notebook.cells, ran, strict=True)):
        cell.id = f"cell-{number}"
        if cell.cell_type == "code":
            cell.execution_count = count = count + 1
            cell.outputs = _settled(result.outputs, count)
    with atomic(target) as scratch:
        nbformat.write(notebook, scratch)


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


def run_notebooks(profile: str, only: Sequence[str], where: Where, out: Path | None) -> None:
    root = places.output(places.check_profile(profile), out)
    settings = {"CAFNO_OUT": os.fspath(root)} | where.environment()
    settings["TQDM_DISABLE"] = "1"  # for the kernels: a bar's timings would differ in every build
    chosen = sources(only)
    for place, source in enumerate(chosen, 1):
        started = time.perf_counter()
        target = root / "notebooks" / f"{source.stem}.ipynb"
        print(f"[{place}/{len(chosen)}] Running {source.stem} ({profile})", file=sys.stderr)
        with mock.patch.dict(os.environ, settings):
            execute(source, target, {"profile": profile})
        print(f"Wrote {target} in {time.perf_counter() - started:.0f} s", file=sys.stderr)


def student_edition(out: Path, force: bool) -> None:
    """Unexecuted notebooks from the same sources, with an empty cell for each solution."""
    targets = {source: out / f"{source.stem}.ipynb" for source in sources()}
    if out.resolve() == (places.HOME / "notebooks").resolve():
        raise ValueError(f"{out} holds the course itself: name another folder")
    if not force and (there := [path for path in targets.values() if path.exists()]):
        raise ValueError(f"{there[0]} exists and may hold answers: give --force to replace it")
    for source, target in targets.items():
        notebook = jupytext.read(source)
        del notebook.metadata["jupytext"]
        for number, cell in enumerate(notebook.cells):
            cell.id = f"cell-{number}"
            if "solution" in cell.metadata.get("tags", []):
                cell.source, cell.metadata = "# Your answer", {}
        with atomic(target) as scratch:
            nbformat.write(notebook, scratch)
    print(f"Wrote {len(targets)} notebooks to {out}")
