"""The book as a reader meets it: opened from the disk in Chromium, with no network."""

import subprocess
import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect

ROOT = Path(__file__).parents[2]
PAGES = sorted(
    path.relative_to(ROOT).with_suffix("").as_posix()
    for pattern in ("*.md", "docs/*.md", "notebooks/*.ipynb", "results/**/*.md")
    for path in ROOT.glob(pattern)
)
PHONE, DESKTOP = {"width": 390, "height": 800}, {"width": 1280, "height": 800}
CLIPPED = "boxes => boxes.filter(b => b.scrollWidth > b.clientWidth).map(b => b.innerText)"
# The theme hides what overflows, so the page's own width would not show it.
STICKING_OUT = """article => [...article.querySelectorAll('*')].filter(node => {
    for (let box = node.parentElement; box != article; box = box.parentElement)
        if (getComputedStyle(box).overflowX != 'visible') return false;
    return !node.closest('mjx-assistive-mml') && node.getBoundingClientRect().right > innerWidth;
}).map(node => node.outerHTML.slice(0, 200))"""


@pytest.fixture(scope="module")
def book(tmp_path_factory):
    out = tmp_path_factory.mktemp("book") / "book"
    command = [sys.executable, "-m", "sphinx", "--quiet", "--conf-dir", ROOT / "docs", ROOT, out]
    subprocess.run(command, check=True)
    return out


@pytest.fixture
def page(browser, book, name):
    page = browser.new_page(viewport=DESKTOP, offline=True, has_touch=True)
    failed = []
    page.on("requestfailed", lambda request: failed.append(request.url))
    page.goto((book / f"{name}.html").as_uri())
    page.evaluate("window.MathJax?.startup?.promise")
    yield page
    page.close()
    assert failed == []


@pytest.mark.parametrize("name", PAGES)
def test_a_page_reads_on_a_desktop_and_on_a_phone(page, name):
    solutions = page.locator("details.solution")
    assert bool(solutions.count()) == name.startswith("notebooks/")
    for solution in solutions.all():
        assert solution.inner_text() == solution.locator("summary").inner_text()
        solution.locator("summary").click()
        expect(solution.locator("summary + *")).to_be_visible()

    expect(page.locator("article .math:not(:has(svg)), [data-mjx-error]")).to_have_count(0)
    assert page.locator("article :not(.output) > .highlight > pre").evaluate_all(CLIPPED) == []

    page.set_viewport_size(PHONE)
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    assert page.locator("article").evaluate(STICKING_OUT) == []

    figures, enlarged = page.locator(".enlarge img"), page.locator(":popover-open img")
    assert figures.count() == page.locator("article img:visible").count()
    for screen in (PHONE, DESKTOP) if figures.count() else ():
        page.set_viewport_size(screen)
        figures.last.tap()
        assert enlarged.bounding_box()["width"] > 1.4 * figures.last.bounding_box()["width"]
        page.touchscreen.tap(screen["width"] / 2, screen["height"] / 2)
        expect(enlarged).to_have_count(0)
