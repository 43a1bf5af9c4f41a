"""The learning rate that a sample can afford: ``eta_n = sup {eta: ln psi_f(eta) <= ln|F| / n}``.

Unlike eta* it is positive at a tie. ``ln max_f psi_f`` is convex in eta, so Newton's method falls
to the root from any point above it.
"""

import math
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.custom_batching import custom_vmap

from mixjax._engine import tuning
from mixjax._engine.backend import library, loop
from mixjax._engine.call import enter
from mixjax._engine.compiling import kernel
from mixjax._engine.exponential import LOG2_E, exp2m1
from mixjax._engine.inputs import Losses
from mixjax._engine.numerics import argmin, eps, fill
from mixjax._engine.product_call import Cells, cells_of
from mixjax._engine.sources import Source
from mixjax._engine.types import AnyArray, Numbers, PyTree
from mixjax._kernels.excess import excess
from mixjax._kernels.posterior import shifted_totals

_MAX_STEPS = 200
_LARGEST_LOG_PSI = 10
_FEW_PLACES = 4

Pair = tuple[Array, Array]


def _terms(z: Array, eta: Array, shift: Array, stored: bool = False) -> Pair:
    """Their means are ``psi exp(-shift) - 1`` and its derivative.

    Unless the exponentials are ``stored``, XLA computes them again for each of the two.
    """
    value = exp2m1(-(eta * z + shift) * LOG2_E)
    value = lax.optimization_barrier(value) if stored else value
    return value, -fill(z < np.inf, z, 0) * (value + 1)


def _ceiling(z: Array, weights: Array, allowance: Array) -> Array:
    """The eta at which each outcome alone uses up the whole allowance."""
    return fill(z < 0, (allowance - library(weights).log(weights)) / -z, np.inf)


def _at_the_top(value: Array, slope: Array) -> Pair:
    """Both, for the predictor on the first axis that has the largest value."""
    top = value.max(axis=0)
    return top, fill(value == top[None], slope, -np.inf).max(axis=0)


def _descend(curve: Callable[[Array, Array], Pair], top: Array, allowance: Array) -> Array:
    xp = library(top)
    shift = xp.maximum(allowance - _LARGEST_LOG_PSI, 0)  # a huge class would overflow psi

    def step(carry: tuple[Array, Array, int]) -> tuple[Array, Array, int]:
        eta, moving, count = carry
        value, slope = curve(eta, shift)
        move = (xp.log1p(value) + (shift - allowance)) * (1 + value) / slope
        return eta - fill(moving, move, 0), moving & (move > math.sqrt(eps(eta)) * eta), count + 1

    start = (top, top < np.inf, 0)
    eta, moving, _ = loop(xp, lambda c: c[1].any() & (c[2] < _MAX_STEPS), step, start)
    return fill(~moving, eta, np.nan)


@kernel
def _of_matrix(source: Source, counts: Array, log_size: Array | None) -> Pair:
    weights, (totals, lowest) = counts / counts.sum(), shifted_totals(source, counts)
    base = source.column(argmin(totals))
    allowance = (math.log(source.shape[1]) if log_size is None else log_size) / counts.sum()

    def ceiling(block: Array) -> Array:
        top = _ceiling(excess(block, base, weights), weights[:, None], allowance).min()
        return source.xp.full(block.shape[1], top)

    def curve(eta: Array, shift: Array) -> Pair:
        def terms(block: Array, base: Array, w: Array) -> Pair:
            return _terms(excess(block, base, w), eta, shift)

        return _at_the_top(*source.column_sums(terms, weights, base, weights))

    # Any one rival's root lies above eta_n. The runner-up's is near, which saves most of the passes.
    runner_up = argmin(fill(totals > totals.min(), totals, np.inf))
    z = excess(source.column(runner_up), base, weights)

    def own_curve(eta: Array, shift: Array) -> Pair:
        value, slope = _terms(z, eta, shift)
        return (weights * value).sum(), (weights * slope).sum()

    near = _descend(own_curve, _ceiling(z, weights, allowance).min(), allowance)
    start = source.xp.fmin(near, source.map_blocks(ceiling).min())  # below it, no term overflows
    valid = (lowest > -np.inf).all() & (totals.min() < np.inf)
    return fill(valid, _descend(curve, start, allowance), np.nan), valid


def _over_places(x: Array) -> Array:
    return sum(x[1:], x[0]) if len(x) <= _FEW_PLACES else x.sum(axis=0)


def _worst_actions(z: Array, weights: Array, eta: Array, shift: Array) -> Pair:
    """Each cell's largest mean of ``_terms``, and its derivative. ``z`` leaves out the best action."""
    own = _over_places(weights)[0] * _terms(jnp.zeros_like(shift), eta, shift)[0][0]
    floor = own, jnp.zeros_like(own)
    if not tuning.on_a_cpu():
        means = ((weights * x).sum(axis=0) for x in _terms(z, eta[None], shift[None]))
        return _at_the_top(
            *(jnp.concatenate([x[None], xs]) for x, xs in zip(floor, means, strict=True))
        )

    # A CPU runs these loops several times faster than XLA's reductions over short axes.
    def add(sums: Pair, place: Pair) -> tuple[Pair, None]:
        value, slope = _terms(place[0], eta, shift, stored=True)
        return (sums[0] + place[1] * value, sums[1] + place[1] * slope), None

    def larger(top: Pair, action: Pair) -> tuple[Pair, None]:
        wins = (action[0] > top[0]) | (action[0] == top[0]) & (action[1] > top[1])
        return (jnp.where(wins, action[0], top[0]), jnp.where(wins, action[1], top[1])), None

    zero = jnp.zeros_like(z[0])
    return lax.scan(larger, floor, lax.scan(add, (zero, zero), (z, weights))[0])[0]


def _behind_the_best(table: Array, weights: Array) -> Array:
    """The losses of each cell's other actions, less those of its best."""
    above = table - table.min(axis=1, keepdims=True)
    risks = _over_places(weights * fill(weights > 0, above, 0))
    if len(risks) == 2:  # far faster than a reduction and a gather
        lead = table[:, 1:] - table[:, :1]
        return jnp.where((risks[0] <= risks[1])[None, None], lead, -lead)
    best, table = argmin(risks)[None, None], jnp.broadcast_to(table, (len(table), *risks.shape))
    z = table - jnp.take_along_axis(table, best, axis=1)
    is_before = lax.broadcasted_iota(np.int32, z[:, 1:].shape, 1) < best
    return jnp.where(is_before, z[:, :-1], z[:, 1:])


@custom_vmap
def _of_cells(tables: list[Array], masses: list[Array], allowance: Array) -> Array:
    """``psi_f - 1`` adds over cells, so the worst predictor takes the worst action in each.

    Tables are ``[place, action, cell, ...]``. The further axes are those of ``allowance``.
    """
    groups = []
    for table, weights in zip(tables, masses, strict=True):
        groups.append((fill(weights > 0, _behind_the_best(table, weights), 0), weights))

    def curve(eta: Array, shift: Array) -> Pair:
        parts = [_worst_actions(z, w, eta[None, None], shift[None, None]) for z, w in groups]
        value, slope = (jnp.concatenate(xs).sum(axis=0) for xs in zip(*parts, strict=True))
        return value, slope

    tops = [_ceiling(z, w, allowance[None, None, None]) for z, w in groups]
    top = jnp.concatenate([x.reshape(-1, *allowance.shape) for x in tops]).min(
        axis=0, initial=np.inf
    )
    return _descend(curve, top, allowance)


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


def _of_product(cells: Cells, counts: Array, log_size: AnyArray | None) -> Array:
    count, actions = cells.product._choices
    tables = [jnp.moveaxis(table, 0, -1) for table in cells.tables()]
    masses = [jnp.asarray(mass).T[:, None] for mass in cells.gathered(counts / counts.sum())]
    return _of_cells(
        tables, masses, (count * math.log(actions) if log_size is None else log_size) / counts.sum()
    )


def affordable_rate(
    losses: Losses, counts: Numbers | None, log_size: AnyArray | None = None
) -> Array:
    """eta_n of a sample's empirical distribution; inf if no rival ever beats its best predictor.

    ``log_size`` is ln|F| where ``losses`` has more or fewer predictors than the class.
    """
    with enter(losses, counts, products=True) as call:
        seen = call.masses("counts", counts, normalise=False)
        if cells := cells_of(call):
            return call.deliver(_of_product(cells, jnp.asarray(seen), log_size))
        return call.run(_of_matrix, seen, log_size=log_size)
