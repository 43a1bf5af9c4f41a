"""Finding the column that says when each row happened."""

import re

import numpy as np
import pandas as pd

from mixjax._tables.entries import Frame, as_text

_FEWEST_TIMES = 12
_NAME = re.compile(
    r"(?i)(.*[ _.-])?(date|time|datetime|timestamp|ds|hour|day|week|month|quarter|year|period)"
)
_CLOCK = r"([ T]\d{1,2}(:\d\d){0,2}(\.\d+)? ?([AP]M|Z|UTC|[-+]\d\d:?\d\d)?)?"
_YEAR_FIRST = re.compile(
    r"[12]\d{3}(-?Q[1-4]|[-/](0\d|1[0-2])|[-/.]\d{1,2}[-/.]\d{1,2}" + _CLOCK + ")"
)
_YEAR_LAST = re.compile(
    r"\d{1,2}([-/.]\d{1,2}[-/.][12]\d{3}|/\d{1,2}/\d\d|[- ][A-Za-z]{3}[- ]\d{2,4})" + _CLOCK
)


def _instants(labels: pd.Series, day_first: bool) -> pd.Series:
    distinct = labels.unique()
    options = {"errors": "coerce", "utc": True}
    parsed = pd.to_datetime(distinct, format="ISO8601", **options)
    if parsed.isna().any():
        parsed = pd.to_datetime(distinct, format="mixed", dayfirst=day_first, **options)
    return pd.Series(parsed, distinct)[labels].reset_index(drop=True)


def _steps(name: str, column: pd.Series) -> np.ndarray | None:
    """Each row's rank in time, or None if the column holds no times."""
    labels = as_text(column)
    if _YEAR_FIRST.fullmatch(labels.iloc[0]):
        instants = _instants(labels, day_first=False)
    elif _YEAR_LAST.fullmatch(labels.iloc[0]):
        # 01/02/2024 has two readings. Only the order matters, and the right one is the less jumpy.
        readings = [_instants(labels, day_first) for day_first in (False, True)]
        instants = min(
            readings,
            key=lambda times: times.drop_duplicates().diff().abs().dt.total_seconds().sum(),
        )
    elif _NAME.fullmatch(name):
        instants = pd.to_numeric(labels, errors="coerce")
        instants = instants.where(
            instants == instants.round()
        )  # a fraction is more likely a duration
    else:
        return None
    return None if instants.isna().any() else pd.factorize(instants, sort=True)[0]


def find_times(frame: Frame, positions: list[int]) -> tuple[str, np.ndarray] | None:
    """The name and steps of the finest column of times among some labels, or the frame's index."""
    columns = [(frame.names[k], frame.columns[k]) for k in positions]
    if frame.index is not None:
        columns.append((str(frame.index.name or "the index"), frame.index))
    found = [
        (name, steps) for name, column in columns if (steps := _steps(name, column)) is not None
    ]
    finest = max(found, key=lambda pair: pair[1].max(), default=None)
    return finest if finest and finest[1].max() + 1 >= _FEWEST_TIMES else None
