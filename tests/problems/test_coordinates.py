"""A prior's constraints are found, and its coordinates keep its measure."""

from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.scipy import stats
from numpyro import distributions

import mixjax
from mixjax._problems import constraints
from mixjax._problems.coordinates import coordinates_of
from mixjax._problems.priors import draws_of, log_density

RNG = np.random.default_rng(0)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("seed", range(5))
def test_linear_constraints_are_counted_at_any_scale_and_tail(seed, dtype):
    rng = np.random.default_rng(seed)
    size = rng.integers(2, 40)
    heavy = rng.standard_cauchy((200, size)) * rng.standard_cauchy((200, 1))
    square = rng.normal(size=(200, 3, 3))
    blocks = [
        heavy * 10.0 ** rng.integers(-6, 6, size),
        rng.dirichlet(np.full(5, 0.1), 200),
        (square + square.transpose(0, 2, 1)).reshape(200, 9),
        np.full((200, 1), 0.3),
        100 + rng.normal(size=(200, 2)),
    ]
    draws = np.hstack(blocks).astype(dtype).astype(float)
    ties = constraints._ties(draws, np.finfo(dtype).eps)
    assert len(ties.free) == size + 4 + 6 + 2
    rebuilt = draws[:, ties.free] @ ties.slopes + ties.offsets
    np.testing.assert_allclose(rebuilt, draws[:, ties.tied], atol=100 * np.finfo(dtype).eps)


def markov_chain():
    """Two rows of probabilities, a positive rate, a share, a negative number and a free one."""
    parts = {
        "rows": distributions.Dirichlet(np.ones((2, 3))),
        "rate": distributions.Exponential(),
        "share": distributions.Uniform(2.0, 5.0),
        "debt": distributions.TruncatedNormal(high=-1.0),
        "level": distributions.Normal(),
    }

    def sample(key):
        keys = jax.random.split(key, len(parts))
        return {name: part.sample(k) for k, (name, part) in zip(keys, parts.items(), strict=True)}

    def log_prob(theta):
        return sum(log_density(part, theta[name]) for name, part in parts.items())

    return SimpleNamespace(sample=sample, log_prob=log_prob)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("prior", "size"),
    [
        (markov_chain(), 8),
        (distributions.Dirichlet(np.ones(4)), 3),
        (distributions.Wishart(5.0, scale_matrix=np.eye(3)), 6),
        (distributions.ZeroSumNormal(1.0, (4,)), 3),
    ],
)
def test_unbounded_coordinates_fill_the_class_and_keep_its_measure(prior, size):
    plain, unbounded = coordinates_of(prior), coordinates_of(prior, unbounded=True)
    assert plain.size == unbounded.size == size

    @jax.jit
    @jax.vmap
    def at(u):
        theta = unbounded.params_at(u)
        jacobian = jax.jacfwd(lambda u: plain.locate(unbounded.params_at(u)))(u)
        missed = jnp.linalg.slogdet(jacobian)[1] - unbounded.log_jacobian(u)
        return log_density(prior, theta), unbounded.locate(theta), missed

    places = 2 * RNG.normal(size=(50, size))
    densities, back, missed = at(places)
    assert np.isfinite(densities).all()
    np.testing.assert_allclose(back, places, atol=1e-6)
    assert np.ptp(missed) < 1e-6


@pytest.mark.slow
def test_a_sphere_is_refused_with_the_remedy_and_a_thin_ring_is_not():
    def ring(width):
        def sample(key):
            x = jax.random.normal(key, (3,))
            return x[:2] / jnp.linalg.norm(x[:2]) * (1 + width * jnp.tanh(x[2]))

        def log_prob(t):
            return jnp.where(abs(jnp.linalg.norm(t) - 1) <= width + 1e-9, 0.0, -jnp.inf)

        return SimpleNamespace(sample=sample, log_prob=log_prob)

    assert coordinates_of(ring(0.02)).size == 2
    with pytest.raises(mixjax.InputError, match=r"such as a sphere.*inside the loss"):
        coordinates_of(ring(0))


def test_a_prior_that_is_made_under_a_trace_still_has_coordinates():
    def size(scale):
        prior = SimpleNamespace(
            sample=lambda key: scale * jax.random.normal(key, (3,)),
            log_prob=lambda t: stats.norm.logpdf(t, 0, scale).sum(),
        )
        draw = jax.tree.map(lambda x: x[0], draws_of(prior, jax.random.key(0), 1))
        return coordinates_of(prior, unbounded=True).locate(draw)

    assert jax.eval_shape(size, 2.0).shape == (3,)
