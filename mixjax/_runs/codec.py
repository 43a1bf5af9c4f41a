"""The one codec between typed records and JSON."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import pydantic

from mixjax._errors import InputError
from mixjax._runs.files import as_json, read_json
from mixjax._runs.own_files import write_own

Record = TypeVar("Record")

_adapter: Callable[[type], pydantic.TypeAdapter] = functools.cache(pydantic.TypeAdapter)


def encode(record: object, for_reading: bool = True) -> str:
    return as_json(_adapter(type(record)).dump_python(record), for_reading)


def write(path: Path, record: object, folder: Path | None = None, for_reading: bool = True) -> None:
    """Also over a damaged copy. ``folder`` is the run's, if ``path`` lies deeper than that."""
    folder = folder or path.parent
    write_own(
        folder, {path.relative_to(folder).as_posix(): encode(record, for_reading)}, repair=True
    )


def decode(kind: type[Record], stored: object, path: Path) -> Record:
    """The record of type ``kind`` for what was read from ``path``."""
    try:
        return _adapter(kind).validate_python(stored)
    except pydantic.ValidationError as error:
        fault = error.errors()[0]
        key = ".".join(map(str, fault["loc"])) or "its top level"
        raise InputError(
            f"{path} is damaged ({key}: {fault['msg']}). Restore it, or run the job again."
        ) from error


def read(kind: type[Record], path: Path) -> Record:
    return decode(kind, read_json(path), path)
