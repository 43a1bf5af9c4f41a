"""Weighted sums over outcomes, in the form that XLA runs fastest on a CPU.

Its reductions first copy their input. Adding tiles of outcomes into an accumulator is a single
elementwise loop instead, which reads the matrix once and stays in cache.
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

Terms = Callable[..., tuple[Array, ...]]

UNROLL = 4
"""Tiles added per step."""


def sum_tiles(
    read: Callable[[Array | int, int], Array],
    count: int,
    terms: Terms,
    rows: tuple[Array, ...],
    axis: int,
) -> tuple[Array, ...]:
    """Sum ``rows[0] * term`` over outcomes, for each term of ``terms(losses, *rows[1:])``.

    ``read(start, size)`` gives the losses of adjacent outcomes, which run along ``axis``. A tile
    holds ``count`` of them.
    """

    def weighted(start: Array | int, size: int) -> tuple[Array, ...]:
        w, *parts = (
            jnp.expand_dims(lax.dynamic_slice_in_dim(x, start, size), 1 - axis) for x in rows
        )
        return tuple(w * value for value in terms(read(start, size), *parts))

    def add(totals: tuple[Array, ...], start: Array) -> tuple[tuple[Array, ...], None]:
        tiles = [weighted(start + k * count, count) for k in range(UNROLL)]
        return jax.tree.map(lambda total, *xs: total + sum(xs[1:], xs[0]), totals, *tiles), None

    outcomes, stride = len(rows[0]), UNROLL * count
    whole = outcomes - outcomes % stride
    zeros = tuple(jnp.zeros_like(x) for x in weighted(0, count))
    totals, _ = lax.scan(add, zeros, jnp.arange(0, whole, stride, dtype=np.int32))
    sums = tuple(total.sum(axis) for total in totals)
    if whole == outcomes:
        return sums
    rest = weighted(whole, outcomes - whole)
    return tuple(total + x.sum(axis) for total, x in zip(sums, rest, strict=True))
