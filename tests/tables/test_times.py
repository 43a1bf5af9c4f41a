"""However the dates are written, the rows' order is right or the table is refused."""

import re

import numpy as np
import pandas as pd
import pytest

from mixjax import InputError, read_table

KEYS = {"kind": "loss", "columns": "all", "time": "t"}
DAYS = """%Y-%m-%d|%d/%m/%Y|%m/%d/%Y|%d.%m.%Y|%d.%m.%y|%m/%d/%y|%y-%m-%d|%d-%m-%y|%Y/%m/%d|%Y%m%d|%d%m%Y
%m%d%Y|%y%m%d|%d%m%y|%d %b %Y|%b %d, %Y|%d-%b-%y|%d%b%Y|%A, %B %d, %Y|%Y年%m月%d日"""
MONTHS = "%b-%y|%b %Y|%B %Y|%m/%y|%y-%m|%m/%Y|%m.%Y|%Y.%m|%Y-%m|%Y%m|%m%Y|%m%y|%YM%m"
CLOCKS = """%Y-%m-%d %H:%M|%Y-%m-%dT%H:%M:%SZ|%d/%m/%Y %H:%M|%m/%d/%Y %I:%M %p|%d.%m.%y %H:%M:%S
%m/%d/%Y, %I:%M:%S %p|%d%m%Y%H%M|%Y%m%d%H"""
SPELLINGS = {
    **dict.fromkeys(re.split("[|\n]", DAYS), ("D", "B", "W", "MS", "ME", "QS")),
    **dict.fromkeys(re.split("[|\n]", MONTHS), ("MS", "QS", "YS")),
    **dict.fromkeys(re.split("[|\n]", CLOCKS), ("h", "7h", "D")),
    "%G-W%V": ("W",),
    "%V%G": ("W",),
}


def read(times, **keys):
    losses = np.random.default_rng(0).random((2, len(times)))
    return read_table({"t": times, "a": losses[0], "b": losses[1]}, **KEYS | keys)


def calendar(rng, frequencies):
    """Dates with gaps or seasons, in rising order."""
    start = pd.Timestamp("1995-01-01") + pd.Timedelta(days=rng.integers(11_000))
    frequency = rng.choice(frequencies)
    dates = pd.date_range(
        start, periods=rng.choice([3, 12, 25 if frequency == "YS" else 120]), freq=frequency
    )
    keep = [dates.day > 0, rng.random(len(dates)) < 0.6, dates.month <= 4, dates.day <= 12]
    kept = dates[keep[rng.integers(4)]]
    return kept if len(kept) > 1 else dates


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_the_order_is_right_or_the_table_is_refused(spelling):
    rng = np.random.default_rng(list(spelling.encode()))
    for trial in range(16):
        dates = calendar(rng, SPELLINGS[spelling])
        rising = np.arange(len(dates))
        steps = [rising, rising[::-1], rng.permutation(rising)][trial % 3]
        cells = dates[steps].strftime(spelling)
        if trial % 2 and spelling[:2] in ("%d", "%m") and spelling != "%m%y":
            cells = cells.str.removeprefix("0")  # as a spreadsheet does
        try:
            found = read(cells).times
        except InputError as error:
            assert "table.time_format" in str(error)
        else:
            np.testing.assert_array_equal(found, steps, err_msg=str(cells))
        np.testing.assert_array_equal(read(cells, time_format=spelling).times, steps)


@pytest.mark.parametrize("spelling", ["%m/%d/%Y", "%d/%m/%Y", "%d %b %Y", "%d.%m.%Y %H:%M"])
def test_two_years_of_business_days_need_no_format_and_the_ends_are_shown(spelling):
    dates = pd.bdate_range("2023-01-02", periods=522)
    table = read(dates[::-1].strftime(spelling))
    np.testing.assert_array_equal(table.times, np.arange(522)[::-1])
    first, last = dates[[0, -1]].strftime(spelling)
    assert table.notes == (
        f"The times in 't' run from {first!r} (2023-01-02) to {last!r} (2024-12-31).",
    )


@pytest.mark.parametrize(
    ("cells", "offered"),
    [
        (["Jan-22", "Feb-22"], "%b-%y if it is 2022-01-01"),
        (["01/22", "02/22"], "%m/%y if it is 2022-01-01"),
        (["23-11-20", "22-12-21"], "%y-%m-%d if it is 2023-11-20"),
        (["01/02/2023", "02/01/2023"], "%d/%m/%Y if it is 2023-02-01"),
        ([20112023, 1122023], "%d%m%Y if it is 2023-11-20"),
        ([20112023, 1122023], "number if it is a plain number"),
        (["2022.9", "2022.10"], "%Y.%m if it is 2022-09-01"),
    ],
)
def test_a_question_offers_each_format_with_its_meaning(cells, offered):
    with pytest.raises(InputError, match=re.escape(offered)):
        read(cells)


@pytest.mark.parametrize("spelling", ["%Y-%m-%d", "%d/%m/%Y", "%d %b %Y", "%d/%m/%Y %H:%M"])
@pytest.mark.parametrize("row", [0, 17])
@pytest.mark.parametrize("fault", ["", "n/a", "now", "2022", "the 31st"])
def test_a_cell_that_is_no_date_is_named(spelling, row, fault):
    cells = list(pd.date_range("2022-06-13", periods=30).strftime(spelling))
    cells[row] = cells[17].replace("30", "31") if fault == "the 31st" else fault
    for keys in ({}, {"time_format": spelling}):
        with pytest.raises(InputError, match=f"{re.escape(repr(cells[row]))}.*Correct it"):
            read(cells, **keys)


def test_one_mistyped_day_does_not_turn_the_days_into_years():
    cells = list(pd.date_range("2022-06-13", periods=30).strftime("%d/%m/%y"))
    cells[17] = "31/06/22"
    with pytest.raises(InputError, match="several readings"):
        read(cells)


@pytest.mark.parametrize(
    ("cells", "keys", "steps"),
    [
        ([10, 9, 100], {}, [1, 0, 2]),
        ([2022.5, 2022.25, -1], {}, [2, 1, 0]),
        ([45019, 45000, 45003], {}, [2, 0, 1]),
        ([20112023, 1122023], {"time_format": "number"}, [1, 0]),
        (["Q4 2021", "Q1 2022", "Q3 2021"], {}, [1, 2, 0]),
        (["Q4-21", "Q1-22"], {"time_format": "Q%q-%y"}, [0, 1]),
        (["2022-52", "2022-13", "2023-01"], {"time_format": "%G-%V"}, [1, 0, 2]),
        (["2023-10-29T02:30+02:00", "2023-10-29T02:10+01:00"], {}, [0, 1]),
        (["2023-01-02", "2023-01-01 23:00:00.5"], {}, [1, 0]),
        (["31/12/99", "01/01/00"], {"time_format": "%d/%m/%y"}, [0, 1]),
        (pd.period_range("2021Q3", periods=3, freq="Q")[::-1], {}, [2, 1, 0]),
        (pd.date_range("2023-10-29", periods=4, freq="h", tz="Europe/Paris"), {}, [0, 1, 2, 3]),
    ],
)
def test_other_calendars(cells, keys, steps):
    assert read(cells, **keys).times.tolist() == steps


@pytest.mark.parametrize(
    ("cells", "keys", "message"),
    [
        (["12/67", "01/70"], {"time_format": "%m/%y"}, "century"),
        (["Nov", "Dec", "Jan"], {"time_format": "%b"}, "Add the year"),
        (["2023-01-01T00:00Z", "2023-01-01T01:00"], {}, "Row 2"),
        (["Tag 1", "Tag 2"], {}, "is no date"),
        (["Q4 2021", "Q5 2021"], {}, "'Q5 2021' is no date"),
        (["2023", "2024"], {"time_format": "%Y %!"}, "strptime cannot use"),
        ([1, np.nan], {}, "Row 2"),
    ],
)
def test_what_gives_no_order_is_refused(cells, keys, message):
    with pytest.raises(InputError, match=message):
        read(cells, **keys)


@pytest.mark.parametrize(("month", "time_format"), [("%m", None), ("%b", None), ("%B", "%Y %B")])
def test_months_are_ordered_within_their_years(month, time_format):
    steps = np.random.default_rng(0).permutation(24)
    dates = pd.date_range("2022-01-01", periods=24, freq="MS")[steps]
    table = {"Year": dates.year, "month": dates.strftime(month), "a": np.sin(steps)}
    found = read_table(table, **KEYS | {"time": ["year", "month"]}, time_format=time_format)
    np.testing.assert_array_equal(found.times, steps)
    if time_format is None:
        with pytest.raises(InputError, match=r"largest unit first|lack the year"):
            read_table(table, **KEYS | {"time": ["month", "year"]})


@pytest.mark.parametrize("spelling", ["%Y-%W", "%Y-%U", "%Y%W", "%U/%y", "%Y-%W-%w"])
def test_weeks_of_the_year_are_in_order_across_new_year(spelling):
    weeks = pd.unique(pd.date_range("2022-12-20", "2026-01-20").strftime(spelling))
    steps = np.random.default_rng(0).permutation(len(weeks))
    np.testing.assert_array_equal(read(weeks[steps], time_format=spelling).times, steps)


def test_a_week_counts_from_its_first_day_and_must_exist():
    cells = ["2025-00", "2025-10"]
    assert "(2025-01-01) to '2025-10' (2025-03-10)" in read(cells, time_format="%Y-%W").notes[0]
    assert "(2025-03-09)" in read(cells, time_format="%Y-%U").notes[0]
    for week in ("2024-00", "2025-53", "2025-xx"):
        with pytest.raises(InputError, match=f"'{week}' is no date"):
            read([*cells, week], time_format="%Y-%W")


TICKS = pd.Timestamp("2025-01-25 09:30") + pd.to_timedelta([2, 0, 1, 2], "ns")


@pytest.mark.parametrize(
    "cells",
    [
        TICKS,
        TICKS.tz_localize("Europe/Paris"),
        TICKS.astype("int64"),
        [f"1737797400.00000000{k}" for k in TICKS.nanosecond],
        [f"25/01/2025 09:30:00.00000000{k}" for k in TICKS.nanosecond],
    ],
)
def test_times_that_differ_by_nanoseconds_are_no_repeats(cells):
    assert read(cells[:3]).times.tolist() == [2, 0, 1]
    with pytest.raises(InputError, match="Rows 1 and 4 repeat"):
        read(cells)


def test_only_the_key_or_a_datetime_index_gives_a_time():
    dates = pd.date_range("2022-01-01", periods=20)[::-1]
    frame, keys = pd.DataFrame({"a": np.sin(np.arange(20))}), {"kind": "loss", "columns": "all"}
    assert read_table(frame.set_index(dates), **keys).times.tolist() == list(range(20))[::-1]
    assert read_table(frame.set_index(dates.rename("day")), ignore="day", **keys).times is None
    assert read_table(frame.assign(date=dates), id="date", **keys).times is None
    assert read_table(frame.rename_axis("week"), **keys).times is None
    assert read_table(frame.rename_axis("week"), time="week", **keys).times.tolist() == list(
        range(20)
    )
