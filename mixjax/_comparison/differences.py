"""Mean differences from the observed best predictor, with their covariance."""

import numpy as np

from mixjax._comparison.dependence import Dependence
from mixjax._comparison.serial import cosine_count, cosine_projections
from mixjax._comparison.skewness import Allowances, Moments, widened
from mixjax._engine.numerics import ranks_of
from mixjax._errors import InputError

_LARGEST, _SMALLEST = 1e140, 1e-120
_CACHED_ENTRIES, _PRODUCT_ENTRIES = 2**16, 2**23
_LEADERS = 16
"""The columns against which skewness is measured, and among which persistence is."""


def require_usable_scale(table: np.ndarray) -> None:
    """Refuse losses so small that the squares of their differences would vanish."""
    if np.abs(table[0], dtype=float).max() >= _SMALLEST:  # nearly every table is cleared by one row
        return
    size = max(float(table.max()), -float(table.min()))
    if 0 < size < _SMALLEST:
        raise InputError(
            f"The largest loss has size {size:.1e}. Below {_SMALLEST:g}, their variance cannot be "
            "computed. Multiply them all by one large number, which changes no ranking."
        )


def _first_copies(table: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """For each column, the first one that is equal to it on ``rows``."""
    groups = np.zeros(table.shape[1], int)
    alike = np.arange(table.shape[1])
    for part in _chunks(rows, table.shape[1]):  # the first chunk tells most columns apart
        found: dict[tuple[int, bytes], int] = {}
        entries = np.ascontiguousarray(table[np.ix_(part, alike)].T + 0.0)
        for index, column in zip(alike.tolist(), entries, strict=True):
            groups[index] = found.setdefault((groups[index], column.tobytes()), index)
        alike = np.flatnonzero(np.bincount(groups)[groups] > 1)
        if not len(alike):
            break
    return groups


def _chunks(rows: np.ndarray, width: int, entries: int = _CACHED_ENTRIES) -> list[np.ndarray]:
    return np.array_split(rows, min(len(rows), -(-len(rows) * width // entries)))


def _above(
    table: np.ndarray, rows: np.ndarray, best: int, out: np.ndarray | None = None
) -> np.ndarray:
    """These rising rows, less the best predictor's losses. Adjacent ones need no copy first."""
    part = table[rows[0] : rows[-1] + 1] if rows[-1] - rows[0] < len(rows) else table[rows]
    return np.subtract(part, part[:, best, None], dtype=float, out=out, order="C")


def _variances_from(covariance: np.ndarray, diagonal: np.ndarray, index: int) -> np.ndarray:
    """Of each column's difference from the one at ``index``."""
    return diagonal + diagonal[index] - 2 * covariance[index]


class Differences:
    """Mean differences from the observed best, with their covariance and skewness over independent units.

    For rows in both time and clusters, ``covariance`` is the sum of those for each alone. ``stderr`` takes
    off what that counts twice, as in two-way clustering.
    """

    def __init__(
        self, table: np.ndarray, counts: np.ndarray, dependence: Dependence, best: int
    ) -> None:
        rows = np.flatnonzero(counts)
        self.copy_of = _first_copies(table, rows)
        self.total = counts.sum()
        level = counts[rows] @ np.abs(table[rows, best], dtype=float) / self.total
        self.rounding = max(2 * np.finfo(float).eps * level, 1 / _LARGEST)
        self.mean = np.zeros(table.shape[1])
        for part in _chunks(rows, table.shape[1]):
            z = _above(table, part, best)
            if max(z.max(), -z.min()) > _LARGEST and np.any((np.abs(z) > _LARGEST) & (z < np.inf)):
                raise InputError(
                    f"losses differ by more than {_LARGEST:g}, so their variance overflows. "
                    "Rescale them, or write inf where a huge number stands for infinity."
                )
            self.mean += counts[part] @ z
        self.mean = np.maximum(self.mean / self.total, 0)
        self.columns = np.flatnonzero(
            np.isfinite(self.mean) & (self.copy_of == np.arange(table.shape[1]))
        )
        if level < _SMALLEST:  # then the rivals may be as small, though some other column is not
            for column in self.columns[self.mean[self.columns] < _SMALLEST]:
                require_usable_scale(table[:, [best, column]])
        self._table, self._rows, self._counts, self._best = table, rows, counts, best
        self.leaders = np.argsort(self.mean[self.columns], kind="stable")[:_LEADERS]
        self._scale = max(level or self.mean[self.mean > 0].min(initial=1), 1 / _LARGEST)
        self._moments: list[Moments] = []
        self._overlap: np.ndarray | None = None
        self.is_too_persistent = False
        self.units: float
        self.degrees: float
        if dependence.codes is None:
            self.units, self.degrees = self.total, self.total - 1
            self.covariance = self._covariance_of_rows()
        elif dependence.serial:
            self.covariance = self._covariance_in_time(dependence.codes, dependence.clusters)
        else:
            self.covariance, self.units, self.degrees = self._covariance_of_clusters(
                dependence.codes
            )
        self._factor = dependence.variance_factor(self.total)
        self.covariance *= self._factor / self.total**2
        self._variances = self.covariance.diagonal().copy()
        self.least_margin = dependence.least_total / self.total
        self.allowances = Allowances(self._moments)

    def _new_moments(self) -> Moments:
        self._moments.append(Moments(len(self.columns), self.leaders, self._scale))
        return self._moments[-1]

    def _covariance_of_rows(self) -> np.ndarray:
        """That of the total, as the next two are."""
        table, counts, moments = self._table, self._counts, self._new_moments()
        squares = np.zeros((len(self.columns),) * 2)
        parts = _chunks(self._rows, table.shape[1], _PRODUCT_ENTRIES)
        # Fresh memory for each part would cost more than the subtraction.
        room, product = np.empty((len(parts[0]), table.shape[1])), np.empty_like(squares)
        for part in parts:
            z = _above(table, part, self._best, room[: len(part)])
            if len(self.columns) < table.shape[1]:
                z = z[:, self.columns]
            z -= self.mean[self.columns]
            moments.add(z, counts[part])
            if np.any(counts[part] != 1):
                z *= np.sqrt(counts[part, None])
            squares += np.matmul(z.T, z, out=product)
        squares *= self.total / max(self.total - 1, 1)
        return squares

    def _covariance_of_clusters(self, codes: np.ndarray) -> tuple[np.ndarray, int, float]:
        """With the number of clusters, and the degrees of freedom.

        A large cluster pulls the mean towards itself, and so hides its own deviation. The CR2
        variance and Satterthwaite's degrees of freedom allow for that.
        """
        clusters = ranks_of(codes[self._rows])
        sums = self._sums_by(clusters)
        self._new_moments().add(sums)
        if len(sums) == 1:
            return sums.T @ sums, 1, 0
        shares = np.bincount(clusters, self._counts[self._rows]) / self.total
        others = np.maximum(1 - shares, np.finfo(float).eps)
        sums /= np.sqrt(others)[:, None]
        pulls = shares**2 / others
        degrees = 1 / (shares @ shares + 2 * pulls[1:] @ np.cumsum(pulls[:-1]))
        return sums.T @ sums, len(sums), degrees

    def _covariance_in_time(self, codes: np.ndarray, clusters: np.ndarray | None) -> np.ndarray:
        steps = ranks_of(codes[self._rows])
        sums = self._sums_by(steps)
        count, self.is_too_persistent = cosine_count(sums[:, self.leaders])
        self.units, self.degrees = len(sums), count
        projections = cosine_projections(sums, count)
        squares = projections.T @ projections
        squares /= max(count, 1)
        # A large loss may last for one date, or for a whole stretch of them.
        stretches = np.arange(len(sums)) * (count + 1) // len(sums)
        self._new_moments().add(sums)
        self._new_moments().add(np.add.reduceat(sums, np.searchsorted(stretches, range(count + 1))))
        if clusters is not None:
            across, size, degrees = self._covariance_of_clusters(clusters)
            squares += across
            self.units, self.degrees = min(self.units, size), min(count, degrees)
            cells = self._sums_by(ranks_of(clusters[self._rows] * (count + 1) + stretches[steps]))
            self._overlap = cells.T @ cells / self.total**2
        return squares

    def _sums_by(self, units: np.ndarray) -> np.ndarray:
        """``[unit, column]`` of centred differences, from the unit of each observed row."""
        from scipy.sparse import csr_array

        table, rows = self._table, self._rows
        adding = csr_array((self._counts[rows], (units, np.arange(len(rows)))))
        sums = np.empty((units.max() + 1, len(self.columns)))
        for part in _chunks(np.arange(len(self.columns)), len(rows), _PRODUCT_ENTRIES):
            columns = self.columns[part]
            z = np.subtract(
                table[np.ix_(rows, columns)], table[rows, self._best, None], dtype=float
            )
            sums[:, part[0] : part[-1] + 1] = adding @ (z - self.mean[columns])
        return sums

    def position(self, column: int) -> int:
        """Of a column of finite loss, among the distinct ones."""
        return int(np.searchsorted(self.columns, self.copy_of[column]))

    def stderr(self, index: int, less_overlap: bool = True) -> np.ndarray:
        """The standard error of each distinct column's difference from the one at ``index``."""
        diagonal, mean = self._variances, self.mean[self.columns]
        variance = _variances_from(self.covariance, diagonal, index)
        if less_overlap and self._overlap is not None:  # each half of the sum holds all of it
            overlap = _variances_from(self._overlap, self._overlap.diagonal(), index)
            variance -= np.minimum(overlap, variance / 2)
        noise = 1e-13 * (diagonal + diagonal[index]) + 1e-26 * (mean**2 + mean[index] ** 2)
        # A difference that never varied is no proof that it cannot. It gets the error that it would
        # have if its sign were a coin toss.
        unvaried = np.maximum(noise, self._factor * (mean - mean[index]) ** 2 / self.units)
        # Nor is a bias in the last bit evidence, however steady it is.
        stderr = np.maximum(np.sqrt(np.where(variance > noise, variance, unvaried)), self.rounding)
        stderr[index] = 0
        return stderr

    def margin(self, index: int, critical: float, reverse: bool = False) -> np.ndarray:
        """By how much each distinct column must lead the one at ``index``, or with ``reverse`` trail it."""
        critical_values = widened(critical, self.degrees, self.allowances.of(index, reverse))
        margin = np.maximum(critical_values * self.stderr(index), self.least_margin)
        margin[index] = 0
        return margin
