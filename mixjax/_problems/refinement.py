"""Does eta* belong to the problem, or to the grid or quadrature rule that stands in for it?"""

import math
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import jax
import numpy as np

from mixjax._engine.display import Readable
from mixjax._engine.product import Product
from mixjax._errors import InputError
from mixjax._kernels.critical import critical_eta
from mixjax._kernels.margin import margin
from mixjax._problems.problem import Problem

Fineness = TypeVar("Fineness")

_BAND = 64
"""Rivals within this multiple of the binding one's excess risk count as near."""


@jax.tree_util.register_dataclass
@dataclass(frozen=True, repr=False)
class Refinement(Readable):
    """The result of ``check_refinement``."""

    etas: np.ndarray
    """eta* at each level."""
    change: float
    """The spread of the last three values, relative to the largest of them."""
    stable: bool


class _Neighbours(NamedTuple):
    distance: float
    """Of the binding rival from f*: the root mean square of their difference in loss."""
    eta: float
    eta_beyond: float
    """eta* of the rivals that are several times as far."""


def _neighbours(problem: Problem) -> _Neighbours:
    critical, moments = critical_eta(problem), margin(problem)
    band = _BAND * moments.excess_risk[critical.binding]
    beyond = critical_eta(problem, epsilon=band).eta if band < np.inf else np.inf
    return _Neighbours(
        math.sqrt(moments.second_moment[critical.binding]), float(critical.eta), float(beyond)
    )


def _eta_beyond_the_spacing(*problems: Problem, rtol: float) -> float | None:
    """eta* away from f*, if the grid's offset from the true minimiser is what holds eta* down.

    A rival k steps away then has its eta_f lowered by a share of about ``2 offset / (k spacing)``.
    That dip survives refinement, whereas a real trend across a few steps shrinks with the spacing.
    """
    if any(isinstance(problem.losses, Product) for problem in problems):
        return None
    coarse, fine = map(_neighbours, problems)
    if not (0 < fine.distance < 0.9 * coarse.distance and 0 < fine.eta_beyond < np.inf):
        return None
    dip = 1 - fine.eta / fine.eta_beyond
    before = 1 - coarse.eta / coarse.eta_beyond if 0 < coarse.eta_beyond < np.inf else dip
    survives = dip > max(rtol, before * math.sqrt(fine.distance / coarse.distance))
    return fine.eta_beyond if survives else None


def check_refinement(
    build: Callable[[Fineness], Problem], levels: Sequence[Fineness], *, rtol: float = 0.01
) -> Refinement:
    """Compute eta* on ever finer versions of a problem, and warn if it has not settled.

    eta* drifts to 0 under heavy tails as a quadrature rule is refined, and wanders when a grid
    misses the best predictor. Two levels can agree by chance, so the last three are compared.
    A grid can also miss it by the same share of its spacing at every level. That gives a value which
    is steady but wrong, and is warned of too.

    Args:
        build: ``build(level)`` returns a ``Problem``.
        levels: at least two, from coarse to fine; numbers of nodes, say.
        rtol: the relative change that counts as movement.
    """
    if len(levels) < 2 or not rtol > 0:
        raise InputError("Give at least two levels, from coarse to fine, and a positive rtol.")
    etas = np.empty(len(levels))
    problems: list[Problem] = []  # the last two
    for index, level in enumerate(levels):
        problem = build(level)
        if not isinstance(problem, Problem):
            raise InputError(f"build({level!r}) must return a mixjax.Problem.")
        etas[index], problems = critical_eta(problem).eta, [*problems[-1:], problem]
    low, high = etas[-3:].min(), etas[-3:].max()
    change = 0.0 if low == high else float(1 - low / high)
    path, message = ", ".join(f"{eta:.4g}" for eta in etas), None
    if change > rtol:
        message = (
            f"eta* still moves by {change:.1%} under refinement ({path}). It describes the grid or "
            "the quadrature rule, not the problem: refine further, put the best predictor on the "
            "grid, or bound the loss."
        )
    elif beyond := _eta_beyond_the_spacing(*problems, rtol=rtol):
        message = (
            f"eta* has settled ({path}), but the grid's spacing sets it: the binding rival is always "
            f"a neighbour of the best predictor, and without the nearest ones it is {beyond:.4g}. "
            "Put the best predictor on the grid, or use continuous_eta."
        )
    if message:
        warnings.warn(message, RuntimeWarning, stacklevel=2)
    return Refinement(etas, change, message is None)
