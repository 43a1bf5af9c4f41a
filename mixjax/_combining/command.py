"""``mixjax combine``."""

from collections.abc import Mapping
from dataclasses import dataclass

import jax
import numpy as np

from mixjax._combining.api import combine
from mixjax._engine.fingerprint import fingerprint
from mixjax._engine.precision import precision
from mixjax._errors import InputError
from mixjax._runs.config import TableCommandConfig, parse
from mixjax._runs.runtime import Runtime
from mixjax._runs.settings import Json
from mixjax._runs.targets import find, no_target, with_built_keywords, with_keywords
from mixjax._runs.work import Work, fingerprints
from mixjax.learners._learner import Learner
from mixjax.learners._rounds import MAKERS, observed_learner


@dataclass(frozen=True)
class CombineConfig(TableCommandConfig):
    learner: str | dict[str, Json]
    horizon: int | None
    forget: float
    outcome_range: list[float] | None


def _learner(given: str | dict[str, Json]) -> Learner | str:
    if given in ("aggregating", "squint"):
        return str(given)
    node: dict[str, Json] = {"_target_": given} if isinstance(given, str) else given
    if "_target_" not in node:
        raise no_target("learner")
    found = find("learner", node["_target_"], MAKERS)
    if isinstance(found, Learner):
        return found
    try:
        return with_keywords("learner", found, with_built_keywords("learner", node), [])()
    except InputError as error:
        raise InputError(
            f"{error} Give its arguments as in 'learner={{_target_:hedge,learning_rate:0.1}}'."
        ) from None


def prepare(given: Mapping[str, object], runtime: Runtime) -> Work:
    """Some refusals come from the numbers, so this computes before any folder is claimed."""
    config = parse(CombineConfig, given)
    path = config.table["path"]
    if path is None:
        raise InputError("Give a FILE of forecasts, with table.target and table.loss.")
    learner = _learner(config.learner)
    result = combine(
        path,
        learner=learner,
        horizon=config.horizon,
        forget=config.forget,
        outcome_range=config.outcome_range,
        **config.table_keys,
    )
    inputs = fingerprints(path)
    if isinstance(learner, Learner) and not learner._traits.name:
        with precision(True):
            observed = observed_learner(learner, len(result.experts), np.dtype(float))
        inputs["the learner's code"] = fingerprint(observed.fingerprint, jax.tree.leaves(learner))
    return Work(inputs, lambda folder, progress: result, 1)
