"""A kernel gives what the user's functions give now, and compiles only when they compute something new."""

import contextlib
import random
import subprocess
import sys
from dataclasses import dataclass
from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest

import mixjax
from mixjax._engine.fingerprint import fingerprint
from mixjax._engine.pinning import Moment
from mixjax.learners import Learner
from tests.truth import ROOT

POINTS, COIN = np.arange(2.0), np.array([[0.0, 1], [1, 0]])
SCALE = 1.0


def eta(loss, points=POINTS):
    return float(mixjax.critical_eta(mixjax.Grid(loss, points, points), weights=[3, 1]).eta)


@dataclass
class Scaled:
    """It cannot be hashed."""

    scale: float

    def __call__(self, theta, y):
        return self.scale * jnp.abs(y - theta)


def ways_to_hold_a_scale():
    """Each gives a loss, and a function that sets its scale."""
    settings, array, model = {"scale": 1.0}, np.ones(2), Scaled(1.0)
    holder = SimpleNamespace(array=jnp.ones(2))

    def in_a_loop(theta, y):
        return jax.lax.scan(lambda x, _: (x * array, None), jnp.abs(y - theta), length=1)[0]

    def in_python(theta, y):
        def loss(theta, y):
            return np.asarray(settings["scale"] * np.abs(y - theta), y.dtype)

        return jax.pure_callback(loss, y, theta, y, vmap_method="sequential")

    def set_entry(scale):
        settings["scale"] = scale

    return {
        "global": (lambda t, y: SCALE * jnp.abs(y - t), lambda s: globals().update(SCALE=s)),
        "dict": (lambda t, y: settings["scale"] * jnp.abs(y - t), set_entry),
        "attribute": (model, lambda s: setattr(model, "scale", s)),
        "method": (model.__call__, lambda s: setattr(model, "scale", s)),
        "array in place": (lambda t, y: array * jnp.abs(y - t), array.fill),
        "array in a loop": (in_a_loop, array.fill),
        "new array": (
            lambda t, y: holder.array * jnp.abs(y - t),
            lambda s: setattr(holder, "array", jnp.full(2, s)),
        ),
        "callback": (in_python, set_entry),
    }


@pytest.mark.parametrize("way", ways_to_hold_a_scale())
@pytest.mark.parametrize("x64", [True, False])
def test_a_grid_follows_its_function(way, x64):
    with jax.enable_x64(x64):
        loss, set_scale = ways_to_hold_a_scale()[way]
        for scale in (1.0, 4.0, 1.0, 0.5):
            set_scale(scale)
            assert eta(loss, jnp.arange(2.0)) == pytest.approx(np.log(3) / scale, rel=1e-5)


def test_an_equal_function_is_not_confused_with_one_that_has_changed_since():
    """The first program was compiled for ``first``, which no longer computes what ``second`` does."""
    first, second = np.ones(2), np.ones(2)
    assert eta(lambda t, y: first * jnp.abs(y - t) / 3) == pytest.approx(3 * np.log(3))
    first *= 5
    assert eta(lambda t, y: second * jnp.abs(y - t) / 3) == pytest.approx(3 * np.log(3))
    grid = mixjax.Grid(lambda t, y: second * jnp.abs(y - t) / 3, np.array([0.0, 1, 1]), POINTS)
    assert mixjax.critical_eta(grid, weights=[3, 1]).eta == pytest.approx(3 * np.log(3))


def hedge_with(settings):
    return Learner(jnp.log, jax.nn.softmax, lambda state, losses: state - settings["rate"] * losses)


def brier_with(settings):
    return lambda y, p: settings["rate"] * (y - p[1]) ** 2


def table_of_forecasts():
    rng = np.random.default_rng(0)
    y = rng.normal(size=30)
    return pd.DataFrame({"y": y, "a": y + rng.normal(size=30), "b": y + 1})


def combined(**keys):
    keys = {"loss": "square", **keys}
    return mixjax.combine(table_of_forecasts(), target="y", columns="all", horizon=1, **keys)


def continuous(settings):
    def loss(theta, y):
        return settings["rate"] * (y - theta[0]) ** 2 / 2

    y, w = np.polynomial.hermite_e.hermegauss(12)
    return mixjax.continuous_eta(loss, ([-1], [1]), y, weights=w, starts=2, steps=20).upper_bound


def listed(settings):
    problem = mixjax.SampledProblem(
        lambda key, n: settings["rate"] * jax.random.normal(key, (n,)),
        loss=lambda theta, y: (y - theta) ** 2,
        best=0,
    )
    return problem.listed([0.0, 1.0], n=50).losses


CALLS = {
    "grid": lambda s: eta(lambda t, y: s["rate"] * jnp.abs(y - t)),
    "play": lambda s: mixjax.play(hedge_with(s), np.tile(COIN, (3, 1))).weights,
    "constant": lambda s: mixjax.mixability_constant(brier_with(s)),
    "listed": listed,
    "combine's learner": lambda s: combined(learner=hedge_with(s)).mean_loss,
    "combine's loss": lambda s: combined(loss=lambda y, f: (y - s["rate"] * f) ** 2).mean_loss,
    "continuous": pytest.param(continuous, marks=pytest.mark.slow),
}


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_a_new_function_with_the_same_body_is_not_compiled(call, compilations):
    first = call({"rate": 0.75})
    compilations.clear()
    np.testing.assert_array_equal(call({"rate": 0.75}), first)
    assert not compilations
    assert not np.allclose(call({"rate": 0.25}), first)
    assert compilations


def test_play_follows_its_learner():
    settings = {"rate": 1.0}
    learner = hedge_with(settings)
    for settings["rate"] in (1.0, 0.1):
        weights = mixjax.play(learner, COIN).weights
        assert weights[1, 0] == pytest.approx(1 / (1 + np.exp(-settings["rate"])))


def test_combine_follows_its_loss_and_its_learner():
    settings = {"rate": 1.0}
    keys = {"learner": hedge_with(settings), "loss": lambda y, f: settings["rate"] * (y - f) ** 2}
    combined(**keys)
    settings["rate"] = 0.5
    expected = combined(learner=mixjax.learners.hedge(0.25))
    np.testing.assert_allclose(combined(**keys).weights, expected.weights, rtol=1e-9)


def test_a_gradient_follows_a_custom_rule():
    settings = {"slope": 1.0}
    same = jax.custom_jvp(lambda x: x)
    same.defjvps(lambda tangent, value, x: settings["slope"] * tangent)

    def loss(theta, y):
        return same(theta) * y

    def risk_of_second(theta):
        return mixjax.log_psi(mixjax.Grid(loss, theta, np.ones(1)), 1.0, reference=0)[1]

    for settings["slope"] in (1.0, 3.0):
        assert jax.grad(risk_of_second)(POINTS)[1] == pytest.approx(-settings["slope"])


def test_problems_follow_the_loss_that_they_were_built_with():
    settings = {"scale": 1.0}

    def loss(y, prediction):
        return settings["scale"] * abs(y - prediction)

    problem = mixjax.Problem.from_predictions(loss, [0, 1], [[0, 1]] * 2, weights=[3, 1])
    settings["scale"] = 4.0
    assert mixjax.critical_eta(problem).eta == pytest.approx(np.log(3) / 4)


GENERATOR = np.random.default_rng(0)


@pytest.mark.parametrize(
    "noise",
    [
        np.random.normal,
        lambda: np.random.default_rng().normal(),
        lambda: float(np.random.rand() < 1e-9),
        lambda: float(GENERATOR.random() < 1e-9),
        lambda: float(random.random() < 1e-9),
    ],
)
def test_a_loss_that_draws_outside_jax_is_refused(noise):
    with pytest.raises(mixjax.InputError, match=r"column_fn.*np\.random.*jax\.random"):
        eta(lambda t, y: jnp.abs(y - t) * 1.2345 + noise())


def test_fixed_random_numbers_are_constants():
    def loss(theta, y):
        return jnp.abs(y - theta) + np.random.default_rng(0).normal(size=2)

    assert eta(loss) == pytest.approx(np.log(3))


def test_fingerprints_tell_near_things_apart():
    x = np.arange(6.0)
    values = [x, x.reshape(2, 3), x.reshape(3, 2).T, x.astype("f4"), x.view("i8"), x[::-1], list(x)]
    values += [
        np.nextafter(x, 9),
        1,
        1.0,
        True,
        "1",
        None,
        [[1], []],
        [[], [1]],
        {"a": 1},
        {"b": 1},
    ]
    assert len(set(map(fingerprint, values))) == len(values)
    near = [
        lambda x: x * 0.1,
        lambda x: x * np.nextafter(0.1, 1),
        lambda x: x + 0.1,
        lambda x: x - x,
    ]
    near += [
        lambda x: x[::-1],
        lambda x: x.sum(),
        lambda x: x.max(),
        lambda x: {"a": x},
        lambda x: x,
    ]
    near += [jax.jit(lambda y: y * x), jax.jit(lambda y: y * x[::-1])]
    assert len({Moment().observe(f, x).fingerprint for f in near}) == len(near)


@pytest.mark.slow
def test_fingerprints_are_the_same_in_another_process():
    code = """
import jax, numpy as np
from mixjax._engine.pinning import Moment
from mixjax._engine.tracing import any_key
import mixjax
NAMES = {"a", "b", "c"}
def in_python(x):
    return x * len(NAMES)
def function(key, x):
    y = jax.lax.while_loop(lambda y: y.sum() < 9, lambda y: jax.nn.softplus(y) + np.ones(3), x)
    jax.debug.print("{}", y)
    y = jax.pure_callback(in_python, y, y) + jax.random.gamma(key, 2.0) + jax.numpy.linalg.solve(np.eye(3), x)
    return mixjax.gibbs(np.eye(40, 3) + y, 1.0)
print(Moment().observe(function, any_key(), np.ones(3, "f4"), derivative=True).fingerprint)
"""
    printed = set()
    for comment in ("", "# a comment\n\n"):
        with contextlib.chdir(ROOT):
            printed.add(subprocess.check_output([sys.executable, "-c", comment + code], text=True))
    assert len(printed) == 1
