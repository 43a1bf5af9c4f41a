"""The order of the rows in time. A column is read by one format, or refused."""

import re
from collections.abc import Callable
from dataclasses import replace
from decimal import Decimal
from typing import NamedTuple

import numpy as np
import pandas as pd

from mixjax._engine.numerics import ranks_of
from mixjax._errors import InputError, quoted
from mixjax._tables.dates import ISO, formats_like, has_year, instants
from mixjax._tables.frame import Column, Frame, text_cells
from mixjax._tables.keys import key_text
from mixjax._tables.numbers import is_number
from mixjax._tables.parsed import ParsedTable

NUMBER = "number"
"""The ``time_format`` of times that are plain numbers."""

_EARLIEST, _LATEST = np.datetime64("1500"), np.datetime64("2500")
"""A format that nobody gave fits only if it puts the dates between these."""
_NEARLY_ALL = 0.9
_FLOAT_DIGITS = 15


class OpenFormat(InputError):
    """The dates fit several formats, and only the user knows which is meant."""


class _Cells(NamedTuple):
    """The cells that must share one format: a column of times, and below it that of ``issued``."""

    text: pd.Series
    numbers: np.ndarray | None
    """If the first is one. NaN where a cell is none."""
    address: Callable[[int], str]

    def ask(self, reason: str, readings: dict[str, np.ndarray]) -> OpenFormat:
        """Each format is offered with what it makes of the first cell."""
        offers = [
            f"{key_text(time_format)} if it is {_meaning(time_format, found[0])}"
            for time_format, found in readings.items()
        ]
        return OpenFormat(
            f"{self.refuse(0, reason)} Set table.time_format to {', or to '.join(offers)}."
        )

    def refuse(self, position: int | np.integer, reason: str) -> InputError:
        return InputError(
            f"{self.address(int(position))}: {self.text.iloc[position][:60]!r} {reason}"
        )


def _is_likely(dates: np.ndarray) -> np.ndarray:
    days = dates.astype("datetime64[D]")  # the limits do not fit in nanoseconds
    return (days > _EARLIEST) & (days < _LATEST)


def _ranks(cells: _Cells, times: np.ndarray) -> np.ndarray:
    """Numbers with more digits than a float holds, such as nanoseconds since 1970, are ranked exactly."""
    if times.dtype == float and cells.text.str.len().max() > _FLOAT_DIGITS:
        codes, distinct = pd.factorize(cells.text)
        if len(distinct) > len(np.unique(times)) and distinct.str.fullmatch(r"-?\d+(\.\d+)?").all():
            return ranks_of(np.array([Decimal(text) for text in distinct]))[codes]
    return ranks_of(times)


def _meaning(time_format: str, time: np.datetime64) -> str:
    if time_format == NUMBER:
        return "a plain number"
    if np.isnan(time):
        return "mistyped"
    written = str(pd.Timestamp(time)).removesuffix(" 00:00:00")
    return written if has_year(time_format) else "without a year"


def _cells(frame: Frame, names: list[str]) -> _Cells:
    text = pd.concat([frame[name].text for name in names], ignore_index=True)

    def address(position: int) -> str:
        return frame.address(names[position // len(frame.rows)], position % len(frame.rows))

    if not is_number(text.iloc[0]):
        return _Cells(text, None, address)
    numbers = np.concatenate([frame.numbers_in(name)[0] for name in names])
    return _Cells(
        text.str.removesuffix(".0"), np.where(np.isinf(numbers), np.nan, numbers), address
    )


def _read(cells: _Cells, time_format: str) -> np.ndarray:
    if time_format == NUMBER:
        return np.full(len(cells.text), np.nan) if cells.numbers is None else cells.numbers
    try:
        return instants(cells.text, time_format)
    except (ValueError, re.error) as error:
        raise InputError(
            f"table.time_format is {time_format!r}, which strptime cannot use ({error}). Write it as "
            "in %d/%m/%Y."
        ) from None


def _by_the_given_format(cells: _Cells, time_format: str) -> dict[str, np.ndarray]:
    found = _read(cells, time_format)
    if np.isnan(found).any():
        reason = f"is no date of the format {time_format}. Correct it, or table.time_format."
        raise cells.refuse(np.isnan(found).argmax(), reason)
    return {time_format: found}


def _by_any_format(cells: _Cells, needs_year: bool) -> dict[str, np.ndarray]:
    """The readings that fit the whole column, which must all give one order."""
    first = cells.text.iloc[0]
    readings = {} if cells.numbers is None else {NUMBER: cells.numbers}
    for time_format in formats_like(first) if cells.numbers is None or len(first) > 3 else []:
        found = _read(cells, time_format)
        readings[time_format] = np.where(_is_likely(found), found, np.datetime64("NaT"))
    fits = {time_format: ~np.isnan(found) for time_format, found in readings.items()}
    whole = [time_format for time_format in readings if fits[time_format].all()]
    if not whole:
        best = max(fits.values(), key=lambda fit: (fit[0], fit.sum()), default=np.array([False]))
        like = f" written as {first!r} is" if best[0] else " that mixjax can read"
        raise cells.refuse(
            best.argmin(), f"is no date{like}. Correct it, or give table.time_format."
        )
    if needs_year and NUMBER not in whole and not any(map(_is_certain_of_the_year, whole)):
        raise cells.ask("may lack the year.", {f: readings[f] for f in whole})
    # One mistyped day, as in 31/06/22, must not leave the year-first reading without its rival.
    rivals = [
        f
        for f in readings
        if f in whole or ("%y" in f and NUMBER not in whole and fits[f].mean() >= _NEARLY_ALL)
    ]
    shared = np.all([fits[time_format] for time_format in rivals], axis=0)
    if len(rivals) > 1 and len({ranks_of(readings[f][shared]).tobytes() for f in rivals}) > 1:
        reason = "has several readings, which put the rows in different orders."
        raise cells.ask(reason, {f: readings[f] for f in rivals})
    return {time_format: readings[time_format] for time_format in whole}


def _is_certain_of_the_year(time_format: str) -> bool:
    """In Jan-22, the 22 could be a year or a day."""
    return time_format == ISO or bool(re.search("%[YG]|%y.*%d|%d.*%y", time_format))


def _require_a_known_year(cells: _Cells, time_format: str, found: np.ndarray) -> None:
    """strptime puts a date with no year in 1900, and the years 69 and 68 a century apart."""
    if "%y" in time_format:
        years = np.unique(found.astype("datetime64[Y]").astype(int))
        if np.diff(years).max(initial=0) >= 100 - np.ptp(years):
            raise cells.refuse(
                found.argmax(), "leaves its century open. Write the years with four digits."
            )
    elif time_format != NUMBER and not has_year(time_format):
        distinct = pd.Series(pd.unique(found))
        if not (distinct.is_monotonic_increasing or distinct.is_monotonic_decreasing):
            raise cells.refuse(
                0,
                "has no year, and the rows are not in order without one. Add the year to table.time.",
            )


def _shown(
    frame: Frame, names: tuple[str, ...], row: np.integer, readings: dict[str, np.ndarray]
) -> str:
    """A time as it is written and, if that says more, as it was understood."""
    written = " ".join(frame[name].text_at(row) for name in names)
    meanings = {
        found[row] if f != NUMBER and has_year(f) else None for f, found in readings.items()
    }
    if len(meanings) != 1 or None in meanings:
        return repr(written)
    meant = str(pd.Timestamp(meanings.pop())).removesuffix(" 00:00:00")
    return repr(written) if written.startswith(meant) else f"{written!r} ({meant})"


def _joined(frame: Frame, names: tuple[str, ...]) -> Column:
    texts = [frame[name].text.str.removesuffix(".0") for name in names]
    return Column(" ".join(names), text_cells(texts[0].str.cat(texts[1:], sep=" ")))


def with_times(table: ParsedTable) -> ParsedTable:
    """With the ranks of ``table.time`` and ``table.issued``, and a note of the first and the last time."""
    frame, keys, count = table.frame, table.keys, len(table.frame.rows)
    if not keys.time:
        if keys.issued or keys.time_format:
            raise InputError(
                f"table.{'issued' if keys.issued else 'time_format'} needs table.time too."
            )
        return table
    columns = [keys.time, keys.issued] if keys.issued else [keys.time]
    if keys.time_format:
        joined = [_joined(frame, names) if len(names) > 1 else frame[names[0]] for names in columns]
        cells = _cells(frame.with_columns(joined), [column.name for column in joined])
        finer: list[_Cells] = []
        parts = [_by_the_given_format(cells, keys.time_format)]
    elif len(columns[-1]) != len(keys.time):
        raise InputError(
            "table.issued is read as table.time is. Give it as many columns, or give table.time_format."
        )
    else:
        cells, *finer = (_cells(frame, list(names)) for names in zip(*columns, strict=True))
        parts = [_by_any_format(cells, needs_year=True), *(_by_any_format(c, False) for c in finer)]
    chosen = [next(iter(readings.values())) for readings in parts]
    _require_a_known_year(cells, next(iter(parts[0])), chosen[0])
    if all(x.dtype == float for x in chosen) and any(
        chosen[0].max() <= 53 < 1500 < x.min() for x in chosen
    ):
        raise InputError(
            f"table.time has {quoted(keys.time)}. Put the largest unit first, as in [year,month]."
        )
    ranks = [_ranks(*each) for each in zip([cells, *finer], chosen, strict=True)]
    order = ranks[0] if len(ranks) == 1 else ranks_of(np.column_stack(ranks))
    times, issued = order[:count], order[count:] if keys.issued else None
    if issued is not None and (is_late := issued >= times).any():
        made, due = (_shown(frame, names, is_late.argmax(), {}) for names in reversed(columns))
        raise InputError(
            f"The forecast in {frame.place(is_late.argmax())} was issued at {made}, which is not before its "
            f"own time, {due}. Correct it, or check table.issued and table.time."
        )
    meanings = parts[0] if len(parts) == 1 else {}
    first, last = (
        _shown(frame, keys.time, row, meanings) for row in (times.argmin(), times.argmax())
    )
    frame.notes.append(f"The times in {quoted(keys.time)} run from {first} to {last}.")
    return replace(table, times=times, issued=issued)


def needs_format(frame: Frame, name: str) -> bool:
    """Whether a column could be the time, but only with a ``time_format``."""
    first = frame[name].text_at(0)
    if not formats_like(first) or (is_number(first) and not first.isdigit()):
        return False
    try:
        _by_any_format(_cells(frame, [name]), needs_year=True)
    except InputError as error:
        return isinstance(error, OpenFormat)
    return False


def known_dates(times: np.ndarray, issued: np.ndarray) -> np.ndarray:
    """For each row, how many of the table's distinct times had passed when it was issued."""
    return np.searchsorted(np.unique(times), issued, side="right")


def dated_ids(table: ParsedTable) -> dict[str, np.ndarray]:
    """In a table that has no time: the ids and the cluster that read as dates, with each row's rank.

    They give the rows no time. They serve only to refuse a table that would be taken in the wrong way.
    """
    found, keys = {}, table.keys
    labels = [*table.ids, *([table.frame[keys.cluster]] if keys.cluster else [])]
    for column in labels if table.times is None else []:
        if column.name == keys.level or keys.trusts(column.name):
            continue
        for time_format in filter(_is_certain_of_the_year, formats_like(column.text_at(0))):
            if time_format != "%Y" and not np.isnan(instants(column.text[:50], time_format)).any():
                dates = instants(column.text, time_format)
                if _is_likely(dates).all():
                    found[column.name] = ranks_of(dates)
    return found
