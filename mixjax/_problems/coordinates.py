"""Coordinates on a class: one flat vector, with as many entries as the class has dimensions.

A search needs *plain* ones, in which the edge of the class can be reached. A sampler needs *unbounded* ones,
in which a posterior that is piled against that edge is smooth. A NumPyro prior brings the second kind with
it. For any other, both come from the constraints that its draws and its density show.
"""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.flatten_util import ravel_pytree

from mixjax._engine.numerics import matmul, where_or
from mixjax._engine.pinning import Moment
from mixjax._engine.tracing import any_key, output_shapes
from mixjax._engine.types import PyTree
from mixjax._errors import InputError
from mixjax._problems.constraints import Constraints, KnownPrior, Ties, Walls, constraints_of
from mixjax._problems.priors import Prior, observe_prior

if TYPE_CHECKING:
    from numpyro.distributions.transforms import Transform

MAX_PARAMETERS = 10_000


class Coordinates(NamedTuple):
    size: int
    dtype: np.dtype
    """Of the parameters."""
    params_at: Callable[[Array], PyTree]
    locate: Callable[[PyTree], Array]
    log_jacobian: Callable[[Array], Array | float] = lambda x: 0.0


class NoCoordinates(InputError):
    """The class is not one that the built-in estimators can move about in."""


def entries_of(like: PyTree, ties: Ties | None = None) -> Coordinates:
    """The free entries of parameters that are shaped as ``like``."""
    flat, unravel = ravel_pytree(jax.tree.map(jnp.zeros_like, like))
    ties = ties or Ties.none(flat.size)

    def locate(theta: PyTree) -> Array:
        entries = ravel_pytree(theta)[0]
        return entries[ties.free] if len(ties.tied) else entries

    return Coordinates(
        len(ties.free), flat.dtype, lambda x: unravel(ties.completed(x).astype(flat.dtype)), locate
    )


def _without_walls(plain: Coordinates, walls: Walls) -> Coordinates:
    """The logarithm of the distance from one wall, or the log odds between two.

    An entry that shares a total has only the room that the earlier ones leave, as in breaking a stick.
    """
    has_low, has_high = np.isfinite(walls.low), np.isfinite(walls.high)
    has_both, has_one = has_low & has_high, has_low ^ has_high
    low, high = np.where(has_low, walls.low, 0), np.where(has_high, walls.high, 0)

    def of_earlier(values: Array) -> Array:
        if walls.crowds is None:
            return jnp.zeros_like(values)
        return matmul(values, walls.crowds.astype(values.dtype))

    def params_at(u: Array) -> PyTree:
        distance = jnp.exp(where_or(has_one, u, 0))
        share = jax.nn.sigmoid(u) * jnp.exp(of_earlier(jax.nn.log_sigmoid(-u)))
        choices = [low + (high - low) * share, low + distance, high - distance]
        return plain.params_at(jnp.select([has_both, has_low, has_high], choices, u))

    def locate(theta: PyTree) -> Array:
        x = plain.locate(theta)
        distances = jnp.stack([x - low, high - of_earlier(x) - x])
        above, below = jnp.log(jnp.maximum(distances, np.finfo(plain.dtype).tiny))
        return jnp.select([has_both, has_low, has_high], [above - below, above, below], x)

    def log_jacobian(u: Array) -> Array:
        left = jax.nn.log_sigmoid(-u)
        between = jax.nn.log_sigmoid(u) + left + of_earlier(left)
        return jnp.select([has_both, has_one], [between, u], 0).sum()

    return Coordinates(plain.size, plain.dtype, params_at, locate, log_jacobian)


def _bijection(prior: Prior) -> "Transform | None":
    """NumPyro's own, from real numbers onto the prior's support."""
    support = getattr(prior, "support", None)
    if not type(support).__module__.startswith("numpyro."):
        return None
    from numpyro.distributions.transforms import biject_to

    try:
        return biject_to(support)
    except NotImplementedError:
        return None


def _through(bijection: "Transform", like: jax.ShapeDtypeStruct) -> Coordinates:
    shape = bijection.inverse_shape(like.shape)

    def params_at(u: Array) -> Array:
        return bijection(u.reshape(shape)).astype(like.dtype)

    def locate(theta: Array) -> Array:
        farthest = -np.log(np.finfo(like.dtype).tiny)  # a draw may round onto the edge
        u = jnp.ravel(bijection.inv(theta))
        return jnp.nan_to_num(u, nan=0, posinf=farthest, neginf=-farthest)

    def log_jacobian(u: Array) -> Array:
        return jnp.sum(bijection.log_abs_det_jacobian(u.reshape(shape), params_at(u)))

    return Coordinates(math.prod(shape), np.dtype(like.dtype), params_at, locate, log_jacobian)


def _checked_entries(like: PyTree) -> int:
    leaves = jax.tree.leaves(like)
    if not all(jnp.issubdtype(x.dtype, jnp.floating) for x in leaves):
        raise NoCoordinates(
            "The prior draws integers, but this needs real parameters. Make a finite problem of it "
            "with SampledProblem.listed."
        )
    if not 0 < (entries := sum(x.size for x in leaves)) <= MAX_PARAMETERS:
        raise NoCoordinates(
            f"The class has {entries:,} parameters, and the built-in estimators take 1 to "
            f"{MAX_PARAMETERS:,}. Write an estimator of your own, and give the problem its best."
        )
    return entries


def _constraints(prior: Prior, entries: int, with_walls: bool) -> Constraints:
    """A prior that an estimator makes from its sample has no draws until the program runs."""
    observed = observe_prior(prior, Moment())
    if observed.reads_tracers:
        return Constraints(Ties.none(entries))
    return constraints_of(KnownPrior(prior, observed.key), with_walls)


def coordinates_of(prior: Prior, *, unbounded: bool = False) -> Coordinates:
    like = output_shapes(prior.sample, any_key())
    entries, bijection = _checked_entries(like), _bijection(prior)
    if bijection is not None:
        own = _through(bijection, like)
        if unbounded:
            return own
        is_tied = own.size < entries
        plain = entries_of(like, _constraints(prior, entries, False).ties if is_tied else None)
        return plain if plain.size == own.size else own  # they differ on a curved surface
    found = _constraints(prior, entries, True)
    if found.is_curved or not len(found.ties.free):
        raise NoCoordinates(
            "The prior has its mass on single points or on a curved surface, such as a sphere, so a search "
            "or a sampler cannot move on it. Put a prior on free parameters, and map them onto the class "
            "inside the loss; or make a finite problem with SampledProblem.listed."
        )
    plain = entries_of(like, found.ties)
    return _without_walls(plain, found.walls) if unbounded and found.walls else plain
