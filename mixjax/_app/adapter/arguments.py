"""The command line, in the form that Hydra can parse."""

import itertools
import os
import re
import shlex
from pathlib import Path

from mixjax._errors import InputError

_TAKES_VALUE = {"--cfg", "-c", "--package", "-p", "--info", "-i"}
_TAKES_VALUE |= {"--config-path", "-cp", "--config-name", "-cn", "--config-dir", "-cd"}
_OVERRIDE = re.compile(r"~[\w.@]+(/\w+)*$|(\+*|~)[A-Za-z_][\w.@-]*=|\+*hydra/[\w/]+=")


def split_file(arguments: list[str]) -> tuple[str | None, list[str]]:
    """Take FILE out of the arguments, since Hydra would parse its commas and equals signs."""
    files = [
        index
        for index, (before, word) in enumerate(zip(["", *arguments], arguments, strict=False))
        if before not in _TAKES_VALUE
        and (os.path.isfile(word) or not (word.startswith("-") or _OVERRIDE.match(word)))  # noqa: PTH113
    ]
    if len(files) > 1:
        found = ", ".join(repr(arguments[index]) for index in files)
        raise InputError(
            f"Give one FILE, and settings as KEY=VALUE. Quote a path with spaces. Found {found}."
        )
    if not files:
        return None, arguments
    rest = [word for index, word in enumerate(arguments) if index != files[0]]
    return str(Path(arguments[files[0]]).expanduser().absolute()), rest


def resume_command(words: list[str], folder: Path, is_sweep: bool) -> str:
    """The command line again, pinned to its folder."""
    key = "hydra.sweep.dir" if is_sweep else "hydra.run.dir"
    value = str(folder)
    if not re.fullmatch(r"[\w./-]+", value, re.ASCII):
        value = "'" + value.replace("'", "\\'").replace("${", "\\${") + "'"
    kept = [word for word in words if not word.startswith(f"{key}=")]
    return shlex.join(["mixjax", *kept, f"{key}={value}"])


def overrides_first(arguments: list[str]) -> list[str]:
    """Hydra's parser rejects overrides on both sides of a flag, so gather them before the flags."""
    overrides, flags = [], []
    for before, word in itertools.pairwise(["", *arguments]):
        if word.startswith("-") or before in _TAKES_VALUE:
            flags.append(word)
        else:
            overrides.append(word)
    return overrides + flags
