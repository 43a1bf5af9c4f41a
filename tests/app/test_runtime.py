"""The platforms, the memory and the address that a job takes."""

import os
import re
import socket
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import jax
import psutil
import pytest

from mixjax import InputError
from mixjax._app import hosts, runtime
from mixjax._app.adapter import local
from mixjax._engine import memory
from mixjax._runs.config import DistributedConfig
from tests.truth import free_address

SLURM = {"JOB_ID": "4096", "NTASKS": "2", "PROCID": "0", "LOCALID": "0", "STEP_NUM_NODES": "2"}
SLURM |= {"STEP_NODELIST": "node[7-8]"}
AUTO = DistributedConfig("auto", None, None)


@pytest.fixture
def platforms(monkeypatch):
    """The setting with which JAX would start in each job. No platform is really started."""
    settings = {}
    config = SimpleNamespace(values=settings, update=settings.__setitem__)
    device = SimpleNamespace(platform="cpu")
    stand_in = SimpleNamespace(config=config, devices=lambda backend: [device])
    stand_in.local_devices, stand_in.process_count = stand_in.devices, lambda: 1
    monkeypatch.setattr(runtime, "jax", stand_in)
    monkeypatch.setattr(runtime, "clear_backends", lambda: None)
    monkeypatch.setattr(runtime, "_replaced_platforms", [])
    monkeypatch.delenv("JAX_PLATFORMS", raising=False)

    def run(at_import, devices, suits_a_cpu=False):
        settings["jax_platforms"] = at_import
        for name in devices:
            job = SimpleNamespace(device=name, precision="auto", compilation_cache=None)
            job.distributed = DistributedConfig(None, None, None)
            runtime.configure(job, suits_a_cpu)
            yield settings["jax_platforms"]

    return run


@pytest.mark.parametrize("own", [None, "tpu,cpu"])
def test_jaxs_own_choice_of_platforms_outlasts_every_job(platforms, own):
    """On a TPU it sets "tpu,cpu" by itself, so that a chip which fails to start is an error."""
    found = platforms(own, ["auto", "cpu", "cpu", "auto", "tpu"])
    assert list(found) == [own, "cpu", "cpu", own, own]


def test_a_command_that_suits_a_cpu_obeys_jax_platforms(platforms, monkeypatch):
    assert list(platforms("tpu,cpu", ["auto"], suits_a_cpu=True)) == ["cpu"]
    monkeypatch.setenv("JAX_PLATFORMS", "cuda")
    assert list(platforms("cuda", ["auto", "cpu"], suits_a_cpu=True)) == ["cuda", "cpu"]


@pytest.mark.parametrize(
    ("kind", "n_jobs", "expected"),
    [("Joblib", 3, 3), ("Joblib", 9, 5), ("Joblib", -1, 4), ("Local", 0, 5), ("Slurm", 0, 1)],
)
def test_the_jobs_that_share_a_machine_are_counted(monkeypatch, kind, n_jobs, expected):
    monkeypatch.setattr("joblib._parallel_backends.cpu_count", lambda: 4)
    launcher = SimpleNamespace(_target_=f"plugin.{kind}Launcher", n_jobs=n_jobs)
    assert local.side_by_side(launcher, jobs=5) == expected


def test_a_cpus_devices_share_its_memory_and_cards_do_not(monkeypatch):
    monkeypatch.setattr(memory, "device_bytes", lambda device: 2400)
    with memory.shared_between(3):
        shares = [memory.own_bytes([SimpleNamespace(platform=p)] * 4) for p in ("cpu", "gpu")]
    assert shares == [200, 800]


@pytest.mark.slow
def test_local_workers_each_plan_for_their_share(tmp_path):
    (tmp_path / "spy.py").write_text(
        "from mixjax._engine import memory\n"
        "from mixjax.families import cube\n"
        "def family(n):\n"
        "    estimate = memory.estimated_bytes\n"
        "    memory.estimated_bytes = lambda *given: print('room', given[2]) or estimate(*given)\n"
        "    return cube(n, m=2)\n"
    )
    words = ["rates", "-m", "seed=0,1", "launcher=local", "hydra.launcher.n_jobs=2", "n=8"]
    words += ["problem=custom", "problem._target_=spy.family", "estimators=[erm]", "replicates=9"]
    env = {**os.environ, "PYTHONPATH": ".", "SLURM_MEM_PER_NODE": "800", "PYTHONUNBUFFERED": "1"}
    command = [sys.executable, "-m", "mixjax", *words, "device=cpu", "wandb.mode=disabled"]
    done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
    assert set(re.findall(r"room ?(\d+)", done.stdout)) == {str(100 * 2**20)}, done.stderr


@pytest.fixture
def joined(monkeypatch):
    """Joins a job whose hosts' names all mean ``resolved``, and returns where it would listen."""

    def join(options, resolved="192.0.2.7", **slurm):
        calls, entry = [], (socket.AF_INET, 0, 0, "", (resolved, 0))
        monkeypatch.setattr(socket, "getaddrinfo", lambda *given: [entry])
        monkeypatch.setattr(jax.distributed, "initialize", lambda *a, **keys: calls.append(keys))
        for name, value in (SLURM | slurm).items():
            monkeypatch.setenv(f"SLURM_{name}", value)
        hosts.join_hosts(options, uses_gpus=False)
        return calls[0]["coordinator_bind_address"]

    return join


@pytest.mark.parametrize("address", ["node7:99", "localhost:99", "[::1]:9", "192.0.2.7:99"])
def test_the_coordinator_listens_where_the_others_call(joined, capsys, address):
    assert (joined(DistributedConfig(address, 2, 0)), capsys.readouterr().err) == (address, "")


def test_a_detected_coordinator_does_so_too(joined, monkeypatch):
    assert joined(AUTO) == "node7:61440"
    assert joined(AUTO, "127.0.1.1", STEP_NUM_NODES="1") == "node7:61440"
    with pytest.raises(InputError, match=r"node7 is a loopback address.*\[::\]:61440"):
        joined(AUTO, "127.0.1.1")
    monkeypatch.setenv("JAX_COORDINATOR_BIND_ADDRESS", "[::]:61440")
    assert joined(AUTO, "127.0.1.1") == "[::]:61440"


def test_a_given_name_that_means_loopback_gets_a_warning(joined, capsys):
    assert joined(DistributedConfig("node7:99", 2, 0), "127.0.1.1") == "node7:99"
    assert "no other host can reach" in capsys.readouterr().err


def test_an_address_that_cannot_be_used_gets_the_remedy(monkeypatch):
    def fail(*arguments, **keys):
        raise jax.errors.JaxRuntimeError("UNKNOWN: Failed to start RPC server")

    monkeypatch.setattr(jax.distributed, "initialize", fail)
    with pytest.raises(InputError, match=r"join the job at 127\.0\.0\.1:9 .* port is free"):
        hosts.join_hosts(DistributedConfig("127.0.0.1:9", 2, 0), uses_gpus=False)


@pytest.mark.slow
def test_two_slurm_tasks_meet_on_one_address_and_use_no_cache(tmp_path):
    port = int(free_address().rpartition(":")[2])
    slurm = SLURM | {"STEP_NODELIST": "localhost", "STEP_NUM_NODES": "1"}
    env = {**os.environ, **{f"SLURM_{name}": value for name, value in slurm.items()}}
    env |= {"JAX_COORDINATOR_PORT": str(port), "JAX_COMPILATION_CACHE_DIR": str(tmp_path / "jit")}
    words = ["rates", "problem.m=2", "n=8", "replicates=9", "estimators=[erm]", "device=cpu"]
    words += ["distributed.coordinator=auto", "wandb.mode=disabled", "hydra.run.dir=run"]

    def start(rank):
        command = [sys.executable, "-m", "mixjax", *words]
        return psutil.Popen(command, cwd=tmp_path, env={**env, "SLURM_PROCID": str(rank)})

    tasks, listening = [start(0)], []
    try:
        while not listening and tasks[0].poll() is None:
            time.sleep(0.1)
            listening = [c.laddr.ip for c in tasks[0].net_connections() if c.laddr.port == port]
        tasks.append(start(1))
        assert [task.wait(120) for task in tasks] == [0, 0]
    finally:
        for task in tasks:
            if task.poll() is None:
                task.kill()
    assert {ip.removeprefix("::ffff:") for ip in listening} <= {"127.0.0.1", "::1"}
    assert (Path(tmp_path, "run/result.json").exists(), list(tmp_path.glob("jit/*"))) == (True, [])
