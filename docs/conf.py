"""`make book`: the README, the notebooks, the manual and the results, as one static site."""

import json
import re
import shutil
from html import escape
from importlib.resources import files
from itertools import groupby
from pathlib import Path

from docutils import nodes

ROOT = Path(__file__).parents[1]
# This one file draws any formula, and fetches no font or extension.
MATHJAX = files("sphinx-mathjax-offline") / "static" / "mathjax" / "tex-svg-full.js"
COURSE = ["docs/notation", "docs/teaching"]
MANUAL = ["setup", "interface", "api", "commands", "data", "defaults", "problems", "method"]
MANUAL += ["results", "study"]
CONTENTS = {
    "The course": ["notebooks/*", *COURSE],
    "The manual": [
        *dict.fromkeys(  # in this order, and then any other page
            f"docs/{page}"
            for page in (*MANUAL, *sorted(path.stem for path in ROOT.glob("docs/*.md")))
            if f"docs/{page}" not in COURSE
        ),
        "CHANGELOG",
    ],
    "Tables": ["results/*", "results/benchmarks/*"],
}
NOTEBOOKS = re.compile(r"\b[Nn]otebooks?\s\d\d(?:(?:,\s|,?\s(?:and|or|to)\s|[–-])\d\d)*\b")

project = html_title = "cafno"
author = "The cafno authors"
copyright = "The cafno authors, under the MIT licence"
root_doc = "README"
include_patterns = ["*.md", "docs/*.md", "notebooks/*.ipynb", "results/**.md"]
exclude_patterns = [".*", "build"]
extensions = ["myst_nb", "sphinx.ext.autodoc"]
myst_enable_extensions = ["dollarmath"]
myst_dmath_double_inline = True
myst_heading_anchors = 3
nb_execution_mode = "off"  # the committed notebooks carry their outputs
nb_render_markdown_format = "myst"
highlight_language = "text"  # a block that names no language is a command's output
default_role = "literal"  # docstrings mark code as Markdown does
autodoc_default_options = {"members": True, "undoc-members": True, "member-order": "bysource"}
autodoc_default_options["exclude-members"] = "extra_repr"
autodoc_inherit_docstrings = False  # torch's own are about torch
autodoc_preserve_defaults = True
add_module_names = False
python_use_unqualified_type_names = True
maximum_signature_line_length = 79
toc_object_entries_show_parents = "hide"
html_theme = "sphinx_book_theme"
html_theme_options = {"navbar_persistent": []}  # the sidebar has a search box already
html_static_path = ["_static", str(MATHJAX)]
html_css_files = ["book.css"]
mathjax_path = MATHJAX.name


def raw(html):
    return nodes.raw("", html, format="html")


def folded(cells):
    """The cells, with each solution in a closed disclosure that takes its heading's place."""

    def markdown(text):
        return {"cell_type": "markdown", "id": "solution", "metadata": {}, "source": text}

    for solution, run in groupby(cells, lambda c: "solution" in c["metadata"].get("tags", [])):
        run = list(run)
        if solution:
            if heading := re.match(r"#+ (.*)", text := "".join(run[0]["source"])):
                run[0]["source"] = text[heading.end() :]
            label = escape(heading[1]) if heading else "Solution"
            opening = f'<details class="solution"><summary>{label}</summary>'
            run = [markdown(opening), *run, markdown("</details>")]
        yield from run


def edit_source(app, name, source):
    """Add what only the book needs, so that the same files read well in a repository."""
    if name.startswith("notebooks/"):
        notebook = json.loads(source[0])
        notebook["cells"] = list(folded(notebook["cells"]))
        for number, cell in enumerate(notebook["cells"]):
            cell["id"] = f"cell-{number}"
            # MyST-NB drops an output's metadata, but passes on its cell's.
            cell["metadata"]["alts"] = [
                output["metadata"].get(kind, {}).get("alt", "")
                for output in cell.get("outputs", [])
                for kind in output.get("data", {})
                if kind.startswith("image/")
            ]
        source[0] = json.dumps(notebook)
    for caption, pages in CONTENTS.items() if name == root_doc else ():
        options = [":hidden:", ":glob:", f":caption: {caption}"]
        source[0] += "\n".join(["\n```{toctree}", *options, "", *pages, "```\n"])


def keep_solutions_out_of_search(app, tree):
    for opening in tree.findall(nodes.raw):
        if opening.astext().startswith('<details class="solution">'):
            for node in opening.findall(nodes.Element, descend=False, siblings=True):
                if node.astext().strip() == "</details>":
                    break
                if not isinstance(node, nodes.raw):  # a class would wrap it in a <div>
                    node["classes"].append("no-search")


def dress_figures(app, tree, name):
    """Give each figure its alt text and its caption's style, and enlarge it on a tap."""
    for cell in tree.findall(lambda node: isinstance(node, nodes.container)):
        outputs = (image for image in cell.findall(nodes.image) if "alt" not in image)
        for image, alt in zip(outputs, cell.get("cell_metadata", {}).get("alts", []), strict=False):
            image["alt"] = alt
    for paragraph in tree.findall(nodes.paragraph):
        bold = paragraph.next_node(nodes.strong)
        if bold and re.match(r"Figure \d+\.\d+\.", paragraph.astext()):
            paragraph["classes"].append("figure-caption")
    for number, image in enumerate(list(tree.findall(nodes.image))):
        if not isinstance(image.parent, nodes.reference):
            # A popover needs no script: the browser closes it on Escape or on a tap outside.
            button = f'<button type="button" popovertarget="enlarged-{number}"'
            small, large = image.deepcopy(), image.deepcopy()
            image.parent.replace(image, [
                raw(f'{button} class="enlarge" title="Enlarge">'), small, raw("</button>"),
                raw(f'<span popover id="enlarged-{number}" class="enlarged">'),
                raw(f'{button} title="Close">'), large, raw("</button></span>"),
            ])  # fmt: skip


def link_mentions(app, tree, name):
    """Make a link of "notebooks 03 and 04", or of `docs/data.md`, where the source has none."""
    pages = {app.env.doc2path(page, False).as_posix(): page for page in app.env.found_docs}
    numbered = {page[10:12]: page for page in pages.values() if page.startswith("notebooks/")}

    def link(page, node):
        if page is None:
            return node
        address = app.builder.get_relative_uri(name, page) or "#"
        return nodes.reference("", "", node, refuri=address, internal=True)

    def linked(text):
        for place, part in enumerate(re.split(f"({NOTEBOOKS.pattern})", text)):
            if place % 2:  # the first link takes in the word, and any other is just a number
                pieces = re.split(r"(^\D+\d\d|\d\d)", part)
                yield from (link(numbered.get(piece[-2:]), nodes.Text(piece)) for piece in pieces)
            else:
                yield nodes.Text(part)

    def is_prose(node):
        closed = nodes.reference | nodes.title | nodes.literal | nodes.FixedTextElement | nodes.math
        while (node := node.parent) is not None:
            if isinstance(node, closed):
                return False
        return True

    for code in list(tree.findall(nodes.literal)):
        if code.astext() in pages and is_prose(code):
            code.parent.replace(code, link(pages[code.astext()], code.deepcopy()))
    for parent in list(tree.findall(nodes.TextElement)):
        children = []
        # A line break in the source splits a sentence into several text nodes.
        for is_text, run in groupby(parent.children, lambda node: isinstance(node, nodes.Text)):
            run = list(run)
            children += linked("".join(run)) if is_text and is_prose(run[0]) else run
        parent[:] = children


def escape_markup(app, what, name, value, options, lines):
    """In a docstring |k| is a size and *grid a shape, whatever reStructuredText makes of them."""
    lines[:] = [re.sub(r"(`[^`]*`)|[|*]", lambda m: m[1] or "\\" + m[0], line) for line in lines]


def front_page(app, error):
    if error is None:
        shutil.copy(app.outdir / "README.html", app.outdir / "index.html")


def setup(app):
    app.connect("source-read", edit_source)
    app.connect("autodoc-process-docstring", escape_markup)
    app.connect("doctree-read", keep_solutions_out_of_search)
    app.connect("doctree-resolved", dress_figures)
    app.connect("doctree-resolved", link_mentions)
    app.connect("build-finished", front_page)
