"""From a stored result to its report."""

import os
from pathlib import Path

from mixjax._report.analysis_page import analysis_document
from mixjax._report.document import Document
from mixjax._report.page import write_page
from mixjax._report.paper_page import paper_document
from mixjax._report.rates_page import rates_document
from mixjax._report.store import Row, read_result, write_result

_DOCUMENTS = {"rates": rates_document, "analyze": analysis_document, "paper": paper_document}


def publish(folder: Path, out: Path | None = None) -> tuple[Document, Path]:
    """Draw the run in ``folder`` from its ``result.json`` alone."""
    result = read_result(folder)
    document = _DOCUMENTS[result["command"]](result)
    settings = {**result["config"], "versions": result["versions"], "hardware": result["device"]}
    return document, write_page(out or folder, document, settings)


def split_rates(rates: Row) -> tuple[Row, dict[str, list[Row]]]:
    """The fields of a ``Rates`` as the body of ``result.json`` and the CSV tables."""
    body = {key: value for key, value in rates.items() if key != "members"}
    return body, {name: rates[name] for name in ("rates", "members", "slopes")}


def save_rates(folder: str | os.PathLike[str], rates: Row) -> Path:
    """Store and draw a result that was measured from Python."""
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    if any(folder.iterdir()):
        raise ValueError(f"{folder} is not empty. Save to a new folder, so that nothing is lost.")
    body, tables = split_rates(rates)
    config = {"seed": rates["seed"], "replicates": rates["replicates"]}
    write_result(folder, {"command": "rates", "config": config, "job": None, **body}, tables)
    return publish(folder)[1]
