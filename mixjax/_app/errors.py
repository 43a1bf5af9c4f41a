"""How a command ends. Bad input exits with 2, and any other failure with 1."""

import contextlib
import errno
import os
import sys
import traceback
from collections.abc import Iterator
from pathlib import Path

from mixjax._errors import InputError


class Failure(Exception):
    """A command failed for a reason that its message gives in full."""


def describe(error: BaseException) -> tuple[str, int]:
    """A message and an exit code. An error that nobody foresaw keeps its traceback."""
    code = 2 if isinstance(error, InputError) else 1
    if isinstance(error, InputError | Failure) and not os.environ.get("MIXJAX_DEBUG"):
        return str(error), code
    return "".join(traceback.format_exception(error)).rstrip(), code


@contextlib.contextmanager
def writing_to(folder: Path) -> Iterator[None]:
    """Explain what the system refuses in, or on the way to, an output folder."""
    try:
        yield
    except OSError as error:
        path, folder = Path(str(error.filename)).resolve(), folder.resolve()
        if not error.filename or not (path.is_relative_to(folder) or folder.is_relative_to(path)):
            raise
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise Failure(
                f"The disk is full: {error.filename} could not be written ({error.strerror}). What "
                "was finished is intact. Free some space, and run again with the same folder."
            ) from error
        raise InputError(
            f"{error.filename}: {error.strerror}. Check the path and its permissions."
        ) from error


@contextlib.contextmanager
def explained() -> Iterator[None]:
    """Turn an error into its message and exit code."""
    try:
        yield
    except Exception as error:
        message, code = describe(error)
        print(f"mixjax: error: {message}", file=sys.stderr)
        sys.exit(code)
