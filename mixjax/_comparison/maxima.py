"""The simulated statistic of Hsu's test: how far the luckiest rival gets ahead of a candidate."""

import functools

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from mixjax._engine.compiling import host_jit

_WORTH_COMPILING = 2**27
_CHUNK_ENTRIES = 2**17
_UNROLL = 8


@functools.partial(host_jit, one_thread=True)
def _compiled(draws: Array, own: Array, inverses: Array) -> Array:
    """Rivals are folded into a running maximum a few at a time, so that it stays in cache.

    Each fold is so short that two threads would take four times as long as one.
    """

    def fold(largest: Array, rivals: tuple[Array, Array]) -> tuple[Array, None]:
        for values, inverse in zip(*rivals, strict=True):
            scores = (values[None] - own) * inverse[:, None]
            largest = jnp.where(scores > largest, scores, largest)
        return largest, None

    runs = tuple(x.reshape(-1, _UNROLL, x.shape[1]) for x in (draws, inverses))
    return lax.scan(fold, jnp.full_like(own, -np.inf), (runs[0], runs[1]))[0]


def largest_scores(draws: np.ndarray, candidates: np.ndarray, inverses: np.ndarray) -> np.ndarray:
    """``max_r (draws[r] - draws[b]) * inverses[b, r]`` as ``[candidate b, draw]``, in float32.

    An inverse of NaN leaves that rival out.
    """
    size, count = draws.shape
    largest = np.full((len(candidates), count), -np.inf, np.float32)
    if len(candidates) * draws.size < _WORTH_COMPILING:
        for row, b, inverse in zip(largest, candidates, inverses, strict=True):
            for rivals in np.array_split(np.arange(size), -(-draws.size // _CHUNK_ENTRIES)):
                scores = (draws[rivals] - draws[b]) * inverse[rivals, None]
                np.fmax(row, np.fmax.reduce(scores, axis=0, initial=-np.inf), out=row)
        return largest
    padding, batch = (
        [(0, -size % _UNROLL), (0, 0)],
        min(len(candidates), max(1, _CHUNK_ENTRIES // count)),
    )
    on_device = jnp.asarray(np.pad(draws, padding))
    for start in range(0, len(candidates), batch):
        part = np.minimum(np.arange(start, start + batch), len(candidates) - 1)
        scales = np.pad(inverses[part].T, padding, constant_values=np.nan)
        largest[part] = _compiled(on_device, draws[candidates[part]], scales)
    return largest
