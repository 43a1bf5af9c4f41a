"""A user's files survive in a run's folder, and stay out of wandb."""

import shutil
import stat
from pathlib import Path

import pytest

from mixjax._app import runtime
from tests.truth import ROOT

TINY = ["rates", "problem=cube", "problem.m=2", "n=[4,8]", "replicates=20", "estimators=[erm]"]


@pytest.mark.parametrize("name", ["excess_risk.png", "rates.csv", "report.html"])
def test_a_run_never_overwrites_a_users_file(name, mixjax_cli, tmp_path):
    mine = tmp_path / "run" / name
    mine.parent.mkdir()
    mine.write_text("mine")
    refused = mixjax_cli(*TINY, "hydra.run.dir=run")
    assert (refused.code != 0, name in refused.err, mine.read_text()) == (True, True, "mine")
    mine.rename(tmp_path / "moved")
    assert mixjax_cli(*TINY, "hydra.run.dir=run").code == 0


def test_a_report_replaces_only_what_mixjax_wrote(mixjax_cli, tmp_path):
    mixjax_cli(*TINY, "hydra.run.dir=runs/a")
    assert mixjax_cli("report", "runs", "--out", "out").code == 0
    mixjax_cli(*TINY, "seed=1", "hydra.run.dir=runs/b")
    assert mixjax_cli("report", "runs", "--out", "out").code == 0
    edited = tmp_path / "out" / "pooled_rates.csv"
    edited.write_text("edited")
    refused = mixjax_cli("report", "runs", "--out", "out")
    assert (edited.name in refused.err, edited.read_text()) == (True, "edited")


def test_a_run_of_an_earlier_format_is_redrawn_in_its_folder(mixjax_cli, tmp_path):
    shutil.copytree(next((ROOT / "tests/stored/format3").glob("*/result.json")).parent, "old")
    (tmp_path / "old" / "report.html").write_text("the old page")
    assert mixjax_cli("report", "old").code == 0
    assert "<html" in (tmp_path / "old" / "report.html").read_text()


def test_only_the_results_own_figures_are_logged(mixjax_cli, tmp_path):
    mixjax_cli(*TINY, "hydra.run.dir=other")
    (tmp_path / "run").mkdir()
    shutil.copy("other/excess_risk.png", "run/private.png")
    assert mixjax_cli(*TINY, "hydra.run.dir=run", wandb="offline").code == 0
    logged = " ".join(path.name for path in (tmp_path / "run" / "wandb").rglob("*.png"))
    assert ("excess_risk" in logged, "private" in logged) == (True, False)


@pytest.mark.parametrize("existed", [False, True])
def test_the_default_cache_is_private(existed, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    if existed:
        (tmp_path / "mixjax").mkdir(0o777)
    assert stat.S_IMODE(Path(runtime._private_cache()).stat().st_mode) == 0o700
