"""A document as one self-contained HTML file, with its figures beside it."""

import base64
from pathlib import Path
from typing import Any

import jinja2

from mixjax._report.document import Document, flattened
from mixjax._report.figures import render
from mixjax._report.store import write_atomically


def write_page(folder: Path, document: Document, settings: dict[str, Any]) -> Path:
    """Write the figures and ``report.html``, and return its path."""
    images = {}
    for figure in (f for section in document.sections for f in section.figures):
        files = render(figure)
        for kind, content in files.items():
            write_atomically(folder / f"{figure.name}.{kind}", content)
        images[figure.name] = base64.b64encode(files["png"]).decode()
    source = Path(__file__).with_name("page.html").read_text(encoding="utf-8")
    template = jinja2.Template(source, autoescape=True, trim_blocks=True)
    listed = [[key, str(value)] for key, value in flattened(settings).items() if value is not None]
    path = folder / "report.html"
    write_atomically(path, template.render(document=document, images=images, settings=listed))
    return path
