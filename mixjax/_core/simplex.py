"""The best mixture of a few columns: Newton's method on the simplex.

The working set changes size at every round, which JAX would recompile for, so this part runs on the
host in NumPy.
"""

from collections.abc import Callable, Iterator

import numpy as np

_CHUNK_CELLS = 2**22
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
        self.weights, self.x = weights, x

    def _mix(self, x: np.ndarray) -> np.ndarray:
        return self.offset + self.values @ x

    def log_mix(self) -> np.ndarray:
        """``ln sum_f x_f p_f`` on each row."""
        stored, near = self.values @ self.x, self.offset > 0
        return np.where(near, np.log1p(stored * near), np.log(stored + self.offset))

    def gains(self) -> np.ndarray:
        """``E[p_f / mix] - 1`` for each column. The optimum has none above 0."""
        ratios = (self.weights / self._mix(self.x)) @ self.values
        return ratios - ratios @ self.x

    def _centred(self) -> Iterator[np.ndarray]:
        stored, rows = self.values @ self.x, max(1, _CHUNK_CELLS // len(self.x))
        scale = np.sqrt(self.weights) / (stored + self.offset)
        for start in range(0, len(stored), rows):
            part = slice(start, start + rows)
            chunk = self.values[part] - stored[part, None]
            chunk *= scale[part, None]
            yield chunk

    def improve(self) -> bool:
        """Take one damped Newton step. False if there is nothing left to gain."""
        for _ in range(_EM_STEPS):  # these put a weight's order of magnitude right at once
            self.x = self.x * np.maximum(1 + self.gains(), 0.5)
            self.x /= self.x.sum()
        hessian = np.zeros((len(self.x),) * 2)
        for chunk in self._centred():
            hessian += chunk.T @ chunk
        gains, mix = self.gains(), self._mix(self.x)
        if not hessian.any():
            return False
        goal = minimise_quadratic(hessian, gains, self.x)
        change = self.values @ (goal - self.x) / mix
        promised = gains @ (goal - self.x)
        for step in 0.5 ** np.arange(40):
            trial = (1 - step) * self.x + step * goal
            # At the optimum each row's mix is at least its weight. Staying near that region
            # keeps every ratio finite, however small the weight.
            if np.all(self._mix(trial) >= np.minimum(self.weights, mix / 64)):
                small = np.abs(step * change).max() < 1e-3
                achieved = self.weights @ np.log1p(np.maximum(step * change, 2.0**-53 - 1))
                if small or achieved >= 0.01 * step * promised:
                    self.x = trial
                    return True
        return False
