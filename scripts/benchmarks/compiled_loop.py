"""A hand-written peer for ``critical_eta``, which needs Numba."""

import numba
import numpy as np

from benchmarks.harness import TOP


@numba.njit(fastmath=True)
def _above(column: np.ndarray, base: np.ndarray, weights: np.ndarray, eta: float) -> bool:
    total = 0.0
    for row in range(len(weights)):
        total += weights[row] * np.expm1(-eta * (column[row] - base[row]))
    return total > 0


@numba.njit(parallel=True)
def running_minimum(columns: np.ndarray, weights: np.ndarray, orders: np.ndarray) -> float:
    """Each thread keeps a minimum over its share of the columns, in shuffled order."""
    base, etas = columns[np.argmin(columns @ weights)], np.full(len(orders), TOP)
    for thread in numba.prange(len(orders)):
        for index in orders[thread]:
            if _above(columns[index], base, weights, etas[thread] * (1 - 2.0**-36)):
                low = 0.0
                for _ in range(45):
                    middle = (low + etas[thread]) / 2
                    if _above(columns[index], base, weights, middle):
                        etas[thread] = middle
                    else:
                        low = middle
    return etas.min()


def shuffled_shares(columns: int) -> np.ndarray:
    order = np.random.default_rng(0).permutation(columns)
    return order.reshape(np.gcd(numba.get_num_threads(), 64), -1)
