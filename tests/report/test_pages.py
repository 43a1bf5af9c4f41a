"""Stored results and their reports."""

import csv
import dataclasses
import html.parser
import json
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import mixjax
from mixjax._app.report import report
from mixjax._rates.pooling import pool
from mixjax._records.settings import plain
from mixjax._report.terminal import table_lines
from mixjax._store.files import write_csv

FORMAT_1 = Path(__file__).with_name("format1")
HOSTILE = [
    "<script>document.title='x'</script>",
    "$x_{1$",
    "=1+1",
    "${oc.env:HOME}",
    "_a\x1b[2J",
    "inf",
]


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


@pytest.mark.parametrize("command", ["analyze", "rates"])
def test_format_1_opens_whole(command, tmp_path):
    result = mixjax.load(FORMAT_1 / command)
    saved = json.loads((FORMAT_1 / command / "result.json").read_text())
    assert_holds(plain(dataclasses.asdict(result)), {**saved, "format": 2})
    assert mixjax.load(result.save(tmp_path)) == result
    for table in (FORMAT_1 / command).glob("*.csv"):
        old, new = map(pd.read_csv, (table, tmp_path / table.name))
        pd.testing.assert_frame_equal(old, new.iloc[:, : old.shape[1]], check_dtype=False)
    assert {"analyze": "eta* = 1.09861", "rates": "-0.696"}[command] in str(result)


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
        ('{"format": 3, "command": "rates"}', "upgrade"),
        ('{"format": 2, "command": "rates"}', "damaged .config"),
        ('{"format": 1, "command": "rates"}', "damaged"),
        ("[]", "not a mixjax result"),
        ("{", "damaged"),
    ],
)
def test_what_cannot_be_opened_is_refused(tmp_path, content, message):
    (tmp_path / "result.json").write_text(content)
    with pytest.raises(mixjax.InputError, match=message):
        mixjax.load(tmp_path)


def test_a_repeated_seed_is_not_more_evidence():
    result = mixjax.load(FORMAT_1 / "rates")
    for twice, once in zip(pool([result, result]).values(), pool([result]).values(), strict=True):
        pd.testing.assert_frame_equal(twice, once)


class Page(html.parser.HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(source)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)

    def handle_data(self, data):
        self.texts.append(data)


def test_two_thousand_hostile_names_in_a_browser(tmp_path):
    browser = shutil.which("chromium") or pytest.skip("chromium is not on PATH")
    names = [*HOSTILE, *(f"model {k}" for k in range(2000 - len(HOSTILE)))]
    losses = np.random.default_rng(0).normal(size=(40, 2000)) + 3 * (
        np.arange(2000) >= len(HOSTILE)
    )
    table = mixjax.read_table(pd.DataFrame(losses, columns=names))
    result = mixjax.analyze(dataclasses.replace(table, source="</title><i>.csv"))
    saved = result.save(tmp_path)
    assert "\x1b" not in str(result)
    assert len(str(result).splitlines()) < 60
    assert not {"script", "i"} & set(Page(result._repr_html_()).tags)
    assert "\n'=1+1," in (tmp_path / "predictors.csv").read_text()

    quiet = ["background-networking", "component-update", "sync", "quic", "gpu"]
    flags = ["--headless", "--no-first-run", *(f"--disable-{name}" for name in quiet)]
    flags += ["--host-resolver-rules=MAP * ~NOTFOUND", f"--user-data-dir={tmp_path / 'profile'}"]
    if os.geteuid() == 0:
        flags.append("--no-sandbox")
    command = [browser, *flags, "--dump-dom", saved.as_uri()]
    page = Page(
        subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout
    )
    assert not {"script", "i"} & set(page.tags)
    assert set(names) < set(page.texts)
    assert page.tags.count("img") == 3


def test_no_name_can_leave_its_cell(tmp_path):
    names = ["a\r=1+1", "b\n@x", "\n=2", "c;=3", "d\t=4", 'e",=5']
    write_csv(tmp_path / "t.csv", [{"name": name, "risk": -1.5} for name in names])
    for delimiter in ",;\t":
        with (tmp_path / "t.csv").open(newline="") as file:
            rows = list(csv.reader(file, delimiter=delimiter))[1:]
        assert len(rows) == len(names)
        assert not any(cell.lstrip().startswith(("=", "@")) for row in rows for cell in row)
    assert pd.read_csv(tmp_path / "t.csv").name.str.removeprefix("'").tolist() == names


def test_a_terminals_columns_line_up_beside_wide_characters():
    assert table_lines([["模型", "1"], ["abcde", "2"]]) == ["模型   1", "abcde  2"]
