"""Sparing a single analysis of a large table the seconds that four programs take to compile.

NumPy surveys the table, and finds the margin, eta* and the affordable rate from the few rivals that
decide them. The gap's own pass confirms that no other rival matters.
"""

import dataclasses
import math
from collections.abc import Callable

import jax
import numpy as np

from mixjax._analysis.subject import Subject
from mixjax._engine.call import Call
from mixjax._engine.numerics import eps
from mixjax._engine.sources import InPlaceTable
from mixjax._kernels.affordable import affordable_rate
from mixjax._kernels.critical import CriticalEta, critical_eta
from mixjax._kernels.gap import GapSolver, Survey
from mixjax._kernels.margin import Margin, margin

_ROUNDS, _NEWCOMERS, _MOST_CLOSE = 4, 16, 64
_CACHED_ENTRIES = 2**16


def _moments(table: np.ndarray, weights: np.ndarray, best: int) -> tuple[np.ndarray, np.ndarray]:
    """Each column's mean and mean square, less column ``best``."""
    mean, square = np.zeros((2, table.shape[1]))
    rows = max(1, _CACHED_ENTRIES // table.shape[1])
    for start in range(0, len(table), rows):
        part, w = table[start : start + rows], weights[start : start + rows]
        z = part - part[:, best, None]
        mean += w @ z
        square += w @ np.square(z, out=z)
    return mean.astype(table.dtype), square.astype(table.dtype)


def _shortlisted_margin(
    table: np.ndarray, masses: np.ndarray | None, weights: np.ndarray, kappa: float
) -> Margin | None:
    """None for a table with infinite losses, extreme scales or many near ties."""
    with np.errstate(all="ignore"):
        guess = int(np.argmin(weights @ table))
        mean, square = _moments(table, weights, guess)
        is_clear = (mean > 1024 * eps(mean) * np.sqrt(square)) & (square > 0)
        ratio = np.where(is_clear, mean / square**kappa, np.inf)
    if not np.isfinite(square).all() or np.count_nonzero(~is_clear) > _MOST_CLOSE:
        return None
    chosen = np.union1d(np.flatnonzero(~is_clear), np.argsort(ratio, kind="stable")[:_NEWCOMERS])
    few = margin(table[:, chosen], weights=masses, kappa=kappa)
    if chosen[few.best] != guess:
        return None
    mean[chosen], square[chosen] = few.excess_risk, few.second_moment
    return dataclasses.replace(
        few,
        best=chosen[few.best],
        binding=chosen[few.binding],
        excess_risk=mean,
        second_moment=square,
    )


def margin_of(subject: Subject, call: Call, kappa: float) -> Margin:
    table, masses, found = subject.losses, subject.masses, None
    is_plain = isinstance(table, np.ndarray) and table.dtype == call.source.dtype
    if isinstance(call.source, InPlaceTable) and is_plain:
        weights = np.asarray(call.weights(masses))
        found = _shortlisted_margin(np.asarray(table), masses, weights, kappa)
    return found or jax.device_get(margin(table, weights=masses, kappa=kappa))


def solver_of(subject: Subject, call: Call, moments: Margin) -> GapSolver:
    weights, table, best = call.weights(subject.masses), subject.losses, moments.best
    if not isinstance(call.source, InPlaceTable) or not isinstance(table, np.ndarray):
        return GapSolver(call.source, weights)
    winners, live = table.argmin(axis=1), weights > 0
    risk = np.sum(weights[live] * table[live, best]) + moments.excess_risk
    floor = table[np.arange(len(table)), winners]
    return GapSolver(call.source, weights, Survey(best, risk, floor, winners))


def _deciding(
    solver: GapSolver, root: Callable[[np.ndarray], float], level: float
) -> np.ndarray | None:
    """Columns whose ``root`` leaves ``psi - 1`` below ``level`` for all others. None if that takes many."""
    if solver.source.xp is np:
        return None
    chosen = np.union1d(np.argsort(solver.risk, kind="stable")[:_NEWCOMERS], [solver.best])
    for _ in range(_ROUNDS):
        eta = root(solver.columns(chosen))
        if not 0 < eta < np.inf:
            return None
        psi_minus_one = solver.psi_minus_one(eta)
        psi_minus_one[chosen] = -np.inf
        failing = np.count_nonzero(~(psi_minus_one < level))
        if not failing:
            return chosen
        chosen = np.union1d(
            chosen, np.argsort(-psi_minus_one, kind="stable")[: min(failing, _NEWCOMERS)]
        )
    return None


def critical_of(subject: Subject, solver: GapSolver) -> CriticalEta:
    masses = subject.masses
    chosen = _deciding(solver, lambda table: float(critical_eta(table, weights=masses).eta), 0)
    if chosen is None:
        return jax.device_get(critical_eta(subject.losses, weights=masses))
    found = critical_eta(solver.columns(chosen), weights=masses)
    return dataclasses.replace(found, best=chosen[found.best], binding=chosen[found.binding])


def rate_of(subject: Subject, solver: GapSolver, examples: float) -> float:
    """eta_n, for a sample that is worth ``examples`` independent rows."""
    allowance = math.log(len(subject.names)) / examples
    log_size = np.asarray(allowance * subject.row_masses.sum(), solver.source.dtype)

    def root(table: np.ndarray) -> float:
        return float(affordable_rate(table, subject.masses, log_size))

    chosen = _deciding(solver, root, math.expm1(min(allowance, 100)))
    if chosen is None:
        return float(affordable_rate(subject.losses, subject.masses, log_size))
    return root(solver.columns(chosen))
