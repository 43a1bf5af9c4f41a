"""Telling the runs of a sweep apart."""

from collections.abc import Mapping, Sequence

from mixjax._runs.result import Result
from mixjax._runs.settings import PLUMBING, flattened


def differences(configs: Sequence[Mapping[str, object]]) -> list[dict[str, object]]:
    """For each of these settings by dotted key, those in which it differs from the others."""
    keys = dict.fromkeys(key for config in configs for key in config)
    swept = [
        key
        for key in keys
        if key.partition(".")[0] not in PLUMBING
        and len({repr(config[key]) for config in configs if key in config}) > 1
    ]
    return [{key: config[key] for key in swept if key in config} for config in configs]


def label_of(settings: Mapping[str, object]) -> str:
    return " ".join(f"{key.removeprefix('problem.')}={value}" for key, value in settings.items())


def labels(runs: Sequence[Result]) -> list[str]:
    """Each run's ``differences`` as text."""
    return list(map(label_of, differences([flattened(run.config) for run in runs])))
