"""From a result to its report."""

from pathlib import Path

from mixjax._records.run import Run
from mixjax._records.settings import flattened
from mixjax._report.document import Document
from mixjax._report.page import write_page

_TABLE_DEFAULTS = {"table.repeats": "error", "table.transpose": False, "table.missing": "error"}


def _settings_used(result: Run, document: Document) -> dict[str, object]:
    """The config, less what is empty or was never read."""
    config, unused = flattened(result.config), list(document.unused_settings)
    if config.get("wandb.mode") == "disabled":
        unused.append("wandb")
    return {
        key: value
        for key, value in config.items()
        if value not in (None, [], {}) and _TABLE_DEFAULTS.get(key, ...) != value
        if not any(f"{key}.".startswith(f"{prefix}.") for prefix in unused)
    }


def publish(result: Run, document: Document, folder: Path) -> Path:
    """Write a result's page into ``folder``, with its figures and settings."""
    settings = _settings_used(result, document)
    settings |= {"versions": result.versions, "hardware": result.device}
    return write_page(folder, document, settings)
