"""``load``: a run folder as the result that it stores."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, cast

from mixjax._app.commands import COMMANDS
from mixjax._errors import InputError
from mixjax._runs import codec
from mixjax._runs.files import RESULT, read_json
from mixjax._runs.result import FORMAT, Result

if TYPE_CHECKING:
    from mixjax import Analysis, Combination, PaperChecks, Rates, Tempering


def read_result(folder: Path) -> Result:
    """One of an older format is migrated in memory. Its files never change."""
    path = folder / RESULT
    stored = read_json(path)
    stored = stored if isinstance(stored, dict) else {}
    version, command = stored.get("format"), str(stored.get("command"))
    if version not in range(1, FORMAT + 1) or command not in COMMANDS:
        raise InputError(
            f"{path} is not a mixjax result of format 1 to {FORMAT} (its format is {version!r}). "
            "If a newer mixjax wrote it, upgrade."
        )
    result_type = COMMANDS[command].result_type()
    try:
        result_type._migrate(stored, folder)
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged ({error!r}). Restore it.") from error
    return codec.decode(result_type, {**stored, "format": FORMAT}, path)


def load(
    folder: str | os.PathLike[str],
) -> "Analysis | Combination | Rates | Tempering | PaperChecks":
    """The result that a command or ``save`` stored, in this release or any earlier one.

    Args:
        folder: a run folder, or its ``result.json`` or ``report.html``.
    """
    path = Path(folder).expanduser()
    path = path.parent if path.name in (RESULT, "report.html") else path
    if not (path / RESULT).is_file():
        inner = next(path.glob(f"*/{RESULT}"), None)
        remedy = (
            f"Load one run, such as {inner.parent}." if inner else "Give a finished run's folder."
        )
        raise InputError(f"There is no {RESULT} in {path}. {remedy}")
    return cast("Analysis | Combination | Rates | Tempering | PaperChecks", read_result(path))
