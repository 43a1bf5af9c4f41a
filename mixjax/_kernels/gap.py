"""The convexity gap (Theorem 2, Corollary 3): how far the best mixture gets below f*.

The device reads the whole matrix to find the columns that would improve the current mixture. The
host optimises over those few. When none is left, the same read is the certificate.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import jax
import numpy as np

from mixjax._engine.call import prepare_call
from mixjax._engine.checks import explain_losses
from mixjax._engine.compiling import kernel
from mixjax._engine.display import Readable
from mixjax._engine.exponential import LOG2_E, rough_exp2m1
from mixjax._engine.inputs import Losses
from mixjax._engine.numerics import eps, fingerprint, where_or
from mixjax._engine.product_call import ProductCall, product_call
from mixjax._engine.sources import Source
from mixjax._engine.status import Status
from mixjax._engine.types import AnyArray, Array, Bool, Float, Int, Numbers
from mixjax._errors import InputError
from mixjax._kernels.excess import find_best, risks
from mixjax._kernels.simplex import Mixture

TOLERANCE = 1e-8
"""The certificate must fall below this share of f*'s mean loss above the row minima."""

MAX_WORKING_SET = 4096
_FIRST_COLUMNS = 48
_MOST_AT_ONCE = 64
_MAX_ROUNDS = 200


@jax.tree_util.register_dataclass
@dataclass(frozen=True, repr=False)
class ConvexityGap(Readable):
    """The result of ``convexity_gap``."""

    value: Float[AnyArray, ""]
    """The risk of f* minus the mix loss of ``mixture``."""
    mixture: Float[AnyArray, "*cell predictor"]
    """One weight per predictor."""
    error_bound: Float[AnyArray, ""]
    """The true gap lies between ``value`` and ``value + error_bound``."""
    status: Int[AnyArray, ""]
    """``CONVERGED``, or ``NOT_CONVERGED`` if ``error_bound`` missed the tolerance."""


class Survey(NamedTuple):
    """f*, every risk, and each row's minimum and winner."""

    best: Int[AnyArray, ""]
    risk: Float[AnyArray, "predictor"]
    floor: Float[AnyArray, "outcome"]
    winners: Int[AnyArray, "outcome"]


@kernel
def survey_kernel(
    source: Source, weights: Float[Array, "outcome"]
) -> tuple[Survey, Bool[Array, ""]]:
    """With the input's validity."""
    best, valid = find_best(source, weights, None)
    return Survey(best, risks(source, weights)[0], *source.row_minimum()), valid


@kernel
def gains_kernel(
    source: Source,
    weights: Float[Array, "outcome"],
    floor: Float[Array, "outcome"],
    mix_loss: Float[Array, "outcome"],
    eta: Float[Array, ""],
) -> Float[Array, "predictor"]:
    """``E[p_f / mix] - 1`` for every predictor."""

    def terms(
        losses: Float[Array, "*tile"],
        floor: Float[Array, "*#tile"],
        mix_loss: Float[Array, "*#tile"],
    ) -> tuple[Float[Array, "*tile"]]:
        return (rough_exp2m1((losses - floor - mix_loss) * (eta * -LOG2_E)),)

    # A weightless row gets an infinite loss: a finite term, which its weight then removes.
    return source.column_sums(terms, weights, where_or(weights > 0, floor, -np.inf), mix_loss)[0]


@functools.partial(kernel, static=("count",))
def _columns_kernel(
    source: Source, indices: Int[Array, "column"], count: int
) -> Float[Array, "_ outcome"]:
    """The first ``count`` of them, as rows. Only those leave the device."""
    return source.columns(indices)[:, :count].T


class GapSolver:
    """Solves one matrix at any number of etas. A ``survey`` vouches that the input is valid."""

    def __init__(
        self, source: Source, weights: Float[AnyArray, "outcome"], survey: Survey | None = None
    ) -> None:
        # A host array would be copied to the device again for every kernel.
        self.source, self.weights = jax.device_put(source), weights
        if survey is None:
            survey, valid = jax.device_get(survey_kernel(self.source, weights))
            if not valid:
                raise explain_losses(self.source, weights)
        best, self.risk, floor, winners = map(np.asarray, survey)
        self.live = np.asarray(weights) > 0
        self.best, self.floor, self.winners = int(best), np.where(self.live, floor, 0), winners
        self.mass = np.asarray(weights, float)[self.live]
        self.mass /= self.mass.sum()
        self._fixed = source.xp.asarray(weights), source.xp.asarray(self.floor, source.dtype)
        self._kept: dict[int, np.ndarray] = {}
        """The last columns that were fetched. Most of them are wanted again."""
        self.best_above_floor = self._shifted(np.array([self.best]))[:, 0]
        self.scale = float(self.mass @ self.best_above_floor)

    def columns(self, indices: Sequence[int] | np.ndarray) -> np.ndarray:
        """Some columns on the host, as they are."""
        source, wanted = self.source, np.asarray(indices, np.int32)
        # A Grid computes them in blocks of one shape. Few other shapes make few programs.
        block = source.chunk_size if source.chunk_size == source.block_size else None
        most, out = block or _MOST_AT_ONCE, np.empty((len(wanted), source.shape[0]), source.dtype)
        for start in range(0, len(wanted), most):
            part = wanted[start : start + most]
            count = min(most, 4 ** math.ceil(math.log2(len(part)) / 2))
            rows = _columns_kernel(source, np.resize(part, block or count), count=count)
            out[start : start + most] = np.asarray(rows)[: len(part)]
        return out.T

    def _shifted(self, indices: np.ndarray) -> np.ndarray:
        """Columns in float64, less the row minima, on the outcomes that have weight."""
        new = [index for index in indices.tolist() if index not in self._kept]
        self._kept.update(zip(new, map(np.copy, self.columns(new).T), strict=True))
        self._kept = {index: self._kept[index] for index in indices}
        rows = slice(None) if self.live.all() else self.live
        shifted = np.array([self._kept[index][rows] for index in indices], float)
        shifted -= self.floor[rows]
        return shifted.T

    def psi_minus_one(self, eta: float) -> np.ndarray:
        """A close upper bound on every predictor's ``psi(eta) - 1``."""
        with np.errstate(over="ignore"):
            return self._gains(self.best_above_floor, eta)[1]

    def _gains(self, mix_loss: np.ndarray, eta: float) -> tuple[np.ndarray, np.ndarray]:
        """Lower and upper bounds on every predictor's gain."""
        cast = self.source.dtype.type
        everywhere = np.zeros(len(self.live), cast)
        everywhere[self.live] = mix_loss
        gains = gains_kernel(self.source, *self._fixed, everywhere, cast(eta))
        gain, exponent = np.array(gains, float), eta * mix_loss
        # No ratio p_f / mix exceeds exp(exponent), which limits the terms that were rounded.
        positive = np.minimum(self.mass @ np.expm1(exponent), 1 + gain)
        size = (np.abs(gain) + 2 * positive) * (2 + exponent.max())
        doubt = max(64 * eps(gains), 4e-12) * size
        return gain - doubt, gain + doubt

    def _start(self, eta: float) -> np.ndarray:
        """f*, helped by the winner of each row on which its own likelihood is too small."""
        starved = np.exp(-eta * self.best_above_floor) < self.mass
        helpers = self.winners[self.live][starved]
        mixture = np.bincount(helpers, self.mass[starved], self.source.shape[1]).astype(float)
        mixture[self.best] += self.mass[~starved].sum()
        return mixture / mixture.sum()

    def _share_with_copies(self, mixture: np.ndarray, candidates: np.ndarray) -> np.ndarray:
        """Spread each weight equally over the columns that are identical to its own."""
        support = np.flatnonzero(mixture)
        # Copies have one risk up to rounding, so few columns need to be compared in full.
        levels = np.sort(self.risk[support].astype(float))
        margin = 1024 * eps(self.risk) * (np.abs(self.floor) @ self.weights + self.scale)
        low, high = (self.risk * (1 + s * 1e-4 * np.sign(self.risk)) + s * margin for s in (-1, 1))
        close = np.searchsorted(levels, high, "right") > np.searchsorted(levels, low, "left")
        indices = np.flatnonzero((candidates & close) | (mixture > 0))
        groups: dict[bytes, list[int]] = {}
        for part in np.array_split(indices, -(-len(indices) // 256)):
            for index, column in zip(part, self._shifted(part).T, strict=True):
                groups.setdefault(fingerprint(column), []).append(index)
        for members in groups.values():
            mixture[members] = mixture[members].mean()
        return mixture

    def solve(
        self,
        eta: float,
        *,
        tolerance: float = TOLERANCE,
        start: np.ndarray | None = None,
        share: bool = True,
    ) -> ConvexityGap:
        """The gap at ``eta``. ``start`` may be the mixture of a nearby eta.

        Without ``share``, copies of a column are not looked for.
        """
        goal = tolerance * self.scale
        mixture = self._start(eta)
        if start is not None:
            mixture = start if mixture[self.best] == 1 else 0.99 * start + 0.01 * mixture
        members = np.flatnonzero(mixture)
        beyond = 0.0
        for _ in range(_MAX_ROUNDS):
            exponents = self._shifted(members)
            exponents *= eta
            problem = Mixture(exponents, self.mass, mixture[members])
            inside, moved = _optimise(problem, max(eta * goal / 1e4, beyond / 30))
            mixture = np.zeros_like(mixture)
            mixture[members] = problem.x
            mix_loss = np.maximum(-problem.log_mix() / eta, 0)
            del problem, exponents
            low, high = self._gains(mix_loss, eta)
            tight = high >= min(0, inside[mixture[members] > 0].min())
            doubtful = high > eta * goal / 2
            high[members] = 0
            beyond = min(high.max(), 1.0) if high.max() > 1e-4 else 0.0
            high[members] = inside
            bound = np.log1p(max(high.max(), 0)) / eta
            if bound <= goal:
                break
            # A column stays while it has weight, or while only the host can tell that it needs none.
            kept = members[(mixture[members] > 0) | doubtful[members]]
            doubtful[members] = False
            outside = np.flatnonzero(doubtful)
            room = min(max(_FIRST_COLUMNS, len(kept)), MAX_WORKING_SET - len(kept))
            entering = _newcomers(outside, low[outside], max(room, 0))
            if not len(entering) and not moved:
                break
            members = np.sort(np.concatenate([kept, entering]))
        value = (
            max(self.mass @ (self.best_above_floor - mix_loss), 0.0)
            if mixture[self.best] < 1
            else 0.0
        )
        status = Status.CONVERGED if bound <= goal else Status.NOT_CONVERGED
        parts = (value, self._share_with_copies(mixture, tight) if share else mixture, bound)
        value, mixture, bound = (np.asarray(x, self.source.dtype) for x in parts)
        return ConvexityGap(value, mixture, bound, np.asarray(status, np.int32))


def _newcomers(columns: np.ndarray, gains: np.ndarray, room: int) -> np.ndarray:
    """The largest gains, and an even spread: on a fine grid the largest are all neighbours."""
    if len(columns) <= room:
        return columns
    spread = np.linspace(0, len(columns) - 1, room // 2).astype(int)
    return columns[np.union1d(np.argsort(-gains, kind="stable")[: room - len(spread)], spread)]


def _optimise(problem: Mixture, goal: float) -> tuple[np.ndarray, bool]:
    """Newton steps until the gains are within ``goal`` of 0. Also says if they were still falling."""
    gains = problem.gains
    first = gains.max()
    for _ in range(12):
        if gains.max() <= goal and np.all(problem.x * -gains <= goal):
            break
        if not problem.improve():
            break
        gains = problem.gains
    return gains, bool(gains.max() < 0.9 * first or gains.max() > 1e-6)


def _of_product(
    product: ProductCall, weights: Float[AnyArray, "outcome"], eta: float
) -> ConvexityGap:
    """An outcome's mix loss depends only on the mixture's marginal in its cell, so the gaps add."""
    product.run(risks, weights, {})  # so that a bad entry is named by its place in the whole table
    groups = []
    for tables, masses in zip(product.tables(), product.by_cell(weights), strict=True):
        gaps = []
        for table, mass in zip(tables, masses, strict=True):
            share = mass.sum()
            if not share:  # any mixture will do here
                table, mass = np.zeros_like(table), np.ones_like(mass)
            gap = GapSolver(product.as_source(table), mass / mass.sum()).solve(eta)
            gaps.append(replace(gap, value=share * gap.value, error_bound=share * gap.error_bound))
        groups.append(jax.tree.map(lambda *xs: np.stack(xs), *gaps))
    by_cell = jax.tree.map(lambda *xs: product.in_cell_order(list(xs)), *groups)
    return ConvexityGap(
        by_cell.value.sum(), by_cell.mixture, by_cell.error_bound.sum(), by_cell.status.max()
    )


def convexity_gap(losses: Losses, eta: Numbers, *, weights: Numbers | None = None) -> ConvexityGap:
    """``E loss_f* - min_pi E[-ln(sum_f pi_f exp(-eta loss_f)) / eta]``, over the whole simplex.

    The gap is 0 exactly when ``eta <= eta*`` (Theorem 2). For negative log-likelihoods at ``eta=1``
    the mixture is the stacking weights. Copies of a column share its weight equally.

    The certificate is ``ln(max_f E[p_f / p_pi]) / eta``. The status is ``CONVERGED`` if it is below
    1e-8 of f*'s mean loss above the row minima. This function runs a loop on the host, so it cannot
    be used under ``jit``, ``vmap`` or ``grad``.

    Args:
        losses: a matrix ``[outcome, predictor]``, a ``Grid``, a ``Problem`` or a read table.
        eta: a finite positive number.
        weights: one per outcome, normalised here. Uniform by default.

    Example:
        >>> import mixjax
        >>> gap = mixjax.convexity_gap([[0, 1], [1, 0]], 3.0, weights=[3, 1])
        >>> round(float(gap.value), 5), gap.mixture.round(3).tolist()
        (0.07875, [0.776, 0.224])
    """
    with prepare_call(losses, eta, weights, products=True) as call:
        if call.traced:
            raise TypeError("convexity_gap cannot be traced. Call it outside jit, vmap and grad.")
        if call.number("eta", eta) == 0:
            raise InputError("eta is 0, where the mix loss is undefined. Give a positive eta.")
        masses, rate = call.weights(weights), np.asarray(eta, float).item()
        if product := product_call(call):
            return call.to_user(_of_product(product, masses, rate))
        return call.to_user(GapSolver(call.source, masses).solve(rate))
