"""A document as one self-contained HTML file, with its figures beside it."""

import base64
from collections.abc import Mapping
from pathlib import Path

import jinja2

from mixjax._runs.document import Document
from mixjax._runs.files import write_atomically
from mixjax._runs.settings import flattened

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("mixjax._runs", ""), autoescape=True, trim_blocks=True
)


def write_page(folder: Path, document: Document, settings: Mapping[str, object]) -> Path:
    """Write the figures and ``report.html``, and return its path."""
    from mixjax._runs.figures import lettering_of, render  # a notebook needs no Matplotlib

    images = {}
    for figure in (figure for section in document.sections for figure in section.figures):
        files = render(figure)
        figure.caption = f"{figure.caption} {lettering_of(figure).key}".strip()
        for kind, content in files.items():
            write_atomically(folder / f"{figure.name}.{kind}", content)
        images[figure.name] = base64.b64encode(files["png"]).decode()
    listed = [[key, str(value)] for key, value in flattened(settings).items() if value is not None]
    page = _TEMPLATES.get_template("page.html")
    path = folder / "report.html"
    write_atomically(path, page.render(document=document, images=images, settings=listed))
    return path


def as_notebook_html(document: Document) -> str:
    """What the terminal shows, as a fragment that takes the notebook's own style."""
    return _TEMPLATES.get_template("notebook.html").render(document=document)
