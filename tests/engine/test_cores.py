import itertools
import threading

import joblib
import pytest

from mixjax._engine.cores import map_on_cores, usable_cores


@pytest.mark.parametrize(
    ("asked", "expected"), [("", 8), ("3", 3), ("64", 8), ("0", 1), ("4,2", 8), ("many", 8)]
)
def test_a_job_keeps_to_its_share_of_the_cores(monkeypatch, asked, expected):
    monkeypatch.setattr(joblib, "cpu_count", lambda: 8)
    monkeypatch.setenv("OMP_NUM_THREADS", asked)
    assert usable_cores() == expected


def test_calls_run_together_and_come_back_in_order():
    three = threading.Barrier(3, timeout=60)

    def square_when_three_meet(x):
        three.wait()
        return x * x

    assert list(map_on_cores(square_when_three_meet, range(30), 3)) == [x * x for x in range(30)]


def test_an_error_ends_an_endless_map():
    items = itertools.count(-20)
    with pytest.raises(ZeroDivisionError):
        list(map_on_cores(lambda x: 1 / x, items, 2))
    assert next(items) <= 5
