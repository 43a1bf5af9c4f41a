"""Stored results and their reports."""

import html.parser
import json
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from mixjax._learn.analysis import Question, analyse
from mixjax._report.combined_page import pool, publish_combined
from mixjax._report.publish import publish
from mixjax._report.store import read_result, write_result
from mixjax._report.sweeps import gather
from mixjax._report.terminal import as_text

FORMAT_1 = Path(__file__).with_name("format1")
HOSTILE = [
    "<script>document.title='x'</script>",
    "$x_{1$",
    "=1+1",
    "${oc.env:HOME}",
    "_a\x1b[2J",
    "inf",
]


def test_format_1_opens_whole(tmp_path):
    texts = {}
    for folder in sorted(FORMAT_1.iterdir()):
        saved = json.loads((folder / "result.json").read_text())
        assert {key: read_result(folder)[key] for key in saved} == saved
        texts[folder.name] = " ".join(as_text(publish(folder, tmp_path)[0]).split())
    assert "eta* = 1.09861" in texts["analyze"]
    assert "Proposition 1 2 pass" in texts["paper"]
    assert f"{read_result(FORMAT_1 / 'rates')['slopes'][0]['slope']:.3f}" in texts["rates"]
    assert "3 runs finished" in as_text(publish_combined(tmp_path, *gather([FORMAT_1]))[0])


def test_a_newer_format_is_refused(tmp_path):
    (tmp_path / "result.json").write_text('{"format": 2, "command": "rates"}')
    with pytest.raises(ValueError, match="upgrade"):
        read_result(tmp_path)


def test_a_repeated_seed_is_not_more_evidence():
    result = read_result(FORMAT_1 / "rates")
    assert pool([result, result]) == pool([result])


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
    body = analyse(Question(losses, names, None, True, None, 1.0, 0.05, 1.0, None, 0))
    reading = {
        "source": "</title><i>.csv",
        "kind": "loss",
        "examples": 40,
        "clusters": None,
        "notes": [],
    }
    run = {"command": "analyze", "reading": reading, "config": {}, "device": {}, **body}
    write_result(tmp_path, run, {"predictors": body["predictors"]})
    document, report = publish(tmp_path)
    assert "\x1b" not in as_text(document)
    assert len(as_text(document).splitlines()) < 60
    assert "\n'=1+1," in (tmp_path / "predictors.csv").read_text()

    quiet = ["background-networking", "component-update", "sync", "quic", "gpu"]
    flags = ["--headless", "--no-first-run", *(f"--disable-{name}" for name in quiet)]
    flags += ["--host-resolver-rules=MAP * ~NOTFOUND", f"--user-data-dir={tmp_path / 'profile'}"]
    flags += ["--no-sandbox"] * (os.geteuid() == 0)
    command = [browser, *flags, "--dump-dom", report.as_uri()]
    page = Page(
        subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout
    )
    assert not {"script", "i"} & set(page.tags)
    assert set(names) < set(page.texts)
    assert page.tags.count("img") == 3
