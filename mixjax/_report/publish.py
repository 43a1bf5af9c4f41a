"""From a result to its report."""

from collections.abc import Callable
from pathlib import Path

from mixjax._records.analysis import AnalysisRecord
from mixjax._records.paper import PaperRecord
from mixjax._records.rates import RatesRecord
from mixjax._records.settings import flattened
from mixjax._records.temper import TemperRecord
from mixjax._report.analysis_page import analysis_document
from mixjax._report.document import Document
from mixjax._report.drawer import Draw, draw_here
from mixjax._report.page import write_page
from mixjax._report.paper_page import paper_document
from mixjax._report.rates_page import rates_document
from mixjax._report.temper_page import temper_document
from mixjax._store.results import Result

_TABLE_DEFAULTS = {"table.repeats": "error", "table.transpose": False, "table.missing": "error"}


def document_for(result: Result) -> Document:
    match result:
        case RatesRecord():
            return rates_document(result)
        case AnalysisRecord():
            return analysis_document(result)
        case TemperRecord():
            return temper_document(result)
        case PaperRecord():
            return paper_document(result)


def _settings_used(result: Result) -> dict[str, object]:
    """The config, less what a run of this kind carries but never reads."""
    config, unused = flattened(result.config), []
    if isinstance(result, AnalysisRecord):
        unused = ["problem", "n", "member"] if config.get("table.path") else []
        unused += (
            ["serial", "alpha", "loss_range", "seed"] if result.reading.examples is None else []
        )
    if isinstance(result, RatesRecord) and isinstance(
        defined := result.config.get("estimator"), dict
    ):
        unused = [
            f"estimator.{name}" for name in defined.keys() - {e["group"] for e in result.estimators}
        ]
    if config.get("wandb.mode") == "disabled":
        unused.append("wandb")
    return {
        key: value
        for key, value in config.items()
        if value not in (None, [], {}) and _TABLE_DEFAULTS.get(key, ...) != value
        if not any(f"{key}.".startswith(f"{prefix}.") for prefix in unused)
    }


def publish(
    result: Result,
    folder: Path,
    show: Callable[[Document], None] | None = None,
    draw: Draw = draw_here,
) -> Path:
    """Write a result's figures and page into ``folder``. ``show`` gets the words before any drawing."""
    document = document_for(result)
    if show:
        show(document)
    settings = {**_settings_used(result), "versions": result.versions, "hardware": result.device}
    return write_page(folder, document, settings, draw)
