"""Users' names on a page and in a terminal."""

import dataclasses
import html.parser
import os
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest

import mixjax
from mixjax._runs.terminal import table_lines

HOSTILE = [
    "<script>document.title='x'</script>",
    "$x_{1$",
    "=1+1",
    "${oc.env:HOME}",
    "_a\x1b[2J",
    "inf",
]


class Page(html.parser.HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(source)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)

    def handle_data(self, data):
        self.texts.append(data)


@pytest.mark.slow
def test_two_thousand_hostile_names_in_a_browser(tmp_path):
    browser = shutil.which("chromium") or pytest.skip("chromium is not on PATH")
    names = [*HOSTILE, *(f"model {k}" for k in range(2000 - len(HOSTILE)))]
    losses = np.random.default_rng(0).normal(size=(40, 2000)) + 3 * (
        np.arange(2000) >= len(HOSTILE)
    )
    table = mixjax.read_table(pd.DataFrame(losses, columns=names), kind="loss", columns="all")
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


def test_a_terminals_columns_line_up_beside_wide_characters():
    assert table_lines([["模型", "1"], ["abcde", "2"]]) == ["模型   1", "abcde  2"]
