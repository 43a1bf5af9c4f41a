"""The best mixture of a few columns: Newton's method on the simplex.

The working set changes size at every round, which JAX would recompile for, so this part runs on the
host in NumPy.
"""

from collections.abc import Callable

import numpy as np

_CACHED_ENTRIES, _FEWEST_ROWS = 2**16, 1024
_RIDGE = 1e-12
_EM_STEPS = 3


def _face_solver(hessian: np.ndarray, target: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """Minimises ``x'Hx/2 - target'x`` subject to ``sum x = 1`` and ``x = 0`` off a mask."""
    scale = np.diag(hessian) ** -0.5
    typical = np.median(scale)
    system = np.zeros((len(scale) + 1,) * 2)
    system[:-1, :-1] = hessian * scale * scale[:, None]
    system[-1, :-1] = system[:-1, -1] = scale / typical
    right, mask = np.append(target * scale, 1 / typical), np.ones(len(system), bool)

    def solve(free: np.ndarray) -> np.ndarray:
        mask[:-1] = free
        face, x = mask.nonzero()[0], np.zeros(len(system))
        x[face] = np.linalg.solve(system.take(face, 0).take(face, 1), right[face])
        return scale * x[:-1]

    return solve


def minimise_quadratic(hessian: np.ndarray, gain: np.ndarray, start: np.ndarray) -> np.ndarray:
    """Minimise ``x'Hx/2 - gain'x`` over the simplex, by an active-set method from ``start``."""
    # A small pull towards the start keeps the system regular without moving the fixed point.
    diagonal = np.diag(hessian)
    ridge = _RIDGE * np.maximum(diagonal, np.median(diagonal[diagonal > 0]))
    hessian, target = hessian + np.diag(ridge), gain + ridge * start

    def cost(x: np.ndarray) -> float:
        return x @ (hessian @ x / 2 - target)

    solve = _face_solver(hessian, target)
    x, free, lowest, failed = start, (start > 0) | (gain > 0), np.inf, False
    singly = False
    for _ in range(4 * len(start) + 20):
        y = solve(free)
        if y.min() < 0:
            # Dropping every negative weight at once usually works, and saves a solve per weight.
            leap = x if failed else y
            while leap.min() < 0:
                leap = solve(leap > 0)
            if leap is x or cost(leap) >= cost(x):
                failed = True
                reach = np.where(y < 0, x / np.where(y < 0, x - y, 1), np.inf)
                x = np.maximum(x + reach.min() * (y - x), 0)
                free &= reach > reach.min()
                x[~free] = 0
                continue
            y = leap
        x, slope = y, hessian @ y - target
        entering = (x == 0) & (slope < x @ slope)
        if not entering.any() or cost(x) >= lowest:
            break
        singly |= failed
        if singly:  # columns this alike would only push each other out again
            entering &= slope == slope[entering].min()
        free, lowest, failed = (x > 0) | entering, cost(x), False
    return x / x.sum()


class Mixture:
    """Maximises ``E ln sum_f x_f p_f`` for pseudo-likelihoods ``p = exp(-exponents)``, each at most 1.

    On a row where every ``p`` is near 1, ``p - 1`` is stored instead, so a tiny eta keeps its digits.
    """

    def __init__(self, exponents: np.ndarray, weights: np.ndarray, x: np.ndarray) -> None:
        """Take over ``exponents[outcome, column]``, which is overwritten."""
        self.offset = (exponents.max(axis=1) < 1).astype(float)
        self.values, near = np.negative(exponents, out=exponents), self.offset > 0
        if near.all():
            np.expm1(self.values, out=self.values)
        else:
            less_one = np.expm1(self.values[near])
            np.exp(self.values, out=self.values)
            self.values[near] = less_one
        self.weights = weights
        self._move(x, self.values @ x)

    def _move(self, x: np.ndarray, stored: np.ndarray) -> None:
        """``stored`` is ``values @ x``."""
        self.x, self._stored, self._mix = x, stored, self.offset + stored
        ratios = (self.weights / self._mix) @ self.values
        self.gains = ratios - ratios @ x
        """``E[p_f / mix] - 1`` for each column. The optimum has none above 0."""

    def log_mix(self) -> np.ndarray:
        """``ln sum_f x_f p_f`` on each row."""
        near = self.offset > 0
        return np.where(near, np.log1p(self._stored * near), np.log(self._mix))

    def _hessian(self) -> np.ndarray:
        size, scale = len(self.x), np.sqrt(self.weights) / self._mix
        hessian, rows = np.zeros((size, size)), max(_FEWEST_ROWS, _CACHED_ENTRIES // size)
        for start in range(0, len(scale), rows):
            part = slice(start, start + rows)
            chunk = self.values[part] - self._stored[part, None]
            chunk *= scale[part, None]
            hessian += chunk.T @ chunk
        return hessian

    def improve(self) -> bool:
        """Take one damped Newton step. False if there is nothing left to gain."""
        for _ in range(_EM_STEPS):  # these put a weight's order of magnitude right at once
            x = self.x * np.maximum(1 + self.gains, 0.5)
            x /= x.sum()
            self._move(x, self.values @ x)
        hessian = self._hessian()
        if not hessian.any():
            return False
        goal = minimise_quadratic(hessian, self.gains, self.x)
        change = self.values @ (goal - self.x) / self._mix
        promised = self.gains @ (goal - self.x)
        for step in 0.5 ** np.arange(40):
            trial = (1 - step) * self.x + step * goal
            stored = self.values @ trial
            # At the optimum each row's mix is at least its weight. Staying near that region
            # keeps every ratio finite, however small the weight.
            if np.all(self.offset + stored >= np.minimum(self.weights, self._mix / 64)):
                small = np.abs(step * change).max() < 1e-3
                achieved = self.weights @ np.log1p(np.maximum(step * change, 2.0**-53 - 1))
                if small or achieved >= 0.01 * step * promised:
                    self._move(trial, stored)
                    return True
        return False
