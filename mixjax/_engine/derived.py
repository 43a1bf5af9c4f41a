"""A block that is an elementwise function of another, such as the excess losses."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import jax.numpy as jnp
import numpy as np

from mixjax._engine.bands import reduce_bands
from mixjax._engine.sources import Source, block_as_source
from mixjax._engine.tiles import Terms
from mixjax._engine.tuning import Tuning
from mixjax._engine.types import Array, Float, Int


def derived_table(
    derive: Callable[..., Array],
    block: Float[Array, "outcome column"],
    *rows: Float[Array, "outcome"],
    tuning: Tuning,
) -> Source:
    """``derive(losses, *rows)`` as a source of one block.

    A CPU computes it once. An accelerator computes it inside each pass, which costs less than storing it.
    """
    if tuning.is_fused:
        return _Unstored(derive, block, rows, tuning)
    return block_as_source(derive(block, *(row[:, None] for row in rows)), tuning)


@dataclass(frozen=True)
class _Unstored(Source):
    derive: Callable[..., Array]
    losses: Array
    rows: tuple[Array, ...]
    tuning: Tuning

    @property
    def shape(self) -> tuple[int, int]:
        return self.losses.shape[0], self.losses.shape[1]

    @property
    def dtype(self) -> np.dtype:
        return self.losses.dtype

    def columns(self, indices: Int[Array, "column"]) -> Float[Array, "outcome column"]:
        return self.derive(self.losses, *(row[:, None] for row in self.rows))[:, indices]

    def column_sums(
        self, terms: Terms, weights: Float[Array, "outcome"], *rows: Float[Array, "outcome"]
    ) -> tuple[Float[Array, "predictor"], ...]:
        def of_losses(losses: Array, *all_rows: Array) -> tuple[Array, ...]:
            own, others = all_rows[: len(self.rows)], all_rows[len(self.rows) :]
            return terms(self.derive(losses, *own), *others)

        return self._sums(self.losses, of_losses, weights, (*self.rows, *rows))

    def extremes(self) -> tuple[Float[Array, "predictor"], Float[Array, "predictor"]]:
        def both_signs(losses: Array, *rows: Array) -> tuple[Array, Array]:
            values = self.derive(losses, *rows)
            return -values, values

        negated_lowest, highest = reduce_bands(jnp.max, both_signs, self.losses, self.rows)
        return -negated_lowest, highest
