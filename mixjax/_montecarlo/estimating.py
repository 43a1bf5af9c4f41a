"""An estimator on one replicate, and what identifies it there."""

import jax
import numpy as np
from jax import Array

from mixjax._engine.pinning import Keyed, Moment, Observed, Pinned
from mixjax._engine.tracing import AsIs, any_key
from mixjax._engine.types import PyTree
from mixjax._problems.base import Outline, Scorer
from mixjax.estimators._estimator import Estimator, Function


def estimate_from(
    function: Function, scorer: Scorer, sample: PyTree, key: Array, learning_rate: PyTree
) -> PyTree:
    return function(scorer.losses, sample, key=key, learning_rate=learning_rate, prior=scorer.prior)


def _users_part(
    function: Function, scorer: Scorer, drawn: PyTree, key: Array, learning_rate: Array
) -> PyTree:
    output = estimate_from(function, scorer, scorer.sample(drawn), key, learning_rate)
    return output, scorer.users_score(output)


def _arguments(estimator: Estimator, outline: Outline, dtype: np.dtype) -> tuple[PyTree, ...]:
    return AsIs(estimator.function), *outline, any_key(), jax.ShapeDtypeStruct((), dtype)


def observe_estimator(
    estimator: Estimator, outline: Outline, dtype: np.dtype, moment: Moment
) -> Observed:
    """One that cannot be traced is known by its Python code."""
    return moment.observe_if_possible(_users_part, *_arguments(estimator, outline, dtype))


def keyed_estimator(
    estimator: Estimator, outline: Outline, dtype: np.dtype, moment: Moment
) -> Keyed:
    """As an argument of a program."""
    if estimator._traits.is_built_in:
        return Keyed(estimator.function, estimator._fingerprint)
    observed = moment.observe(_users_part, *_arguments(estimator, outline, dtype))
    return Pinned(estimator.function, observed, moment)
