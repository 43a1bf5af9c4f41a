"""On a CPU, a sampled problem's replicates take turns on each core."""

import subprocess
import sys
from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import mixjax
from mixjax._engine import memory, tuning
from mixjax._montecarlo import layout, running
from tests.truth import ROOT

NORMAL = mixjax.SampledProblem(
    lambda key, n: jax.random.normal(key, (n,)), excess_risk=lambda theta: theta**2, best=0.0
)


def mean(losses, sample, **options):
    return sample.data.mean()


def solving(shape):
    """The mean, after two solves of which neither waits for the other."""

    def estimate(losses, sample, *, key, **options):
        first, second = jax.random.normal(key, (2, *shape))
        total = jnp.linalg.solve(first, second).sum() + jnp.linalg.solve(second, first).sum()
        return mixjax.Estimate(params=sample.data.mean()[None], info={"total": total})

    return estimate


def measure(estimators, problem=NORMAL, replicates=203):
    return mixjax.measure_rates(lambda n: [problem], estimators, n=10, replicates=replicates).rates


@pytest.fixture
def cores_used(cpu, monkeypatch):
    """On a machine of five cores: how many each estimator got, if more than one."""
    used, spread = [], running.map_on_cores

    def recording(function, items, cores):
        used.append(cores)
        return spread(function, items, cores)

    monkeypatch.setattr(layout, "usable_cores", lambda: 5)
    monkeypatch.setattr(running, "map_on_cores", recording)
    return used


@pytest.mark.parametrize("sizes", [tuning.CPU, tuning.ACCELERATOR])
@pytest.mark.parametrize("is_slow", [False, True])
def test_every_replicate_gets_one_place(monkeypatch, sizes, is_slow):
    monkeypatch.setattr(tuning, "current", lambda: sizes)
    rng = np.random.default_rng(0)
    for _ in range(100):
        replicates, numbers, drawn = (10 ** rng.uniform([0.4, 0, 0], [3.5, 8, 8])).astype(int)
        population = SimpleNamespace(has_slow_replicates=is_slow, numbers_drawn=drawn)
        mesh = SimpleNamespace(size=rng.integers(1, 9)) if rng.random() < 0.5 else None
        plan = layout.plan_layout(population, numbers, replicates, mesh)
        indices = np.concatenate([plan.indices(batch) for batch in range(plan.batches)])
        assert indices[indices != layout.EMPTY].tolist() == list(range(replicates))
        assert (plan.at_once or 1) * numbers <= max(sizes.replicates, numbers)
        if is_slow:
            other = layout.plan_layout(population, numbers, 7 * replicates, mesh)
            assert (other.places, other.at_once) == (plan.places, plan.at_once)


@pytest.mark.parametrize("sizes", [tuning.CPU, tuning.ACCELERATOR])
@pytest.mark.parametrize("replicates", [64, 300, 1100, 5000])
def test_a_sampled_problems_replicates_are_spread_over_the_devices(monkeypatch, sizes, replicates):
    monkeypatch.setattr(tuning, "current", lambda: sizes)
    population = SimpleNamespace(has_slow_replicates=True)
    plan = layout.plan_layout(population, 100, replicates, SimpleNamespace(size=4))
    batches = np.array([plan.indices(batch).reshape(4, -1) for batch in range(plan.batches)])
    per_device = (batches != layout.EMPTY).sum(axis=(0, 2))
    assert per_device.max() <= replicates / 4 + plan.batches


@pytest.mark.slow
def test_the_cores_change_no_digit(monkeypatch, cores_used):
    problem = mixjax.SampledProblem(NORMAL.draw, loss=lambda theta, x: (x - theta) ** 2, best=0.0)
    (spread,) = measure([mean], problem)
    monkeypatch.setattr(layout, "usable_cores", lambda: 1)
    assert measure([mean], problem) == [spread]
    assert spread["evaluation_error"] > 0
    assert cores_used == [5]
    assert spread["excess"] == pytest.approx(1 / 10, abs=4 * spread["stderr"])


def test_python_is_called_once_per_replicate_and_holds_back_no_other_estimator(cores_used):
    seen = []

    def on_the_host(data):
        seen.append(float(data[0]))
        return np.mean(data)

    def calling(losses, sample, **options):
        return jax.pure_callback(on_the_host, sample.data[0], sample.data)

    own, plain = measure([calling, mean], replicates=11)
    assert len(seen) == len(set(seen)) == 11
    assert own["excess"] == pytest.approx(plain["excess"], rel=1e-12)
    assert cores_used == [5]


@pytest.mark.parametrize("problem", [NORMAL, mixjax.Problem(np.eye(2), weights=[3, 1])])
@pytest.mark.slow
def test_a_callback_needs_no_batching_rule_on_an_accelerator(fused, problem):
    def calling(losses, sample, **options):
        value = mean(losses, sample) if problem is NORMAL else sample.counts / 10
        return jax.pure_callback(np.asarray, value, value)

    (row,) = measure([calling], problem)
    assert row["excess"] == pytest.approx(
        0.1 if problem is NORMAL else 0.375, abs=4 * row["stderr"]
    )


def test_only_batched_factorisations_run_alone(cores_used):
    measure([solving((2, 3, 3))])
    assert cores_used == []
    measure([solving((3, 3))])
    assert cores_used == [5]


def test_no_more_run_together_than_fit_in_memory(monkeypatch, cores_used):
    def median(losses, sample, **options):
        return jnp.median(sample.data)

    monkeypatch.setattr(memory, "compiled_bytes", lambda _: 2**28)
    monkeypatch.setattr(memory, "device_bytes", lambda _: 3 * 2**30)
    measure([median])
    assert cores_used == [3]


@pytest.mark.slow
def test_large_factorisations_finish_with_more_batches_than_threads():
    code = (
        "from tests.rates.test_side_by_side import layout, mean, measure, solving\n"
        "layout.usable_cores = lambda: 32\n"
        "for row in measure([solving((200, 200)), mean], replicates=600):\n"
        "    print(row['excess'])"
    )
    command = [sys.executable, "-c", code]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=300)
    own, plain = map(float, done.stdout.split())
    assert own == pytest.approx(plain, rel=1e-12)
