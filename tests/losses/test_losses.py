import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import mixjax
from mixjax import losses


@pytest.mark.parametrize(
    ("name", "y", "action", "expected"),
    [
        ("log", 1, [0.75, 0.25], math.log(4)),
        ("log", 1, [1.0, 0.0], math.inf),
        ("brier", 0, [0.5, 0.25, 0.25], 0.375),
        ("spherical", 0, [3 / 7, 4 / 7], 0.4),
        ("logistic", -1, 800.0, 800.0),
        ("exponential", 1, 2.0, math.exp(-2)),
        ("hinge", -1, 0.5, 1.5),
        ("square", 1, 0.25, 0.5625),
        ("absolute", 1, 0.25, 0.75),
        ("zero_one", 2, 0, 1.0),
    ],
)
def test_values(name, y, action, expected):
    loss = getattr(losses, name)
    assert loss(y, action) == pytest.approx(expected, rel=1e-14)
    batch = jax.jit(loss)(jnp.full(3, y), jnp.array(action))
    np.testing.assert_allclose(batch, [expected] * 3, rtol=1e-14)


@pytest.mark.parametrize(
    ("loss", "y", "action"),
    [
        (losses.hinge, 0, 0.3),
        (losses.log, 2, [0.5, 0.5]),
        (losses.log, 1, 0.3),
        (losses.brier, 0, [0.3, 0.3]),
    ],
)
def test_outcomes_and_probabilities_are_checked(loss, y, action):
    with pytest.raises(ValueError, match=r"needs|one probability per class"):
        loss(y, action)


def power(y, p, a=1.25):
    """The Tsallis score. Its binary curvature is a (a - 1) p q (p^(a-2) + q^(a-2))."""
    return (a - 1) * jnp.sum(p**a) - a * p[y] ** (a - 1)


def lopsided(y, p):
    """Its curvature relative to log loss is p^(1/4) (1 - p), which peaks at p = 1/5."""
    risk = jax.value_and_grad(lambda q: -(q**1.25) / (1.25 * 0.25))
    value, slope = risk(p[0])
    return value + slope * ((y == 0) - p[0])


@pytest.mark.parametrize(
    ("loss", "n_classes", "expected"),
    [
        *[
            (f, k, f.mixability)
            for f in (losses.log, losses.brier, losses.spherical)
            for k in (2, 3)
        ],
        (lambda y, p: (y - p[1]) ** 2, 2, losses.square.mixability),
        (lambda y, p: p[0] ** 2 if y == 1 else p[1] ** 2, 2, 2.0),
        (lambda y, p: 5 * losses.log(y, p), 3, 0.2),
        (lambda y, p: jnp.sqrt(p[1 - y] / p[y]), 2, losses.exponential.mixability),
        (power, 2, 1 / (1.25 * 0.25 * 0.5**0.25)),
        (power, 3, 1 / (1.25 * 0.25 * 0.5**0.25)),
        (lopsided, 2, 1 / (0.2**0.25 * 0.8)),
        (lambda y, p: losses.log(y, p) - (y == 0) * jnp.log(p[0]) + p[0], 2, 0.5),
    ],
)
@pytest.mark.slow
def test_mixability_constant(loss, n_classes, expected, without_x64):
    assert mixjax.mixability_constant(loss, n_classes=n_classes) == pytest.approx(
        expected, abs=1e-5
    )


@pytest.mark.parametrize(
    "loss",
    [lambda y, p: 1 - p[y], lambda y, p: jnp.log(p[y]), lambda y, p: 1.0 * (jnp.argmax(p) != y)],
)
def test_improper_losses_are_refused(loss):
    with pytest.raises(ValueError, match="proper"):
        mixjax.mixability_constant(loss)
