"""A job is one wandb run, as a stand-in server sees it, and a server that stalls holds no job."""

import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest
import wandb

import mixjax
from mixjax._rates import command as rates
from mixjax._runs import tracker
from tests.runs.wandb_server import serving
from tests.truth import free_address

TINY = ("rates", "problem=cube", "problem.m=2", "replicates=20")
SMALL = (*TINY, "n=[8,16,32]", "estimators=[erm]")
GROWN = (*TINY, "n=[4,8,16,32]", "estimators=[erm,again]", "+estimator.again._target_=erm")

pytestmark = pytest.mark.slow


@pytest.fixture
def server(monkeypatch):
    with serving() as running:
        wandb.teardown()  # it reads the environment only when it starts
        given = {"BASE_URL": running.url, "API_KEY": "0" * 40, "MODE": "offline", "SILENT": "true"}
        for name, value in given.items():
            monkeypatch.setenv(f"WANDB_{name}", value)
        yield running
        wandb.teardown()


def parts(folder):
    return sorted(Path(folder, "wandb").glob("*run-*"))


def sync(folder):
    """As the printed line would."""
    command = [sys.executable, "-m", "wandb", "sync", *Path(folder, "wandb").glob("offline-run-*")]
    subprocess.run(command, check=True, timeout=60, env={**os.environ, "WANDB_MODE": "online"})


def assert_shows(run, folder):
    """The run has each point of the job once, and the job's last slopes."""
    logged = [
        (key.removeprefix("excess/"), row["n"], value)
        for row in run.history
        for key, value in row.items()
        if key.startswith("excess/")
    ]
    result = mixjax.load(folder)
    table, slopes = result.to_frame("rates"), result.to_frame("slopes")
    assert sorted(logged) == sorted(zip(table.estimator, table.n, table.excess, strict=True))
    assert [run.summary[f"slope/{name}"] for name in slopes.estimator] == list(slopes.slope)


@pytest.mark.parametrize("first", ["offline", "online"])
def test_a_sweep_that_is_repeated_and_grows_has_one_run_for_each_job(mixjax_cli, server, first):
    sweep = ("-m", "hydra.sweep.dir=sweep")
    for _ in range(2):
        assert mixjax_cli(*SMALL, *sweep, "seed=1", wandb=first).err == ""
        assert len(parts("sweep")) == 1
    grown = mixjax_cli(*GROWN, *sweep, "seed=0,1", wandb="offline")
    assert (grown.err, "wandb sync" in grown.out) == ("", True)
    sync("sweep")
    for run, folder in zip(sorted(server.runs.values(), key=seed_of), "10", strict=True):
        assert_shows(run, f"sweep/{folder}")


def test_a_watched_job_logs_each_point_as_it_finishes_and_only_the_config_that_it_used(
    mixjax_cli, server, monkeypatch
):
    def stop_at_32(folder, point, rows, write=rates.write_point):
        return write(folder, point, rows) if point.n < 32 else 1 / 0

    job = (*SMALL, "metrics=[kl]", "hydra.run.dir=run")
    with monkeypatch.context() as patch:
        patch.setattr(rates, "write_point", stop_at_32)
        assert mixjax_cli(*job, wandb="online").code == 1
    (run,) = server.runs.values()
    assert [row["n"] for row in run.history if {"excess/erm", "metric/kl/erm"} <= set(row)] == [
        8,
        16,
    ]
    mixjax_cli(*job, wandb="online")
    assert_shows(run, "run")
    config = json.loads(run.config)
    assert (list(config["estimator"]["value"]), "table" in config) == (["erm"], False)


def seed_of(run):
    return json.loads(run.config)["seed"]["value"]


def test_a_job_that_fails_while_it_grows_keeps_its_run(mixjax_cli, server, monkeypatch):
    mixjax_cli(*SMALL, "hydra.run.dir=first", wandb="offline")
    shutil.copytree("first", "run", ignore=shutil.ignore_patterns(".*"))
    with monkeypatch.context() as patch:
        patch.setattr(tracker, "_PATIENCE_SECONDS", 0)
        patch.setattr(rates, "summarise", None)
        assert mixjax_cli(*GROWN, "hydra.run.dir=run", wandb="offline").code == 1
    assert len(parts("run")) == 1
    mixjax_cli(*GROWN, "hydra.run.dir=run", wandb="online")
    (run,) = server.runs.values()
    assert_shows(run, "run")


def test_a_job_that_was_killed_can_be_synced_once_it_is_resumed(mixjax_cli, server):
    code = (
        "import psutil\n"
        "from mixjax._app import cli, job\n"
        "from mixjax._runs import tracker\n"
        "def kill(*arguments):\n"
        "    for process in [*psutil.Process().children(), psutil.Process()]: process.kill()\n"
        "tracker._PATIENCE_SECONDS, job.write_result = 0, kill\n"
        "cli.main()"
    )
    killed = subprocess.run([sys.executable, "-c", code, *SMALL, "hydra.run.dir=run"])
    assert (killed.returncode, len(list(Path("run").rglob("*.wandb")))) == (-9, 1)
    mixjax_cli(*SMALL, "hydra.run.dir=run", wandb="offline")
    sync("run")
    (run,) = server.runs.values()
    assert_shows(run, "run")


def test_a_given_id_continues_its_run(mixjax_cli, server, monkeypatch):
    with wandb.init(id="mine", project="mixjax", mode="online", dir=Path.cwd()) as run:
        run.log({"earlier": 1})
    monkeypatch.setenv("WANDB_RUN_ID", "mine")
    mixjax_cli(*SMALL, "hydra.run.dir=run", wandb="online")
    monkeypatch.delenv("WANDB_RUN_ID")
    mixjax_cli(*GROWN, "hydra.run.dir=run", wandb="online")
    assert (list(server.runs), server.runs["mine"].history[0]["earlier"]) == (["mine"], 1)
    assert_shows(server.runs["mine"], "run")


def test_another_id_or_a_reused_folder_gets_a_whole_run(mixjax_cli, server, monkeypatch):
    mixjax_cli(*SMALL, "hydra.run.dir=run", wandb="online")
    shutil.rmtree("run/points")
    Path("run/result.json").unlink()
    mixjax_cli(*SMALL, "seed=1", "hydra.run.dir=run", wandb="online")
    monkeypatch.setenv("WANDB_RUN_ID", "mine")
    mixjax_cli(*SMALL, "seed=1", "hydra.run.dir=run", wandb="online")
    _, *later = server.runs.values()
    assert len(later) == 2
    for run in later:
        assert_shows(run, "run")


@pytest.mark.parametrize("trouble", ["absent", "/graphql", "/put"])
def test_a_server_in_trouble_holds_no_job_and_costs_no_run(
    mixjax_cli, server, monkeypatch, trouble
):
    monkeypatch.setattr(tracker, "_WAIT_SECONDS", {"init": 1, "finish": 1})
    monkeypatch.setenv("WANDB_X_FILE_STREAM_TRANSMIT_INTERVAL", "0.1")  # so that some of it arrives
    with monkeypatch.context() as patch:
        patch.setattr(server, "stalls", trouble)
        if trouble == "absent":
            patch.setenv("WANDB_BASE_URL", f"http://{free_address()}")
        started = time.monotonic()
        done = mixjax_cli(*SMALL, "hydra.run.dir=run", wandb="online")
        wandb.teardown()  # as the end of the process would
    assert time.monotonic() - started < 30
    assert (done.code, done.err.count("Warning"), "wandb sync" in done.out) == (0, 1, True)
    sync("run")
    (run,) = server.runs.values()
    assert_shows(run, "run")
