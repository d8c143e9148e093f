import re
from itertools import pairwise

import nbclient
import nbformat
import pytest
from jupytext.config import load_jupytext_config
from jupytext.paired_paths import paired_paths

from cafno_utils.study import exercises, notebooks, pairing
from cafno_utils.study.runner import Where


@pytest.mark.parametrize("source", notebooks.sources(), ids=lambda path: path.stem)
def test_each_notebook_is_executed_small_and_in_step_with_its_source(source):
    path = source.with_suffix(".ipynb")
    notebook = nbformat.read(path, 4)
    assert pairing.script(notebook) == source.read_text("utf-8")
    assert notebook.metadata.cafno.cells == pairing.cells_digest(notebook)
    built = notebook.cells
    assert '%pip install "cafno[notebooks] @ git+' in built[0].source
    code = [cell for cell in built if cell.cell_type == "code"]
    assert [cell.execution_count for cell in code] == list(range(1, len(code) + 1))
    assert not [out for cell in code for out in cell.outputs if out.get("name") == "stderr"]
    assert max(len(cell.source.splitlines()) for cell in code) <= 36
    assert max(len(line) for cell in code for line in cell.source.splitlines()) <= 79
    assert path.stat().st_size < 1.5e6
    # A sentence that wraps just before its last number would be shown as a list.
    assert not re.search(r"[a-z,]\n# \d+\. ", source.read_text("utf-8"))


def built_cells(source):
    return nbformat.read(source.with_suffix(".ipynb"), 4).cells


def said(cell):
    return "".join(out.get("data", {}).get("text/markdown", "") for out in cell.outputs)


@pytest.mark.parametrize("source", notebooks.sources(), ids=lambda path: path.stem)
def test_each_exercise_waits_for_an_answer_and_its_folded_solution_passes(source):
    def tagged(tag, kind):
        cells = (cell for cell in built_cells(source) if cell.cell_type == kind)
        return [cell for cell in cells if tag in cell.metadata.get("tags", [])]

    scaffolds, solutions = tagged("exercise", "code"), tagged("solution", "code")
    headings = [cell for cell in tagged("solution", "markdown") if cell.source.startswith("#")]
    assert len(scaffolds) == len(solutions) == len(headings) >= 3
    assert all(exercises.UNANSWERED in said(cell) for cell in scaffolds)
    assert all(said(cell).endswith(exercises.RIGHT) for cell in solutions)
    assert all(cell.metadata["jp-MarkdownHeadingCollapsed"] for cell in headings)


@pytest.mark.parametrize("source", notebooks.sources(), ids=lambda path: path.stem)
def test_each_figure_has_alt_text_and_a_numbered_caption_and_each_table_is_short(source):
    number = 0
    for cell, following in pairwise(built_cells(source)):
        for output in cell.get("outputs", []):
            assert output.get("data", {}).get("text/markdown", "").count("\n|") <= 13
            for kind in {"image/png", "image/gif"} & output.get("data", {}).keys():
                number += 1
                assert len(output.metadata[kind].alt.split()) >= 8
                assert following.source.startswith(f"**Figure {int(source.name[:2])}.{number}.**")
    assert number


def unfinished():
    return exercises.TODO


@pytest.mark.parametrize(
    ("answer", "verdict"),
    [
        (exercises.TODO, exercises.UNANSWERED),
        (unfinished, exercises.UNANSWERED),
        (lambda: 4, exercises.RIGHT),
        (lambda: 5, f"{exercises.WRONG} Hint: Count."),
        (lambda: 1 / 0, f"{exercises.WRONG} Checking your answer raised `ZeroDivisionError"),
    ],
)
def test_a_check_says_what_is_the_matter_and_never_stops_the_notebook(answer, verdict, monkeypatch):
    monkeypatch.setattr(exercises, "display", (shown := []).append)
    exercises.checker(lambda f: f() == 4, hint="Count.")(answer)
    assert shown[0].data.startswith(verdict)


def test_a_notebook_built_twice_has_no_diff(tmp_path):
    builds = []
    for out in (tmp_path / "a", tmp_path / "b"):
        notebooks.run_notebooks("smoke", ["00"], Where(), out)
        builds.append({path.name: path.read_bytes() for path in out.glob("*/*")})
    assert builds[0] == builds[1] and "00_convolution.png" in builds[0]


def test_only_the_notebooks_are_paired():
    for source in notebooks.sources():
        config = load_jupytext_config(source)
        pair = paired_paths(str(source), "py:percent", config.default_formats(str(source)))
        assert {path for path, _ in pair} == {str(source), str(source.with_suffix(".ipynb"))}
    assert config.notebook_metadata_filter == pairing.SCRIPT["notebook_metadata_filter"]
    assert config.cell_metadata_filter == pairing.SCRIPT["cell_metadata_filter"]
    assert load_jupytext_config(notebooks.__file__) is None


@pytest.fixture
def source(tmp_path):
    path = tmp_path / "00_tiny.py"
    path.write_text(
        '# %% tags=["parameters"]\nprofile = ""\n\n# %%\nassert profile == "smoke", "too big"\n'
    )
    return path


def test_a_misspelt_parameter_fails(source):
    with pytest.raises(ValueError, match="no parameter 'profiel'"):
        notebooks.execute(pairing.latest(source), "tiny", {"profiel": "smoke"})


def test_a_failure_names_its_notebook_and_cell_and_keeps_the_last_build(source):
    target = source.with_suffix(".ipynb")
    notebooks.build(source, target, "smoke")
    built = target.read_bytes()
    with pytest.raises(ValueError, match=r"00_tiny failed in code cell 2 .*too big"):
        notebooks.build(source, target, "paper")
    assert target.read_bytes() == built


def test_a_slider_updates_its_figure_and_its_sentence_outside_any_widget():
    cell = """
from cafno_utils import plots
from cafno_utils.study import lesson

def draw(eta):
    figure, ax = plots.panels()
    ax.set_title(eta)
    return figure, f"η is {eta}"

seen = []
lesson.display = lambda *items, **options: seen.extend(items) or display(*items, **options)
lesson.Lesson("00", "smoke").slider(draw, "eta", "a plot", eta=[0.5, 0.9, 0.99])
"""
    bar = "from cafno_utils.progress import bar\nlist(bar(range(3)))"
    cells = map(nbformat.v4.new_code_cell, (cell, cell + "seen[0].value = 0.99", bar))
    still, moved, bar = nbclient.execute(nbformat.v4.new_notebook(cells=list(cells))).cells
    (_, picture, text), (_, new_picture, new_text) = still.outputs, moved.outputs
    assert (text.data["text/markdown"], new_text.data["text/markdown"]) == ("η is 0.9", "η is 0.99")
    assert picture.data["image/png"] != new_picture.data["image/png"]
    assert {output.name for output in bar.outputs if "name" in output} == {"stdout"}  # not in red
