"""Does eta* belong to the problem, or to the grid or quadrature rule that stands in for it?"""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import jax
import numpy as np

from mixjax._core.critical import critical_eta
from mixjax._core.display import Readable
from mixjax._errors import InputError
from mixjax._problems.problem import Problem

Level = TypeVar("Level")


@jax.tree_util.register_dataclass
@dataclass(frozen=True, repr=False)
class Refinement(Readable):
    """The result of ``check_refinement``."""

    etas: np.ndarray
    """eta* at each level."""
    change: float
    """The spread of the last three values, relative to the largest of them."""
    stable: bool


def check_refinement(
    build: Callable[[Level], Problem], levels: Sequence[Level], *, rtol: float = 0.01
) -> Refinement:
    """Compute eta* on ever finer versions of a problem, and warn if it has not settled.

    eta* drifts to 0 under heavy tails as a quadrature rule is refined, and wanders when a grid
    misses the best predictor. Two levels can agree by chance, so the last three are compared.

    Args:
        build: ``build(level)`` returns a ``Problem``.
        levels: at least two, from coarse to fine; numbers of nodes, say.
        rtol: the relative change that counts as movement.
    """
    if len(levels) < 2 or not rtol > 0:
        raise InputError("Give at least two levels, from coarse to fine, and a positive rtol.")
    etas = np.empty(len(levels))
    for index, level in enumerate(levels):
        problem = build(level)
        if not isinstance(problem, Problem):
            raise InputError(f"build({level!r}) must return a mixjax.Problem.")
        etas[index] = critical_eta(problem).eta
    low, high = etas[-3:].min(), etas[-3:].max()
    change = 0.0 if low == high else float(1 - low / high)
    if change > rtol:
        path = ", ".join(f"{eta:.4g}" for eta in etas)
        warnings.warn(
            f"eta* still moves by {change:.1%} under refinement ({path}). It describes the grid or "
            "the quadrature rule, not the problem: refine further, put the best predictor on the "
            "grid, or bound the loss.",
            RuntimeWarning,
            stacklevel=2,
        )
    return Refinement(etas, change, change <= rtol)
