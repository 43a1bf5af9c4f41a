"""Results on disk, in every format."""

import csv
import dataclasses
import json

import pandas as pd
import pytest

import mixjax
from mixjax._app.report import report
from mixjax._runs.files import as_csv_files
from mixjax._runs.result import FORMAT
from mixjax._runs.settings import plain
from tests.truth import ROOT

FORMAT_1, FORMAT_2, FORMAT_3, FORMAT_4 = (ROOT / f"tests/stored/format{k}" for k in (1, 2, 3, 4))


def assert_holds(found, saved):
    """Everything that was saved is there, though newer keys may stand beside it."""
    if isinstance(saved, dict):
        for key, value in saved.items():
            assert_holds(found[key], value)
    elif isinstance(saved, list):
        for pair in zip(found, saved, strict=True):
            assert_holds(*pair)
    else:
        assert found == saved


@pytest.mark.parametrize(
    ("folder", "words"),
    [
        (FORMAT_1 / "analyze", "eta* = 1.09861"),
        (FORMAT_1 / "rates", "-0.696"),
        (FORMAT_2 / "analyze", "How sure"),
        (FORMAT_2 / "rates", "more slowly than"),
        (FORMAT_2 / "temper", "mu"),
        (FORMAT_3 / "analyze", "If the rows with one value of passage are independent"),
        (FORMAT_3 / "combine", "0.574463"),
        (FORMAT_3 / "rates", "-0.586"),
        (FORMAT_3 / "temper", "no evidence of that"),
        (FORMAT_4 / "analyze", "How sure"),
        (FORMAT_4 / "combine", "mlpol"),
        (FORMAT_4 / "rates", "minimax_floor"),
        (FORMAT_4 / "temper", "power"),
    ],
)
@pytest.mark.slow
def test_an_older_format_opens_whole(folder, words, tmp_path):
    result = mixjax.load(folder)
    saved = json.loads((folder / "result.json").read_text())
    assert_holds(plain(dataclasses.asdict(result)), {**saved, "format": FORMAT})
    assert mixjax.load(result.save(tmp_path)) == result
    for table in folder.glob("*.csv"):
        old, new = map(pd.read_csv, (table, tmp_path / table.name))
        pd.testing.assert_frame_equal(old, new[old.columns], check_dtype=False)
    assert words in str(result)


def test_an_old_verdict_does_not_follow_todays_rules(monkeypatch):
    monkeypatch.setattr("mixjax._rates.curves.verdicts.TOLERANCE", 1e-9)
    found = [(s["pace"], s["agreement"]) for s in mixjax.load(FORMAT_2 / "rates").slopes]
    assert found == [
        ("slow", "inconclusive"),
        ("slow", "agrees"),
    ]  # as the release of format 3 gave them


@pytest.mark.parametrize("folder", [FORMAT_1, FORMAT_2, FORMAT_3])
def test_an_old_slope_gets_the_error_that_its_interval_had(folder):
    for slope in mixjax.load(folder / "rates").slopes:
        assert slope["low"] == pytest.approx(slope["slope"] - 1.96 * slope["stderr"], abs=1e-5)


def test_the_papers_panels_open_as_data():
    result = mixjax.load(FORMAT_1 / "paper")
    saved = json.loads((FORMAT_1 / "paper/result.json").read_text())
    for old, new in zip(saved["statements"], dataclasses.asdict(result)["statements"], strict=True):
        (panel,), (data,) = old.pop("panels"), new.pop("data")
        assert plain(new) == old
        assert (data["x"], data["y"]) == (panel["xlabel"], panel["ylabel"])
        assert [list(level.values()) for level in data["levels"]] == panel["marks"]
        assert [(c["name"], c["x"], c["y"]) for c in data["curves"]] == [
            (s["label"], s["x"], s["y"]) for s in panel["series"]
        ]
    assert "Proposition 1 2 pass" in " ".join(str(result).split())


def test_runs_of_every_kind_share_one_report(tmp_path, capsys):
    assert report([FORMAT_1], tmp_path) == []
    assert "3 runs finished" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"format": 99, "command": "rates"}', "upgrade"),
        ('{"format": 5, "command": "rates"}', "damaged .config"),
        ('{"format": 3, "command": "rates"}', "damaged"),
        ('{"format": 2, "command": "rates"}', "damaged"),
        ('{"format": 1, "command": "rates"}', "damaged"),
        ("[]", "not a mixjax result"),
        ("{", "damaged"),
    ],
)
def test_what_cannot_be_opened_is_refused(tmp_path, content, message):
    (tmp_path / "result.json").write_text(content)
    with pytest.raises(mixjax.InputError, match=message):
        mixjax.load(tmp_path)


@pytest.mark.parametrize("stored", [FORMAT_1, FORMAT_2, FORMAT_3])
def test_a_repeated_seed_is_not_more_evidence(stored, tmp_path):
    for path in stored.glob("*/rates.csv"):
        once = mixjax.load(path.parent)
        once.save(tmp_path / path.parent.name)
        twice = mixjax.load([path.parent, tmp_path / path.parent.name])
        assert twice.rates == once.rates
        assert [s["slope"] for s in twice.slopes] == pytest.approx(
            [s["slope"] for s in once.slopes]
        )


def test_no_name_can_leave_its_cell(tmp_path):
    names = ["a\r=1+1", "b\n@x", "\n=2", "c;=3", "d\t=4", 'e",=5']
    files = as_csv_files({"t": [{"name": name, "risk": -1.5} for name in names]})
    (tmp_path / "t.csv").write_bytes(files["t.csv"].encode())
    for delimiter in ",;\t":
        with (tmp_path / "t.csv").open(newline="") as file:
            rows = list(csv.reader(file, delimiter=delimiter))[1:]
        assert len(rows) == len(names)
        assert not any(cell.lstrip().startswith(("=", "@")) for row in rows for cell in row)
    assert pd.read_csv(tmp_path / "t.csv").name.str.removeprefix("'").tolist() == names
