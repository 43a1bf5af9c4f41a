"""Checks in the launching process, before any job starts or is queued."""

import contextlib
import itertools
import shutil
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from hydra import compose
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.experimental.callback import Callback
from omegaconf import DictConfig, OmegaConf

from mixjax._app.errors import Stop, unknown_key
from mixjax._app.folders import claim
from mixjax._report.document import flattened
from mixjax._report.sweeps import FAILURES, MANIFEST
from mixjax._report.tracking import require_usable

MAX_JOBS = 10_000
PLUMBING = ("wandb", "distributed", "compilation_cache")
"""Keys that change no result, and so may differ when a run is resumed."""

_OPEN = ("problem.", "estimator.")  # these are checked against their function's signature


class Start(NamedTuple):
    folder: Path
    is_sweep: bool


@dataclass
class Watch:
    """What the launching process learns from Hydra, which builds the callback itself."""

    command: str
    file: str | None
    start: Start | None = None
    held: contextlib.ExitStack = field(default_factory=contextlib.ExitStack)


_watches: list[Watch] = []


@contextlib.contextmanager
def watching(command: str, file: str | None) -> Iterator[Watch]:
    _watches.append(Watch(command, file))
    try:
        with _watches[-1].held:
            yield _watches[-1]
    finally:
        _watches.pop()


def _settings(config: DictConfig) -> dict[str, Any]:
    unresolved: Any = OmegaConf.to_container(config)
    return flattened({key: value for key, value in unresolved.items() if key != "hydra"})


def _require_known_keys(config: DictConfig, known: dict[str, Any]) -> None:
    """Hydra accepts any key that has a + before it, and lets ~ delete one."""
    given = _settings(config)
    opened = tuple(prefix for prefix in _OPEN if any(key.startswith(prefix) for key in known))
    for key in given:
        if key not in known and not key.startswith(opened):
            raise unknown_key(key, known)
    for key in known:
        if key not in given and not key.startswith(opened):
            raise ValueError(
                f"The key {key!r} is required. Give it a value instead of deleting it."
            )
    for prefix in opened:
        if not any(key.startswith(prefix) for key in given):
            raise ValueError(f"{prefix[:-1]} must be a group of keys. Add --help to list them.")


def _launcher(config: DictConfig) -> Any:
    return OmegaConf.to_container(config.hydra.launcher)


def _expand(config: DictConfig) -> list[list[str]]:
    """Each job's overrides, in the order in which Hydra's own sweeper numbers them."""
    preset = [f"{key}={value}" for key, value in (config.hydra.sweeper.params or {}).items()]
    choices = {}
    for override in OverridesParser.create().parse_overrides(
        [*preset, *config.hydra.overrides.task]
    ):
        key = override.get_key_element()
        if override.is_discrete_sweep():
            values = itertools.islice(override.sweep_string_iterator(), MAX_JOBS + 1)
            choices[key] = [f"{key}={value}" for value in values]
        else:
            choices[key] = [override.input_line or key]
    jobs = [
        list(job) for job in itertools.islice(itertools.product(*choices.values()), MAX_JOBS + 1)
    ]
    if len(jobs) > MAX_JOBS:
        raise ValueError(f"This sweep has more than {MAX_JOBS:,} jobs. Split it up.")
    return jobs


def _check_run(watch: Watch, config: DictConfig) -> None:
    _require_known_keys(config, _settings(compose(watch.command)))
    if config.hydra.runtime.choices["hydra/launcher"] != "basic":
        raise ValueError("Hydra uses a launcher only for sweeps. Add -m, even for a single job.")
    watch.start = Start(Path(config.hydra.run.dir).absolute(), is_sweep=False)


def _check_sweep(watch: Watch, config: DictConfig, config_name: str) -> None:
    if not config.hydra.sweeper._target_.endswith("BasicSweeper"):
        raise ValueError("mixjax sweeps use Hydra's basic sweeper. Remove hydra/sweeper.")
    if any(o.startswith("hydra.run.dir=") for o in config.hydra.overrides.hydra):
        raise ValueError("A sweep ignores hydra.run.dir. Give hydra.sweep.dir instead.")
    jobs, known = _expand(config), _settings(compose(watch.command))
    groups = set(config.hydra.runtime.choices)
    # Only the choice of config groups can change a job's keys or launcher.
    kinds = {tuple(o for o in job if o.split("=")[0].lstrip("+") in groups): job for job in jobs}
    for job in kinds.values():
        composed = compose(
            config_name, [*config.hydra.overrides.hydra, *job], return_hydra_config=True
        )
        _require_known_keys(composed, known)
        if _launcher(composed) != _launcher(config):
            raise ValueError(
                f"The job `{' '.join(job)}` chooses its own launcher, which Hydra ignores in anything "
                "that is swept. Choose it on the command line, as in `-m launcher=slurm_cpu`."
            )
        require_usable(composed.wandb.mode)
    folder = Path(config.hydra.sweep.dir).absolute()
    listed = [
        [o for o in job if not o.lstrip("+").startswith((*PLUMBING, "launcher="))] for job in jobs
    ]
    watch.held.enter_context(
        claim(folder / MANIFEST, {"command": watch.command, "file": watch.file, "jobs": listed})
    )
    shutil.rmtree(folder / FAILURES, ignore_errors=True)
    watch.start = Start(folder, is_sweep=True)


class Preflight(Callback):
    """Named in conf/runtime.yaml."""

    def on_run_start(self, config: DictConfig, **kwargs: Any) -> None:
        try:
            _check_run(_watches[-1], config)
        except Exception as error:
            raise Stop(error) from error

    def on_multirun_start(self, config: DictConfig, **kwargs: Any) -> None:
        try:
            _check_sweep(_watches[-1], config, kwargs["config_name"])
        except Exception as error:
            raise Stop(error) from error
