"""Library calls, even overlapping ones, leave the process's settings as they found them."""

import csv
import os
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import jax
import matplotlib
import numpy as np
import pytest
import threadpoolctl

import mixjax
from mixjax._engine import tuning


def settings():
    return {
        "matplotlib": {k: v for k, v in dict.items(matplotlib.rcParams) if k != "backend"},
        "blas": {pool["filepath"]: pool["num_threads"] for pool in threadpoolctl.threadpool_info()},
        "jax": jax.config.values,
        "numpy": (np.geterr(), np.get_printoptions(), np.random.get_state()[1].tolist()),
        "csv": csv.field_size_limit(),
        "environment": dict(os.environ),
    }


@pytest.mark.slow
def test_four_threads_that_read_analyse_and_save(tmp_path, monkeypatch):
    monkeypatch.setattr(tuning, "SMALL_IF_ONCE", 100)
    path = tmp_path / "t.csv"
    losses = np.random.default_rng(0).exponential(size=(2000, 3))
    np.savetxt(path, losses, delimiter=",", header="a,b,c", comments="")
    alone = mixjax.analyze(path, kind="loss", columns="all").save(
        tmp_path / "alone"
    )  # it also imports all that is needed
    together = threading.Barrier(4)

    def work(k):
        together.wait()
        result = mixjax.analyze(path, kind="loss", columns="all")
        together.wait()
        return result.save(tmp_path / str(k))

    with threadpoolctl.threadpool_limits(2), ThreadPoolExecutor(4) as pool:
        before, filters = settings(), list(warnings.filters)
        pages = list(pool.map(work, range(4)))
        assert settings() == before
        assert warnings.filters == filters
    assert [page.read_bytes() == alone.read_bytes() for page in pages] == [True] * 4
