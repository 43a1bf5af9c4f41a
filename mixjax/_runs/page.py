"""A document as one self-contained HTML file, with its figures beside it."""

import base64
from collections.abc import Mapping
from pathlib import Path

import jinja2

from mixjax._runs.document import Document
from mixjax._runs.own_files import write_own
from mixjax._runs.settings import flattened

PAGE = "report.html"
_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("mixjax._runs", ""), autoescape=True, trim_blocks=True
)


def write_page(
    folder: Path, document: Document, settings: Mapping[str, object], beside: Mapping[str, str] = {}
) -> Path:
    """Write the figures, ``report.html`` and the files ``beside`` it, and return the page's path."""
    from mixjax._runs.figures import lettering_of, render  # a notebook needs no Matplotlib

    images = {}
    written: dict[str, str | bytes] = {**beside}
    for figure in document.figures:
        files = render(figure)
        figure.caption = f"{figure.caption} {lettering_of(figure).key}".strip()
        written |= {f"{figure.name}.{kind}": content for kind, content in files.items()}
        images[figure.name] = base64.b64encode(files["png"]).decode()
    listed = [[key, str(value)] for key, value in flattened(settings).items() if value is not None]
    page = _TEMPLATES.get_template("page.html")
    written[PAGE] = page.render(document=document, images=images, settings=listed)
    write_own(folder, written)
    return folder / PAGE


def as_notebook_html(document: Document) -> str:
    """What the terminal shows, as a fragment that takes the notebook's own style."""
    return _TEMPLATES.get_template("notebook.html").render(document=document)
