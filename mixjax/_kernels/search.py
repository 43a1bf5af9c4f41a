"""The smallest eta_f of a matrix, in about one pass.

Only the smallest root matters, and a predictor that passes at some eta passes at every smaller one
(Proposition 1). So: solve a small pilot of columns, screen the whole matrix once at the pilot's
eta, and then visit only the columns that failed, lowering eta as their roots are found.
"""

from dataclasses import dataclass
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from mixjax._engine.backend import loop, when
from mixjax._engine.exponential import LOG2_E, rough_exp2m1
from mixjax._engine.numerics import TIE_ULPS, argmin, eps, fill
from mixjax._engine.sources import Source
from mixjax._kernels.excess import column_mean, excess
from mixjax._kernels.roots import Rivals, column_eta

# A prime above any number of chunks, so stepping by it visits each once, out of order.
_SHUFFLE = 2_147_483_647


def resolution(dtype: np.dtype) -> float:
    """Roots closer than this, relatively, count as equal. Without it, a well-specified log loss,
    where every eta_f is 1, would solve half of its columns."""
    return 2.0**-36 if dtype == np.float64 else 2.0**-14


class Found(NamedTuple):
    """The smallest root so far, and whose it is."""

    eta: Array
    binding: Array


@dataclass(frozen=True)
class Search:
    """One search against the predictor ``best``.

    ``mean`` is each predictor's rough excess risk, used only to decide whom to try first.
    ``eligible`` may leave out predictors that are surely within ``epsilon`` of the best.
    """

    source: Source
    weights: Array
    best: Array
    base: Array
    mean: Array
    eligible: Array
    epsilon: Array | None
    slack: Array | None

    def _screen(self, source: Source, eta: Array) -> Array:
        """About ``psi - 1``: positive if the column ties or has its root below ``eta``."""
        xp = source.xp
        rate = xp.minimum(eta, np.finfo(eta.dtype).max / 2) * -LOG2_E * (1 - resolution(eta.dtype))
        # Shading Z towards the rival exposes a tie even when eta * Z is lost in rounding.
        shade = 2 * TIE_ULPS * eps(eta)

        def terms(block: Array, base: Array) -> tuple[Array]:
            z = block - base if self.slack is None else block - base + self.slack
            return (rough_exp2m1(z * xp.where(z < 0, rate * (1 + shade), rate * (1 - shade))),)

        # A weightless row gets Z = +inf: a finite term, which its weight then removes.
        return source.column_sums(terms, self.weights, fill(self.weights > 0, self.base, -np.inf))[
            0
        ]

    def _most_promising(self, failing: Array, mean: Array, value: Array, eta: Array) -> Array:
        """The failing column with the lowest root, by a secant of ``-ln(psi) / eta``."""
        xp = self.source.xp
        guess = mean / (mean + value / xp.sqrt(1 + value) / eta)  # about ln(psi), for far less
        guess = xp.where((guess > 0) & (guess < 1), guess, 1 + 1 / (1 + value))
        return argmin(fill(failing, guess, np.inf))

    def _settle(self, found: Found, index: Array, column: Array) -> Found:
        """Solve one column alone and exactly."""
        z = excess(column, self.base, self.weights)
        counts = self.source.xp.asarray(True)
        if self.epsilon is not None:
            mean, tolerance = column_mean(z, self.weights, self.source.tuning)
            counts = (mean >= self.epsilon - tolerance) | (mean < -tolerance)
        z = fill(counts, z if self.slack is None else z + self.slack, 0)
        xp, eta = self.source.xp, column_eta(z, self.weights, self.source.tuning)
        return Found(xp.minimum(eta, found.eta), xp.where(eta < found.eta, index, found.binding))

    def _truly_failing(self, chunk: Source, eta: Array) -> Array:
        """The exact test, for roots so small that the screen's rounding exceeds its resolution."""
        eta = self.source.xp.minimum(eta, np.finfo(eta.dtype).max / 2) * (1 - resolution(eta.dtype))

        def test(block: Array) -> Array:
            z = excess(block, self.base, self.weights)
            rivals = Rivals(z if self.slack is None else z + self.slack, self.weights, chunk.tuning)
            return rivals.level | rivals.above_one(eta[None])[0]

        return chunk.map_blocks(test)

    def _visit(self, found: Found, indices: Array, waiting: Array) -> Found:
        """Lower ``found`` until every waiting column of a chunk passes or has been solved."""
        chunk = self.source.part(indices)

        def step(carry: tuple[Found, Array]) -> tuple[Found, Array]:
            before, waiting = carry
            value = self._screen(chunk, before.eta)
            failing = waiting & (value > 0)
            place = self._most_promising(failing, self.mean[indices], value, before.eta)
            pick = indices[place]
            found = when(
                failing.any(), lambda: self._settle(before, pick, chunk.column(place)), before
            )
            left = failing & (indices != pick)
            in_vain = left.any() & (found.eta > before.eta * (1 - resolution(found.eta.dtype)))
            return found, when(in_vain, lambda: left & self._truly_failing(chunk, found.eta), left)

        waiting = waiting & self.eligible[indices] & (indices != self.best)
        start = (found, waiting)
        return loop(self.source.xp, lambda c: c[1].any() & (c[0].eta > 0), step, start)[0]

    def _walk(self, found: Found, queue: Array, length: Array) -> Found:
        """Visit the first ``length`` columns of ``queue``, starting with its first chunk.

        The others come out of order, or columns sorted by falling eta_f would each be solved.
        """
        size = self.source.chunk_size
        chunks = (length + size - 1) // size
        stride = _SHUFFLE % jnp.maximum(chunks, 1)

        def step(carry: tuple) -> tuple:
            found, done, chunk = carry
            places = chunk * size + np.arange(size, dtype=np.int32)
            found = self._visit(found, jnp.take(queue, places, mode="clip"), places < length)
            return found, done + 1, (chunk + stride) % jnp.maximum(chunks, 1)

        start = (found, jnp.int32(0), jnp.int32(0))
        return lax.while_loop(lambda c: (c[1] < chunks) & (c[0].eta > 0), step, start)[0]

    def _failures(self, eta: Array) -> tuple[Array, Array]:
        """Screen every column: a queue of those that fail, led by the most promising."""
        width = self.source.shape[1]
        value = self._screen(self.source, eta)
        failing = self.eligible & (value > 0)
        leader = self._most_promising(failing, self.mean, value, eta)
        places = jnp.where(
            failing.at[leader].set(False), jnp.cumsum(failing, dtype=np.int32), width
        )
        places = places - (jnp.arange(width, dtype=np.int32) > leader) * (places < width)
        queue = (
            jnp.full(width, leader).at[places].set(jnp.arange(width, dtype=np.int32), mode="drop")
        )
        return queue, failing.sum(dtype=np.int32)

    def _pilot(self) -> Array:
        """The runner-up, which often binds, then an even spread of the eligible columns."""
        width, size = self.source.shape[1], self.source.chunk_size
        runner_up = argmin(fill(self.eligible & (self.mean > 0), self.mean, np.inf))
        spread = np.linspace(0, width - 1, size - 1).round().astype(np.int32)
        return jnp.full(width, runner_up).at[1:size].set(spread)

    def run(self) -> Found:
        """The smallest eta_f, to within ``resolution``."""
        width, size = self.source.shape[1], self.source.chunk_size
        xp = self.source.xp
        found = Found(xp.full((), np.inf, self.source.dtype), self.best)
        if width <= size:
            return self._visit(found, xp.arange(width, dtype=np.int32), xp.ones(width, bool))

        def stage(carry: tuple, is_pilot: Array) -> tuple[tuple, None]:
            found = self._walk(*carry)
            screen = is_pilot & (found.eta > 0)
            return (found, *when(screen, lambda: self._failures(found.eta), carry[1:])), None

        # Both stages share one loop body, which halves the time to compile.
        start = (found, self._pilot(), jnp.int32(size))
        return lax.scan(stage, start, jnp.array([True, False]))[0][0]
