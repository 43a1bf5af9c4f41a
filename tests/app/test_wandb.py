"""Offline runs, read back with wandb's own inspector."""

import json
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import wandb

from mixjax._app import rates
from mixjax._tracking.dashboard import build_workspace
from tests.simulations import glm_posterior, glm_sample

TINY = ("problem.m=2", "n=[16,64]", "replicates=50")


def read_runs(folder):
    runs = []
    for path in sorted((folder / "wandb").glob("offline-run-*")):
        command = [sys.executable, "-m", "wandb", "leet", "inspect", "--json", str(path)]
        lines = subprocess.run(
            command, capture_output=True, text=True, check=True
        ).stdout.splitlines()
        runs.append([json.loads(line) for line in lines])
    return runs


def records(run, kind):
    return [record[kind] for record in run if record["type"] == kind]


def test_runs_hold_what_the_dashboard_shows(mixjax_cli, tmp_path):
    done = mixjax_cli(
        "rates",
        "-m",
        *TINY,
        "seed=0,1",
        "estimators=[erm,gibbs,adaptive_gibbs]",
        "hydra.sweep.dir=sweep",
        wandb="offline",
    )
    assert f"wandb sync {tmp_path}/sweep/wandb/offline-run-*" in done.out
    runs = read_runs(tmp_path / "sweep")
    assert len(runs) == 2
    for run in runs:
        (header,) = records(run, "run")
        seed = header["config"]["update"]["seed"]
        assert (header["run_group"], records(run, "exit")[0]["exit_code"]) == ("sweep", 0)
        points = [step["item"] for step in records(run, "history") if "excess/erm" in step["item"]]
        expected = pd.read_csv(tmp_path / f"sweep/{seed}/rates.csv").query("estimator == 'erm'")
        np.testing.assert_allclose(
            [[p["n"], p["excess/erm"]] for p in points], expected[["n", "excess"]]
        )

    (tmp_path / "t.csv").write_text("${oc.env:HOME},<b>\n0,1\n1,0\n0,1\n")
    mixjax_cli("analyze", "t.csv", "hydra.run.dir=run", wandb="offline")
    logged = {}
    for summary in records([*runs[0], *read_runs(tmp_path / "run")[0]], "summary"):
        logged.update(summary["update"])
    assert (logged["best"], logged["binding"]) == ("${oc.env:HOME}", "<b>")
    assert -1.5 < logged["slope/gibbs"] < -0.5
    metrics = {key.removesuffix("._type") for key in logged}
    workspace = build_workspace("team", "project")
    assert "excess" in workspace._to_model().spec.model_dump_json()
    for panel in (panel for section in workspace.sections for panel in section.panels):
        axes = [getattr(panel, key, None) for key in ("x", "y", "media_keys")]
        names = [
            item for axis in axes if axis for item in (axis if isinstance(axis, list) else [axis])
        ]
        assert names
        assert {getattr(name, "name", name) for name in names} - {"Step"} <= metrics
        pattern = getattr(panel, "metric_regex", None)
        assert not pattern or any(re.search(pattern, metric) for metric in metrics)


def test_a_run_is_closed_after_an_error(mixjax_cli, tmp_path, monkeypatch):
    def broken(*args, **options):
        raise RuntimeError("out of luck")

    monkeypatch.setattr(rates, "measure_point", broken)
    done = mixjax_cli("rates", *TINY, "hydra.run.dir=run", wandb="offline")
    assert (done.code, "out of luck" in done.err) == (1, True)
    assert records(read_runs(tmp_path / "run")[0], "exit")[0]["exit_code"] == 1


@pytest.mark.parametrize("function", ["init", "Image"])
def test_a_wandb_failure_loses_nothing(mixjax_cli, tmp_path, monkeypatch, stored, function):
    monkeypatch.setattr(wandb, function, None)
    done = mixjax_cli("rates", *TINY, "hydra.run.dir=run", wandb="offline")
    assert (done.code, "wandb failed" in done.err) == (0, True)
    assert len(stored(tmp_path / "run")["slopes"]) == 2


def test_going_online_without_credentials_fails_at_once(mixjax_cli, tmp_path):
    for words in (("rates",), ("rates", "-m"), ("dashboard", "team/project")):
        done = mixjax_cli(*words, wandb="online")
        assert (done.code, "wandb login" in done.err) == (2, True)
    assert not list(tmp_path.glob("*/*"))


def test_temper_from_a_file_to_wandb(mixjax_cli, tmp_path, stored):
    rng = np.random.default_rng(0)
    np.save(
        tmp_path / "fit.npy",
        glm_posterior(rng, "poisson", *glm_sample(rng, "overdispersed")[:2])[0],
    )
    pd.DataFrame({"site": np.arange(500) // 2}).to_csv(tmp_path / "sites.csv")
    done = mixjax_cli(
        "temper", "fit.npy", "clusters=sites.csv", "hydra.run.dir=run", wandb="offline"
    )
    result = stored(tmp_path / "run")
    assert (result["overconfident"], result["n_clusters"], "Refit with" in done.out) == (
        True,
        250,
        True,
    )
    logged = {
        k: v
        for s in records(read_runs(tmp_path / "run")[0], "summary")
        for k, v in s["update"].items()
    }
    assert logged["temper/advised_power"] == pytest.approx(result["eta"])
