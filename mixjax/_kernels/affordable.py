"""The learning rate that a sample can afford: ``eta_n = sup {eta: ln psi_f(eta) <= ln|F| / n}``.

Unlike eta* it is positive at a tie. ``ln max_f psi_f`` is convex in eta, so Newton's method falls
to the root from any point above it.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.custom_batching import custom_vmap

from mixjax._engine import tuning
from mixjax._engine.backend import array_namespace, while_loop
from mixjax._engine.call import prepare_call
from mixjax._engine.compiling import kernel
from mixjax._engine.exponential import LOG2_E, exp2m1
from mixjax._engine.inputs import Losses
from mixjax._engine.numerics import TIE_ULPS, argmin, eps, where_or
from mixjax._engine.product_call import ProductCall, product_call
from mixjax._engine.sources import Source
from mixjax._engine.types import AnyArray, Array, Bool, Float, Int, Numbers, PyTree
from mixjax._kernels.excess import excess
from mixjax._kernels.posterior import empirical_best, shifted_totals

_MAX_STEPS = 200
_LARGEST_LOG_PSI = 10
_FEW_PLACES = 4

ValueAndSlope = tuple[Array, Array]


def _terms(
    z: Float[Array, "..."],
    eta: Float[Array, "..."],
    shift: Float[Array, "..."],
    stored: bool = False,
) -> ValueAndSlope:
    """Their means are ``psi exp(-shift) - 1`` and its derivative.

    Unless the exponentials are ``stored``, XLA computes them again for each of the two.
    """
    value = exp2m1(-(eta * z + shift) * LOG2_E)
    value = lax.optimization_barrier(value) if stored else value
    return value, -where_or(z < np.inf, z, 0) * (value + 1)


def _upper_limit(
    z: Float[Array, "..."], weights: Float[Array, "..."], allowance: Float[Array, "..."] | float
) -> Float[Array, "..."]:
    """The eta at which each outcome alone uses up the whole allowance."""
    return where_or(z < 0, (allowance - array_namespace(weights).log(weights)) / -z, np.inf)


def _highest_curve(
    value: Float[Array, "predictor ..."], slope: Float[Array, "predictor ..."]
) -> ValueAndSlope:
    """Both, for the predictor on the first axis that has the largest value."""
    top = value.max(axis=0)
    return top, where_or(value == top[None], slope, -np.inf).max(axis=0)


class _Descent(NamedTuple):
    eta: Float[Array, "*batch"]
    moving: Bool[Array, "*batch"]
    steps: Int[Array, ""] | int


def _newton_from_above(
    curve: Callable[[Array, Array], ValueAndSlope],
    start: Float[Array, "*batch"],
    allowance: Float[Array, "*batch"],
) -> Float[Array, "*batch"]:
    """Where ln psi falls to ``allowance``, or NaN. ``curve(eta, shift)`` gives the means of ``_terms``."""
    xp = array_namespace(start)
    shift = xp.maximum(allowance - _LARGEST_LOG_PSI, 0)  # a huge class would overflow psi

    def step(last: _Descent) -> _Descent:
        value, slope = curve(last.eta, shift)
        move = (xp.log1p(value) + (shift - allowance)) * (1 + value) / slope
        # The error after a step is about its square.
        moving = last.moving & (move > math.sqrt(eps(start)) * last.eta)
        return _Descent(last.eta - where_or(last.moving, move, 0), moving, last.steps + 1)

    def is_unfinished(last: _Descent) -> Bool[Array, ""]:
        return last.moving.any() & (last.steps < _MAX_STEPS)

    last = while_loop(xp, is_unfinished, step, _Descent(start, start < np.inf, 0))
    return where_or(~last.moving, last.eta, np.nan)


@kernel
def _affordable_kernel(
    source: Source, counts: Float[Array, "outcome"], log_size: Float[Array, ""] | None
) -> tuple[Float[Array, ""], Bool[Array, ""]]:
    weights, (totals, lowest) = counts / counts.sum(), shifted_totals(source, counts)
    best_losses = source.column(empirical_best(source, counts, totals, lowest))
    allowance = (math.log(source.shape[1]) if log_size is None else log_size) / counts.sum()

    def upper_limit(block: Float[Array, "outcome column"]) -> Float[Array, "column"]:
        z = excess(block, best_losses, weights)
        return source.xp.full(block.shape[1], _upper_limit(z, weights[:, None], allowance).min())

    def curve(eta: Float[Array, ""], shift: Float[Array, ""]) -> ValueAndSlope:
        def terms(
            losses: Float[Array, "*tile"],
            best_losses: Float[Array, "*#tile"],
            w: Float[Array, "*#tile"],
        ) -> ValueAndSlope:
            return _terms(excess(losses, best_losses, w), eta, shift)

        return _highest_curve(*source.column_sums(terms, weights, best_losses, weights))

    # Any one rival's root lies above eta_n. The runner-up's is near, which saves most of the passes.
    runner_up = argmin(where_or(totals > totals.min(), totals, np.inf))
    z = excess(source.column(runner_up), best_losses, weights)

    def runner_up_curve(eta: Float[Array, ""], shift: Float[Array, ""]) -> ValueAndSlope:
        value, slope = _terms(z, eta, shift)
        return (weights * value).sum(), (weights * slope).sum()

    near = _newton_from_above(runner_up_curve, _upper_limit(z, weights, allowance).min(), allowance)
    start = source.xp.fmin(
        near, source.map_blocks(upper_limit).min()
    )  # below it, nothing overflows
    valid = (lowest > -np.inf).all() & (totals.min() < np.inf)
    return where_or(valid, _newton_from_above(curve, start, allowance), np.nan), valid


def _sum_over_places(x: Float[Array, "place ..."]) -> Float[Array, "..."]:
    return sum(x[1:], x[0]) if len(x) <= _FEW_PLACES else x.sum(axis=0)


def _worst_actions(
    z: Float[Array, "place _ cell *batch"],
    weights: Float[Array, "place 1 cell *batch"],
    eta: Float[Array, "1 1 *batch"],
    shift: Float[Array, "1 1 *batch"],
) -> ValueAndSlope:
    """Each cell's largest mean of ``_terms``, and its derivative. ``z`` leaves out the best action."""
    at_best = _sum_over_places(weights)[0] * _terms(jnp.zeros_like(shift), eta, shift)[0][0]
    floor = at_best, jnp.zeros_like(at_best)
    if not tuning.on_a_cpu():
        means = ((weights * x).sum(axis=0) for x in _terms(z, eta[None], shift[None]))
        return _highest_curve(
            *(jnp.concatenate([x[None], xs]) for x, xs in zip(floor, means, strict=True))
        )

    # A CPU runs these loops several times faster than XLA's reductions over short axes.
    def add(sums: ValueAndSlope, place: ValueAndSlope) -> tuple[ValueAndSlope, None]:
        value, slope = _terms(place[0], eta, shift, stored=True)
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

    tops = [_upper_limit(z, w, allowance[None, None, None]) for z, w in groups]
    top = jnp.concatenate([x.reshape(-1, *allowance.shape) for x in tops]).min(
        axis=0, initial=np.inf
    )
    return _newton_from_above(curve, top, allowance)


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


def _of_product(
    product: ProductCall, counts: Float[Array, "outcome"], log_size: AnyArray | None
) -> Float[Array, ""]:
    count, actions = product.product._choices
    tables = [jnp.moveaxis(table, 0, -1) for table in product.tables()]
    masses = [jnp.asarray(mass).T[:, None] for mass in product.by_cell(counts / counts.sum())]
    return _of_cells(
        tables, masses, (count * math.log(actions) if log_size is None else log_size) / counts.sum()
    )


def affordable_rate(
    losses: Losses, counts: Numbers | None, log_size: AnyArray | None = None
) -> Array:
    """eta_n of a sample's empirical distribution; inf if no rival ever beats its best predictor.

    ``log_size`` is ln|F| where ``losses`` has more or fewer predictors than the class.
    """
    with prepare_call(losses, counts, products=True) as call:
        seen = call.masses("counts", counts, normalise=False)
        if product := product_call(call):
            return call.to_user(_of_product(product, jnp.asarray(seen), log_size))
        return call.run(_affordable_kernel, seen, log_size=log_size)
