"""Vovk's aggregating algorithm, whose regret on any sequence is at most ``ln(experts) / eta``.

Its weights are Hedge's, at the loss's own constant eta. What it adds is the forecast that it makes of
them: one whose loss is at most Definition 1's mix loss, whatever the outcome.
"""

from collections.abc import Callable

import jax.numpy as jnp
from jax import Array
from jax.nn import logsumexp, softmax

from mixjax import learners
from mixjax._engine.types import AnyArray
from mixjax.learners._learner import log_of
from mixjax.learners._play import play
from mixjax.losses._functions import Loss, brier, log, square

UNIT = (0.0, 1.0)


def _project_on_simplex(points: Array) -> Array:
    ordered = -jnp.sort(-points, axis=-1)
    levels = (jnp.cumsum(ordered, axis=-1) - 1) / jnp.cumsum(jnp.ones_like(points), axis=-1)
    return jnp.clip(points - levels.max(axis=-1, keepdims=True), 0, 1)


# Each turns the mix loss g[..., y] into one action whose loss is at most g for every y. For square
# loss on [0, 1], the two ends stand for all outcomes between them.
SUBSTITUTIONS: dict[Loss, Callable[[Array], Array]] = {
    log: lambda g: softmax(-g, axis=-1),
    square: lambda g: jnp.clip(0.5 + (g[..., 0] - g[..., 1]) / 2, 0, 1),
    brier: lambda g: _project_on_simplex(-g / 2),
}


def rate_of(loss: Loss, outcome_range: tuple[float, float] = UNIT) -> float:
    low, high = outcome_range if loss is square else UNIT
    return loss.mixability / (high - low) ** 2


def all_losses(loss: Loss, actions: AnyArray) -> Array:
    """The loss of each action under every outcome, on a new last axis."""
    outcomes = 2 if loss is square else actions.shape[-1]
    return jnp.stack([loss(y, actions) for y in range(outcomes)], axis=-1)


def mix_loss(losses: AnyArray, weights: AnyArray, eta: float) -> Array:
    """Definition 1's ``g[..., y]`` for ``losses[..., expert, y]`` and ``weights[..., expert]``."""
    return -logsumexp(log_of(jnp.asarray(weights))[..., None] - eta * losses, axis=-2) / eta


def aggregate(
    loss: Loss, weights: AnyArray, advice: AnyArray, outcome_range: tuple[float, float] = UNIT
) -> Array:
    """The forecast, for ``advice[..., expert]`` or ``advice[..., expert, class]``."""
    low, high = outcome_range if loss is square else UNIT
    g = mix_loss(all_losses(loss, (advice - low) / (high - low)), weights, loss.mixability)
    return low + (high - low) * SUBSTITUTIONS[loss](g)


def regret(
    loss: Loss, advice: AnyArray, outcomes: AnyArray, outcome_range: tuple[float, float] = UNIT
) -> Array:
    """After each round, against the best expert so far, for ``advice[round, expert]``."""
    table = loss(outcomes[:, None], advice)
    weights = play(learners.hedge(rate_of(loss, outcome_range)), table).weights
    own = loss(outcomes, aggregate(loss, weights, advice, outcome_range))
    return jnp.cumsum(own[:, None] - table, axis=0).max(axis=1)
