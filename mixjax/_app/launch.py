"""Handing a command to Hydra, and finishing up after it."""

import contextlib
import importlib
import os
import re
import shlex
import sys
from pathlib import Path

import hydra
from hydra.core.config_store import ConfigStore
from omegaconf import DictConfig, OmegaConf

import mixjax
from mixjax._app import preflight
from mixjax._app.errors import Stop
from mixjax._app.folders import fresh_name
from mixjax._app.report import finish_sweep

_TAKES_VALUE = {"--cfg", "-c", "--package", "-p", "--info", "-i"}
_TAKES_VALUE |= {"--config-path", "-cp", "--config-name", "-cn", "--config-dir", "-cd"}
_OVERRIDE = re.compile(r"~[\w.@]+(/\w+)*$|(\+*|~)[A-Za-z_][\w.@-]*=|\+*hydra/[\w/]+=")


def _data_folder() -> Path:
    """Where ``conf`` and ``experiments`` are: inside an installed package, or beside a checkout's."""
    package = Path(mixjax.__file__).parent
    return package / "_data" if (package / "_data").is_dir() else package.parent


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
        raise ValueError(
            f"Give one FILE, and settings as KEY=VALUE. Quote a path with spaces. Found {found}."
        )
    if not files:
        return None, arguments
    rest = [word for index, word in enumerate(arguments) if index != files[0]]
    return str(Path(arguments[files[0]]).expanduser().absolute()), rest


def resume_command(words: list[str], start: preflight.Start) -> str:
    """The command line again, pinned to its folder."""
    key = "hydra.sweep.dir" if start.is_sweep else "hydra.run.dir"
    folder = str(start.folder)
    if not re.fullmatch(r"[\w./-]+", folder, re.ASCII):
        folder = "'" + folder.replace("'", "\\'").replace("${", "\\${") + "'"
    kept = [word for word in words if not word.startswith(f"{key}=")]
    return shlex.join(["mixjax", *kept, f"{key}={folder}"])


def _overrides_first(arguments: list[str]) -> list[str]:
    """Hydra's parser rejects overrides on both sides of a flag, so gather them before the flags."""
    is_flag = [
        w.startswith("-") or b in _TAKES_VALUE
        for b, w in zip(["", *arguments], arguments, strict=False)
    ]
    return [
        word
        for wanted in (False, True)
        for word, flag in zip(arguments, is_flag, strict=True)
        if flag is wanted
    ]


def launch(command: str, arguments: list[str]) -> None:
    file, rest = split_file(arguments) if command == "analyze" else (None, arguments)
    for preset in (_data_folder() / "experiments").glob("*.yaml"):
        node = OmegaConf.load(preset)
        ConfigStore.instance().store(preset.stem, node, group="experiment", package="_global_")
    os.environ["MIXJAX_RUN_NAME"] = fresh_name(command)

    def task(config: DictConfig) -> None:
        # This runs in the worker, which must set up JAX for itself.
        importlib.import_module("mixjax._app.job").run_job(command, config, file)

    sys.argv = [f"mixjax {command}", *_overrides_first(rest)]
    with preflight.watching(command, file) as watch:
        try:
            hydra.main(str(_data_folder() / "conf"), command, version_base="1.3")(task)()
        except KeyboardInterrupt:
            if watch.start:
                again = resume_command([command, *arguments], watch.start)
                print(
                    f"\nInterrupted. Finished work is saved. To resume:\n  {again}", file=sys.stderr
                )
            raise
        except (Exception, Stop) as error:
            if watch.start and watch.start.is_sweep:
                finish_sweep(watch.start.folder, error)
            elif watch.start:
                with contextlib.suppress(OSError):
                    watch.start.folder.rmdir()  # only if the run was refused before it wrote anything
            raise
        if watch.start and watch.start.is_sweep:
            finish_sweep(watch.start.folder, None)
