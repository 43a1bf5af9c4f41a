"""The loss that a table's forecasts are scored by: a built-in one by name, or the user's own."""

from dataclasses import dataclass, replace

import jax
import numpy as np

from mixjax._engine.pinning import HoldsUsersCode, Moment
from mixjax._engine.types import AnyArray
from mixjax._errors import naming
from mixjax.losses import _functions
from mixjax.losses._own import OwnLoss, entry_by_entry


@jax.tree_util.register_static
@dataclass(frozen=True)
class Scoring(HoldsUsersCode):
    name: str
    own: OwnLoss | None

    @property
    def outcomes(self) -> str:
        """``classes`` if it takes their probabilities, or else ``signs`` or ``numbers``."""
        loss = getattr(_functions, self.name, None)
        return loss._outcomes if isinstance(loss, _functions.Loss) else "numbers"

    def pinned(self) -> "Scoring":
        """For a compiled program, in float64."""
        if self.own is None:
            return self
        number = np.float64(0)
        with naming("The loss"):
            return replace(self, own=Moment().pin(self.own, number, number, derivative=True))

    def __call__(self, y: AnyArray, forecast: AnyArray, level: AnyArray) -> AnyArray:
        """``forecast`` has a last axis of classes, which for plain numbers has length 1."""
        if self.own is None:
            loss = getattr(_functions, self.name)
            loss = loss(level) if self.name == "pinball" else loss
            return loss(y, forecast if self.outcomes == "classes" else forecast[..., 0])
        if isinstance(forecast, np.ndarray):
            return entry_by_entry(self.own, np.asarray(y), forecast[:, 0])
        return jax.vmap(self.own)(y, forecast[:, 0])

    def where_known(
        self, y: np.ndarray, forecasts: np.ndarray, levels: np.ndarray | None
    ) -> np.ndarray:
        """The losses of ``forecasts[row, forecaster, class]``. NaN where it or its row's ``y`` is."""
        is_known = ~np.isnan(y)[:, None] & ~np.isnan(forecasts).any(axis=2)
        counts, found = is_known.sum(axis=1), np.full(is_known.shape, np.nan)
        level = np.array(0.5) if levels is None else levels.repeat(counts)
        with np.errstate(over="ignore", invalid="ignore"):
            found[is_known] = self(y.repeat(counts), forecasts[is_known], level)
        return found
