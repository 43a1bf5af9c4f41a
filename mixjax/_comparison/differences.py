"""Mean differences from the observed best predictor, with their covariance."""

import numpy as np

from mixjax._comparison.dependence import Dependence
from mixjax._comparison.serial import cosine_count, cosine_projections
from mixjax._errors import InputError

_LARGEST, _SMALLEST = 1e140, 1e-120
_CACHED_ENTRIES, _PRODUCT_ENTRIES = 2**16, 2**23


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
    return np.subtract(part, part[:, best, None], dtype=float, out=out)


class Differences:
    """Mean differences from the observed best, with their covariance over independent units."""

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
        codes = dependence.codes
        if codes is not None:
            codes = np.unique(codes[rows], return_inverse=True)[1]
        self.units = self.total if codes is None else codes.max() + 1
        self.degrees = cosine_count(self.units) if dependence.serial else self.units - 1
        if codes is None:
            squares = self._squares_of_rows(table, rows, counts, best)
        else:
            sums = self._sums_of_units(table, rows, counts, best, codes, dependence.serial)
            squares = sums.T @ sums
        per_degree = (1 if dependence.serial else self.units) / max(self.degrees, 1)
        self._factor = dependence.variance_factor(self.total)
        self.covariance = squares
        self.covariance *= per_degree * self._factor / self.total**2
        self._variances = self.covariance.diagonal().copy()

    def _squares_of_rows(
        self, table: np.ndarray, rows: np.ndarray, counts: np.ndarray, best: int
    ) -> np.ndarray:
        squares = np.zeros((len(self.columns),) * 2)
        parts = _chunks(rows, table.shape[1], _PRODUCT_ENTRIES)
        # Fresh memory for each part would cost more than the subtraction.
        room, product = np.empty((len(parts[0]), table.shape[1])), np.empty_like(squares)
        for part in parts:
            z = _above(table, part, best, room[: len(part)])
            if len(self.columns) < table.shape[1]:
                z = z[:, self.columns]
            z -= self.mean[self.columns]
            if np.any(counts[part] != 1):
                z *= np.sqrt(counts[part, None])
            squares += np.matmul(z.T, z, out=product)
        return squares

    def _sums_of_units(
        self,
        table: np.ndarray,
        rows: np.ndarray,
        counts: np.ndarray,
        best: int,
        codes: np.ndarray,
        serial: bool,
    ) -> np.ndarray:
        """``[unit, column]`` of centred differences; in time, ``[frequency, column]``."""
        from scipy.sparse import csr_array

        adding = csr_array((counts[rows], (codes, np.arange(len(rows)))))
        sums = []
        for columns in _chunks(self.columns, len(rows), _PRODUCT_ENTRIES):
            z = np.subtract(table[np.ix_(rows, columns)], table[rows, best, None], dtype=float)
            by_unit = adding @ (z - self.mean[columns])
            sums.append(cosine_projections(by_unit) if serial else by_unit)
        return np.hstack(sums)

    def stderr(self, index: int) -> np.ndarray:
        """The standard error of each distinct column's difference from the one at ``index``."""
        diagonal, mean = self._variances, self.mean[self.columns]
        variance = diagonal + diagonal[index] - 2 * self.covariance[index]
        noise = 1e-13 * (diagonal + diagonal[index]) + 1e-26 * (mean**2 + mean[index] ** 2)
        # A difference that never varied is no proof that it cannot. It gets the error that it would
        # have if its sign were a coin toss.
        unvaried = np.maximum(noise, self._factor * (mean - mean[index]) ** 2 / self.units)
        # Nor is a bias in the last bit evidence, however steady it is.
        stderr = np.maximum(np.sqrt(np.where(variance > noise, variance, unvaried)), self.rounding)
        stderr[index] = 0
        return stderr
