"""Which predictors could be the best, however often one looks while the rows arrive?

Let Z be a candidate's loss less a rival's, with ``|Z| <= B``, sum S and sum of squares V. For a bet b,

    E = exp(b S / B - (-ln(1 - b) - b) V / B**2)

is at most a supermartingale while the conditional means of Z add up to at most 0 (Howard, Ramdas,
McAuliffe and Sekhon, 2021). The evidence against the candidate is the mean of E over bets and rivals.
For one that has been best on average, it reaches 1 / alpha, ever, with probability at most alpha.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp, softmax

from mixjax._comparison.dependence import Arrival
from mixjax._comparison.serial import is_autocorrelated, lag_one_correlation

_BETS = np.array([0.9, 0.7, *0.5 ** np.arange(1, 11)])
_PENALTIES = -np.log1p(-_BETS) - _BETS
_RIVALS = 16
"""Only the leaders' terms are added to the evidence. The others are next to nothing."""
_NEWTON_STEPS = 8
_OVERLAP = 0.25
"""Neighbouring blocks of h-step errors overlap, and so are correlated by up to this."""


def _blocks(table: np.ndarray, steps: np.ndarray, arrival: Arrival) -> np.ndarray:
    """The mean of each date, and then of each whole run of ``horizon`` dates."""
    order, sizes = np.argsort(steps, kind="stable"), np.bincount(steps)
    table = table[order]
    if len(sizes) < len(table):
        table = np.add.reduceat(table, np.cumsum(sizes) - sizes) / sizes[:, None]
    whole = len(table) // arrival.horizon
    return (
        table[: whole * arrival.horizon]
        .reshape(whole, arrival.horizon, table.shape[1])
        .mean(axis=1)
    )


class _Sums(NamedTuple):
    """S, V and B, of equal shapes."""

    total: np.ndarray
    squares: np.ndarray
    bound: np.ndarray

    def exponents(self, shift: np.ndarray | float = 0) -> tuple[np.ndarray, np.ndarray]:
        """ln E for ``S - shift`` with the bets on a new first axis, and its slope in S."""
        bound, shape = np.where(self.bound > 0, self.bound, np.inf), (-1, *[1] * self.total.ndim)
        slopes = _BETS.reshape(shape) / bound
        penalties = _PENALTIES.reshape(shape) * (self.squares / bound / bound)
        return slopes * (self.total - shift) - penalties, slopes


def _largest_shift(sums: _Sums, log_total: float, axes: tuple[int, ...]) -> np.ndarray:
    """How much can be taken off S, before the sum of E over ``axes`` falls to ``exp(log_total)``.

    The logarithm of that sum is convex, so Newton's steps from the best single term never overshoot.
    """
    exponents, slopes = sums.exponents()
    with np.errstate(divide="ignore"):
        shift = np.max((exponents - log_total) / slopes, axis=axes, keepdims=True)
    is_known = np.isfinite(shift)
    for _ in range(_NEWTON_STEPS):
        moved = exponents - slopes * np.where(is_known, shift, 0)
        slope = np.sum(softmax(moved, axis=axes) * slopes, axis=axes, keepdims=True)
        shift += (logsumexp(moved, axis=axes, keepdims=True) - log_total) / np.where(
            is_known, slope, 1
        )
    return shift.squeeze(axes)


class Monitor:
    """The evidence in a table whose rows arrive in ``steps``, among its distinct, finite ``columns``."""

    def __init__(
        self,
        table: np.ndarray,
        columns: np.ndarray,
        steps: np.ndarray,
        arrival: Arrival,
        alpha: float,
    ) -> None:
        self.columns, self.arrival, self.alpha = columns, arrival, alpha
        table = table[:, columns]
        table = np.subtract(table, table[:, [table.sum(axis=0).argmin()]], dtype=float)
        self.blocks = _blocks(table, steps, arrival)
        self.count, self.size = self.blocks.shape
        self.is_waiting = self.count == 0
        self.leaders = np.argsort(self.blocks.sum(axis=0), kind="stable")[:_RIVALS]
        self.is_autocorrelated = is_autocorrelated(self.blocks) and (
            arrival.horizon == 1 or lag_one_correlation(self.blocks) > _OVERLAP
        )

    def _against(self, rival: int) -> _Sums:
        z = self.blocks - self.blocks[:, [rival]]
        bound = np.full(self.size, self.arrival.width)
        return _Sums(z.sum(axis=0), np.einsum("tk,tk->k", z, z), bound)

    def _upper_bounds(self, near: _Sums, log_total: float) -> np.ndarray:
        """On each predictor's total loss less that of any other. ``near`` is against the leaders."""
        high = -_largest_shift(near._replace(total=-near.total), log_total, (0,))
        high = np.where(near.bound > 0, high, 0)
        high[np.arange(len(self.leaders)), self.leaders] = 0
        # A predictor further down is reached by way of the leader, which costs no further pass.
        lead = _largest_shift(_Sums(*(x[0] for x in near)), log_total, (0,))
        is_other = ~np.isin(np.arange(self.size), self.leaders) & (near.bound[0] > 0)
        return np.maximum(high.max(axis=0), high[0] + np.max(-lead, where=is_other, initial=0))

    def intervals(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """``plausible``, ``low``, ``high`` and ``at_least``."""
        zeros = np.zeros(self.size)
        if self.size == 1:
            return zeros == 0, zeros, zeros, zeros
        if self.is_waiting or self.is_autocorrelated:
            return zeros == 0, zeros, zeros + np.inf, zeros
        near = _Sums(*map(np.array, zip(*map(self._against, self.leaders), strict=True)))
        alone = np.log(len(_BETS) * (self.size - 1) / self.alpha)
        jointly = alone + np.log(self.size)  # over all ordered pairs
        is_itself = self.leaders[:, None] == np.arange(self.size)  # an infinite V makes its term 0
        rivals = _Sums(
            near.total, np.where(is_itself, np.inf, near.squares), near.bound + is_itself
        )
        at_least = np.maximum(_largest_shift(rivals, alone, (0, 1)), 0) / self.count
        low = np.maximum(_largest_shift(near, jointly, (0,)).max(axis=0), 0) / self.count
        return at_least == 0, low, self._upper_bounds(near, jointly) / self.count, at_least

    def log_evidence(self, candidate: int, looks: np.ndarray) -> np.ndarray:
        """Against one predictor, after each of these numbers of blocks."""
        z = self.blocks[:, [candidate]] - self.blocks[:, self.leaders[self.leaders != candidate]]
        bound = np.full(z.shape, self.arrival.width)
        sums = _Sums(
            *(x[looks - 1] for x in (np.cumsum(z, axis=0), np.cumsum(z**2, axis=0), bound))
        )
        return logsumexp(sums.exponents()[0], axis=(0, 2)) - np.log(len(_BETS) * (self.size - 1))
