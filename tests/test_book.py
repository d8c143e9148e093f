"""The built book, read as HTML. tests/browser/test_book_pages.py checks how it looks."""

import re
import subprocess
import sys
from pathlib import Path
from urllib.parse import unquote, urlsplit

import nbformat
import pytest
from bs4 import BeautifulSoup

import cafno_utils as ca

ROOT = Path(__file__).parents[1]


@pytest.fixture(scope="module")
def book(tmp_path_factory):
    """The build's warnings, and each page by its path."""
    out = tmp_path_factory.mktemp("book") / "book"
    command = [sys.executable, "-m", "sphinx", "--quiet", "--conf-dir", ROOT / "docs", ROOT, out]
    done = subprocess.run(command, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stderr
    paths = (path for path in out.rglob("*.html") if "_static" not in path.parts)
    pages = {p.resolve(): BeautifulSoup(p.read_text("utf-8"), "html.parser") for p in paths}
    return done.stderr, pages


def page_of(pages, name):
    (page,) = (page for path, page in pages.items() if path.match(name))
    return page


def dead_links(pages):
    anchors = {path: {tag["id"] for tag in page.select("[id]")} for path, page in pages.items()}
    for path, page in pages.items():
        for tag in page.select("[href], [src]"):
            link = urlsplit(address := tag.get("href") or tag.get("src") or "")
            if link.scheme in ("http", "https", "mailto") or link.netloc:
                if tag.name != "a":
                    yield f"{path.name} needs a network for {address}"
                continue
            target = (path.parent / unquote(link.path)).resolve() if link.path else path
            anchor = unquote(link.fragment)
            if not target.is_file() or (anchor and anchor not in anchors.get(target, ())):
                yield f"{path.name} has a dead link to {address}"


def figures_without_alt_text(pages):
    for path, page in pages.items():
        for image in page.select("img"):
            alt = image.get("alt", "").strip()
            if not alt or alt.endswith(Path(image["src"]).name):  # Sphinx falls back on the path
                yield f"{path.name} has no alt text for {image['src']}"


def mentions_without_links(pages):
    for path, page in pages.items():
        for text in page.find_all(string=re.compile(r"[Nn]otebooks?\s\d\d\b")):
            if not text.find_parent(["a", "pre", "code", "h1", "h2", "h3", "h4", "head"]):
                yield f"{path.name} has no link in {text!r}"


def solutions_in_sight(pages):
    for path in ROOT.glob("notebooks/*.ipynb"):
        cells = nbformat.read(path, 4).cells
        hidden = [cell for cell in cells if "solution" in cell.metadata.get("tags", [])]
        titles = [cell.source[5:] for cell in hidden if cell.source.startswith("#### ")]
        page = page_of(pages, f"notebooks/{path.stem}.html")
        folds = page.select("details.solution:not([open])")
        if [fold.summary.text for fold in folds] != titles:
            yield f"{path.name} has a solution without its heading, or without its own fold"
        if len(page.select("details.solution .cell")) != sum("outputs" in cell for cell in hidden):
            yield f"{path.name} folds other code than its solutions'"
        if page.select("details.solution section, a[href^='#solution']"):
            yield f"{path.name} has a solution in its contents"


def names_without_reference(pages):
    page = page_of(pages, "docs/api.html")
    for name in ca.__all__:
        if not page.find(id=f"cafno_utils.{name}"):
            yield f"docs/api.md lacks {name}"


def test_the_book_is_sound(book):
    """One test, since each process of a parallel run would build the book again."""
    warnings, pages = book
    checks = dead_links, figures_without_alt_text, mentions_without_links
    checks += solutions_in_sight, names_without_reference
    faults = [*warnings.splitlines(), *(fault for check in checks for fault in check(pages))]
    assert not faults, "\n".join(faults)
