"""`make book`: the README, the notebooks, the manual and the results, as one static site."""

import shutil
from pathlib import Path

ROOT = Path(__file__).parents[1]
MATHJAX = ROOT / "build" / "node_modules" / "mathjax" / "es5" / "tex-svg-full.js"
CONTENTS = {
    "The course": ["notebooks/*", "docs/notation", "docs/teaching"],
    "The manual": [
        *(f"docs/{page}" for page in ("setup", "interface", "commands", "data", "problems", "method")),
        *(f"docs/{page}" for page in ("results", "study", "benchmarks", "architecture")),
        "CHANGELOG",
    ],
    "Tables": ["results/*", "results/benchmarks/*"],
}

project = html_title = "cafno"
author = "The cafno authors"
copyright = "The cafno authors, under the MIT licence"
root_doc = "README"
include_patterns = ["*.md", "docs/*.md", "notebooks/*.ipynb", "results/**.md"]
exclude_patterns = [".*", "build"]
extensions = ["myst_nb"]
myst_enable_extensions = ["dollarmath"]
myst_dmath_double_inline = True
myst_heading_anchors = 3
nb_execution_mode = "off"  # the committed notebooks carry their outputs
nb_render_markdown_format = "myst"
nb_code_prompt_show, nb_code_prompt_hide = "Show the solution", "Hide the solution"
html_theme = "sphinx_book_theme"
html_theme_options = {"navbar_persistent": []}  # the sidebar has a search box already
if MATHJAX.exists():  # otherwise a reader's browser fetches it
    html_static_path, mathjax_path = [str(MATHJAX)], MATHJAX.name


def edit(app, name, source):
    """Add what only the book needs, so that the same files read well in a repository."""
    source[0] = source[0].replace('"solution"\n', '"hide-cell"\n')
    for caption, pages in CONTENTS.items() if name == root_doc else ():
        options = [":hidden:", ":glob:", f":caption: {caption}"]
        source[0] += "\n".join(["\n```{toctree}", *options, "", *pages, "```\n"])


def front_page(app, error):
    if error is None:
        shutil.copy(app.outdir / "README.html", app.outdir / "index.html")


def setup(app):
    app.connect("source-read", edit)
    app.connect("build-finished", front_page)
