"""Sphinx settings for `make book`, which builds the README, notebooks and docs as one site."""

import json
import re
import shutil
from pathlib import Path

from sphinx.application import Sphinx

project = html_title = "taskcg"
extensions = ["myst_nb"]
root_doc = "README"
include_patterns = [
    "README.md",
    "CHANGELOG.md",
    "audit/README.md",
    "docs/*.md",
    "notebooks/[0-9]*.ipynb",
]
html_theme = "furo"
html_css_files = ["book.css"]
html_js_files = ["book.js"]
html_static_path = ["book.css", "book.js"]
html_show_copyright = False
myst_heading_anchors = 3
nb_execution_mode = "off"  # the committed outputs, which the tests check
nb_merge_streams = True

PAGES = [
    "usage",
    "your-own",
    "method",
    "stored-runs",
    "scaling",
    "performance",
    "teaching",
    "architecture",
]
MANUAL = [*(f"docs/{page}" for page in PAGES), "audit/README", "CHANGELOG"]
CONTENTS = {"Notebooks": ["notebooks/*"], "Manual": MANUAL}


def add_contents(app: Sphinx, name: str, source: list[str]) -> None:
    """The README stays plain Markdown for those who read it elsewhere."""
    for caption, pages in CONTENTS.items() if name == root_doc else ():
        lines = ["```{toctree}", ":hidden:", ":glob:", f":caption: {caption}", *pages, "```"]
        source[0] += "\n" + "\n".join(lines) + "\n"


def add_alt_texts(app: Sphinx, name: str, source: list[str]) -> None:
    """A notebook keeps each figure's title beside it, as `<Figure: title>`."""
    if name.startswith("notebooks/"):
        notebook = json.loads(source[0])
        for cell in notebook["cells"]:
            texts = (
                output.get("data", {}).get("text/plain", "") for output in cell.get("outputs", [])
            )
            if titles := re.findall(r"<Figure: (.+)>", "\n".join(map("".join, texts))):
                cell["metadata"]["mystnb"] = {"image": {"alt": "; ".join(titles)}}
        source[0] = json.dumps(notebook)


def add_index(app: Sphinx, error: Exception | None) -> None:
    if error is None:
        shutil.copy(Path(app.outdir) / "README.html", Path(app.outdir) / "index.html")


def setup(app: Sphinx) -> None:
    app.connect("source-read", add_contents)
    app.connect("source-read", add_alt_texts)
    app.connect("build-finished", add_index)
