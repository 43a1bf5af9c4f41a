"""Commands that are interrupted or killed from outside."""

import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

from mixjax._app.interrupts import ending_on_ctrl_c
from tests.truth import ROOT, slow

PATIENCE = 60
"""Seconds. It tells an end from a hang, and is no target for speed."""


# A shell starts its background jobs deaf to Ctrl-C.
HEARING_CTRL_C = (
    "import runpy, signal; signal.signal(signal.SIGINT, signal.default_int_handler); "
    "runpy.run_module('mixjax', run_name='__main__', alter_sys=True)"
)


@pytest.fixture
def start(tmp_path):
    started = []

    def run(*words):
        process = subprocess.Popen(
            [sys.executable, "-c", HEARING_CTRL_C, *words, "wandb.mode=disabled"],
            cwd=tmp_path,
            env={**os.environ, "PYTHONPATH": f"{tmp_path}{os.pathsep}{ROOT}"},
            stderr=subprocess.PIPE,
            text=True,
        )
        started.append(process)
        return process

    yield run
    (tmp_path / "stalled").unlink(missing_ok=True)
    for process in started:
        process.kill()


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.mark.parametrize("delay", [slow(0.2), slow(1), slow(2), slow(3)])
def test_ctrl_c_during_a_large_analysis(start, tmp_path, delay):
    np.save(tmp_path / "t.npy", np.random.default_rng(0).exponential(size=(20_000, 1000)))
    process = start(
        "analyze", "t.npy", "table.kind=loss", "hydra.run.dir=run", "compilation_cache=null"
    )
    wait_until((tmp_path / "run/run.json").exists)
    time.sleep(delay)
    process.send_signal(signal.SIGINT)
    _, err = process.communicate(timeout=PATIENCE)
    assert (process.returncode, err.count("To resume"), "Traceback" in err) == (130, 1, False), err


def test_ctrl_c_inside_a_finaliser_prints_no_traceback(monkeypatch):
    class Finalised:
        def __init__(self, error):
            self.error = error

        def __del__(self):
            raise self.error

    reported = []
    monkeypatch.setattr(sys, "unraisablehook", lambda found: reported.append(found.exc_type))
    with ending_on_ctrl_c():
        Finalised(KeyboardInterrupt)
        Finalised(ValueError)
    assert reported == [ValueError]


@pytest.mark.parametrize(
    "body",
    [
        pytest.param("hashlib.pbkdf2_hmac('sha256', b'', b'', 2**31 - 1)", id="compiled code"),
        slow("while True:\n        with contextlib.suppress(BaseException): time.sleep(1)"),
        slow("try: time.sleep(999)\n    except BaseException: raise ImportError('half done')"),
    ],
)
@pytest.mark.slow
def test_ctrl_c_ends_code_that_never_hears_it_or_hides_it(start, tmp_path, body):
    (tmp_path / "deaf.py").write_text(
        f"import contextlib, hashlib, time\ndef family(n):\n    open('waiting', 'w')\n    {body}\n"
    )
    process = start("rates", "problem=custom", "problem._target_=deaf.family")
    wait_until((tmp_path / "waiting").exists)
    time.sleep(0.3)
    process.send_signal(signal.SIGINT)
    _, err = process.communicate(timeout=PATIENCE)
    assert (process.returncode, err.count("To resume"), "Traceback" in err) == (130, 1, False), err


@pytest.mark.parametrize("how", [slow(signal.SIGINT), slow(signal.SIGTERM), slow(signal.SIGKILL)])
def test_a_local_sweeps_workers_end_with_it(start, mixjax_cli, tmp_path, monkeypatch, how):
    (tmp_path / "stall.py").write_text(
        "import os, time\n"
        "def rate(n):\n"
        "    open(f'worker {os.getpid()}', 'w')\n"
        "    while os.path.exists('stalled'): time.sleep(0.05)\n"
        "    return 1.0\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    Path("stalled").touch()
    words = "rates -m seed=0,1 problem.m=2 n=9 replicates=9 hydra.sweep.dir=sweep estimators=[mine]"
    words += " +estimator.mine._target_=gibbs +estimator.mine.learning_rate._target_=stall.rate"
    sweep = start(*words.split(), "launcher=local", "hydra.launcher.n_jobs=3")  # one stays idle
    wait_until(lambda: len(list(tmp_path.glob("worker *"))) == 2)
    assert f"process {sweep.pid} on {socket.gethostname()}" in mixjax_cli(*words.split()).err

    sweep.send_signal(how)
    sweep.communicate(timeout=PATIENCE)  # the pipe stays open for as long as any worker lives
    assert sweep.returncode == (130 if how == signal.SIGINT else -how)
    Path("stalled").unlink()
    assert mixjax_cli(*words.split()).code == 0
