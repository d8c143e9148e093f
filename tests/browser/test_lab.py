"""The course as a reader meets it: `make lab`, in Chromium. `make browser` runs this."""

import os
import re
import signal
import subprocess
import time
from pathlib import Path

import nbformat
import pytest
from playwright.sync_api import expect

ROOT = Path(__file__).parents[2]
NAMES = sorted(path.stem for path in ROOT.glob("notebooks/*.ipynb"))
WITH_SLIDERS = [
    name for name in NAMES if "lesson.slider(" in (ROOT / f"notebooks/{name}.py").read_text("utf-8")
]
expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def course(tmp_path_factory):
    return tmp_path_factory.mktemp("reader") / "course"


@pytest.fixture(scope="module")
def address(course):
    """Of a server on a copy of the course, with none of this user's own Jupyter settings."""
    home, log = course.parent, course.parent / "log"
    settings = {f"JUPYTER_{kind}_DIR": str(home / kind) for kind in ("CONFIG", "RUNTIME")}
    settings |= {"CAFNO_PROFILE": "smoke", "CAFNO_CACHE": str(home / "cache")}
    with log.open("w") as output:
        server = subprocess.Popen(
            ["make", "lab", f"LAB={course} --no-browser --expose-app-in-browser"],
            cwd=ROOT, env=os.environ | settings, stderr=output, start_new_session=True,
        )  # fmt: skip
    try:
        while not (found := re.search(r"(http://127.0.0.1:\d+)\S*token=(\w+)", log.read_text())):
            assert server.poll() is None, log.read_text()
            time.sleep(0.2)
        yield found.groups()
    finally:
        os.killpg(server.pid, signal.SIGTERM)
        server.wait()


class Notebook:
    """One notebook in a tab, tall enough that JupyterLab draws all of its cells."""

    def __init__(self, browser, address, name):
        self.page = browser.new_page(viewport={"width": 1200, "height": 30_000})
        host, token = address
        self.page.goto(f"{host}/lab/tree/notebooks/{name}.ipynb?token={token}&reset")
        self.ready()

    def ready(self):
        expect(self.page.locator(".jp-Notebook h1")).to_be_visible()
        self.page.evaluate("jupyterapp.shell.currentWidget.sessionContext.ready.then(() => {})")
        expect(self.page.locator(".jp-Dialog")).to_have_count(0)

    def command(self, name):
        self.page.evaluate("name => jupyterapp.commands.execute(name).then(() => {})", name)

    def stop_kernel(self):
        self.page.evaluate("jupyterapp.shell.currentWidget.sessionContext.shutdown()")

    def pictures(self):
        found = self.page.locator(".jp-OutputArea img")
        return found.evaluate_all("images => images.map(image => image.src)")

    def expect_no_solution(self):
        """Each solution ends by passing its check, so none may be seen to."""
        expect(self.page.get_by_role("heading", name="Solution 3")).to_be_visible()
        expect(self.page.get_by_text("Correct.", exact=True).filter(visible=True)).to_have_count(0)

    def expect_no_error(self):
        red = "[data-mime-type='application/vnd.jupyter.stderr']"
        expect(self.page.locator(red)).to_have_count(0, timeout=1000)
        expect(self.page.get_by_text(re.compile("(displaying|Loading) widget"))).to_have_count(0)


@pytest.mark.parametrize("name", NAMES)
def test_a_notebook_opens_with_its_figures_and_saves_unchanged(browser, address, course, name):
    script = course / "notebooks" / f"{name}.py"
    notebook = Notebook(browser, address, name)
    expect(notebook.page.locator(".jp-OutputArea img").first).to_be_visible()
    notebook.expect_no_error()
    notebook.expect_no_solution()
    notebook.command("docmanager:save")
    notebook.stop_kernel()
    notebook.page.close()
    assert script.read_bytes() == (ROOT / "notebooks" / script.name).read_bytes()


@pytest.mark.parametrize("name", WITH_SLIDERS)
def test_sliders_redraw_and_their_figures_outlive_the_kernel(browser, address, course, name):
    notebook = Notebook(browser, address, name)
    page = notebook.page
    notebook.command("notebook:run-all-cells")
    notebook.expect_no_error()
    notebook.expect_no_solution()
    cells = page.locator(".jp-CodeCell").filter(has=page.locator(".noUi-handle"))
    script = (ROOT / f"notebooks/{name}.py").read_text("utf-8")
    expect(cells).to_have_count(script.count("lesson.slider("))
    for cell in cells.all():
        picture = cell.locator(".jp-OutputArea img").first
        text = cell.locator(".jp-OutputArea .jp-RenderedMarkdown").last
        for handle in cell.locator(".noUi-handle").all():
            drawn, said = picture.get_attribute("src"), text.text_content()
            handle.press("ArrowRight")
            expect(picture).not_to_have_attribute("src", drawn)
            expect(text).not_to_have_text(said)

    pictures = notebook.pictures()
    notebook.command("docmanager:save")
    notebook.stop_kernel()
    page.reload()
    notebook.ready()
    expect(page.locator(".jp-OutputArea img")).to_have_count(len(pictures))
    assert notebook.pictures() == pictures
    notebook.expect_no_error()
    notebook.stop_kernel()
    page.close()
    assert (course / "notebooks" / f"{name}.py").read_text("utf-8") == script


def test_an_edit_is_saved_to_both_files_of_the_pair(browser, address, course):
    notebook = Notebook(browser, address, NAMES[0])
    notebook.command("notebook:insert-cell-below")
    notebook.page.locator(".jp-Cell.jp-mod-active .cm-content").fill("mine = 1")
    notebook.command("docmanager:save")
    notebook.page.close()
    path = course / "notebooks" / f"{NAMES[0]}.ipynb"
    assert nbformat.read(path, 4).cells[1].source == "mine = 1"
    assert "\nmine = 1\n" in path.with_suffix(".py").read_text("utf-8")
