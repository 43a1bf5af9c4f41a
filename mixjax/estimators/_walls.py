"""Bounds that a prior sets on single parameters, so that a Hamiltonian chain can bounce off them.

Otherwise nearly every long trajectory would leave the class, and be rejected.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from mixjax._engine.numerics import where_or
from mixjax._problems.objective import Objective

_DRAWS, _STARTS = 64, 3
_FAR = 1000
"""In standard deviations of the prior."""
_HALVINGS, _AT_ONCE = 60, 256


class Walls(NamedTuple):
    """Infinite for a parameter that has none."""

    low: Array
    high: Array

    def reflect(self, x: Array) -> Array:
        """As often as it takes to be inside."""
        has_low, has_high = self.low > -np.inf, self.high < np.inf
        low, high = where_or(has_low, self.low, 0), where_or(has_high, self.high, 1)
        width = where_or(has_low & has_high, high - low, 1)
        between = high - abs((x - low) % (2 * width) - width)
        reflected = jnp.select([has_low & has_high, has_low], [between, 2 * low - x], 2 * high - x)
        return jnp.where((x < self.low) | (x > self.high), reflected, x)


def _last_inside(objective: Objective, start: Array, reach: Array) -> Array:
    """For each parameter that moves alone, by at most ``reach``. Infinite if it stays inside."""

    def along(index: Array) -> Array:
        def is_inside(value: Array) -> Array:
            return objective.log_prior(start.at[index].set(value)) > -np.inf

        def halve(_: int, ends: tuple[Array, Array]) -> tuple[Array, Array]:
            middle = (ends[0] + ends[1]) / 2
            inside = is_inside(middle)
            return jnp.where(inside, middle, ends[0]), jnp.where(inside, ends[1], middle)

        far = start[index] + reach[index]
        last = lax.fori_loop(0, _HALVINGS, halve, (start[index], far))[0]
        return jnp.where(is_inside(far), reach[index] * np.inf, last)

    return lax.map(along, jnp.arange(len(start)), batch_size=_AT_ONCE)


def walls_of(objective: Objective) -> Walls:
    """A bound counts only if it is the same from several draws, and no draw lies beyond it."""
    draws = objective.draws(jax.random.key(0), _DRAWS)
    spread = draws.std(axis=0)

    def wall(side: int) -> Array:
        found = lax.map(lambda x: _last_inside(objective, x, side * _FAR * spread), draws[:_STARTS])
        outermost = side * jnp.max(side * found, axis=0)
        is_wall = (jnp.ptp(found, axis=0) <= 1e-5 * spread) & jnp.all(
            side * (draws - outermost[None]) <= 0, axis=0
        )
        return where_or(is_wall, outermost, side * np.inf)

    is_bounded = jnp.any(
        jax.vmap(objective.log_prior)(draws[:2] + _FAR * jnp.stack([-spread, spread])) == -np.inf
    )
    unbounded = Walls(jnp.full_like(spread, -np.inf), jnp.full_like(spread, np.inf))
    return lax.cond(is_bounded, lambda: Walls(wall(-1), wall(1)), lambda: unbounded)
