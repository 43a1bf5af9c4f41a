"""The curves ``psi_f(eta) = E exp(-eta Z_f)``."""

import functools
import math

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from mixjax._engine.backend import detached, each, in_any_member, library, when
from mixjax._engine.call import enter
from mixjax._engine.compiling import kernel
from mixjax._engine.exponential import LOG2_E, exp2_less
from mixjax._engine.inputs import Losses
from mixjax._engine.numerics import argmin, fill, without_overflow
from mixjax._engine.product_call import cells_of
from mixjax._engine.sources import Source, held
from mixjax._engine.tuning import Tuning
from mixjax._engine.types import Numbers
from mixjax._kernels.excess import differentiable_excess, locate

_NEAR = 0.5


def _plain(block: Array, base: Array, weights: Array, etas: Array) -> Array:
    """``[eta, column]``: log1p of a sum of expm1 near psi = 1, and a shifted sum elsewhere."""
    xp, w = library(block), weights[:, None]
    z = differentiable_excess(block, base[:, None], w)
    finite = xp.isfinite(z)
    lost = fill(~finite, w, 0).sum(axis=0)
    z = fill(finite, z, 0)
    lowest = detached(fill(finite & (w > 0), z, np.inf).min(axis=0))
    lowest = fill(lowest < np.inf, lowest, 0)
    above = fill(finite, z - lowest[None], 0)

    reach = abs(z).max() if xp is np and finite.all() else np.inf

    def at(eta: Array) -> Array:
        if xp is np and eta * reach < _NEAR:
            return xp.log1p((w * xp.expm1(-eta * z)).sum(axis=0))
        terms = fill(finite, xp.exp(without_overflow(-eta * above)), 0)
        shifted = (w * terms).sum(axis=0)
        far = fill(shifted > 0, xp.log(fill(shifted > 0, shifted, 1)) - eta * lowest, -np.inf)
        near = abs(far) < _NEAR
        terms = xp.expm1(without_overflow(-fill(near, eta, 0)[None] * z))
        close = (w * terms).sum(axis=0) - fill(near & (eta > 0), lost, 0)
        # At eta = 0 an infinite loss counts like any other, so psi is 1.
        return fill((eta != 0) | (lost == 0), xp.where(near, xp.log1p(close), far), 0)

    return each(xp, at, etas)


@functools.partial(jax.custom_jvp, nondiff_argnums=(0,))
def _fast(tuning: Tuning, block: Array, base: Array, weights: Array, etas: Array) -> Array:
    """``_plain`` with one exponential per cell. Two moments foretell which sum a column needs."""
    # A weightless outcome stands in for the heaviest one, so that it moves no extreme.
    heaviest = argmin(-weights)
    stand_in = block[heaviest] - base[heaviest]
    z = jnp.where(weights[:, None] > 0, block - base[:, None], stand_in[None])
    table, top = held(z, tuning), etas.max()
    size, square = table.column_sums(
        lambda z: (fill(z < np.inf, abs(z), 0), fill(z < np.inf, z * z, 0)), weights
    )
    # By Paley and Zygmund's inequality, many terms are then far from 1, and expm1 gains nothing.
    is_spread = (16 * size * size >= square) & (square < np.inf) & (square > 0)
    # The 8-norm bounds every exponent, for less than a maximum costs.
    (powers,) = table.column_sums(lambda z: ((z * top) ** 8,), jnp.ones_like(weights))
    reach = fill(powers < np.inf, powers, np.inf).max() ** 0.125
    room = math.log(np.finfo(z.dtype).max) / 2
    lowest = when(reach >= room, lambda: z.min(axis=0), jnp.zeros_like(size))
    lowest = fill(lowest < np.inf, lowest, 0)

    def at(eta: Array) -> Array:
        rate = jnp.maximum(eta * -LOG2_E, np.finfo(z.dtype).min)
        is_wild = in_any_member(~(eta / top * reach < room))  # so a term could leave the floats

        def attempt(state: tuple) -> tuple:
            _, near, _, count = state
            shift, less = fill(is_wild & ~near, lowest, 0), near.astype(z.dtype)[None]

            def guarded(z: Array) -> tuple[Array]:
                return (exp2_less((z - shift[None]) * rate, less, in_range=False),)

            def bare(z: Array) -> tuple[Array]:
                return (exp2_less(z * rate, less, in_range=True),)

            (total,) = lax.cond(
                is_wild,
                lambda: table.column_sums(guarded, weights),
                lambda: table.column_sums(bare, weights),
            )
            value = jnp.where(near, jnp.log1p(total), jnp.log(total) - eta * shift)
            needs_expm1 = (abs(value) < _NEAR) & ~(is_spread & (eta * size > 2))
            wrong = jnp.where(near, ~(value > -3), needs_expm1) & (eta > 0)
            return value, near ^ wrong, wrong.any() & (count == 0), count + 1

        start = (lowest, (eta * size <= 2) & (-eta * lowest < room), np.True_, 0)
        return fill(eta != 0, lax.while_loop(lambda state: state[2], attempt, start)[0], 0)

    return lax.map(at, etas)


_fast.defjvp(lambda tuning, primals, tangents: jax.jvp(_plain, primals, tangents))


@kernel
def log_psi_kernel(
    source: Source, weights: Array, eta: Array, reference: Array | None = None
) -> tuple[Array, Array]:
    """``log_psi`` on checked input, with its validity."""
    best, valid = locate(source, weights, reference)
    base, etas = source.column(best), eta.reshape(-1)
    if not len(etas):
        return source.xp.zeros((*eta.shape, source.shape[1]), source.dtype), valid
    curves = _plain if source.xp is np else functools.partial(_fast, source.tuning)
    values = source.map_blocks(lambda block: curves(block, base, weights, etas))
    values = fill(valid & (etas >= 0)[:, None], values, np.nan)
    return values.reshape(*eta.shape, source.shape[1]), valid


def log_psi(
    losses: Losses,
    eta: Numbers,
    *,
    weights: Numbers | None = None,
    reference: Numbers | None = None,
) -> Array:
    """``ln E exp(-eta Z_f)``, accurate near 0 and free of overflow. Arguments as for ``psi``."""
    with enter(losses, eta, weights, reference, products=True) as call:
        masses, etas = call.weights(weights), call.number("eta", eta, scalar=False)
        if cells := cells_of(call):
            own = {"reference": cells.reference(reference)}
            per_cell = cells.run(log_psi_kernel, masses, own, with_the_rest=True, eta=etas)
            return call.deliver(cells.xp.moveaxis(per_cell, 0, -2))
        return call.run(log_psi_kernel, masses, eta=etas, reference=call.reference(reference))


def psi(
    losses: Losses,
    eta: Numbers,
    *,
    weights: Numbers | None = None,
    reference: Numbers | None = None,
) -> Array:
    """``E exp(-eta Z_f)`` for every predictor f, where ``Z_f`` is its loss minus that of f*.

    The problem is eta-stochastically mixable when no value exceeds 1 (Definition 2). An infinite
    loss adds nothing for ``eta > 0``, and ``psi(0)`` is 1.

    Args:
        losses: a matrix ``[outcome, predictor]``, a ``Grid``, a ``Problem`` or a read table.
        eta: a finite non-negative number, or an array of them.
        weights: one per outcome, normalised here. Uniform by default.
        reference: a column with finite risk to use in place of f*.

    Returns:
        An array of shape ``eta.shape + (predictors,)``. Bad input under a trace gives NaN.

    Example:
        >>> import mixjax
        >>> mixjax.psi([[0, 1], [1, 0]], [0.5, 2.0], weights=[3, 1]).round(3).tolist()
        [[1.0, 0.867], [1.0, 1.949]]
    """
    logs = log_psi(losses, eta, weights=weights, reference=reference)
    with np.errstate(over="ignore"):
        return (np if isinstance(logs, np.ndarray) else jnp).exp(logs)
