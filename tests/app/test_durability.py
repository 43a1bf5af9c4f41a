"""Sweeps, launchers, and jobs that are killed, doubled or out of disk."""

import errno
import os
import shlex
import signal
import subprocess
import sys
import time

import pandas as pd
import pytest

from tests.truth import ROOT, free_address

TINY = ("problem.m=2", "n=[16,64]", "replicates=50")
TABLES = ("rates.csv", "members.csv", "slopes.csv")


def start(tmp_path, *words, **env):
    env = {**os.environ, "PYTHONPATH": f"{tmp_path}{os.pathsep}{ROOT}", **env}
    command = [sys.executable, "-m", "mixjax", *words]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(command, cwd=tmp_path, env=env, **pipes)


def finish(process):
    out, err = process.communicate(timeout=300)
    assert process.returncode == 0, err
    return out


def snapshot(folder):
    return {
        path: (path.read_bytes(), path.stat().st_mtime_ns)
        for path in folder.rglob("*.*")
        if path.is_file() and path.name != ".lock"
    }


def tables(folder):
    return [(folder / name).read_bytes() for name in TABLES]


@pytest.mark.slow
def test_kill_interrupt_and_resume(mixjax_cli, tmp_path, monkeypatch):
    (tmp_path / "gate.py").write_text(
        "import os, pathlib, signal, time\n"
        "if 'HOLD_AT' in os.environ:  # a background shell starts its children deaf to Ctrl-C\n"
        "    signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "calls = []\n"
        "def rate(n):  # its first call at each n is for the fingerprint\n"
        "    calls.append(n)\n"
        "    while str(n) == os.environ.get('HOLD_AT') and calls.count(n) > 1:\n"
        "        pathlib.Path('waiting').touch()\n"
        "        time.sleep(0.05)\n"
        "    return 1.0\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    words = (
        "rates",
        "problem.m=2",
        "n=[16,32,64]",
        "replicates=50",
        "+estimator.mine._target_=gibbs",
    )
    words += ("+estimator.mine.learning_rate._target_=gate.rate", "estimators=[erm,mine]")
    pinned = (*words, "hydra.run.dir='my run'")

    def held_at(n):
        (tmp_path / "waiting").unlink(missing_ok=True)
        process = start(tmp_path, *pinned, "wandb.mode=disabled", HOLD_AT=str(n))
        while not (tmp_path / "waiting").exists():
            assert process.poll() is None, process.stderr.read()
            time.sleep(0.05)
        return process

    first = held_at(32)
    try:
        before = snapshot(tmp_path / "my run")
        assert "another live process" in mixjax_cli(*pinned).err
    finally:
        first.kill()
        first.wait()
    refused = mixjax_cli(*pinned, "seed=1")
    assert (refused.code, "seed was 0 and is now 1" in refused.err) == (2, True)
    assert snapshot(tmp_path / "my run") == before

    second = held_at(64)
    second.send_signal(signal.SIGINT)
    try:
        command = shlex.split(second.communicate(timeout=60)[1].split("To resume:")[1])
    finally:
        second.kill()
    assert second.returncode == 130
    assert mixjax_cli(*command[1:]).code == 0
    assert mixjax_cli(*words, "hydra.run.dir=whole").code == 0
    assert tables(tmp_path / "my run") == tables(tmp_path / "whole")
    point = tmp_path / "my run/points/0_16.json"
    assert snapshot(tmp_path / "my run")[point] == before[point]


def test_a_full_disk_keeps_what_was_finished(mixjax_cli, tmp_path, monkeypatch):
    def full(descriptor):
        if (tmp_path / "run/points/0_16.json").exists():
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        done = mixjax_cli("rates", *TINY, "hydra.run.dir=run")
    assert (done.code, "disk is full" in done.err, "Traceback" in done.err) == (1, True, False)
    assert [path.name for path in (tmp_path / "run/points").iterdir()] == ["0_16.json"]
    assert mixjax_cli("rates", *TINY, "hydra.run.dir=run").code == 0


@pytest.mark.slow
@pytest.mark.parametrize("launcher", ["launcher=local", "hydra/launcher=submitit_local"])
def test_launchers_agree(mixjax_cli, tmp_path, launcher):
    sweep = ("rates", "-m", *TINY, "problem.kappa=1,inf")
    assert mixjax_cli(*sweep, "hydra.sweep.dir=basic").code == 0
    finish(start(tmp_path, *sweep, launcher, "hydra.sweep.dir=other", "wandb.mode=disabled"))
    for job in "01":
        assert tables(tmp_path / "other" / job) == tables(tmp_path / "basic" / job)
    assert "kappa=inf" in (tmp_path / "other/report.html").read_text()


@pytest.mark.slow
def test_a_sweep_finishes_around_its_failures(mixjax_cli, tmp_path):
    sweep = ("rates", "-m", "problem.m=0,2", *TINY[1:], "hydra.sweep.dir=sweep")
    done = mixjax_cli(*sweep, "seed=0,1")
    assert done.code == 2
    for job in ("job 0 problem.m=0", "job 1 problem.m=0"):
        assert f"Failed: {job}" in done.err
        assert job in (tmp_path / "sweep/report.html").read_text()
    assert set(pd.read_csv(tmp_path / "sweep/pooled_rates.csv").replicates) == {100}
    before = snapshot(tmp_path / "sweep")
    assert "different config" in mixjax_cli(*sweep, "seed=0,5").err
    assert snapshot(tmp_path / "sweep") == before
    (tmp_path / "sweep/3/result.json").unlink()
    assert "Missing: job 3" in mixjax_cli("report", "sweep").err


def test_a_launcher_inside_a_swept_preset_is_refused(mixjax_cli, tmp_path):
    (tmp_path / "mine/experiment").mkdir(parents=True)
    preset = "# @package _global_\ndefaults:\n  - override /hydra/launcher: submitit_slurm\n"
    (tmp_path / "mine/experiment/big.yaml").write_text(preset)
    done = mixjax_cli("rates", "--config-dir", "mine", "-m", "experiment=log_twin,big")
    assert (done.code, "experiment=big" in done.err, "command line" in done.err) == (2, True, True)


@pytest.mark.slow
def test_two_hosts_share_one_job(mixjax_cli, tmp_path):
    words = ("rates", *TINY, "estimators=[gibbs]")
    cluster = (
        f"distributed.coordinator={free_address()}",
        "distributed.processes=2",
        "wandb.mode=disabled",
    )
    hosts = [
        start(
            tmp_path,
            *words,
            *cluster,
            f"distributed.process_id={k}",
            "hydra.run.dir=two",
            JAX_PLATFORMS="cpu",
        )
        for k in (0, 1)
    ]
    try:
        assert mixjax_cli(*words, "hydra.run.dir=one").code == 0
        assert ["Report" in finish(host) for host in hosts] == [True, False]
    finally:
        for host in hosts:
            host.kill()
    frames = [pd.read_csv(tmp_path / name / "rates.csv") for name in ("one", "two")]
    pd.testing.assert_frame_equal(*frames, rtol=1e-12)
    assert '"count": 2' in (tmp_path / "two/result.json").read_text()
