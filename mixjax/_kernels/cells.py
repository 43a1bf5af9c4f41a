"""The highest psi in a ``Product``, for roots that are no minimum over its cells.

``psi_f - 1`` adds over cells, so at any eta the worst predictor takes the worst action in each.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from mixjax._engine.numerics import where_or
from mixjax._engine.product_call import ProductCall
from mixjax._engine.types import AnyArray, Array, Float, Int
from mixjax._kernels.newton import (
    ValueAndSlope,
    highest_curve,
    newton_from_above,
    psi_terms,
    upper_limits,
)


def losses_of(product: ProductCall, actions: Int[AnyArray, "cell"]) -> Float[Array, "outcome"]:
    """The losses of the predictor that takes these actions."""
    chosen = product.xp.asarray(actions)[product.product.cells]
    return product.xp.take_along_axis(product.table(), chosen[:, None], axis=1)[:, 0]


def excess_of_actions(
    product: ProductCall, best: Int[AnyArray, "cell"], weights: Float[AnyArray, "outcome"]
) -> Float[Array, "outcome action"]:
    """Each action's loss less that of ``best``; 0 on outcomes of weight 0."""
    with np.errstate(invalid="ignore"):
        z = product.table() - losses_of(product, best)[:, None]
    return where_or(weights[:, None] > 0, z, 0)


@dataclass(frozen=True)
class CellCurves:
    """``E exp(-eta z)`` for every predictor of a product."""

    product: ProductCall
    z: Float[Array, "outcome action"]
    weights: Float[Array, "outcome"]

    def by_cell(self, values: Float[Array, "outcome action"]) -> Float[Array, "cell action"]:
        """Each cell's part of the mean of ``values``."""
        parts = self.product.by_cell(self.weights[:, None] * values)
        return self.product.xp.asarray(self.product.in_cell_order([x.sum(axis=1) for x in parts]))

    def _highest(self, eta: Float[Array, ""], shift: Float[Array, ""]) -> ValueAndSlope:
        value, slope = (self.by_cell(terms).T for terms in psi_terms(self.z, eta, shift))
        value, slope = highest_curve(value, slope)
        return value.sum(), slope.sum()

    def psi_minus_one(self, eta: Float[Array, ""]) -> Float[Array, ""]:
        """The highest."""
        with np.errstate(all="ignore"):
            return self.by_cell(self.product.xp.expm1(-eta * self.z)).max(axis=1).sum()

    def _above_the_root(self, allowance: Float[Array, ""]) -> Float[Array, ""]:
        """Where a parabola under one predictor's psi uses up the allowance, or infinity.

        That is ``1 - eta E Z + eta**2 W / 2``, where W is the second moment of Z's negative part. Near a
        tie it saves Newton's method half of its steps.
        """
        xp = self.product.xp
        wins = self.by_cell(where_or(self.z < 0, self.z, 0) ** 2)
        chosen = wins.argmax(axis=1)[:, None]
        mean, second = (
            xp.take_along_axis(x, chosen, axis=1).sum() for x in (self.by_cell(self.z), wins)
        )
        root = (mean + xp.hypot(mean, xp.sqrt(second) * xp.sqrt(2 * xp.expm1(allowance)))) / second
        # The margin is for rounding, which alone would decide a near tie that has no allowance.
        return where_or((root > 0) & (allowance > 0), 1.05 * root, np.inf)

    def root(self, allowance: Float[Array, ""]) -> Float[Array, ""]:
        """The largest eta at which no curve's logarithm exceeds ``allowance``."""
        with np.errstate(all="ignore"):
            start = upper_limits(self.z, self.weights[:, None], allowance).min()
            start = self.product.xp.minimum(start, self._above_the_root(allowance))
            return newton_from_above(self._highest, start, allowance)
