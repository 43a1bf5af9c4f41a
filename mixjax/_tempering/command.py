"""``mixjax temper``."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from mixjax._errors import InputError
from mixjax._runs.config import CommonConfig, parse
from mixjax._runs.runtime import Runtime
from mixjax._runs.work import Work, fingerprints
from mixjax._tables.keys import FormKeys, keys_of
from mixjax._tempering.api import temper
from mixjax._tempering.side_files import is_file_name, read_labels, read_side_draws


@dataclass(frozen=True)
class TemperConfig(CommonConfig):
    path: str | list[str] | None
    power: float
    var_name: str | None
    clusters: str | None
    alpha: float
    table: FormKeys
    latent: str | None
    params: str | list[str] | None
    warmup: int
    trust: bool


def prepare(given: Mapping[str, object], runtime: Runtime) -> Work:
    """Most refusals come from the numbers, so this computes before any folder is claimed."""
    config = parse(TemperConfig, given)
    if config.path is None:
        raise InputError("Give a FILE: ArviZ's .nc, a .npy array, or a .csv for each chain.")
    files = [config.path] if isinstance(config.path, str) else config.path
    form = keys_of({key: config.table[key] for key in ("decimal", "encoding")})
    clusters = (
        None if config.clusters is None else read_labels(Path(config.clusters).expanduser(), form)
    )
    params, latent = (
        read_side_draws(Path(str(given)).expanduser(), form) if is_file_name(given) else given
        for given in (config.params, config.latent)
    )
    result = temper(
        files,
        var_name=config.var_name,
        clusters=clusters,
        params=params,
        latent=latent,
        trust=config.trust,
        warmup=config.warmup,
        seed=config.seed,
        power=config.power,
        alpha=config.alpha,
        **config.table,
    )
    beside = [str(x) for x in (config.params, config.latent) if is_file_name(x)]
    inputs = fingerprints([*files, *filter(None, [config.clusters]), *beside])
    return Work(inputs, lambda folder, progress: result, 1)
