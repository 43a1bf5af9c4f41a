import os
import subprocess
import sys

import jax
import numpy as np
import pytest

import mixjax
from mixjax.families import cube
from tests.truth import ROOT, exact_etas, free_address, random_problem


@pytest.mark.slow
@pytest.mark.parametrize("processes", [1, 2])
def test_results_do_not_depend_on_the_devices(processes):
    env = {**os.environ, "JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": str(4 // processes)}
    command, address = [sys.executable, "-m", "tests.engine.on_four_devices"], free_address()
    ranks = [[]] if processes == 1 else [[address, str(rank)] for rank in range(processes)]
    running = [subprocess.Popen(command + rank, env=env, cwd=ROOT) for rank in ranks]
    try:
        assert [process.wait(300) for process in running] == [0] * processes
    finally:
        for process in running:
            process.kill()


@pytest.fixture
def gpu():
    if jax.default_backend() != "gpu":
        pytest.skip("JAX sees no GPU on this machine")


@pytest.mark.gpu
@pytest.mark.parametrize(("dtype", "rtol"), [(np.float64, 1e-11), (np.float32, 2e-4)])
def test_a_gpu_matches_mpmath(gpu, dtype, rtol):
    losses, weights = random_problem(0, dtype=dtype)
    wide = jax.device_put(np.tile(np.repeat(losses, 512, axis=0), 700))
    assert {device.platform for device in wide.devices()} == {"gpu"}
    result = mixjax.critical_eta(wide, weights=np.repeat(weights, 512))
    assert result.eta == pytest.approx(exact_etas(losses, weights)[1].min(), rel=rtol)


@pytest.mark.gpu
def test_a_gpu_simulates_the_exact_risk(gpu):
    result = mixjax.measure_rates(cube, ["erm", "gibbs"], n=256, replicates=20000)
    assert result.device["platform"] == "gpu"
    assert all(abs(row["excess"] - row["exact"]) < 4 * row["stderr"] for row in result.rates)
