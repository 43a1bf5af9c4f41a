"""The margin condition ``c0 V_f**kappa <= d_f`` (equation 7)."""

from dataclasses import dataclass, replace

import jax
import numpy as np
from jax import Array

from mixjax._engine.backend import detached
from mixjax._engine.call import enter
from mixjax._engine.compiling import is_traced, kernel
from mixjax._engine.display import Readable
from mixjax._engine.inputs import Losses
from mixjax._engine.numerics import TIE_ULPS, argmin, eps, fill
from mixjax._engine.product_call import Cells, cells_of, refusal
from mixjax._engine.sources import Source
from mixjax._engine.types import AnyArray, Numbers
from mixjax._errors import InputError
from mixjax._kernels.excess import column_mean, differentiable_excess, excess, locate


@jax.tree_util.register_dataclass
@dataclass(frozen=True, repr=False)
class Margin(Readable):
    """The result of ``margin``."""

    c0: Array
    """The largest constant: 0 at a tie or with an infinite loss, inf if f* has no rival."""
    binding: AnyArray
    """The predictor that attains it; equal to ``best`` if there is none."""
    best: Array
    excess_risk: AnyArray
    """``d_f = E Z_f`` for each predictor, and exactly 0 for a tie."""
    second_moment: AnyArray
    """``V_f = E Z_f**2`` for each predictor. This is not the variance."""


@kernel
def margin_kernel(source: Source, weights: Array, kappa: Array) -> tuple[Margin, Array]:
    """``margin`` on checked input, with its validity."""
    best, valid = locate(source, weights, None)
    xp, base = source.xp, source.column(best)

    def terms(block: Array, base: Array, w: Array) -> tuple[Array, ...]:
        z = differentiable_excess(block, base, w)
        # A weightless outcome adds 0 times its square, which must not overflow.
        finite = fill(xp.where(w > 0, z < np.inf, z * z < np.inf), z, 0)
        return finite, xp.abs(finite), finite * finite, (z == np.inf).astype(z.dtype)

    mean, size, square, lost = source.column_sums(terms, weights, base, weights)
    # A tie is exactly 0, but still moves with the weights and losses.
    mean = xp.where(mean > TIE_ULPS * eps(mean) * size, mean, mean - detached(mean))
    rival = (size > 0) & (lost == 0)
    ratio = fill(mean > 0, mean / fill(rival & (mean > 0), square, 1) ** kappa, 0)
    ratio = fill(lost == 0, fill(rival, ratio, np.inf), 0)
    binding = xp.where(xp.any(size + lost > 0), argmin(ratio), best)
    # A streamed sum can miss a tie by a few roundings, so the deciding column is summed again.
    exact, tolerance = column_mean(
        *detached((excess(source.column(binding), base, weights), weights)), source.tuning
    )
    tied = rival[binding] & (exact <= tolerance)
    mean -= fill(tied & (xp.arange(len(mean), dtype=np.int32) == binding), detached(mean), 0)
    valid &= (kappa >= 1) & xp.all(~rival | (square > 0) & (square < np.inf))
    c0, mean, square = (
        fill(valid, x, np.nan)
        for x in (
            fill(~tied, ratio[binding], 0),
            fill(lost == 0, mean, np.inf),
            fill(lost == 0, square, np.inf),
        )
    )
    return Margin(c0, binding, best, mean, square), valid


def excess_in_cells(cells: Cells, weights: AnyArray, best: np.ndarray) -> np.ndarray:
    """``excess_risk`` alone, for all cells of a checked product at once, given its ``best``."""
    groups = cells.product._layout.groups
    means: list[AnyArray] = []
    for group, table, mass in zip(groups, cells.tables(), cells.gathered(weights), strict=True):
        base, w = np.take_along_axis(table, best[group.cells, None, None], 2), mass[..., None]
        terms = w * np.subtract(table, base, out=np.zeros_like(table), where=w > 0)
        mean, size = (x.sum(axis=1, dtype=float).astype(x.dtype) for x in (terms, abs(terms)))
        means.append(fill(mean >= TIE_ULPS * eps(mean) * size, mean, 0))
    return np.asarray(cells.joined(means))


def margin(losses: Losses, *, weights: Numbers | None = None, kappa: Numbers = 1.0) -> Margin:
    """The best constant of the margin condition: ``c0 = min d_f / V_f**kappa`` over ``V_f > 0``.

    For bounded losses, ``c0 > 0`` at ``kappa=1`` exactly when eta* > 0 (Corollary 9). A rival with
    an infinite loss has no finite moments, and gives ``c0 = 0``.

    Args:
        losses: a matrix ``[outcome, predictor]``, a ``Grid``, a ``Problem`` or a read table.
        weights: one per outcome, normalised here. Uniform by default.
        kappa: the margin exponent, finite and at least 1.

    Example:
        >>> import mixjax
        >>> float(mixjax.margin([[0, 1], [1, 0]], weights=[3, 1]).c0)
        0.5
    """
    with enter(losses, weights, kappa, products=True) as call:
        exponent = call.number("kappa", kappa)
        if not is_traced(exponent) and exponent < 1:
            raise InputError(f"kappa is {exponent:g}. The margin exponent must be at least 1.")
        if cells := cells_of(call):
            if is_traced(exponent) or exponent != 1:
                raise refusal("The margin at any kappa but 1")
            each = cells.run(margin_kernel, call.weights(weights), {}, kappa=exponent)
            cell = each.c0.argmin()
            binding = cells.changed(each.best, cell, each.binding)
            return call.deliver(replace(each, c0=each.c0[cell], binding=binding))
        return call.run(margin_kernel, call.weights(weights), kappa=exponent)
