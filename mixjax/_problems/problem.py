"""A problem whose outcomes and predictors can be listed."""

from dataclasses import KW_ONLY, dataclass, field

import numpy as np

from mixjax._core import checks
from mixjax._core.grid import Grid
from mixjax._core.inputs import Contents, HoldsLosses, Losses, unpack
from mixjax._core.types import Numbers
from mixjax._problems.base import AnyProblem, Population
from mixjax._problems.finite import FinitePopulation


@dataclass(frozen=True, eq=False, repr=False)
class Problem(AnyProblem, HoldsLosses):
    """A loss matrix with the distribution P* over its rows.

    Args:
        losses: a matrix ``[outcome, predictor]``, a ``Grid`` or a read table.
        weights: P*, one weight per outcome. By default the table's weights or counts, or uniform.
        loss_range: ``(low, high)`` as an estimator may know it. By default estimators are given the
            smallest and largest loss among the family's members.
        theory_slope: the slope that theory gives the family, against ``theory_axis``, which is
            ``"n"`` or ``"n/log_size"``.
    """

    losses: Losses
    _: KW_ONLY
    weights: Numbers | None = None
    _checked: Contents = field(init=False, repr=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        given = unpack(self.losses)
        table = None if isinstance(given.losses, Grid) else np.asarray(given.losses)
        if table is not None:
            checks.require_losses(table)
        weights = given.weights_or(self.weights)
        if weights is not None:
            weights = np.asarray(checks.real_array("weights", weights), float)
            rows = weights.size if table is None else len(table)
            checks.require_length("weights", weights, rows, "outcome")
            checks.require_masses("weights", weights)
        extent = given.loss_range if self.loss_range is None else self.loss_range
        extent = None if extent is None else checks.loss_range(extent, table)
        checked = Contents(given.losses, weights, names=given.names, loss_range=extent)
        object.__setattr__(self, "_checked", checked)
        for name in ("losses", "weights", "loss_range"):
            object.__setattr__(self, name, getattr(checked, name))

    def _contents(self) -> Contents:
        return self._checked

    def _population(self, dtype: np.dtype | None) -> Population:
        return FinitePopulation(self._checked, dtype)
