"""``mixjax temper``."""

from dataclasses import dataclass
from pathlib import Path

from mixjax._api.temper import temper
from mixjax._app.config import CommonConfig
from mixjax._app.runtime import Runtime
from mixjax._app.work import Work, fingerprints
from mixjax._errors import InputError
from mixjax._tempering.labels import read_labels


@dataclass(frozen=True)
class TemperConfig(CommonConfig):
    path: str | list[str] | None
    power: float
    var_name: str | None
    clusters: str | None
    alpha: float


def prepare(config: TemperConfig, runtime: Runtime) -> Work:
    """Most refusals come from the numbers, so this computes before any folder is claimed."""
    if config.path is None:
        raise InputError(
            "Give a FILE: ArviZ's .nc, a .npy array, or CmdStan's .csv for each chain."
        )
    files = [config.path] if isinstance(config.path, str) else config.path
    clusters = None if config.clusters is None else read_labels(Path(config.clusters).expanduser())
    result = temper(
        files,
        var_name=config.var_name,
        clusters=clusters,
        seed=config.seed,
        power=config.power,
        alpha=config.alpha,
    )
    inputs = fingerprints([*files, config.clusters] if config.clusters else files)
    return Work(inputs, lambda folder, progress: result, 1)
