"""From a result to its report."""

from pathlib import Path

from mixjax._records.analysis import AnalysisRecord
from mixjax._records.rates import RatesRecord
from mixjax._report.analysis_page import analysis_document
from mixjax._report.document import Document
from mixjax._report.page import write_page
from mixjax._report.paper_page import paper_document
from mixjax._report.rates_page import rates_document
from mixjax._store.results import Result


def document_for(result: Result) -> Document:
    if isinstance(result, RatesRecord):
        return rates_document(result)
    return (
        analysis_document(result) if isinstance(result, AnalysisRecord) else paper_document(result)
    )


def publish(result: Result, folder: Path) -> tuple[Document, Path]:
    """Write a result's figures and page into ``folder``."""
    document = document_for(result)
    settings = {**result.config, "versions": result.versions, "hardware": result.device}
    return document, write_page(folder, document, settings)
