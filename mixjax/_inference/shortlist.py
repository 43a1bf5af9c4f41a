"""A large table's eta* and affordable rate, from the few rivals that decide them.

NumPy solves those, and the gap's own pass confirms that no other rival matters. That spares a single
analysis the seconds that two more programs would take to compile.
"""

import dataclasses
import math
from collections.abc import Callable

import jax
import numpy as np

from mixjax._core.affordable import affordable_rate
from mixjax._core.critical import CriticalEta, critical_eta
from mixjax._core.gap import GapSolver
from mixjax._inference.subject import Subject

_ROUNDS, _NEWCOMERS = 4, 16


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
        heights = solver.heights(eta)
        heights[chosen] = -np.inf
        failing = np.count_nonzero(~(heights < level))
        if not failing:
            return chosen
        chosen = np.union1d(chosen, np.argsort(-heights, kind="stable")[: min(failing, _NEWCOMERS)])
    return None


def critical_of(subject: Subject, solver: GapSolver) -> CriticalEta:
    masses = subject.masses
    chosen = _deciding(solver, lambda table: float(critical_eta(table, weights=masses).eta), 0)
    if chosen is None:
        return jax.device_get(critical_eta(subject.losses, weights=masses))
    found = critical_eta(solver.columns(chosen), weights=masses)
    return dataclasses.replace(found, best=chosen[found.best], binding=chosen[found.binding])


def rate_of(subject: Subject, solver: GapSolver) -> float:
    log_size = np.log(len(subject.names))

    def root(table: np.ndarray) -> float:
        return float(affordable_rate(table, subject.masses, np.asarray(log_size, table.dtype)))

    chosen = _deciding(solver, root, math.expm1(log_size / subject.row_masses.sum()))
    if chosen is None:
        return float(affordable_rate(subject.losses, subject.masses))
    return root(solver.columns(chosen))
