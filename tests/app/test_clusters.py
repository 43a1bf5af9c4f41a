"""Slurm as a few scripts, file systems without locks, and the devices that a job takes."""

import errno
import os
import signal
import subprocess
import sys
import threading

import jax
import pytest

from mixjax import InputError
from mixjax._app import hosts, runtime
from mixjax._app.adapter.slurm import with_prompt_signals
from mixjax._runs import locks

TINY = ("problem.m=2", "n=[16,64]", "replicates=50")
SWEEP = ("rates", "-m", *TINY, "seed=0,1", "device=auto", "hydra.sweep.dir=sweep")


@pytest.fixture
def slurm(tmp_path, monkeypatch):
    """sbatch keeps its script and runs nothing. The user presses Ctrl-C while the launcher waits."""
    programs = {
        "sbatch": f"""
            if grep -q partition=nowhere "$1"; then
              echo "sbatch: error: invalid partition specified: nowhere" >&2; exit 1
            fi
            cp "$1" {tmp_path}/script; echo 71 >>{tmp_path}/queue; echo Submitted batch job 71""",
        "squeue": f"echo 5; cat {tmp_path}/queue",
        "srun": 'while [ "${1#/}" = "$1" ] || [ ! -x "$1" ]; do shift; done; exec "$@"',
    }
    (tmp_path / "bin").mkdir()
    (tmp_path / "queue").touch()
    for name, text in programs.items():
        (tmp_path / "bin" / name).write_text(f"#!/bin/bash\n{text}\n")
        (tmp_path / "bin" / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}")

    def interrupt(job):
        raise KeyboardInterrupt

    monkeypatch.setattr("submitit.Job.results", interrupt)


@pytest.mark.slow
def test_jobs_outlive_an_interrupt_and_are_never_doubled(mixjax_cli, slurm, tmp_path):
    first = mixjax_cli(*SWEEP, "launcher=slurm_cpu")
    assert (first.code, "still run" in first.err, "scancel 71\n" in first.err) == (130, True, True)
    for launcher in (["launcher=slurm_cpu"], []):
        again = mixjax_cli(*SWEEP, *launcher)
        assert (again.code, "scancel 71`" in again.err) == (2, True)
    assert (tmp_path / "queue").read_text() == "71\n"

    # Job 0 runs as under --export=NONE, with none of the launcher's environment.
    env = {"PATH": os.environ["PATH"], "SLURM_JOB_ID": "72", "SLURM_ARRAY_JOB_ID": "71"}
    env |= {k: v for k, v in os.environ.items() if k.startswith("JAX_")}
    subprocess.run(["bash", "script"], env={**env, "SLURM_ARRAY_TASK_ID": "0"}, check=True)
    (tmp_path / "sweep/failures").mkdir()
    (tmp_path / "sweep/failures/0.txt").write_text("A second attempt failed.")
    report = mixjax_cli("report", "sweep")
    assert ("job 0" in report.err, "Missing: job 1" in report.err) == (False, True)
    assert (tmp_path / "sweep/pooled_rates.csv").exists()
    (tmp_path / "queue").write_text("")
    assert mixjax_cli(*SWEEP).code == 0


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["hydra.launcher.partition=nowhere"], "invalid partition specified"),
        (["hydra.launcher.tasks_per_node=4"], "distributed.coordinator=auto"),
        (["distributed.processes=2"], "Slurm would start 1"),
        (["--seed=1"], "Write seed=1"),
        ([], "not on PATH"),
    ],
)
def test_a_wrong_request_gets_a_short_message(mixjax_cli, slurm, monkeypatch, words, message):
    if not words:
        monkeypatch.setenv("PATH", "")
    done = mixjax_cli(*SWEEP, "launcher=slurm_cpu", *words)
    assert (done.code, message in done.err, len(done.err.splitlines()) <= 2) == (2, True, True)


@pytest.mark.parametrize(
    ("words", "flags"),
    [
        (["hydra.job.env_set.XLA_CLIENT_MEM_FRACTION=.5"], ["--gpus-per-node=1"]),
        (["hydra.launcher.gres=gpu:a100:2"], ["--gres=gpu:a100:2"]),
        (["hydra.launcher.gres=scratch:9"], ["--gpus-per-node=1", "--gres=scratch:9"]),
        (["+hydra.launcher.additional_parameters.gres=gpu:2"], ["--gres=gpu:2"]),
    ],
)
@pytest.mark.slow
def test_gpus_are_asked_for_in_one_way(mixjax_cli, slurm, tmp_path, words, flags):
    assert mixjax_cli(*SWEEP, "launcher=slurm_gpu", *words).code == 130
    script = (tmp_path / "script").read_text()
    assert [word for word in script.split() if word.startswith(("--gpus", "--gres"))] == flags
    assert "export SLURM_EXPORT_ENV=ALL" in script


def test_the_requeue_signal_is_heard_during_a_long_kernel():
    released = threading.Event()

    def kernel():
        """Like compiled code, it gives no handler a turn on its own thread."""
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR2])
        assert threading.current_thread() is not threading.main_thread()
        os.kill(os.getpid(), signal.SIGUSR2)
        assert released.wait(20)

    before = signal.signal(signal.SIGUSR2, lambda *_: released.set())
    try:
        with_prompt_signals(kernel)
        with pytest.raises(ZeroDivisionError):
            with_prompt_signals(lambda: 1 / 0)
    finally:
        signal.signal(signal.SIGUSR2, before)


@pytest.mark.parametrize(
    ("env", "expected"),
    [
        ({}, [0, 1, 2, 3]),
        ({"SLURM_STEP_TASKS_PER_NODE": "2(x3),1", "SLURM_LOCALID": "1"}, [1, 3]),
        ({"SLURM_STEP_TASKS_PER_NODE": "2(x3),1", "SLURM_NODEID": "3"}, [0, 1, 2, 3]),
        (
            {"SLURM_STEP_TASKS_PER_NODE": "4", "SLURM_LOCALID": "2", "CUDA_VISIBLE_DEVICES": "2"},
            [0],
        ),
        ({"JAX_LOCAL_DEVICE_IDS": "3"}, None),
    ],
)
def test_a_nodes_tasks_share_all_its_gpus(env, expected):
    node = {"CUDA_VISIBLE_DEVICES": "0,1,2,3", "SLURM_GPUS_ON_NODE": "4", "SLURM_LOCALID": "0"}
    assert hosts.own_gpus({**node, **env}) == expected


@pytest.mark.parametrize("code", [errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP])
def test_without_flock_a_live_job_blocks_and_a_dead_one_does_not(tmp_path, monkeypatch, code):
    def flock(*arguments):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr("fcntl.flock", flock)
    monkeypatch.setattr(locks, "LEASE_SECONDS", 0.6)
    outcomes = []

    def second():
        try:
            with locks.locked(tmp_path):
                outcomes.append("entered")
        except InputError:
            outcomes.append("refused")

    with locks.locked(tmp_path):
        marker = (tmp_path / ".lease").read_text()
        rival = threading.Thread(target=second)
        rival.start()
        rival.join()
    (tmp_path / ".lease").write_text(marker)  # as a killed job leaves it
    second()
    assert outcomes == ["refused", "entered"]


@pytest.mark.parametrize(
    "content", ["{", "{}", '{"by_estimator": {"erm": {"rates": [], "members": []}}}']
)
@pytest.mark.slow
def test_damaged_files_are_computed_again(mixjax_cli, tmp_path, content):
    words = ("rates", *TINY, "hydra.run.dir=run")
    mixjax_cli(*words)
    table = (tmp_path / "run/rates.csv").read_bytes()
    for name in ("points/0_64.json", "result.json"):
        (tmp_path / "run" / name).write_text(content)
    assert mixjax_cli("report", "run").code == 2
    done = mixjax_cli(*words)
    assert (done.code, "computed again" in done.err) == (0, True)
    assert (tmp_path / "run/rates.csv").read_bytes() == table
    (tmp_path / "run/run.json").write_text(content)
    assert "Use a new folder" in mixjax_cli(*words).err


@pytest.mark.slow
def test_device_cpu_never_starts_a_gpu_and_a_failed_start_gives_its_reason(tmp_path):
    code = (
        "from jax.extend.backend import register_backend_factory\n"
        "from mixjax._app.cli import main\n"
        "def start(): raise RuntimeError('the driver is too old')\n"
        "register_backend_factory('card', start, priority=400, fail_quietly=False)\n"
        "main()"
    )
    (tmp_path / "t.csv").write_text("a,b\n0,1\n1,0\n0,1\n")
    env = {k: v for k, v in os.environ.items() if k != "JAX_PLATFORMS"}
    words = [
        "analyze",
        "t.csv",
        "table.kind=loss",
        "table.columns=all",
        "-m",
        "device=cpu,gpu",
        "wandb.mode=disabled",
        "hydra.sweep.dir=s",
    ]
    done = subprocess.run(
        [sys.executable, "-c", code, *words], cwd=tmp_path, env=env, capture_output=True, text=True
    )
    assert (tmp_path / "s/0/result.json").exists(), done.stderr
    assert "the driver is too old" in (tmp_path / "s/failures/1.txt").read_text()


def test_the_memory_fraction_has_one_name(mixjax_cli, monkeypatch):
    seen, run = [], runtime._devices
    names = ("XLA_CLIENT_MEM_FRACTION", "XLA_PYTHON_CLIENT_MEM_FRACTION")
    monkeypatch.setattr(
        runtime, "_devices", lambda kind: seen.append([os.environ[x] for x in names]) or run(kind)
    )
    monkeypatch.setenv(names[0], "0.5")
    monkeypatch.setenv(names[1], "0.7")
    assert (mixjax_cli("analyze", "problem.m=1", "n=16").code, seen) == (0, [["0.5", ""]])
    refused = mixjax_cli("analyze", "problem.m=1", f"+hydra.job.env_set.{names[1]}=0.3")
    assert (refused.code, f"Set {names[0]}" in refused.err) == (2, True)
    assert jax.config.jax_persistent_cache_enable_xla_caches == "none"
