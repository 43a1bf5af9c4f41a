"""Zhang's information risk minimisation: the Gibbs posterior and the two-part estimator."""

import functools
import operator

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from mixjax._engine.backend import detached, library, when
from mixjax._engine.call import enter
from mixjax._engine.compiling import kernel
from mixjax._engine.exponential import exp
from mixjax._engine.inputs import Losses
from mixjax._engine.numerics import TIE_ULPS, accurate_sum, eps, fill, matmul, without_overflow
from mixjax._engine.product_call import cells_of
from mixjax._engine.sources import Source
from mixjax._engine.types import Numbers

# A plain sum of this many non-negative terms stays within the tolerance of a tie.
_SAFE_TERMS = 32
_FEW_ROWS = 4
_INVISIBLE = 1e-9


def _floor(lowest: Array) -> Array:
    return fill(abs(lowest) < np.inf, lowest, 0)[:, None]


def shifted_totals(source: Source, counts: Array) -> tuple[Array, Array]:
    """Each predictor's total loss above the row minima, and those minima.

    The shift cancels any offset of a row and leaves only non-negative terms, so a total is accurate
    relative to its own size. Under ``vmap`` over counts this is one matrix product.
    """
    lowest = detached(detached(source).row_minimum()[0])
    floor = _floor(lowest)

    def totals(block: Array) -> Array:
        if len(block) <= _FEW_ROWS:  # as in a Product's cells, where matrix products are slow
            terms = counts[:, None] * fill(block < np.inf, block - floor, 0)
            terms = fill((block < np.inf) | (counts[:, None] <= 0), terms, np.inf)
            return functools.reduce(operator.add, terms)

        def as_it_is() -> Array:
            return matmul(counts, block)

        def shifted() -> Array:
            return matmul(counts, fill(block < np.inf, block - floor, 0))

        def with_infinities() -> Array:
            hits = matmul((counts > 0).astype(block.dtype), (block == np.inf).astype(block.dtype))
            return fill(hits == 0, shifted(), np.inf)

        if source.xp is np:  # a pairwise sum, which is the same for copies of a column
            return fill(counts[:, None] > 0, counts[:, None] * (block - floor), 0).sum(axis=0)
        case = jnp.where(block.max() < np.inf, floor.any().astype(np.int32), np.int32(2))
        return lax.switch(case, [as_it_is, shifted, with_infinities])

    return source.map_blocks(totals), lowest


def _compensated_totals(source: Source, counts: Array, floor: Array) -> Array:
    """The finite part of the same totals, by Kahan's summation over short runs of rows."""

    def in_runs(x: Array) -> Array:
        padding = [(0, -len(x) % _SAFE_TERMS)] + [(0, 0)] * (x.ndim - 1)
        return jnp.pad(x, padding).reshape(-1, _SAFE_TERMS, *x.shape[1:])

    def add(
        carry: tuple[Array, Array], run: tuple[Array, Array]
    ) -> tuple[tuple[Array, Array], None]:
        total, error = carry
        term = matmul(*run) - error
        updated = total + term
        return (updated, (updated - total) - term), None

    def totals(block: Array) -> Array:
        above = fill(block < np.inf, block - floor, 0)
        if source.xp is np:
            return accurate_sum(counts[:, None] * above)
        runs = in_runs(counts), in_runs(above)
        return lax.scan(add, (jnp.zeros_like(block[0]),) * 2, runs)[0][0]

    return source.map_blocks(totals)


def _summed_again(source: Source, counts: Array, floor: Array, rough: Array) -> Array:
    """Whole numbers need no second sum. That spares 0/1 losses, which tie all the time."""
    whole = source.map_blocks(lambda block: (block == block.round()).all(axis=0)).all()
    exact = whole & (counts == counts.round()).all() & (rough * eps(rough) < 1).all()
    return when(~exact, lambda: _compensated_totals(source, counts, floor), rough)


def _cost(totals: Array, rate: Array, prior: Array, kind: str) -> Array:
    """What the leader minimises: non-negative, and infinite for a predictor that cannot lead."""
    cost = totals
    if kind == "two_part":
        # Both parts start from 0, so that neither is lost in the other's rounding.
        xp = library(totals, rate, prior)
        surprise = xp.log(prior.max() / fill(prior > 0, prior, 1)) / xp.maximum(rate, 1)
        cost = xp.minimum(rate, 1) * fill(rate > 0, totals, 0) + surprise
    return fill(prior > 0, cost, np.inf)


def least_total(totals: Array, prior: Array) -> Array:
    """Among the predictors that have prior mass. Masking a long row would copy it."""
    totals, prior = detached((totals, prior))

    def masked() -> Array:
        return fill(prior > 0, totals, np.inf).min()

    return (
        masked() if len(totals) <= _SAFE_TERMS else when((prior <= 0).any(), masked, totals.min())
    )


def _near_lowest(cost: Array, lowest: Array, ulps: int) -> Array:
    return cost <= lowest * (1 + ulps * eps(cost))


def weigh(totals: Array, least: Array, rate: Array, prior: Array, kind: str) -> Array:
    """Probabilities of ``kind`` "erm", "gibbs" or "two_part", from non-negative total losses.

    ``least`` is their ``least_total``.
    """
    xp, cost = library(totals, rate, prior), _cost(*detached((totals, rate, prior)), kind)
    mass = fill(_near_lowest(cost, cost.min() if kind == "two_part" else least, TIE_ULPS), prior, 0)
    if kind == "gibbs":
        finite = totals < np.inf
        # The leader's mass is its prior, so the sum can neither overflow nor vanish.
        exponent = -fill(rate < np.inf, rate, 1) * fill(finite, totals - least, 0)
        tempered = prior * exp(without_overflow(exponent))
        # At rate 0 the data count for nothing, infinite losses included.
        mass = xp.where(rate == np.inf, mass, fill(finite | (rate == 0), tempered, 0))
    return mass * (1 / mass.sum())


def _with_ties_settled(
    source: Source, counts: Array, floor: Array, totals: Array, rate: Array, prior: Array, kind: str
) -> Array:
    """A long sum rounds by the order of its terms. Where that could choose the leader, sum again."""
    rough, fixed = detached((totals, (source, counts, floor)))

    def settled() -> Array:
        cost = _cost(rough, *detached((rate, prior)), kind)
        is_close = _near_lowest(cost, cost.min(), len(counts)).sum() > 1
        exact = when(is_close, lambda: _summed_again(*fixed, rough), rough)
        return totals + fill(rough < np.inf, exact - rough, 0)

    if kind != "gibbs":
        return settled()
    # Gibbs chooses no leader, unless its rate is so high that rounding shows in the weights.
    rounding = rate * rough.min() * (len(counts) * eps(rough))
    return when(~((rounding < _INVISIBLE) & (prior > 0).all()), settled, totals)


@functools.partial(kernel, static=("kind",))
def posterior_kernel(
    source: Source, counts: Array, rate: Array, prior: Array, kind: str
) -> tuple[Array, Array]:
    """``weigh`` on a matrix and counts, with the input's validity."""
    totals, lowest = shifted_totals(source, counts)
    if len(counts) > _SAFE_TERMS:
        totals = _with_ties_settled(source, counts, _floor(lowest), totals, rate, prior, kind)
    least = least_total(totals, prior)
    valid = (lowest > -np.inf).all() & (least < np.inf)
    valid &= (rate >= 0) & (counts >= 0).all()
    return fill(valid, weigh(totals, least, rate, prior, kind), np.nan), valid


_KERNELS = {
    kind: functools.partial(posterior_kernel, kind=kind) for kind in ("erm", "gibbs", "two_part")
}


def _estimate(
    kind: str, losses: Losses, learning_rate: Numbers, counts: Numbers | None, prior: Numbers | None
) -> Array:
    with enter(losses, learning_rate, counts, prior, products=True) as call:
        rate = call.number("learning_rate", learning_rate, finite=False)
        chosen = _KERNELS["erm" if isinstance(rate, np.ndarray) and rate == np.inf else kind]
        seen = call.masses("counts", call.contents.counts_or(counts), normalise=False)
        if cells := cells_of(call):
            return call.deliver(cells.run(chosen, seen, {"prior": cells.prior(prior)}, rate=rate))
        return call.run(chosen, seen, rate=rate, prior=call.masses("prior", prior, axis=1))


@kernel
def _totals_kernel(source: Source, counts: Array) -> tuple[Array, Array]:
    totals, lowest = shifted_totals(source, counts)
    return totals + matmul(counts, _floor(lowest)), (lowest > -np.inf).all()


def total_losses(losses: Losses, counts: Numbers) -> Array:
    """Each predictor's total loss. A row that was not seen counts for nothing, even if infinite."""
    with enter(losses, counts, products=True) as call:
        seen = call.masses("counts", counts, normalise=False)
        if cells := cells_of(call):
            return call.deliver(cells.run(_totals_kernel, seen, {}))
        return call.run(_totals_kernel, seen)


def gibbs(
    losses: Losses,
    learning_rate: Numbers,
    *,
    counts: Numbers | None = None,
    prior: Numbers | None = None,
) -> Array:
    """The Gibbs posterior ``softmax(ln prior - learning_rate * S)``, S being total sample losses.

    It minimises ``rho . S + KL(rho || prior) / learning_rate`` over all distributions rho, and is
    the estimator behind the paper's equation 9. Works under ``jit``, ``vmap`` and ``grad``.

    Args:
        losses: a matrix ``[outcome, predictor]``, a ``Grid``, a ``Problem`` or a read table.
        learning_rate: at least 0. ``inf`` is ERM, with ties shared in proportion to the prior.
        counts: how often each outcome was seen. One each by default.
        prior: one mass per predictor, normalised here. Uniform by default.

    Returns:
        Probabilities over predictors. Bad input under a trace gives NaN.

    Example:
        >>> import mixjax
        >>> mixjax.gibbs([[0, 1], [1, 0]], 1.0, counts=[3, 1]).round(4).tolist()
        [0.8808, 0.1192]
    """
    return _estimate("gibbs", losses, learning_rate, counts, prior)


def two_part(
    losses: Losses,
    learning_rate: Numbers,
    *,
    counts: Numbers | None = None,
    prior: Numbers | None = None,
) -> Array:
    """All mass on ``argmin S_f - ln(prior_f) / learning_rate``, with ties shared by the prior.

    This is Zhang's estimator restricted to point masses. Under a uniform prior it is ERM at every
    positive rate. Arguments as for ``gibbs``.

    Example:
        >>> import mixjax
        >>> mixjax.two_part([[0, 1], [1, 0]], 1.0, counts=[2, 1], prior=[1, 9]).tolist()
        [0.0, 1.0]
    """
    return _estimate("two_part", losses, learning_rate, counts, prior)
