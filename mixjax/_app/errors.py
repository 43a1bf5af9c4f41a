"""Errors as short messages. Bad input exits with 2, and any other failure with 1."""

import contextlib
import difflib
import errno
import os
import re
import sys
import traceback
from collections.abc import Iterable, Iterator

_CONFIG_PACKAGES = ("hydra.", "omegaconf.", "yaml.")


class Stop(BaseException):
    """Carries an error past Hydra, which turns a callback's exceptions into warnings."""


class FailedCheck(Exception):
    """The command ran, and what it checked is false."""


def unknown_key(key: str, known: Iterable[str]) -> ValueError:
    close = difflib.get_close_matches(key, list(known), n=1, cutoff=0.7)
    hint = f"Did you mean {close[0]!r}?" if close else "Add --help to list the keys."
    return ValueError(f"Unknown key {key!r}. {hint}")


def _from_hydra(error: BaseException) -> str:
    text = str(error).split("Config search path")[0]
    if match := re.match(r"Could not override '([^']*)'", text):
        addable = re.match(r"(estimator|problem)\.", match[1])
        hint = " A new estimator, or a new argument of your own family, needs a leading +."
        return f"Unknown key {match[1]!r}. Add --help to list the keys." + hint * bool(addable)
    lines = [line.strip() for line in text.splitlines()]
    noise = re.compile(r"$|(object|reference)_type=|See http")
    message = " ".join(line for line in lines if not noise.match(line))
    if "Parse" in type(error).__name__ or "Lexer" in message:
        message += """ Quote a value that holds punctuation, as in "key='a, b'"."""
    cause = error.__cause__
    return f"{message}: {_from_hydra(cause)}" if cause and _is_config_error(cause) else message


def _is_config_error(error: BaseException) -> bool:
    return type(error).__module__.startswith(_CONFIG_PACKAGES)


def describe(error: BaseException) -> tuple[str, int]:
    """A message and an exit code. Only an error that nobody foresaw keeps its traceback."""
    if not os.environ.get("MIXJAX_DEBUG"):
        if _is_config_error(error):
            return _from_hydra(error), 2
        if isinstance(error, ValueError | FailedCheck):
            return str(error), 2 if isinstance(error, ValueError) else 1
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            return (
                f"The disk is full: {error.filename} could not be written ({error.strerror}). What "
                "was finished is intact. Free some space, and run again with the same folder."
            ), 1
        if isinstance(error, OSError) and error.filename:
            return f"{error.filename}: {error.strerror}. Check the path and its permissions.", 2
    return "".join(traceback.format_exception(error)).rstrip(), 1


@contextlib.contextmanager
def explained() -> Iterator[None]:
    """Turn an error into its message and exit code."""
    try:
        yield
    except KeyboardInterrupt:
        sys.exit(130)
    except (Exception, Stop) as error:
        message, code = describe(error.args[0] if isinstance(error, Stop) else error)
        print(f"mixjax: error: {message}", file=sys.stderr)
        sys.exit(code)
