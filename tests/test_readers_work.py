"""Nothing that a reader wrote, and no larger result, is lost to a run."""

import subprocess
from pathlib import Path

import jupytext.cli
import matplotlib
import nbclient
import nbformat
import pytest

from cafno_utils import cli, plots
from cafno_utils.study import lab, lesson, notebooks, places

SCRIPT = '# %% tags=["parameters"]\nprofile = "laptop"\n\n# %%\nprint(profile)\n'
PY, IPYNB = Path("notebooks/90_tiny.py"), Path("notebooks/90_tiny.ipynb")


def study(*options):
    return cli.main(["study", "--only", "90", *options])


@pytest.fixture
def pair(clone, monkeypatch):
    """A built pair. No kernel runs: these tests are about which files are read and written."""
    monkeypatch.setattr(notebooks, "execute", lambda *args: None)
    PY.write_text(SCRIPT)
    assert study() == 0


def add_to_notebook(path=IPYNB):
    """As a front end without jupytext would."""
    notebook = nbformat.read(path, 4)
    pasted = {"a.png": {"image/png": "iVBORw0KGgo="}}
    notebook.cells.append(nbformat.v4.new_markdown_cell("![mine](attachment:a.png)"))
    notebook.cells[-1].attachments = pasted
    nbformat.write(notebook, path)


def add_to_script():
    PY.write_text(PY.read_text() + "\n# %%\nmine = 1\n")


def everything():
    return {path: path.read_bytes() for path in Path().rglob("90_*")}


def test_edits_to_either_file_reach_both(pair):
    add_to_notebook()
    assert study() == 0 and "![mine]" in PY.read_text()
    add_to_script()
    assert study() == 0
    *_, pasted, added = nbformat.read(IPYNB, 4).cells
    assert "a.png" in pasted.attachments and added.source == "mine = 1"


def test_edits_to_both_files_stop_the_study(pair, capsys):
    add_to_notebook()
    add_to_script()
    before = everything()
    assert study() == study("--profile", "smoke") == 1 and everything() == before
    assert "both changed" in capsys.readouterr().err
    jupytext.cli.jupytext(["--to", "py:percent", str(IPYNB)])  # the remedy that it names
    assert study() == 0 and "![mine]" in PY.read_text()


def test_a_notebook_from_before_the_stamps_is_not_taken_for_unedited(pair):
    notebook = nbformat.read(IPYNB, 4)
    del notebook.metadata["cafno"]
    nbformat.write(notebook, IPYNB)
    add_to_script()
    assert study() == 1


@pytest.mark.parametrize("text", ["<<<<<<< HEAD\n{", "[]", ""])
def test_a_notebook_that_cannot_be_read_is_left_alone(pair, text, capsys):
    IPYNB.write_text(text)
    assert study() == 1 and IPYNB.read_text() == text
    assert "cannot be read" in capsys.readouterr().err


def test_a_script_as_windows_saves_it_is_no_edit(pair):
    saved = b"\xef\xbb\xbf" + SCRIPT.replace("\n", "\r\n").encode()
    PY.write_bytes(saved)
    built = IPYNB.read_bytes()
    assert study() == 0 and (PY.read_bytes(), IPYNB.read_bytes()) == (saved, built)


@pytest.mark.parametrize("edit", [add_to_notebook, add_to_script])
def test_an_edit_saved_during_the_run_survives(pair, edit, monkeypatch):
    monkeypatch.setattr(notebooks, "execute", lambda *args: edit())
    assert study() == 1 and b"mine" in b"".join(everything().values())


def test_a_build_elsewhere_runs_the_edits_and_leaves_the_pair_alone(pair):
    add_to_notebook()
    before = everything()
    assert study("--out", "elsewhere") == 0 and before.items() <= everything().items()
    assert "![mine]" in (Path("elsewhere") / IPYNB).read_text()


def test_edits_to_a_build_elsewhere_survive_too(pair, capsys):
    assert study("--out", "elsewhere") == 0
    add_to_script()
    assert study("--out", "elsewhere") == 0
    add_to_notebook(Path("elsewhere") / IPYNB)
    before = everything()
    assert study("--out", "elsewhere") == 1 and everything() == before
    assert "has edits" in capsys.readouterr().err


def test_a_smaller_profile_never_replaces_a_larger_ones_notebook(pair, capsys):
    assert study("--profile", "smoke", "--out", ".") == 1
    assert study("--profile", "paper") == 0
    before = everything()
    assert study() == 1 and everything() == before
    assert "holds a paper run" in capsys.readouterr().err


def test_a_readers_copy_of_a_notebook_is_not_part_of_the_study(pair):
    Path("notebooks/90_tiny-Copy1.py").write_text(SCRIPT)
    assert [path.name for path in notebooks.sources(["90"])] == [PY.name]


def test_a_student_notebook_run_by_hand_leaves_git_clean(clone, monkeypatch):
    def git(*args):
        return subprocess.run(["git", *args], check=True, capture_output=True, text=True).stdout

    monkeypatch.delenv("CAFNO_PROFILE", raising=False)
    for figure in Path("figures").glob("03_*"):
        figure.write_text("as committed")  # so that even an identical redrawing would show
    git("init")
    git("add", ".")
    assert cli.main(["student", "build/student"]) == 0
    (path,) = Path("build/student").glob("03_*")
    done = nbclient.execute(nbformat.read(path, 4), cwd=path.parent)
    assert any("image/png" in o.get("data", {}) for c in done.cells for o in c.get("outputs", []))
    assert git("diff", "--name-only") == git("ls-files", "--others", "--exclude-standard") == ""


def test_trials_and_animations_run_by_hand_write_no_file(clone):
    before = {path: path.stat().st_mtime_ns for path in clone.rglob("*")}
    with matplotlib.rc_context():
        by_hand = lesson.Lesson("00", "smoke")
        assert len(by_hand.study("published_burgers")[lesson.LIVE]) == 1
        by_hand.animate([plots.panels()[0]] * 2, "film", "two frames")
    assert {path: path.stat().st_mtime_ns for path in clone.rglob("*")} == before


def test_the_course_is_written_only_into_an_empty_folder_and_only_once(tmp_path):
    course = lab.course_in(tmp_path / "course")
    for path in places.HOME.glob("notebooks/*.ipynb"):
        assert (course / "notebooks" / path.name).read_bytes() == path.read_bytes()
    mine = next(course.glob("notebooks/*.ipynb"))
    mine.write_text("my answers")
    assert lab.course_in(course) == course and mine.read_text() == "my answers"
    with pytest.raises(ValueError, match="name an empty folder"):
        lab.course_in(tmp_path)
