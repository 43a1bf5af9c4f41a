"""Cells of text as instants, by one strict ``strptime`` format; and the formats that a cell could have."""

import calendar
import datetime
import itertools
import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

ISO = "ISO8601"
"""Stands for 2023-01-31, with or without a time of day."""

_ISO_DAY = r"\d{4}-\d\d-\d\d"
_ISO_ZONED = r".{11}.*(?:Z|[-+]\d\d(?::?\d\d)?)"
_CLOCK = re.compile(r"(\d\d?:\d\d)(:\d\d)?(\.\d+)?( ?[AaPp][Mm])?( ?(?:Z|[-+]\d\d:?\d\d))?$")
_CLOCK_FORMAT = re.compile(r" (%[HI]:%M(?::%S(?:\.%f)?)?(?: ?%p)?(?: ?%z)?)$")
_WORDS = {
    "%b": list(calendar.month_abbr),
    "%B": list(calendar.month_name),
    "%a": list(calendar.day_abbr),
    "%A": list(calendar.day_name),
}
_RUNS_OF_DIGITS = {
    4: ["%Y", "%m%y"],
    6: ["%Y%m", "%m%Y", "%V%G", "%y%m%d", "%d%m%y", "%m%d%y"],
    8: ["%Y%m%d", "%d%m%Y", "%m%d%Y"],
}
_RUNS_OF_DIGITS |= {
    8 + len(clock): [day + clock for day in _RUNS_OF_DIGITS[8]]
    for clock in ("%H", "%H%M", "%H%M%S")
}
_PARTS = dict.fromkeys("YyG", "y") | dict.fromkeys("mbBqV", "m") | {"d": "d"}
_ORDERS_OF_PARTS = ("ymd", "dmy", "mdy", "ym", "my", "md", "dm", "y", "m", "")


def has_year(time_format: str) -> bool:
    return time_format == ISO or bool(re.search("%[YyG]", time_format))


def _choices_for(token: str, before: str, is_alone: bool) -> list[str]:
    """The directives that could stand for one run of digits or letters, or for one other character."""
    if not token.isdecimal():
        words = [key for key, names in _WORDS.items() if token.title() in names]
        return words or [token.replace("%", "%%")]
    if len(token) <= 2:
        return {"Q": ["%q"], "W": ["%V"]}.get(before.upper(), ["%d", "%m", "%y"])
    if len(token) == 4 and not is_alone:
        return ["%Y"]
    # A spreadsheet drops the 0 from the front of 01022023.
    return _RUNS_OF_DIGITS.get(len(token) + (len(token) > 4 and len(token) % 2), [])


def formats_like(cell: str) -> list[str]:
    """Those that have the shape of ``cell``, with day, month and year in an order that people use."""
    if re.match(_ISO_DAY, cell):
        return [ISO]
    clock = ""
    if found := _CLOCK.search(cell):
        _, seconds, fraction, half, zone = found.groups("")
        clock = ("%I:%M" if half else "%H:%M") + ":%S" * bool(seconds) + ".%f" * bool(fraction)
        clock += re.sub(r"\S+", "%p", half) + re.sub(r"\S+", "%z", zone)
        cell = cell[: found.start()]
    tokens = re.findall(r"\d+|[^\W\d_]+|.", cell)
    if len(tokens) > 12:
        return []
    choices = [_choices_for(t, b, len(tokens) == 1) for b, t in itertools.pairwise(["", *tokens])]
    formats = []
    for day in map("".join, itertools.product(*choices)):
        parts = "".join(_PARTS.get(letter, "") for letter in re.findall("%(.)", day))
        is_bare_count = parts == "m" and "%m" in day  # as in "step 3"
        if parts in _ORDERS_OF_PARTS and (parts or clock) and not is_bare_count:
            formats.append((day.replace("%Y", "%G") if "%V" in day else day) + clock)
    return formats


def _starts_of_weeks(read_as_minutes: pd.DatetimeIndex, first_day: str) -> np.ndarray:
    """Week 1 starts on the year's first ``first_day``, and week 0, if there is one, on 1 January."""
    years = read_as_minutes.to_numpy("datetime64[Y]")
    new_year, weeks = (
        years.astype("datetime64[D]"),
        read_as_minutes.minute.to_numpy(int, na_value=0),
    )
    starts = np.busday_offset(new_year, 0, "forward", first_day) + 7 * (weeks - 1)
    exists = (starts + 6 >= new_year) & (starts < years + 1)
    return np.where(exists, np.maximum(starts, new_year), np.datetime64("NaT")).astype(
        "datetime64[us]"
    )


def _parsed(cells: pd.Series, time_format: str) -> np.ndarray:
    """Each distinct cell is parsed once. The unit is the microsecond, unless some cell is finer."""
    codes, distinct = pd.factorize(cells)
    if re.fullmatch("(%[YymdGVWUHMS]){2,}", time_format):
        distinct = distinct.str.zfill(len(datetime.date(2000, 1, 1).strftime(time_format)))
    week = None if re.search("%[aAuw]", time_format) else re.search("%[VWU]", time_format)
    if week and week[0] == "%V":  # a week counts from its first day
        distinct, time_format = distinct + " 1", time_format + " %u"
    elif week:
        time_format = time_format.replace(week[0], "%M")
    found = pd.to_datetime(distinct, "coerce", utc=True, format=time_format.replace("%q", "%m"))
    found = found.tz_localize(None).where(~distinct.isin(["now", "today"]))
    found = found if found.unit == "ns" else found.as_unit("us")
    if week and week[0] != "%V":
        return _starts_of_weeks(found, "Mon" if week[0] == "%W" else "Sun")[codes]
    if "%q" in time_format:  # it was read as a month
        months = found.to_numpy("datetime64[M]") + 2 * (found.month.to_numpy(int, na_value=1) - 1)
        return np.where(found.month <= 4, months, np.datetime64("NaT")).astype(found.dtype)[codes]
    return found.to_numpy()[codes]


def instants(cells: pd.Series, time_format: str) -> np.ndarray:
    """NaT where a cell does not fit. Times with a zone are put in UTC."""
    if time_format == ISO:  # pandas would also take a bare year, and times with and without a zone
        is_zoned = cells.str.fullmatch(_ISO_ZONED)
        return _parsed(
            cells.where(cells.str.match(_ISO_DAY) & (is_zoned == is_zoned.iloc[0]), ""), ISO
        )
    clock = _CLOCK_FORMAT.search(time_format)
    if not clock:
        return _parsed(cells, time_format)
    # Days and times of day each repeat, so parsing them apart is many times faster.
    pieces = pc.split_pattern(pa.array(cells), " ", max_splits=clock[0].count(" "), reverse=True)
    space = pa.scalar(" ", pa.large_string())
    days, clocks = pc.list_element(pieces, 0), pc.binary_join(pc.list_slice(pieces, 1), space)
    codes, distinct = pd.factorize(pd.Series(clocks, dtype="str"))
    since_midnight = _parsed("1970-01-01 " + pd.Series(distinct), f"%Y-%m-%d {clock[1]}")
    since_midnight = since_midnight - np.datetime64("1970-01-01")
    return (
        _parsed(pd.Series(days, dtype="str"), time_format[: clock.start()]) + since_midnight[codes]
    )
