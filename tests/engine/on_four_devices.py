"""Run by test_devices.py, in a process with several CPU devices."""

import functools
import sys
from unittest import mock

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P

import mixjax
from mixjax._engine import placement, precision, tuning
from mixjax.families import cube
from tests.truth import as_grid, random_problem

if len(sys.argv) > 1:
    address, rank = sys.argv[1], int(sys.argv[2])
    jax.distributed.initialize(
        address, 2, rank, cluster_detection_method="deactivate", coordinator_bind_address=address
    )
assert jax.device_count() == 4
with jax.set_mesh(jax.make_mesh((4,), ("x",))), jax.no_tracing():
    assert mixjax.analyze(random_problem(0, (50, 4))[0], kind="loss").device["count"] == 1
tuning.SMALL = 0
losses, weights = random_problem(0, (131, 203))
losses[0, -1] = np.inf


def results(table):
    critical = mixjax.critical_eta(table, weights=weights)
    return [critical.eta, critical.best, critical.binding, mixjax.psi(table, 0.5, weights=weights)]


def rates():
    found = mixjax.measure_rates(functools.partial(cube, m=2), ["gibbs"], n=50, replicates=101)
    return found.rates[0]["excess"], found.device["count"]


def sampled():
    problem = mixjax.SampledProblem(
        lambda key, n: jax.random.normal(key, (n,)), excess_risk=lambda t: t**2
    )
    mean = {"mean": lambda losses, sample, **options: sample.data.mean()}
    return mixjax.measure_rates(lambda n: problem, mean, n=5, replicates=11).rates[0]["excess"]


def searched():
    case = mixjax.WorstCase([[0, 1], [1, 0]], eta=0.5)
    return mixjax.measure_rates(lambda n: [case], ["erm"], n=4, replicates=11).rates[0]["excess"]


def assert_same(found, expected):
    for a, b in zip(found, expected, strict=True):
        np.testing.assert_allclose(a, b, rtol=1e-12)


alone, (excess, _), risk = results(losses), rates(), sampled()
worst = searched()
with jax.set_mesh(jax.make_mesh((2, 2), ("a", "b"))):
    assert_same(results(losses), alone)
    assert_same((*rates(), sampled(), searched()), (excess, 4, risk, worst))
    if len(sys.argv) == 1:
        assert_same(results(as_grid(losses, 8)), alone)

if len(sys.argv) == 1:
    jax.config.update("jax_enable_x64", True)
    mesh = Mesh(np.array(jax.devices()), ("x",))
    split = jax.device_put(losses[:, :200], NamedSharding(mesh, P(None, "x")))
    assert len(mixjax.psi(split, 0.5).sharding.device_set) == 4
    slope = jax.jit(jax.grad(lambda w: mixjax.critical_eta(losses, weights=w).eta))
    expected = slope(weights)
    with jax.set_mesh(jax.make_mesh((4,), ("x",))):
        assert "all_gather" in slope.lower(weights).as_text()
        assert_same([slope(weights)], [expected])

    def as_on_a_tpu(dtype, platform):
        precision.require_supported(dtype, "cpu" if jax.sharding.get_mesh().empty else "tpu")

    tall = random_problem(1, (300, 8), np.float32)[0]
    expected = mixjax.analyze(tall, kind="loss", loss_range=(-1, 4))
    tuning.SMALL_IF_ONCE = 1000  # room for a number per predictor, as there always is
    with jax.set_mesh(mesh), mock.patch.object(placement, "require_supported", as_on_a_tpu):
        found = mixjax.analyze(tall, kind="loss", loss_range=(-1, 4))
    assert (found.device["count"], found.best) == (4, expected.best)
    np.testing.assert_allclose(found.eta_star, expected.eta_star, rtol=2e-4)
