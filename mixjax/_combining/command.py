"""``mixjax combine``."""

from collections.abc import Mapping
from dataclasses import dataclass

from mixjax._combining.api import combine
from mixjax._errors import InputError
from mixjax._runs.config import TableCommandConfig, parse
from mixjax._runs.runtime import Runtime
from mixjax._runs.settings import Json
from mixjax._runs.targets import Resolver, no_target, with_keywords
from mixjax._runs.work import Work, fingerprints
from mixjax.learners._learner import Learner
from mixjax.learners._rounds import MAKERS


@dataclass(frozen=True)
class CombineConfig(TableCommandConfig):
    learner: str | dict[str, Json]
    horizon: int | None
    forget: float
    outcome_range: list[float] | None


def _learner(given: str | dict[str, Json], resolver: Resolver) -> Learner | str:
    if given in ("aggregating", "squint"):
        return str(given)
    node: dict[str, Json] = {"_target_": given} if isinstance(given, str) else given
    if "_target_" not in node:
        raise no_target("learner")
    found = resolver.find("learner", node["_target_"], MAKERS)
    if isinstance(found, Learner):
        return found
    try:
        return with_keywords("learner", found, node, [])()
    except InputError as error:
        raise InputError(
            f"{error} Give its arguments as in 'learner={{_target_:hedge,learning_rate:0.1}}'."
        ) from None


def prepare(given: Mapping[str, object], runtime: Runtime) -> Work:
    """Some refusals come from the numbers, so this computes before any folder is claimed."""
    config = parse(CombineConfig, given)
    path, resolver = config.table["path"], Resolver()
    if path is None:
        raise InputError("Give a FILE of forecasts, with table.target and table.loss.")
    result = combine(
        path,
        learner=_learner(config.learner, resolver),
        horizon=config.horizon,
        forget=config.forget,
        outcome_range=config.outcome_range,
        **config.table_keys,
    )
    return Work(fingerprints(path, resolver), lambda folder, progress: result, 1)
