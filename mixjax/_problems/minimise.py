"""Minimising an empirical risk, with or without a gradient."""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from mixjax._engine.backend import compute_if
from mixjax._engine.numerics import argmin, eps, matmul, where_or
from mixjax._engine.types import PyTree
from mixjax._problems.objective import Objective
from mixjax._problems.sample import Smoothness

_MAX_DESCENT_STEPS = 300


class Minimum(NamedTuple):
    x: Array
    converged: Array
    """Whether it passed its method's test. No test can show that a minimum is global."""
    steps: Array


def _descend(objective: Objective, start: Array, spread: Array) -> Minimum:
    """L-BFGS, and then Newton's step as the test.

    A small gradient proves nothing: on separable data it vanishes on the way to infinity.
    """
    import optax

    solver, value_and_grad = optax.lbfgs(), optax.value_and_grad_from_state(objective.risk)

    def step(carry: tuple) -> tuple:
        x, state, count, first, _ = carry
        value, grad = value_and_grad(x, state=state)
        updates, state = solver.update(
            grad, state, x, value=value, grad=grad, value_fn=objective.risk
        )
        first = jnp.where(count == 0, jnp.linalg.norm(grad), first)
        falling = optax.tree.get(state, "value") < value
        steep = jnp.linalg.norm(optax.tree.get(state, "grad")) > eps(x) ** 0.75 * first
        return jnp.where(falling, x + updates, x), state, count + 1, first, falling & steep

    begin = (start, solver.init(start), jnp.int32(0), jnp.zeros((), start.dtype), jnp.array(True))
    x, _, count, first, _ = lax.while_loop(
        lambda c: c[4] & (c[2] < _MAX_DESCENT_STEPS), step, begin
    )
    grad, hessian = jax.grad(objective.risk)(x), jax.hessian(objective.risk)(x)
    curvatures, axes = jnp.linalg.eigh(hessian)
    noise = math.sqrt(eps(x)) * jnp.abs(curvatures).max()
    newton = matmul(
        axes, matmul(grad, axes) / jnp.maximum(curvatures, noise + jnp.finfo(x.dtype).tiny)
    )
    arrived = jnp.all(jnp.abs(newton) <= eps(x) ** 0.25 * (jnp.abs(x) + spread))
    return Minimum(x, arrived & (curvatures[0] >= -noise) & (first > 0), count)


def _variation(values: Array) -> Array:
    """The range of the finite risks."""
    return where_or(values < np.inf, values, -np.inf).max() - values.min()


def _tolerance(values: Array) -> Array:
    """A difference in risk that is nothing beside those among these draws of the prior."""
    typical = jnp.sort(values)[len(values) // 4] - values.min()
    return math.sqrt(eps(values)) * jnp.minimum(_variation(values), typical)


def _evolve(objective: Objective, members: Array, key: Array) -> Minimum:
    """Differential evolution (Storn and Price, 1997), until all members have one risk."""
    risks = jax.vmap(objective.risk_in_class)
    count, values = len(members), risks(members)
    variation, tolerance = _variation(values), _tolerance(values)

    def agreed(values: Array) -> Array:
        return jnp.sort(values)[3 * count // 4] - values.min() <= tolerance

    def generation(carry: tuple) -> tuple:
        members, values, age = carry
        chance = jax.random.uniform(
            jax.random.fold_in(key, age), (4 + objective.size, count), members.dtype
        )
        base, plus, minus = members[(chance[:3] * count).astype(np.int32)]
        stride = 0.3 + 0.7 * chance[3, :, None]
        trials = jnp.where(chance[4:].T < 0.9, base + stride * (plus - minus), members)
        found = risks(trials)
        better = found <= values  # equal ones move too, which crosses a plateau
        return (
            jnp.where(better[:, None], trials, members),
            jnp.where(better, found, values),
            age + 1,
        )

    def unfinished(carry: tuple) -> Array:
        # The first generations always run, since a plateau agrees with itself.
        return (carry[2] < 20) | ~agreed(carry[1]) & (carry[2] < 300 * objective.size)

    members, ends, age = lax.while_loop(unfinished, generation, (members, values, jnp.int32(0)))
    learnt = (variation > 0) | (ends.min() < values.min())
    return Minimum(members[argmin(ends)], agreed(ends) & learnt, age)


def _from_lowest(
    objective: Objective, starts: Array, values: Array, key: Array, smoothness: Smoothness
) -> Minimum:
    if smoothness == "discontinuous":
        return _evolve(objective, starts, key)
    found = _descend(objective, starts[argmin(values)], starts.std(axis=0))
    inside = objective.risk_in_class(found.x) <= values.min()
    # At a kink, on a plateau or at the edge of the class, the gradient cannot finish the job.
    stuck = ~inside | jnp.all(found.x == starts[argmin(values)]) | (smoothness == "kinked")
    members = starts.at[0].set(jnp.where(inside, found.x, starts[0]))
    return compute_if(stuck, lambda: _evolve(objective, members, key), otherwise=found)


def minimise(
    objective: Objective, key: Array, smoothness: Smoothness, rival: PyTree = None
) -> Minimum:
    """The minimiser, from draws of the prior. If the risk is NaN at one of them, it is that draw.

    Where the parameters ``rival`` turn out to be lower, the search has missed, and goes on from there. They
    are no start before that, since they would then decide among equal minima.
    """
    start_key, search_key = jax.random.split(key)
    starts = objective.draws(start_key, max(64, 8 * objective.size))
    if rival is not None:
        starts = jnp.vstack([starts, objective.locate(rival)])
    values = jax.vmap(objective.risk_in_class)(starts)
    is_drawn = np.arange(len(starts)) < len(starts) - (rival is not None)
    is_nan = jnp.isnan(values) & is_drawn

    def search(last: tuple[Minimum, Array, Array]) -> tuple[Minimum, Array, Array]:
        is_retry = last[1]
        chosen = jnp.where(is_drawn | is_retry, np.arange(len(starts)), 0)
        found = _from_lowest(objective, starts[chosen], values[chosen], search_key, smoothness)
        has_missed = values[-1] < objective.risk(found.x) - _tolerance(values[:-1])
        return found, jnp.array(True), has_missed & ~is_retry

    nothing = Minimum(starts[argmin(~is_nan)], jnp.array(False), jnp.int32(0))
    return lax.while_loop(lambda last: last[2], search, (nothing, jnp.array(False), ~is_nan.any()))[
        0
    ]
