"""Reductions over outcomes, in the form that XLA fuses on a GPU.

A reduction gives each column to a few threads. With some thousands of columns most of a card would
idle, and XLA would sooner store all the terms than compute them there. So the outcomes are cut into
bands, which are reduced side by side.
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array, lax

from mixjax._engine.tiles import Terms

_PARTIAL_RESULTS = 2**17
"""Bands times columns. An H100 runs twice as many threads at once."""
_SHORTEST_BAND = 64


def reduce_bands(
    reduce: Callable[..., Array], terms: Terms, block: Array, rows: tuple[Array, ...]
) -> tuple[Array, ...]:
    """``reduce(term, axis=0)`` for each term of ``terms(losses, *rows)``."""

    def of_band(losses: Array, *rows: Array) -> tuple[Array, ...]:
        return tuple(reduce(term, axis=0) for term in terms(losses, *(x[:, None] for x in rows)))

    outcomes, columns = block.shape
    count = min(_PARTIAL_RESULTS // columns, outcomes // _SHORTEST_BAND)
    if count <= 1:
        return of_band(block, *rows)
    whole = outcomes - outcomes % count
    bands = (x[:whole].reshape(count, -1, *x.shape[1:]) for x in (block, *rows))
    # Without the barrier XLA merges the two stages again.
    partial = lax.optimization_barrier(jax.vmap(of_band)(*bands))
    if whole < outcomes:
        rest = of_band(*(x[whole:] for x in (block, *rows)))
        partial = tuple(jnp.vstack(pair) for pair in zip(partial, rest, strict=True))
    return tuple(reduce(x, axis=0) for x in partial)
