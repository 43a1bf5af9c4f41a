"""A table of forecasts with its gaps, checked, and laid out in order of time."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from mixjax._analysis.stacking import can_be_averaged
from mixjax._comparison.anytime import only_dates
from mixjax._engine import checks
from mixjax._errors import InputError
from mixjax._tables.convert import quantile_levels
from mixjax._tables.examples import outcome_of_rows
from mixjax._tables.layout import parse_table
from mixjax._tables.options import options_of
from mixjax._tables.parsed import ParsedTable
from mixjax._tables.table import Forecasts
from mixjax.losses._scoring import Scoring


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
        return self.scoring.where_known(self.y, forecast[:, None], self.levels)[:, 0]


def _require_forecasts(table: ParsedTable) -> tuple[np.ndarray, np.ndarray]:
    """The targets and the predictions."""
    if table.targets is None:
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
            f"No row has both a forecast and the outcome {table.frame.options.target!r}. Fill in those "
            "that are known."
        )
    if np.isinf(table.predictions).any():
        row, expert = np.argwhere(np.isinf(table.predictions))[0][:2]
        raise InputError(
            f"In row {table.frame.row_numbers[row]}, the forecast of {table.names[expert]!r} is infinite. "
            "Correct it, or leave it empty."
        )
    return table.targets, table.predictions


def read_stream(source: object, keys: Mapping[str, object]) -> Stream:
    for key in ("weight", "count"):
        if keys.get(key) is not None:
            raise InputError(
                f"combine takes one row for each outcome, in time. Remove table.{key}."
            )
    table = parse_table(source, options_of(keys))
    options, notes = table.frame.options, table.frame.notes
    y, predictions = _require_forecasts(table)
    scoring = options.scoring
    outcomes, levels = outcome_of_rows(table), quantile_levels(table.frame)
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
        notes.append(f"{table.unplaced:,} rows name no forecaster and hold no forecast.")
    if options.missing != "error":
        notes.append("table.missing is not needed: a missing forecast is an absent expert.")
    advice = predictions.reshape(*predictions.shape[:2], -1)
    return Stream(y, advice, levels, in_time, steps, scoring, time, table)
