import re

import jupytext
import nbformat
import pytest

from cafno_utils.study import notebooks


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
        notebooks.run_notebooks("smoke", ["01"], False, out)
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
