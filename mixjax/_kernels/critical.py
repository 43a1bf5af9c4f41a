"""The critical eta of a loss matrix (Definition 2), and of each predictor."""

from dataclasses import dataclass, replace

import jax
import numpy as np
from jax import Array

from mixjax._engine.backend import detached, loop, when
from mixjax._engine.call import enter
from mixjax._engine.compiling import is_traced, kernel
from mixjax._engine.display import Readable
from mixjax._engine.inputs import Losses
from mixjax._engine.numerics import argmin, eps, fill
from mixjax._engine.product_call import Cells, cells_of, refusal
from mixjax._engine.sources import Source
from mixjax._engine.status import Status
from mixjax._engine.types import AnyArray, Numbers
from mixjax._kernels.excess import (
    Best,
    confirm_best,
    differences,
    excess,
    first_guess,
    locate,
    strongest_rival,
)
from mixjax._kernels.roots import Rivals, implicit
from mixjax._kernels.search import Found, Search, resolution

# How far a streamed sum may be from the exact one, in units of eps * E|Z|.
_SUM_ULPS = 1024
_SMALL_DIAGONAL = 2**12


@jax.tree_util.register_dataclass
@dataclass(frozen=True, repr=False)
class CriticalEta(Readable):
    """The result of ``critical_eta``."""

    eta: Array
    """eta*: 0 at a tie, inf if no rival ever wins."""
    lower: Array
    """With ``upper``: eta, widened by the search's resolution."""
    upper: Array
    best: AnyArray
    """The column of f*, or the reference."""
    binding: AnyArray
    """The rival whose eta_f is eta*; equal to ``best`` if there is none."""
    status: Array
    """A ``Status`` value."""


def _solve(
    source: Source,
    weights: Array,
    reference: Array | None,
    epsilon: Array | None,
    slack: Array | None,
) -> tuple[Found, Array, Array | np.bool_, Array]:
    """The smallest root, the best column, whether the reference is beaten, and validity."""
    xp = source.xp
    guess, risk, valid = first_guess(source, weights, reference)
    for option in (epsilon, slack):
        valid = valid if option is None else valid & (option >= 0)
    usable = valid & xp.isfinite(risk[guess])
    nothing = Found(xp.zeros((), source.dtype), argmin(risk))

    def search(best: Best) -> Found:
        eligible = xp.full(source.shape[1], usable)
        if epsilon is not None:
            doubt = _SUM_ULPS * eps(weights) * best.size
            eligible &= (best.mean + doubt >= epsilon) | (best.mean < doubt) & (best.size > 0)
        base = source.column(best.column)
        return Search(source, weights, best.column, base, best.mean, eligible, epsilon, slack).run()

    rough = Best(guess, risk - risk[guess], xp.zeros_like(risk))
    if reference is not None:
        best = differences(source, weights, guess)
        rival, beaten = strongest_rival(source, weights, best)
        found = jax.tree.map(lambda a, b: xp.where(usable, a, b), search(best), nothing)
        beaten = (found.eta == 0) & (beaten | ~usable)
        binding = xp.where(beaten & usable, rival, found.binding)
        return Found(found.eta, binding), guess, beaten, valid
    if epsilon is not None or slack is not None:
        best = confirm_best(source, weights, guess)
        return search(best), best.column, np.False_, valid

    # Rounded risks nearly always pick f*. If they do not, some rival ties or beats the guess and
    # the search ends at 0; only then is f* found again from differences.
    def attempt(carry: tuple) -> tuple:
        _, best, _, rounds = carry
        found = search(best)
        doubt = (found.eta == 0) & (rounds == 0)
        checked = when(doubt, lambda: confirm_best(source, weights, best.column), best)
        return found, checked, checked.column != best.column, rounds + 1

    start = (nothing, rough, np.True_, 0)
    found, best, _, _ = loop(xp, lambda carry: carry[2], attempt, start)
    return found, best.column, np.False_, valid


@kernel
def critical_kernel(
    source: Source,
    weights: Array,
    reference: Array | None = None,
    epsilon: Array | None = None,
    slack: Array | None = None,
) -> tuple[CriticalEta, Array]:
    """``critical_eta`` on checked input, with its validity."""
    found, best, beaten, valid = detached(
        _solve(*detached((source, weights, reference, epsilon, slack)))
    )
    root = fill(valid, found.eta, np.nan)
    z = source.column(found.binding) - source.column(best)
    eta = implicit(root, z if slack is None else z + slack, weights)
    status = source.xp.select(
        [~valid, beaten, root == 0, root == np.inf],
        [np.int32(s) for s in (Status.INVALID, Status.NOT_OPTIMAL, Status.TIE, Status.UNBOUNDED)],
        np.int32(Status.CONVERGED),
    )
    width = resolution(source.dtype)
    return CriticalEta(
        eta, eta * (1 - width), eta * (1 + width), best, found.binding, status
    ), valid


def _in_one_search(cells: Cells, weights: AnyArray) -> CriticalEta | None:
    """A few kinds of cell, set along the diagonal of one table. None unless f* is beyond doubt."""
    if not (found := cells.few_kinds(weights)):
        return None
    tables, masses, kinds = found
    count, height, width = tables.shape
    if count * tables.size > _SMALL_DIAGONAL or not np.isfinite(tables).all():
        return None
    own = np.arange(count)
    diagonal = np.zeros((count, height, count, width), tables.dtype)
    with np.errstate(all="ignore"):
        guess = (masses[..., None] * tables).sum(axis=1).argmin(axis=1).astype(np.int32)
        diagonal[own, :, own] = tables - tables[own, :, guess][..., None]
    z = diagonal.reshape(count * height, -1)
    result, valid = critical_kernel(cells.source(z), masses.reshape(-1))
    if not valid or result.status != Status.CONVERGED or z[:, result.best].any():
        return None
    kind, action = divmod(result.binding, np.int32(width))
    binding = guess[kinds]
    binding[np.argmax(kinds == kind)] = action
    return replace(result, best=guess[kinds], binding=binding)


def _of_product(cells: Cells, weights: AnyArray, reference: Numbers | None) -> CriticalEta:
    """psi_f - 1 adds over cells, so the binding rival differs from f* in one cell."""
    if reference is None and (result := _in_one_search(cells, weights)):
        return result
    each = cells.run(critical_kernel, weights, {"reference": cells.reference(reference)})
    # A cell that is invalid, or in which the reference is beaten, decides the status.
    xp, status = cells.xp, each.status
    cell = xp.where(status.max() >= Status.NOT_OPTIMAL, status.argmax(), each.eta.argmin())
    binding = cells.changed(each.best, cell, each.binding)
    return CriticalEta(
        each.eta[cell], each.lower[cell], each.upper[cell], each.best, binding, status[cell]
    )


def critical_eta(
    losses: Losses,
    *,
    weights: Numbers | None = None,
    reference: Numbers | None = None,
    epsilon: Numbers = 0.0,
    slack: Numbers = 0.0,
) -> CriticalEta:
    """The largest eta at which ``E exp(-eta (loss_f - loss_f*)) <= 1`` for every predictor f.

    The problem is eta-stochastically mixable exactly on [0, eta*] (Definition 2, Proposition 1).
    Works under ``jit`` and ``vmap``. ``eta`` has implicit derivatives of every order in the losses,
    weights and slack; they are 0 at ``TIE`` and ``UNBOUNDED``.

    Args:
        losses: a matrix ``[outcome, predictor]``, a ``Grid``, a ``Problem`` or a read table.
            +inf is a valid loss.
        weights: one per outcome, normalised here. Uniform by default.
        reference: a column to use in place of the risk minimiser f*.
        epsilon: keep only rivals with an excess risk of at least this (Theorem 8's F_eps).
        slack: allow ``psi_f(eta) <= exp(eta * slack)``, which is positive even at a tie.

    Raises:
        InputError: for NaN, -inf, bad weights or no finite risk. Under a trace the status is
            ``INVALID`` instead.

    Example:
        >>> import mixjax
        >>> result = mixjax.critical_eta([[0, 1], [1, 0]], weights=[0.75, 0.25])
        >>> round(float(result.eta), 12), int(result.binding), result.status  # ln 3
        (1.098612288668, 1, <Status.CONVERGED: 0>)
    """
    with enter(losses, weights, reference, epsilon, slack, products=True) as call:
        options = {"epsilon": call.number("epsilon", epsilon), "slack": call.number("slack", slack)}
        used = {name: value for name, value in options.items() if is_traced(value) or value > 0}
        masses = call.weights(weights)
        if cells := cells_of(call):
            if used:
                raise refusal(next(iter(used)))
            return call.deliver(_of_product(cells, masses, reference))
        return call.run(critical_kernel, masses, reference=call.reference(reference), **used)


@kernel
def etas_kernel(
    source: Source, weights: Array, reference: Array | None = None
) -> tuple[Array, Array]:
    """``predictor_etas`` on checked input, with its validity."""
    best, valid = locate(source, weights, reference)
    base = source.column(best)

    def solve(block: Array) -> Array:
        z = fill(valid, excess(block, base, weights), 0)  # bad input is not worth solving
        roots = Rivals(*detached((z, weights)), source.tuning).roots()
        return implicit(fill(valid, roots, np.nan), block - base[:, None], weights)

    is_rival = source.xp.arange(source.shape[1], dtype=np.int32) != best
    return fill(valid, fill(is_rival, source.map_blocks(solve), np.inf), np.nan), valid


def predictor_etas(
    losses: Losses, *, weights: Numbers | None = None, reference: Numbers | None = None
) -> Array:
    """Every predictor's ``eta_f = sup {eta: psi_f(eta) <= 1}``, whose minimum is eta*.

    It is inf for f*, its copies and any predictor that never beats it, and 0 for one that ties or
    beats it. This solves every column, so prefer ``critical_eta`` when the minimum is enough.

    Example:
        >>> import mixjax
        >>> mixjax.predictor_etas([[0, 1, 1], [1, 0, 1]], weights=[3, 1]).round(4).tolist()
        [inf, 1.0986, inf]
    """
    with enter(losses, weights, reference, products=True) as call:
        masses = call.weights(weights)
        if cells := cells_of(call):
            own = {"reference": cells.reference(reference)}
            return call.deliver(cells.run(etas_kernel, masses, own))
        return call.run(etas_kernel, masses, reference=call.reference(reference))
