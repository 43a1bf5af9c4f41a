"""Drawing from the rows of a loss matrix, and scoring weights on its columns.

Counts are drawn by NumPy on the host. That is exact at any n, several times faster than JAX's
sampler, and the same on every device.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from mixjax._core import checks
from mixjax._core.call import enter, in_precision
from mixjax._core.critical import critical_eta
from mixjax._core.grid import Grid
from mixjax._core.inputs import Contents, Matrix
from mixjax._core.margin import margin
from mixjax._core.numerics import fill
from mixjax._core.sources import static
from mixjax._core.types import AnyArray, Numbers, PyTree
from mixjax._errors import InputError
from mixjax._problems.base import Needs, Population, Sample, Score

_extremes = jax.jit(lambda source: source.map_blocks(lambda block: (block.min(0), block.max(0))))


class Drawn(NamedTuple):
    counts: AnyArray
    rows: AnyArray | None


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class FiniteScorer:
    """Scores probabilities over predictors by the mean excess risk of a draw from them."""

    losses: Matrix
    prior: AnyArray
    excess_risk: AnyArray
    loss_range: tuple[float, float] = static()
    ordered: bool = static()

    faults: ClassVar[tuple[str, ...]] = (
        "NaN or infinity",
        "a negative probability",
        "probabilities that do not sum to 1",
    )

    def sample(self, drawn: PyTree) -> Sample:
        return Sample(drawn.counts, drawn.rows if self.ordered else None, self.loss_range)

    def score(self, output: PyTree) -> Score:
        shape, wanted = getattr(output, "shape", type(output).__name__), self.excess_risk.shape
        if shape != wanted:
            raise InputError(f"It returned {shape}, not one probability per predictor {wanted}.")
        tolerance = 1e-8 if output.dtype == np.float64 else 1e-3
        p = jnp.asarray(output).astype(self.excess_risk.dtype)
        finite = self.excess_risk < np.inf
        total, value = p.sum(), jnp.sum(p * fill(finite, self.excess_risk, 0))
        value = fill(jnp.sum(p * (~finite).astype(p.dtype)) <= 0, value, np.inf)
        faults = [~jnp.isfinite(total), p.min() < 0, jnp.abs(total - 1) > tolerance]
        return Score(value, jnp.select(faults, [np.int8(k) for k in (1, 2, 3)], np.int8(0)))


class FinitePopulation(Population):
    """A listed problem with its exact quantities."""

    def __init__(self, contents: Contents, dtype: np.dtype | None) -> None:
        self.losses = in_precision(contents.losses, dtype)
        with enter(self.losses) as call:
            rows, self.size = call.source.shape
            self.dtype = call.source.dtype
        weights = np.ones(rows) if contents.weights is None else contents.weights
        self.weights = weights / weights.sum()
        self.critical = critical_eta(self.losses, weights=self.weights)
        self.excess_risk = np.asarray(margin(self.losses, weights=self.weights).excess_risk)
        self.stream, self.log_size = rows, math.log(self.size)
        self.eta_star = float(self.critical.eta)
        self.loss_range = contents.loss_range or self._extent()

    def _extent(self) -> tuple[float, float]:
        if not isinstance(self.losses, Grid):
            return float(self.losses.min()), float(self.losses.max())
        with enter(self.losses) as call:
            low, high = jax.device_get(_extremes(call.source))
        return float(low.min()), float(high.max())

    def cells(self, n: int, ordered: bool) -> int:
        return max(len(self.weights), self.size, n if ordered else 0)

    def draw(
        self, n: int, size: int, seeds: Sequence[np.random.SeedSequence], ordered: bool
    ) -> Iterator[Drawn]:
        counts_rng, order_rng = (np.random.default_rng(seed) for seed in seeds)
        # The sampler gives the last outcome whatever is left, so that must be one with weight.
        order = np.argsort(self.weights, kind="stable")
        back, outcomes = np.argsort(order), np.arange(len(order), dtype=np.int32)
        while True:
            counts, rows = counts_rng.multinomial(n, self.weights[order], size)[:, back], None
            if ordered:
                rows = np.stack([order_rng.permutation(outcomes.repeat(c)) for c in counts])
            yield Drawn(counts.astype(f"int{8 * self.dtype.itemsize}"), rows)

    def prior(self, name: str, given: Numbers | None) -> np.ndarray:
        if given is None:
            return np.full(self.size, 1 / self.size)
        masses = np.asarray(checks.real_array(name, given), float)
        checks.require_length(name, masses, self.size, "predictor")
        checks.require_masses(name, masses)
        return masses / masses.sum()

    def _above_minima(self) -> Matrix:
        """The built-in estimators are faster if there are no row offsets to remove."""
        if isinstance(self.losses, Grid):
            return self.losses
        floor = self.losses.min(axis=1, keepdims=True)
        return self.losses - np.where(floor < np.inf, floor, 0)

    def scorer(
        self, needs: Needs, prior: np.ndarray, loss_range: tuple[float, float]
    ) -> FiniteScorer:
        losses = self._above_minima() if needs.ignores_offsets else self.losses
        prior = prior.astype(self.dtype)
        return FiniteScorer(losses, prior, self.excess_risk, loss_range, needs.ordered)
