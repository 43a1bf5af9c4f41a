"""One learning problem: a loss, a class of predictors and a distribution."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, NamedTuple

import numpy as np

from mixjax._core import checks
from mixjax._core.grid import Grid


def checked_range(loss_range: Any, losses: np.ndarray | None = None) -> tuple[float, float]:
    """``(low, high)`` as floats, which must contain ``losses``."""
    try:
        low, high = (float(x) for x in loss_range)
    except (TypeError, ValueError):
        low = high = np.nan
    if not -np.inf < low < high < np.inf:
        raise ValueError(f"loss_range is {loss_range!r}. Give two finite numbers, low < high.")
    if losses is not None and not low <= losses.min() <= losses.max() <= high:
        remedy = f"That is outside loss_range=({low:g}, {high:g}). Give the loss's true range."
        checks.require("losses", losses, (losses >= low) & (losses <= high), remedy)
    return low, high


@dataclass(frozen=True, eq=False)
class Problem:
    """A loss matrix with the distribution P* over its rows.

    Args:
        losses: a 2-D array ``[outcome, predictor]`` or a ``Grid``.
        weights: P*, one weight per outcome. Uniform by default.
        loss_range: ``(low, high)`` as an estimator may know it. By default estimators are given the
            smallest and largest loss among the family's members.
    """

    losses: Any
    _: KW_ONLY
    weights: Any = None
    loss_range: tuple[float, float] | None = None

    def __post_init__(self) -> None:
        table = None
        if not isinstance(self.losses, Grid):
            object.__setattr__(self, "losses", checks.real_array("losses", self.losses))
            checks.require_matrix(self.losses)
            table = np.asarray(self.losses)
            checks.require_losses(table)
        if self.weights is not None:
            weights = np.asarray(checks.real_array("weights", self.weights), float)
            rows = weights.size if table is None else len(table)
            checks.require_length("weights", weights, rows, "outcome")
            checks.require_masses("weights", weights)
            object.__setattr__(self, "weights", weights)
        if self.loss_range is not None:
            object.__setattr__(self, "loss_range", checked_range(self.loss_range, table))


class Theory(NamedTuple):
    """The slope that theory gives a family, against ``n`` or ``n/log_size``."""

    slope: float
    axis: str = "n"


@dataclass(frozen=True, eq=False, kw_only=True)
class Known(Problem):
    """A built-in problem. What is known about it is reported beside the simulation, never used."""

    theory: Theory | None = None
    exact: Callable[[str, float, np.ndarray, int], float | None] | None = None
    """The mean excess risk for ``(kind of estimator, learning rate, prior, n)``, where known."""
    ends_ladder: bool = False
    """The family stops at this member only to be finite, so it should not be the worst."""


Family = Callable[[int], Sequence[Problem]]
