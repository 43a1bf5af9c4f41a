"""How much further a t statistic must go before it counts, where the differences are skewed.

If a rival's losses are now and then very large, most samples have too few of those. Its mean and
its variance are then both too low, and the t test rules out its equal far too often.

Let s be the skewness of the mean difference, ``sum d**3 / (sum d**2)**1.5`` over independent units.
The Cornish-Fisher expansion of the t statistic adds ``s (2 z**2 + 1) / 6`` to the quantile z. That is
enough only while many units carry the variance, and their effective number is ``1 / s**2``. With few,
the sample says little of the tail, so the allowance grows until only an overwhelming lead counts.
"""

import numpy as np
from scipy.special import ndtri, stdtr

# These two were chosen by simulation. docs/evidence.md has the error rates and the power.
_FEW_UNITS, _MOST_FOR_FEW = 16, 4
_CACHED_ENTRIES = 2**15


def allowance_for(skewness: np.ndarray, units: np.ndarray | float) -> np.ndarray:
    """What stands for s in the expansion. It is above 1 where few units carry the variance."""
    beyond_chance = np.maximum(skewness - np.sqrt(6) / units, 0)  # normal data show that much
    for_few = np.minimum((_FEW_UNITS * beyond_chance**2) ** 2, _MOST_FOR_FEW)
    return np.maximum(skewness, 0) + for_few


def widened(critical: np.ndarray | float, degrees: float, allowance: np.ndarray) -> np.ndarray:
    """A critical value of Student's t, with the allowance for skewness."""
    z = ndtri(stdtr(degrees, -critical))
    return critical + (2 * z**2 + 1) / 6 * allowance


class Moments:
    """Sums over independent units, for the skewness of each column's difference from a few ``leaders``."""

    def __init__(self, width: int, leaders: np.ndarray, scale: float) -> None:
        """The sums are in units of ``scale``, the size of a typical loss, so that cubes stay in range."""
        self.leaders, self.scale, self.units = leaders, scale, 0.0
        self.squares, self.cubes = np.zeros((2, width))
        self.products, self.leader_squared, self.column_squared = np.zeros((3, len(leaders), width))

    def add(self, centred: np.ndarray, counts: np.ndarray | None = None) -> None:
        """Take in more units ``[unit, column]``, each of which was observed ``counts`` times."""
        counts = np.ones(len(centred)) if counts is None else counts
        self.units += counts.sum()
        step = max(64, _CACHED_ENTRIES // centred.shape[1])
        with np.errstate(over="ignore", invalid="ignore"):
            for start in range(0, len(centred), step):
                z = centred[start : start + step] * (1 / self.scale)
                seen, leading = counts[start : start + step], z.T[self.leaders]
                weighted, power = leading * seen, z * z
                self.products += weighted @ z
                self.leader_squared += (weighted * leading) @ z
                self.column_squared += weighted @ power
                self.squares += seen @ power
                self.cubes += seen @ np.multiply(power, z, out=power)

    def skewness(self) -> np.ndarray:
        """``[leader, column]``, of the column's mean less the leader's. 0 where rounding would hide it."""
        with np.errstate(all="ignore"):
            sizes = self.squares + self.squares[self.leaders, None]
            squares = sizes - 2 * self.products
            cubes = self.cubes - self.cubes[self.leaders, None]
            found = (cubes + 3 * (self.leader_squared - self.column_squared)) / squares**1.5
            is_known = (squares > 1e-9 * sizes) & np.isfinite(found)
        return np.where(is_known, np.clip(found, -1, 1), 0)


class Allowances:
    """The allowance for every pair of columns: the largest that any way of forming units asks for.

    Among many rivals with skewed losses, some hide that by chance, and those look best. So a column's
    allowance against any rival is at least the median of those against the leaders ahead of it. That
    also stands in for the pairs with no leader, which would cost more to measure than the covariance.
    """

    def __init__(self, moments: list[Moments]) -> None:
        self._leaders = moments[0].leaders
        self._row_of = {int(leader): row for row, leader in enumerate(self._leaders)}
        self._measured = [(each.skewness(), each.units) for each in moments]
        # [leader, column], for the claim that the column is worse than the leader, and that it is better
        self._worse, self._better = self._largest(-1), self._largest(1)
        self._least = [self._medians(found) for found in (self._worse, self._better)]

    def _largest(self, sign: int) -> np.ndarray:
        return np.max([allowance_for(sign * s, units) for s, units in self._measured], axis=0)

    def _medians(self, allowances: np.ndarray) -> np.ndarray:
        """For each column, the lower median over the leaders that are ahead of it."""
        count, width = allowances.shape
        ahead = np.full(width, count)
        ahead[self._leaders] = np.arange(count)
        rising = np.sort(np.where(np.arange(count)[:, None] < ahead, allowances, np.inf), axis=0)
        return np.where(ahead > 0, rising[(ahead - 1) // 2, np.arange(width)], 0)

    def of(self, index: int, reverse: bool = False) -> np.ndarray:
        """For the claim that column ``index`` is worse than each other, or with ``reverse`` better."""
        own, mirrored = (self._better, self._worse) if reverse else (self._worse, self._better)
        least = self._least[reverse][index]
        if index in self._row_of:
            return np.maximum(mirrored[self._row_of[index]], least)
        found = np.full(own.shape[1], least)
        found[self._leaders] = np.maximum(own[:, index], least)
        return found

    def against_best(self, growths: np.ndarray) -> np.ndarray:
        """For the claim that each column is worse than the first leader, in samples so much larger."""
        each = [allowance_for(-s[0] / np.sqrt(growths), n * growths) for s, n in self._measured]
        return np.max(each, axis=0)
