import re

import jupytext
import matplotlib
import nbformat
import pytest

from cafno_utils import cli, plots
from cafno_utils.study import lesson, notebooks
from cafno_utils.study.runner import Where


@pytest.mark.parametrize("source", notebooks.sources(), ids=lambda path: path.stem)
def test_each_notebook_is_executed_small_and_in_step_with_its_source(source):
    path = source.with_suffix(".ipynb")
    built = nbformat.read(path, 4).cells
    assert [cell.source for cell in built] == [cell.source for cell in jupytext.read(source).cells]
    code = [cell for cell in built if cell.cell_type == "code"]
    assert [cell.execution_count for cell in code] == list(range(1, len(code) + 1))
    # Standard error may say what a reader read, but holds no warning and no progress bar.
    noise = [out.text for cell in code for out in cell.outputs if out.get("name") == "stderr"]
    assert not re.search(r"Warning|Traceback|\d%\|", "".join(noise))
    assert max(len(cell.source.splitlines()) for cell in code) <= 32
    assert sum("solution" in cell.metadata.get("tags", []) for cell in code) >= 3
    assert path.stat().st_size < 1.5e6


def test_a_notebook_built_twice_has_no_diff(tmp_path):
    builds = []
    for out in (tmp_path / "a", tmp_path / "b"):
        notebooks.run_notebooks("smoke", ["01"], Where(), out)
        builds.append({path.name: path.read_bytes() for path in out.glob("*/*")})
    assert builds[0] == builds[1] and "01_convolution.png" in builds[0]


@pytest.fixture
def source(tmp_path):
    path = tmp_path / "00_tiny.py"
    header = notebooks.sources()[0].read_text("utf-8").split("# %%")[0]
    path.write_text(
        header + '# %% tags=["parameters"]\nsize = 1\n\n# %%\nassert size < 5, "too big"\n'
    )
    return path


def test_a_misspelt_parameter_fails(source):
    with pytest.raises(ValueError, match="no parameter 'sise'"):
        notebooks.execute(source, source.with_suffix(".ipynb"), {"sise": 2})


def test_a_failure_names_its_notebook_and_cell_and_keeps_the_last_build(source):
    target = source.with_suffix(".ipynb")
    target.write_text("the last build")
    with pytest.raises(ValueError, match=r"00_tiny.py failed in code cell 2 .*too big"):
        notebooks.execute(source, target, {"size": 9})
    assert target.read_text() == "the last build"


def test_the_student_edition_has_everything_but_the_solutions(tmp_path, capsys):
    assert cli.main(["student", str(tmp_path)]) == 0
    for source in notebooks.sources():
        edition = nbformat.read(tmp_path / f"{source.stem}.ipynb", 4)
        nbformat.validate(edition)
        for whole, cell in zip(jupytext.read(source).cells, edition.cells, strict=True):
            solution = "solution" in whole.metadata.get("tags", [])
            assert cell.source == ("# Your answer" if solution else whole.source)
            assert not cell.get("outputs") and "jupyter" not in cell.metadata
    answered = next(tmp_path.iterdir())
    answered.write_text("my answers")
    assert cli.main(["student", str(tmp_path)]) == 1 and answered.read_text() == "my answers"
    assert "--force" in capsys.readouterr().err


def test_a_slider_redraws_in_a_live_kernel(monkeypatch):
    import ipywidgets

    monkeypatch.delenv("CAFNO_OUT", raising=False)
    shown, drawn = [], []
    monkeypatch.setattr(ipywidgets.widgets.interaction, "display", shown.append)
    monkeypatch.setattr(lesson, "display", shown.append)
    with matplotlib.rc_context():
        lesson.Lesson("00", "smoke").slider(
            lambda eta: drawn.append(eta) or plots.panels()[0], "eta", eta=[0.5, 0.9, 0.99]
        )
    (widget,) = (item for item in shown if isinstance(item, ipywidgets.interactive))
    widget.children[0].value = 0.99
    assert (drawn[0], drawn[-1]) == (0.9, 0.99) and shown[-1].data.startswith(b"\x89PNG")
