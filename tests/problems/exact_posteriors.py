"""Problems that are hard for a sampler, each with an estimator that knows its posterior exactly."""

from types import SimpleNamespace
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy import stats
from numpyro import distributions

import mixjax

DRAWS = 512


class Case(NamedTuple):
    problem: mixjax.SampledProblem
    exact: object
    n: int

    def measure(self, replicates, seed=0, first="gibbs"):
        """Its first two rows are the built-in estimator's and the exact one's, on the same samples."""
        chosen = {first: first, "exact": self.exact}
        return mixjax.measure_rates(
            lambda n: [self.problem], chosen, n=self.n, replicates=replicates, seed=seed
        )


def normal_prior(dim):
    """Its density is not normalised."""
    return SimpleNamespace(
        sample=lambda key: jax.random.normal(key, (dim,)), log_prob=lambda t: -(t @ t) / 2
    )


def on_points(points, log_prior=None):
    """The posterior by quadrature, on evenly spaced points."""

    def exact(loss, sample, *, key, learning_rate, prior):
        totals = jax.vmap(loss, (0, None))(points, sample.data).sum(axis=1)
        log_priors = jax.vmap(prior.log_prob)(points) if log_prior is None else log_prior
        chosen = jax.random.choice(
            key, len(points), (DRAWS,), p=jax.nn.softmax(log_priors - totals)
        )
        return mixjax.Estimate(params=jnp.asarray(points)[chosen])

    return exact


def plane(low, high, size=241):
    side = np.linspace(low, high, size)
    return np.stack(np.meshgrid(side, side), axis=-1).reshape(-1, 2)


def narrow_mode(dim, n, *, width=0.05, height=0.6, at=2.5, jumps=False, mixing=0.0):
    """Normal means. The first is wrong by ``height``, unless its parameter is within ``width`` of ``at``."""
    rest = np.eye(dim - 1) + mixing * np.random.default_rng(0).normal(size=(dim - 1, dim - 1))

    def first(t):
        return height * (
            abs(t - at) > width if jumps else 1 - jnp.exp(-(((t - at) / width) ** 2) / 2)
        )

    def centre(theta):
        return jnp.append(first(theta[0]), rest @ theta[1:])

    def exact(loss, sample, *, key, **_):
        mean, keys = sample.data.mean(axis=0), jax.random.split(key)
        points = np.union1d(np.linspace(-6, 6, 1201), at + width * np.linspace(-6, 6, 1201))
        log_mass = (
            np.log(np.gradient(points)) - points**2 / 2 - n * (mean[0] - first(points)) ** 2 / 2
        )
        ones = jax.random.choice(keys[0], points, (DRAWS,), p=jax.nn.softmax(log_mass))
        covariance = np.linalg.inv(np.eye(dim - 1) + n * rest.T @ rest)
        noise = jax.random.normal(keys[1], (DRAWS, dim - 1)) @ np.linalg.cholesky(covariance).T
        others = (n * covariance @ rest.T @ mean[1:])[None] + noise
        return mixjax.Estimate(params=jnp.column_stack([ones, others]))

    problem = mixjax.SampledProblem(
        lambda key, n: jax.random.normal(key, (n, dim)),
        loss=lambda theta, z: ((z - centre(theta)[None]) ** 2).sum(axis=1) / 2,
        prior=normal_prior(dim),
        best=np.eye(dim)[0] * at,
        excess_risk=lambda theta: (centre(theta) ** 2).sum() / 2,
    )
    return Case(problem, exact, n)


def positive_means(dim, n, *, on_edge, numpyro=False):
    """Normal means under a half-normal prior. The truth of ``on_edge`` of them is negative."""
    truth = np.where(np.arange(dim) < on_edge, -0.5, 1)
    best = np.maximum(truth, 0)
    by_hand = SimpleNamespace(
        sample=lambda key: abs(jax.random.normal(key, (dim,))),
        log_prob=lambda t: jnp.where(t.min() >= 0, -(t @ t) / 2, -jnp.inf),
    )

    def exact(loss, sample, *, key, **_):
        mean, sd = sample.data.sum(axis=0)[None] / (n + 1), (n + 1) ** -0.5
        tail = jax.random.uniform(key, (DRAWS, dim)) * stats.norm.cdf(mean / sd)
        return mixjax.Estimate(params=mean - sd * stats.norm.ppf(tail))

    problem = mixjax.SampledProblem(
        lambda key, n: truth[None] + jax.random.normal(key, (n, dim)),
        loss=lambda t, z: ((z - t[None]) ** 2).sum(axis=1) / 2,
        prior=distributions.HalfNormal(np.ones(dim)) if numpyro else by_hand,
        best=best,
        excess_risk=lambda t: jnp.sum((t - truth) ** 2 - (best - truth) ** 2) / 2,
    )
    return Case(problem, exact, n)


def categories(truth, n, *, concentration=1.0, numpyro=False, give_best=True):
    truth = np.asarray(truth) / np.sum(truth)
    alpha, is_seen = np.full(len(truth), concentration), truth > 0
    by_hand = SimpleNamespace(
        sample=lambda key: jax.random.dirichlet(key, alpha),
        log_prob=lambda p: stats.dirichlet.logpdf(p, alpha),
    )

    def exact(loss, sample, *, key, **_):
        counts = jnp.bincount(sample.data, length=len(truth))
        return mixjax.Estimate(params=jax.random.dirichlet(key, alpha + counts, (DRAWS,)))

    problem = mixjax.SampledProblem(
        lambda key, n: jax.random.choice(key, len(truth), (n,), p=truth),
        loss=lambda p, y: -jnp.log(p[y]),
        prior=distributions.Dirichlet(alpha) if numpyro else by_hand,
        best=truth if give_best else None,
        excess_risk=lambda p: truth[is_seen] @ jnp.log(truth[is_seen] / p[is_seen]),
    )
    return Case(problem, exact, n)


def in_a_disc(n):
    """A mean that lies outside the unit disc, whose edge is no bound on one parameter."""
    truth, best = np.array([1.2, 0.9]), np.array([0.8, 0.6])

    def sample(key):
        radius, angle = jax.random.uniform(key, (2,))
        return jnp.sqrt(radius) * jnp.array(
            [jnp.cos(2 * np.pi * angle), jnp.sin(2 * np.pi * angle)]
        )

    problem = mixjax.SampledProblem(
        lambda key, n: truth[None] + jax.random.normal(key, (n, 2)),
        loss=lambda t, z: ((z - t[None]) ** 2).sum(axis=1) / 2,
        prior=SimpleNamespace(
            sample=sample, log_prob=lambda t: jnp.where(t @ t <= 1, 0.0, -jnp.inf)
        ),
        best=best,
        excess_risk=lambda t: jnp.sum((t - truth) ** 2 - (best - truth) ** 2) / 2,
    )
    return Case(problem, on_points(plane(0.2, 1)), n)


def correlation(n, rho=0.6):
    """The Cholesky factor of a correlation matrix has four entries, and lies on a curve."""

    def factor(r):
        return np.array([[1, 0], [r, np.sqrt(1 - r**2)]])

    def loss(L, z):
        return (z[:, 0] ** 2 + ((z[:, 1] - L[1, 0] * z[:, 0]) / L[1, 1]) ** 2) / 2 + jnp.log(
            L[1, 1]
        )

    def risk(L):
        return (1 - 2 * rho * L[1, 0] + L[1, 0] ** 2) / (2 * L[1, 1] ** 2) + jnp.log(L[1, 1])

    problem = mixjax.SampledProblem(
        lambda key, n: jax.random.normal(key, (n, 2)) @ factor(rho).T,
        loss=loss,
        prior=distributions.LKJCholesky(2),
        best=factor(rho),
        excess_risk=lambda L: risk(L) - risk(factor(rho)),
    )
    points = np.array([factor(r) for r in np.linspace(-0.99, 0.99, 1981)])
    return Case(problem, on_points(points, log_prior=0), n)


def precision_matrix(n, dim=3):
    """Under Wishart's prior, on symmetric matrices."""
    degrees = dim + 2.0

    def exact(loss, sample, *, key, **_):
        rate = np.eye(dim) + sample.data.T @ sample.data
        posterior = distributions.Wishart(degrees + n, rate_matrix=rate)
        return mixjax.Estimate(params=posterior.sample(key, (DRAWS,)))

    problem = mixjax.SampledProblem(
        lambda key, n: jax.random.normal(key, (n, dim)),
        loss=lambda P, z: (((z @ P) * z).sum(axis=1) - jnp.linalg.slogdet(P)[1]) / 2,
        prior=distributions.Wishart(degrees, scale_matrix=np.eye(dim)),
        best=np.eye(dim),
        excess_risk=lambda P: (jnp.trace(P) - dim - jnp.linalg.slogdet(P)[1]) / 2,
    )
    return Case(problem, exact, n)


def sine(n, best=None):
    """The truth is 0, which a whole cross of parameters gives."""
    problem = mixjax.SampledProblem(
        lambda key, n: jax.random.normal(key, (n, 2)),
        loss=lambda t, z: (z[:, 1] - t[0] * jnp.sin(t[1] * z[:, 0])) ** 2 / 2,
        prior=normal_prior(2),
        best=best,
    )
    return Case(problem, on_points(plane(-4, 4, 120)), n)


def far_from_the_prior(dim, n):
    """The prior pulls the posterior well away from f*, and the sampler is right to follow."""
    truth = np.full(dim, 8.0)

    def exact(loss, sample, *, key, **_):
        noise = jax.random.normal(key, (DRAWS, dim)) / np.sqrt(n + 1)
        return mixjax.Estimate(params=sample.data.sum(axis=0)[None] / (n + 1) + noise)

    problem = mixjax.SampledProblem(
        lambda key, n: truth[None] + jax.random.normal(key, (n, dim)),
        loss=lambda t, z: ((z - t[None]) ** 2).sum(axis=1) / 2,
        prior=normal_prior(dim),
        best=truth,
        excess_risk=lambda t: jnp.sum((t - truth) ** 2) / 2,
    )
    return Case(problem, exact, n)
