"""A result in its run folder: ``result.json`` and the CSV tables."""

from pathlib import Path

from mixjax._commands import COMMANDS
from mixjax._errors import InputError
from mixjax._records.run import FORMAT, Run
from mixjax._store import codec
from mixjax._store.files import RESULT, read_json, write_csv
from mixjax._store.migrations import from_format_1, from_format_2


def write_result(folder: Path, result: Run) -> None:
    """Write the CSV tables and then ``result.json``, whose presence means that the run finished."""
    for name, rows in COMMANDS[result.command].tables.load()(result).items():
        write_csv(folder / f"{name}.csv", rows)
    codec.write(folder / RESULT, result)


def read_result(folder: Path) -> Run:
    """A stored result of this format or an older one."""
    path = folder / RESULT
    stored = read_json(path)
    stored = stored if isinstance(stored, dict) else {}
    version, command = stored.get("format"), str(stored.get("command"))
    if version not in range(1, FORMAT + 1) or command not in COMMANDS:
        raise InputError(
            f"{path} is not a mixjax result of format 1 to {FORMAT} (its format is {version!r}). "
            "If a newer mixjax wrote it, upgrade."
        )
    try:
        if stored["format"] == 1:
            stored = from_format_1(stored, folder)
        if stored["format"] == 2:
            stored = from_format_2(stored)
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged ({error!r}). Restore it.") from error
    return codec.decode(COMMANDS[command].record.load(), stored, path)
