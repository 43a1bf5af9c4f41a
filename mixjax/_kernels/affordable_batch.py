"""eta_n of many samples from one ``Product`` at once, as ``adaptive_gibbs`` needs it.

It solves the same equation as ``cells.py``, with the axes arranged for speed under ``vmap``.
"""

from __future__ import annotations

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.custom_batching import custom_vmap

from mixjax._engine import tuning
from mixjax._engine.numerics import TIE_ULPS, argmin, eps, where_or
from mixjax._engine.product_call import ProductCall
from mixjax._engine.types import AnyArray, Array, Float, PyTree
from mixjax._kernels.newton import (
    ValueAndSlope,
    highest_curve,
    newton_from_above,
    psi_terms,
    upper_limits,
)

_FEW_PLACES = 4


def _sum_over_places(x: Float[Array, "place ..."]) -> Float[Array, "..."]:
    return sum(x[1:], x[0]) if len(x) <= _FEW_PLACES else x.sum(axis=0)


def _worst_actions(
    z: Float[Array, "place _ cell *batch"],
    weights: Float[Array, "place 1 cell *batch"],
    eta: Float[Array, "1 1 *batch"],
    shift: Float[Array, "1 1 *batch"],
) -> ValueAndSlope:
    """Each cell's largest mean of ``psi_terms``, and its derivative. ``z`` leaves out the best action."""
    at_best = _sum_over_places(weights)[0] * psi_terms(jnp.zeros_like(shift), eta, shift)[0][0]
    floor = at_best, jnp.zeros_like(at_best)
    if not tuning.on_a_cpu():
        means = ((weights * x).sum(axis=0) for x in psi_terms(z, eta[None], shift[None]))
        return highest_curve(
            *(jnp.concatenate([x[None], xs]) for x, xs in zip(floor, means, strict=True))
        )

    # A CPU runs these loops several times faster than XLA's reductions over short axes.
    def add(sums: ValueAndSlope, place: ValueAndSlope) -> tuple[ValueAndSlope, None]:
        value, slope = psi_terms(place[0], eta, shift, stored=True)
        return (sums[0] + place[1] * value, sums[1] + place[1] * slope), None

    def larger(top: ValueAndSlope, action: ValueAndSlope) -> tuple[ValueAndSlope, None]:
        wins = (action[0] > top[0]) | (action[0] == top[0]) & (action[1] > top[1])
        return (jnp.where(wins, action[0], top[0]), jnp.where(wins, action[1], top[1])), None

    zero = jnp.zeros_like(z[0])
    return lax.scan(larger, floor, lax.scan(add, (zero, zero), (z, weights))[0])[0]


def _excess_of_other_actions(
    table: Float[Array, "place action cell *#batch"], weights: Float[Array, "place 1 cell *#batch"]
) -> Float[Array, "place action-1 cell *#batch"]:
    """The losses of each cell's other actions, less those of its best: the first, at a tie."""
    above = table - table.min(axis=1, keepdims=True)
    risks = _sum_over_places(weights * where_or(weights > 0, above, 0))
    tolerance = 1 + TIE_ULPS * eps(risks)
    if len(risks) == 2:  # far faster than a reduction and a gather
        lead = table[:, 1:] - table[:, :1]
        return jnp.where((risks[0] <= risks[1] * tolerance)[None, None], lead, -lead)
    best = argmin(risks > risks.min(axis=0, keepdims=True) * tolerance)[None, None]
    table = jnp.broadcast_to(table, (len(table), *risks.shape))
    z = table - jnp.take_along_axis(table, best, axis=1)
    is_before = lax.broadcasted_iota(np.int32, z[:, 1:].shape, 1) < best
    return jnp.where(is_before, z[:, :-1], z[:, 1:])


@custom_vmap
def _of_cells(
    tables: list[Array], masses: list[Array], allowance: Float[Array, "*batch"]
) -> Float[Array, "*batch"]:
    """``psi_f - 1`` adds over cells, so the worst predictor takes the worst action in each.

    Tables are ``[place, action, cell, ...]``. The further axes are those of ``allowance``.
    """
    groups = []
    for table, weights in zip(tables, masses, strict=True):
        groups.append((where_or(weights > 0, _excess_of_other_actions(table, weights), 0), weights))

    def curve(eta: Array, shift: Array) -> ValueAndSlope:
        parts = [_worst_actions(z, w, eta[None, None], shift[None, None]) for z, w in groups]
        value, slope = (jnp.concatenate(xs).sum(axis=0) for xs in zip(*parts, strict=True))
        return value, slope

    tops = [upper_limits(z, w, allowance[None, None, None]) for z, w in groups]
    top = jnp.concatenate([x.reshape(-1, *allowance.shape) for x in tops]).min(
        axis=0, initial=np.inf
    )
    return newton_from_above(curve, top, allowance)


@_of_cells.def_vmap
def _with_the_batch_last(
    size: int, batched: list[PyTree], *arguments: PyTree
) -> tuple[Array, bool]:
    """A processor is fast only along the last axis, and a cell's own axes are short."""

    def moved(x: Array, is_batched: bool) -> Array:
        last = jnp.moveaxis(x, 0, -1) if is_batched else x[..., None]
        # Otherwise XLA would only relabel the axes, and leave the memory as it was.
        return lax.optimization_barrier(last.reshape(-1)).reshape(last.shape)

    tables, masses, allowance = jax.tree.map(moved, list(arguments), batched)
    batch = (*allowance.shape[:-1], size)
    masses = [jnp.broadcast_to(x, (*x.shape[:3], *batch)) for x in masses]
    return jnp.moveaxis(_of_cells(tables, masses, jnp.broadcast_to(allowance, batch)), -1, 0), True


def affordable_rate_of_product(
    product: ProductCall, counts: Float[Array, "outcome"], log_size: AnyArray | float
) -> Float[Array, ""]:
    tables = [jnp.moveaxis(table, 0, -1) for table in product.tables()]
    masses = [jnp.asarray(mass).T[:, None] for mass in product.by_cell(counts / counts.sum())]
    return _of_cells(tables, masses, log_size / counts.sum())
