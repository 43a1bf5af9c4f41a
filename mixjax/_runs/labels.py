"""Telling the runs of a sweep apart."""

from collections.abc import Sequence

from mixjax._runs.result import Result
from mixjax._runs.settings import PLUMBING, flattened


def differences(runs: Sequence[Result], ignored: tuple[str, ...] = ()) -> list[dict[str, object]]:
    """For each run, the settings in which it differs from the others, by dotted key."""
    configs = [flattened(run.config) for run in runs]
    keys = dict.fromkeys(key for config in configs for key in config)
    swept = [
        key
        for key in keys
        if key not in ignored
        and key.partition(".")[0] not in PLUMBING
        and len({repr(config[key]) for config in configs if key in config}) > 1
    ]
    return [{key: config[key] for key in swept if key in config} for config in configs]


def labels(runs: Sequence[Result], ignored: tuple[str, ...] = ()) -> list[str]:
    """Each run's ``differences`` as text."""
    return [
        " ".join(f"{key.removeprefix('problem.')}={value}" for key, value in own.items())
        for own in differences(runs, ignored)
    ]
