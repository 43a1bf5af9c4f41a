"""One round of a learner, as every loop here takes it."""

import inspect
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.tree_util import Partial

from mixjax import learners
from mixjax._engine.pinning import Moment, Observed, Pinned
from mixjax._engine.tracing import Function, abstract
from mixjax._engine.types import PyTree
from mixjax._errors import InputError, naming
from mixjax.learners._learner import Learner, expected

MAKERS: dict[str, Callable[..., Learner]] = {
    name: getattr(learners, name) for name in learners.__all__ if name.islower()
}


def as_learner(given: Learner | str) -> Learner:
    """A learner, or the name of one that needs no arguments."""
    if isinstance(given, Learner):
        return given
    if not isinstance(given, str) or given not in MAKERS:
        raise InputError(f"learner is {given!r}. Give a Learner, or one of {', '.join(MAKERS)}.")
    if needed := ", ".join(inspect.signature(MAKERS[given]).parameters):
        raise InputError(f"{given} needs its {needed}. Give mixjax.learners.{given}({needed}).")
    return MAKERS[given]()


def in_dtype(values: PyTree, dtype: np.dtype) -> PyTree:
    """Every float among ``values`` in one precision, as the state of a scan must stay."""
    return jax.tree.map(
        lambda x: jnp.asarray(x, dtype) if jnp.issubdtype(jnp.result_type(x), jnp.floating) else x,
        values,
    )


def _one_round(learner: Learner, prior: Array, state: PyTree) -> PyTree:
    learner = in_dtype(learner, prior.dtype)
    state = in_dtype(learner.init(prior) if state is None else state, prior.dtype)
    return learner.weights(state), learner.update(state, prior)


def observed_learner(
    learner: Learner,
    experts: int,
    dtype: np.dtype,
    state: PyTree = None,
    under_a_trace: bool = False,
) -> Observed:
    given = abstract((learner, np.zeros(experts, dtype), state))
    with naming("The learner"):
        return Moment().observe(_one_round, *given, derivative=under_a_trace)


def pinned_learner(
    learner: Learner,
    experts: int,
    dtype: np.dtype,
    state: PyTree = None,
    under_a_trace: bool = False,
) -> Learner:
    """A user's learner as it is now. Its three functions are known by one round that they play together."""
    if learner._traits.name:
        return learner
    observed = observed_learner(learner, experts, dtype, state, under_a_trace)

    def pinned(function: Function) -> Partial:
        part = function if isinstance(function, Partial) else Partial(function)
        return Partial(_call, Pinned(part.func, observed, Moment()), *part.args, **part.keywords)

    return Learner(pinned(learner.init), pinned(learner.weights), pinned(learner.update))


def _call(function: Pinned, /, *args: PyTree, **keywords: PyTree) -> PyTree:
    return function(*args, **keywords)


def announced(learner: Learner, state: PyTree, prior: Array, awake: Array | None) -> Array:
    """The weights, over the experts that are present. If the learner gives them none, the prior does."""
    weights = jnp.asarray(learner.weights(state), prior.dtype)
    if weights.shape != prior.shape:
        raise InputError(
            f"The learner's weights have shape {weights.shape}. Return one per expert: {prior.shape}."
        )
    if awake is None:
        return weights
    if learner._traits.log_weights:
        scores = jnp.where(awake, learner._traits.log_weights(state), -jnp.inf)
        weights = jnp.exp(scores - jnp.where(scores.max() == -jnp.inf, 0, scores.max()))
    present = jnp.where(awake, weights, 0)
    present = jnp.where(present.sum() == 0, prior * awake, present)
    return present / present.sum()


def charged(weights: Array, losses: Array, awake: Array | None) -> Array:
    """The losses that the learner sees. An absent expert is charged the learner's own."""
    if awake is None:
        return losses
    return jnp.where(awake, losses, expected(weights, jnp.where(awake, losses, 0)))
