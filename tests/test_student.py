import re
import shutil
from pathlib import Path

import jupytext
import nbformat
import pytest
from markdown_it import MarkdownIt
from mdit_py_plugins.anchors import anchors_plugin
from mdit_py_plugins.dollarmath import dollarmath_plugin

from cafno_utils import cli
from cafno_utils.study import notebooks, places
from cafno_utils.study.lab import FOLDERS

MARKDOWN = MarkdownIt("js-default").use(dollarmath_plugin).use(anchors_plugin, max_level=6)
TINY = """\
# %% [markdown]
# # Tiny
# [a page](../docs/page.md#page), [the
# guide](../docs/teaching.md), [a spoiler](#Solution-1), [up](#tiny), [the front](../README.md),
# [out](https://example.org/a.md), `f[0](x)`, $[a](b)$

# %% tags=["exercise"]
lesson.say("[a page](../docs/page.md)", table[0](x.y))

# %% [markdown] tags=["solution"]
# #### Solution 1
# ![the answer](../figures/answer.png)
"""


def is_solution(cell):
    return "solution" in cell.metadata.get("tags", [])


def without_links(text):
    return re.sub(r"\]\([^)]*\)|[\[\]!]", "", text)


def html(path):
    if path.suffix == ".md":
        return MARKDOWN.render(path.read_text("utf-8"))
    cells = nbformat.read(path, 4).cells
    return "".join(MARKDOWN.render(cell.source) for cell in cells if cell.cell_type == "markdown")


def contents(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


@pytest.fixture(scope="module")
def edition(tmp_path_factory):
    out = tmp_path_factory.mktemp("student").resolve()
    assert cli.main(["student", str(out)]) == 0
    return out


@pytest.fixture
def course(tmp_path, monkeypatch):
    """A course of one notebook, in which we stand."""
    script = "notebooks/01_fourier_neural_operators.py"
    files = {
        "notebooks/jupytext.toml": "",
        script: TINY,
        "docs/page.md": f"# Page\n![a](../figures/a.png) [01](../{script})",
        "docs/teaching.md": "Hints",
        "figures/a.png": "a",
        "figures/answer.png": "answer",
    }
    for name, text in files.items():
        (path := tmp_path / "course" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    monkeypatch.chdir(tmp_path / "course")
    return tmp_path / "course"


def test_the_student_edition_has_everything_but_the_solutions(edition):
    for source in notebooks.sources():
        notebook = nbformat.read(edition / f"{source.stem}.ipynb", 4)
        nbformat.validate(notebook)
        kept = [cell for cell in jupytext.read(source).cells if not is_solution(cell)]
        for whole, cell in zip(kept, notebook.cells, strict=True):
            assert without_links(cell.source) == without_links(whole.source)
            assert cell.metadata.get("tags") == whole.metadata.get("tags")
            assert not cell.get("outputs") and "jupyter" not in cell.metadata


def test_no_file_holds_the_text_of_a_solution(edition):
    texts = [path.read_text("utf-8") for path in edition.rglob("*.md")]
    texts += [c.source for path in edition.glob("*.ipynb") for c in nbformat.read(path, 4).cells]
    everything = " ".join(" ".join(texts).split())
    assert not re.search(r"# Solution \d", everything)
    for source in notebooks.sources():
        for cell in filter(is_solution, jupytext.read(source).cells):
            assert " ".join(cell.source.split()) not in everything, source.name


def test_every_link_leads_to_a_file_and_a_heading_in_the_folder(edition):
    pages = {path: html(path) for path in (*edition.glob("*.ipynb"), *edition.rglob("*.md"))}
    dead = []
    for path, page in pages.items():
        for file, anchor in re.findall(r'(?:href|src)="(?!\w+:)([^"#]*)#?([^"]*)"', page):
            target = (path.parent / file).resolve() if file else path
            there = target.is_file() and target.is_relative_to(edition)
            if not there or (anchor and f'id="{anchor.lower()}"' not in pages[target]):
                dead.append(f"{path.name}: {file}#{anchor}")
    assert dead == []
    assert 'href="docs/notation.md"' in pages[min(edition.glob("*.ipynb"))]


def test_links_follow_their_files_and_the_rest_become_text(course, tmp_path):
    assert cli.main(["student", "../out"]) == 0
    out, name = tmp_path / "out", "01_fourier_neural_operators.ipynb"
    assert set(contents(out)) == {Path(name), Path("docs/page.md"), Path("figures/a.png")}
    prose, code = nbformat.read(out / name, 4).cells
    assert prose.source == (
        "# Tiny\n[a page](docs/page.md#page), the\nguide, a spoiler, [up](#tiny), the front,\n"
        "[out](https://example.org/a.md), `f[0](x)`, $[a](b)$"
    )
    assert code.source == 'lesson.say("[a page](docs/page.md)", table[0](x.y))'
    assert (out / "docs/page.md").read_text() == f"# Page\n![a](../figures/a.png) [01](../{name})"


@pytest.mark.parametrize(
    "name", ["01_fourier_neural_operators.ipynb", "docs/page.md", "figures/a.png"]
)
def test_no_file_is_replaced_without_force(course, tmp_path, capsys, name):
    (mine := tmp_path / "out" / name).parent.mkdir(parents=True)
    mine.write_text("my answers")
    assert cli.main(["student", "../out"]) == 1 and "--force" in capsys.readouterr().err
    assert contents(tmp_path / "out") == {Path(name): b"my answers"}
    assert cli.main(["student", "../out", "--force"]) == 0 and mine.read_text() != "my answers"


@pytest.mark.parametrize("folder", [".", "notebooks", "notebooks/student", "docs"])
def test_not_even_force_writes_into_the_course(course, capsys, folder):
    before = contents(course)
    assert cli.main(["student", folder, "--force"]) == 1
    assert "the course itself" in capsys.readouterr().err and contents(course) == before


def test_an_installed_copy_writes_the_same_edition(edition, tmp_path, monkeypatch):
    for name in FOLDERS:  # as in the wheel: no README, and nothing that only the book needs
        left_out = shutil.ignore_patterns("conf.py", "api.md", "_static")
        shutil.copytree(places.HOME / name, tmp_path / "course" / name, ignore=left_out)
    monkeypatch.setattr(places, "HOME", tmp_path / "course")
    monkeypatch.setattr(places, "INSTALLED", True)
    monkeypatch.chdir(tmp_path)
    assert cli.main(["student", "out"]) == 0
    assert contents(tmp_path / "out") == contents(edition)
