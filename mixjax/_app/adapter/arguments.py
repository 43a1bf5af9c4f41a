"""The command line, in the form that Hydra can parse."""

import itertools
import os
import re
import shlex
from pathlib import Path

from mixjax._errors import InputError

_TAKES_VALUE = {"--cfg", "-c", "--package", "-p", "--info", "-i"}
_TAKES_VALUE |= {"--config-path", "-cp", "--config-name", "-cn", "--config-dir", "-cd"}
_FLAGS = {*_TAKES_VALUE, "--help", "--hydra-help", "--version", "--resolve", "--run", "--multirun"}
_FLAGS |= {"--shell-completion", "--experimental-rerun"}
_OVERRIDE = re.compile(r"~[\w.@]+(/\w+)*$|(\+*|~)[A-Za-z_][\w.@-]*=|\+*hydra/[\w/]+=")


def refuse_dashes(arguments: list[str]) -> None:
    """``--seed=1`` is how argparse and wandb's sweep agents write a key."""
    for word in arguments:
        flag, _, value = word.partition("=")
        if re.match(r"--[\w+]", flag) and not any(known.startswith(flag) for known in _FLAGS):
            raise InputError(
                f"Write {flag[2:]}={value or 'VALUE'}, with no dashes. For a wandb sweep, put "
                "${args_no_hyphens} in its command, and name parameters by dotted keys such as problem.kappa."
            )


def split_files(arguments: list[str]) -> tuple[list[str], list[str]]:
    """Take each FILE out of the arguments, since Hydra would parse their commas and equals signs."""
    files = [
        index
        for index, (before, word) in enumerate(zip(["", *arguments], arguments, strict=False))
        if before not in _TAKES_VALUE
        and (os.path.exists(word) or not (word.startswith("-") or _OVERRIDE.match(word)))  # noqa: PTH110
    ]
    rest = [word for index, word in enumerate(arguments) if index not in files]
    return [str(Path(arguments[index]).expanduser().absolute()) for index in files], rest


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


def config_dirs(arguments: list[str]) -> list[Path]:
    """The folders that ``--config-dir`` names."""
    words = [
        part
        for word in arguments
        for part in (word.split("=", 1) if word.startswith("-") else [word])
    ]
    return [
        Path(word) for flag, word in itertools.pairwise(words) if flag in ("--config-dir", "-cd")
    ]
