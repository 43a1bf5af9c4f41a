"""Reading one stored result, of any format."""

from pathlib import Path

from mixjax._app.commands import COMMANDS
from mixjax._errors import InputError
from mixjax._runs import codec
from mixjax._runs.files import RESULT, read_json
from mixjax._runs.result import FORMAT, Result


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
