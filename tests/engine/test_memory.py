"""Limits on memory, and inputs that are neither copied nor fetched."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import mixjax
from mixjax._engine import memory, placement
from mixjax._engine.call import prepare_call


@pytest.mark.parametrize(
    ("own", "files", "slurm", "mib"),
    [
        ("0::/job/step", {"job/step/memory.max": "max", "job/memory.max": 2**20}, {}, 1),
        ("0::/hidden/from/it", {"memory.max": 2**21}, {}, 2),
        ("5:memory:/job\n4:cpu:/job", {"memory/job/memory.limit_in_bytes": 2**22}, {}, 4),
        ("0::/", {}, {"MEM_PER_NODE": "8"}, 8),
        ("0::/", {}, {"MEM_PER_NODE": "0", "MEM_PER_CPU": "8", "CPUS_ON_NODE": "2"}, 16),
    ],
)
def test_a_containers_or_slurms_limit_is_seen(tmp_path, monkeypatch, own, files, slurm, mib):
    for name, text in {"own": own, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    monkeypatch.setattr(memory, "_OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr(memory, "_CONTROL_GROUPS", tmp_path)
    monkeypatch.setattr(memory, "_host_bytes", memory._host_bytes.__wrapped__)
    for name, value in slurm.items():
        monkeypatch.setenv(f"SLURM_{name}", value)
    assert memory.device_bytes(jax.devices("cpu")[0]) == mib * 2**20


def test_a_grids_parameters_are_read_in_place(monkeypatch, compiled):
    monkeypatch.setattr(placement, "_SHARED_FROM", 1)
    rng = np.random.default_rng(0)
    slopes, shifts, x = rng.normal(size=(51, 2))[1:], rng.normal(size=50), rng.normal(size=(7, 2))
    grid = mixjax.Grid(lambda p, x: (x @ p["a"] - p["b"]) ** 2, {"a": slopes, "b": shifts}, x)
    with prepare_call(grid) as call:
        np.testing.assert_allclose(call.matrix(), (x @ slopes.T - shifts) ** 2)
        assert np.shares_memory(np.asarray(call.source.grid.params["a"].flat), slopes)


def test_long_weights_stay_on_the_device():
    table, weights = jnp.ones((2**18, 2), "f4"), jnp.arange(2**18, dtype="f4")
    with prepare_call(table) as call:
        for given, last in ((None, 2**-18), (weights, 2**-17)):
            found = call.weights(given)
            assert isinstance(found, jax.Array)
            assert (found[-1], found.sum()) == pytest.approx((last, 1), rel=1e-5)
        for bad in (-1, np.nan, np.inf, 1e-30, 1e-40):
            spoiled = np.array(weights)
            spoiled[5] = bad
            with pytest.raises(mixjax.InputError, match=r"weights\[5\]"):
                call.weights(jnp.asarray(spoiled))
