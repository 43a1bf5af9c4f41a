"""From a result to the files of its run folder."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from mixjax._runs import codec
from mixjax._runs.document import Document
from mixjax._runs.files import RESULT, as_csv_files
from mixjax._runs.own_files import write_own
from mixjax._runs.page import write_page
from mixjax._runs.settings import flattened

if TYPE_CHECKING:
    from mixjax._runs.result import Result

_TABLE_DEFAULTS = {"table.repeats": "error", "table.transpose": False, "table.missing": "error"}


def write_result(folder: Path, result: Result) -> None:
    """Write the CSV tables and then ``result.json``, whose presence means that the run finished."""
    write_own(folder, as_csv_files(result._tables()))
    codec.write(folder / RESULT, result)


def _settings_used(result: Result, document: Document) -> dict[str, object]:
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


def publish(result: Result, document: Document, folder: Path) -> Path:
    """Write a result's page into ``folder``, with its figures and settings."""
    settings = _settings_used(result, document)
    settings |= {"versions": result.versions, "hardware": result.device}
    return write_page(folder, document, settings, result._texts())
