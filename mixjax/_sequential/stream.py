"""A table of forecasts with its gaps, checked, and laid out in order of time."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import jax
import numpy as np

from mixjax import losses
from mixjax._analysis.stacking import can_be_averaged
from mixjax._engine import checks
from mixjax._engine.types import AnyArray
from mixjax._errors import InputError
from mixjax._tables.convert import ON_PROBABILITIES
from mixjax._tables.examples import outcome_of_rows
from mixjax._tables.layout import parse_table
from mixjax._tables.options import ReadOptions
from mixjax._tables.parsed import ParsedTable
from mixjax._tables.table import Forecasts, only_dates
from mixjax.losses._own import OwnLoss, entry_by_entry


@jax.tree_util.register_static
@dataclass(frozen=True)
class Scoring:
    """A loss of forecasts that have a last axis of classes. For plain numbers it has length 1."""

    name: str
    own: OwnLoss | None

    def __call__(self, y: AnyArray, forecast: AnyArray, level: AnyArray) -> AnyArray:
        if self.name in ON_PROBABILITIES:
            return getattr(losses, self.name)(y, forecast)
        if self.own is None:
            loss = losses.pinball(level) if self.name == "pinball" else getattr(losses, self.name)
            return loss(y, forecast[..., 0])
        if isinstance(forecast, np.ndarray):
            return entry_by_entry(self.own, np.asarray(y), forecast[:, 0])
        return jax.vmap(self.own)(y, forecast[:, 0])


class Stream(NamedTuple):
    """The first five have one entry per row."""

    y: np.ndarray
    """NaN where it is not known."""
    advice: np.ndarray
    """``[row, expert, class]``, NaN where an expert is absent."""
    levels: np.ndarray
    """Of the quantiles. 1/2 under any other loss."""
    outcomes: np.ndarray
    """Numbers the outcomes in order of time. The levels of one outcome share a number."""
    steps: np.ndarray
    """Numbers the dates."""
    scoring: Scoring
    time: str | None
    table: ParsedTable

    def losses_of(self, forecast: np.ndarray) -> np.ndarray:
        """For ``forecast[row, class]``. NaN on a row that lacks it, or its outcome."""
        rows, found = ~np.isnan(self.y + forecast[:, 0]), np.full(len(self.y), np.nan)
        found[rows] = self.scoring(self.y[rows], forecast[rows], self.levels[rows])
        return found


def _require_forecasts(table: ParsedTable, options: ReadOptions) -> np.ndarray:
    if options.target is None:
        raise InputError(
            "These cells are losses or scores, which cannot be combined: that needs the forecasts "
            "themselves. Give table.target, the column of outcomes, and table.loss."
        )
    if table.predictions is None:
        raise InputError(
            "Some forecasts are repeated. Keep one of each with table.where or table.id."
        )
    if np.isnan(table.predictions).all():
        raise InputError("The table has no forecasts. Fill in a column for each forecaster.")
    if np.isnan(table.values).all():
        raise InputError(
            f"No row has both a forecast and the outcome {options.target!r}. Fill in those that are known."
        )
    if np.isinf(table.predictions).any():
        row, expert = np.argwhere(np.isinf(table.predictions))[0][:2]
        raise InputError(
            f"In row {table.row_numbers[row]}, the forecast of {table.names[expert]!r} is infinite. "
            "Correct it, or leave it empty."
        )
    return table.predictions


def read_stream(source: object, keys: Mapping[str, object]) -> Stream:
    for key in ("weight", "count"):
        if keys.get(key) is not None:
            raise InputError(
                f"combine takes one row for each outcome, in time. Remove table.{key}."
            )
    table, options = parse_table(source, ReadOptions.of(keys))
    predictions, y = _require_forecasts(table, options), table.extras["target"]
    scoring = Scoring(options.loss_name, options.loss if callable(options.loss) else None)
    outcomes, levels = outcome_of_rows(table), table.extras.get("level")
    forecasts = Forecasts(y, predictions, outcomes, levels, scoring.own)
    if scoring.name != "log" and not can_be_averaged(scoring.name, forecasts):
        raise InputError(
            f"The {scoring.name} loss is not convex, so a mix of good forecasts can be a bad one. Use a "
            "convex loss, such as square, absolute or pinball, or probabilities under log or brier."
        )
    time = only_dates(table.times)
    steps = outcomes if time is None else np.unique(table.times[time], return_inverse=True)[1]
    firsts = np.unique(outcomes, return_index=True)[1]
    in_time = np.argsort(np.argsort(steps[firsts], kind="stable"))[outcomes]
    levels = np.full(len(y), 0.5) if levels is None else levels
    checks.require_size(len(firsts), len(np.unique(levels)) * predictions[0].size)
    if table.unplaced:
        table.notes.append(f"{table.unplaced:,} rows name no forecaster and hold no forecast.")
    if options.missing != "error":
        table.notes.append("table.missing is not needed: a missing forecast is an absent expert.")
    advice = predictions.reshape(*predictions.shape[:2], -1)
    return Stream(y, advice, levels, in_time, steps, scoring, time, table)
