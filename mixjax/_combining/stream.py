"""A table of forecasts with its gaps, checked, and laid out in order of time."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from mixjax._comparison.dependence import require_rows_in_order
from mixjax._comparison.stacking import can_be_averaged
from mixjax._engine import checks
from mixjax._engine.numerics import ranks_of
from mixjax._errors import InputError
from mixjax._tables.keys import Keys, keys_of
from mixjax._tables.layout import parse_table
from mixjax._tables.parsed import ParsedTable
from mixjax._tables.refusal import Caller
from mixjax._tables.table import Forecasts
from mixjax._tables.times import dated_ids, known_dates
from mixjax.losses._scoring import Scoring

_LARGEST = 1e280


class Stream(NamedTuple):
    """The first six have one entry per row."""

    y: np.ndarray
    """NaN where it is not known."""
    advice: np.ndarray
    """``[row, expert, class]``, NaN where an expert is absent."""
    levels: np.ndarray
    """Of the quantiles. 1/2 under any other loss."""
    outcomes: np.ndarray
    """Numbers the outcomes in the order in which they were forecast. Quantiles of one share it."""
    steps: np.ndarray
    """Numbers the dates."""
    known: np.ndarray
    """How many of the dates had passed when the forecast was made. It may use their outcomes."""
    known_next: int
    """The same for a forecast that is made next."""
    scoring: Scoring
    table: ParsedTable

    def losses_of(self, forecast: np.ndarray) -> np.ndarray:
        """For ``forecast[row, class]``. NaN on a row that lacks it, or its outcome."""
        return self.scoring.where_known(self.y, forecast[:, None], self.levels)[:, 0]


def _require_forecasts(table: ParsedTable) -> tuple[np.ndarray, np.ndarray]:
    """The targets and the predictions."""
    assert table.targets is not None
    if table.predictions is None:
        raise InputError(
            "Some forecasts are repeated. Keep one of each with table.where or table.id."
        )
    if np.isnan(table.predictions).all():
        raise InputError("The table has no forecasts. Fill in a column for each forecaster.")
    if np.isnan(table.values).all():
        raise InputError(
            f"No row has both a forecast and the outcome {table.keys.target!r}. Fill in those "
            "that are known."
        )
    if np.isinf(table.predictions).any():
        row, expert = np.argwhere(np.isinf(table.predictions))[0][:2]
        raise InputError(
            f"In {table.frame.place(row)}, the forecast of {table.names[expert]!r} is infinite. "
            "Correct it, or leave it empty."
        )
    if table.keys.loss == "square" and not 1 / _LARGEST < np.nanmax(table.values) < _LARGEST:
        error = np.nanmax(np.abs(table.predictions - table.targets[:, None]))
        if error > 0:
            raise InputError(
                f"The largest error is {error:.1e}, and sums of such squares do not fit in a float. "
                "Rescale the outcomes and forecasts, which changes no weight."
            )
    return table.targets, table.predictions


def _refuse_unused(keys: Keys) -> None:
    if keys.missing != "error":
        raise InputError(
            "In combine, a missing forecast is an absent expert. Remove table.missing."
        )
    if keys.test_share:
        raise InputError("combine takes outcomes in time, and no folds. Remove table.test_share.")
    for key in ("weight", "count", "cluster"):
        if getattr(keys, key):
            raise InputError(
                f"combine takes one row for each outcome, in time, and has no use for table.{key}. Name "
                "that column in table.id or table.ignore."
            )


def _known(table: ParsedTable, steps: np.ndarray, horizon: int | None) -> tuple[np.ndarray, int]:
    """``Stream.known`` and ``known_next``. With both ``horizon`` and ``issued``, each must allow it."""
    if horizon is None and table.issued is None:
        raise InputError(
            "Say how far ahead the forecasts were made, or combine could use outcomes that were "
            "not yet known. Give horizon, in dates of the table: 1 if each forecast was made "
            "knowing the date before. Or give table.issued, the column with the date on which "
            "each was made."
        )
    lag = 0 if horizon is None else checks.count("horizon", horizon, 1, 2**31) - 1
    known = np.maximum(steps - lag, 0)
    if table.times is not None and table.issued is not None:
        known = np.minimum(known, known_dates(table.times, table.issued))
    return known, max(int(steps.max()) + 1 - lag, 0)


def read_stream(source: object, table_keys: Mapping[str, object], horizon: int | None) -> Stream:
    keys = keys_of(table_keys)
    _refuse_unused(keys)
    blanks = ["horizon"] if horizon is None and not keys.issued else []
    caller = Caller("combine", source, {**table_keys, "horizon": horizon}, True, blanks)
    table, scoring = parse_table(source, keys, caller), keys.scoring
    y, predictions = _require_forecasts(table)
    outcomes = table.outcome_numbers
    forecasts = Forecasts(y, predictions, outcomes, table.levels, scoring.own)
    if scoring.name != "log" and not can_be_averaged(scoring.name, forecasts):
        raise InputError(
            f"The {scoring.name} loss is not convex, so a mix of good forecasts can be a bad one. Use a "
            "convex loss, such as square, absolute or pinball, or probabilities under log or brier."
        )
    firsts = np.unique(outcomes, return_index=True)[1]
    require_rows_in_order({name: ranks[firsts] for name, ranks in dated_ids(table).items()})
    steps = outcomes if table.times is None else ranks_of(table.times)
    known, known_next = _known(table, steps, horizon)
    in_turn = np.argsort(np.lexsort((steps[firsts], known[firsts])))[outcomes]
    levels = np.full(len(y), 0.5) if table.levels is None else table.levels
    checks.require_size(len(firsts), len(np.unique(levels)) * predictions[0].size)
    if table.unplaced:
        table.frame.notes.append(
            f"{table.unplaced:,} rows name no forecaster and hold no forecast."
        )
    advice = predictions.reshape(*predictions.shape[:2], -1)
    return Stream(y, advice, levels, in_turn, steps, known, known_next, scoring, table)
