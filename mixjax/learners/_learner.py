"""What a learner is."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, field
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.tree_util import Partial

from mixjax._engine.types import PyTree
from mixjax._errors import InputError


class LearnerTraits(NamedTuple):
    """What a built-in learner declares. Each default is safe for a user's."""

    name: str | None = None
    ignores_shifts: bool = False
    """Whether a number common to a round's losses may be taken off them first."""
    takes_infinity: bool = True
    loss_range: tuple[float, float] | None = None
    log_weights: Callable[[PyTree], Array] | None = None
    """Up to a constant. They still rank the experts that are present when their weights underflow."""
    forget: Callable[[PyTree, Array], PyTree] | None = None
    """Scales the state's sums by a factor."""
    gibbs_rate: float | None = None
    """If its weights are the Gibbs posterior: the rate of that."""


@dataclass(frozen=True, eq=False, repr=False)
class Learner:
    """Three pure, JAX-traceable functions. The state is any pytree whose shapes never change.

    Args:
        init: ``init(prior)`` gives the first state, from one probability per expert.
        weights: ``weights(state)`` gives one probability per expert.
        update: ``update(state, losses)`` gives the next state, from one loss per expert.
    """

    init: Callable[[Array], PyTree]
    weights: Callable[[PyTree], Array]
    update: Callable[[PyTree, Array], PyTree]
    _: KW_ONLY
    _traits: LearnerTraits = field(default_factory=LearnerTraits)

    def __post_init__(self) -> None:
        for name in ("init", "weights", "update"):
            if not callable(getattr(self, name)):
                raise InputError(f"A Learner's {name} is {getattr(self, name)!r}. Give a function.")

    @property
    def __name__(self) -> str:
        return self._traits.name or "learner"

    def __repr__(self) -> str:
        return f"Learner({self._traits.name or '...'})"


def _flatten(learner: Learner) -> tuple[list[Partial], LearnerTraits]:
    """A built-in learner's numbers are leaves, so one compiled program serves every rate."""
    parts = (learner.init, learner.weights, learner.update)
    functions = [part if isinstance(part, Partial) else Partial(part) for part in parts]
    return functions, learner._traits._replace(gibbs_rate=None)


jax.tree_util.register_pytree_node(
    Learner, _flatten, lambda traits, parts: Learner(*parts, _traits=traits)
)


def expected(weights: Array, losses: Array) -> Array:
    """``weights . losses``, where an infinite loss of weight 0 counts for nothing."""
    return jnp.sum(
        weights * jnp.where(losses == jnp.inf, jnp.where(weights > 0, losses, 0), losses)
    )


def log_of(masses: Array) -> Array:
    """The logarithm, with a finite gradient where a mass is 0."""
    return jnp.where(masses == 0, -jnp.inf, jnp.log(jnp.where(masses == 0, 1, masses)))
