"""Simulated tables and posteriors whose right answers are known. The studies use them too."""

import warnings
from types import SimpleNamespace

import jax
import numpy as np
from scipy import signal, special

import mixjax
from mixjax._comparison.anytime import Monitor
from mixjax._comparison.dependence import Arrival


def forecast_losses(rng, horizon, rows=500, spreads=(1, 1, 1, 1)):
    """Squared errors of h-step forecasts: each is a moving average, half of it common to all."""
    shocks = rng.normal(size=(rows + horizon - 1, 1 + len(spreads)))
    errors = shocks[:, :1] + shocks[:, 1:] * np.array(spreads)
    return signal.convolve(errors, np.ones((horizon, 1)) / horizon**0.5, "valid") ** 2


def glm_sample(rng, model, n=500, size=5):
    """A design, outcomes and the true coefficients. Only "overdispersed" is not as modelled."""
    x = np.column_stack([np.ones(n), rng.normal(size=(n, size - 1))])
    truth = np.append(
        1.0 if model in ("poisson", "overdispersed") else 0.2,
        np.full(size - 1, 0.5 / (size - 1) ** 0.5),
    )
    score = x @ truth
    if model == "normal":
        return x, score + rng.normal(size=n), truth
    if model == "logistic":
        return x, 1.0 * (rng.random(n) < special.expit(score)), truth
    mean = np.exp(score)
    return x, rng.poisson(mean if model == "poisson" else rng.gamma(mean / 3, 3)), truth


def _family(model):
    """The log partition function, with its first two derivatives."""
    if model == "normal":
        return (lambda s: s**2 / 2), (lambda s: s), np.ones_like
    if model == "logistic":
        return (
            (lambda s: np.logaddexp(0, s)),
            special.expit,
            (lambda s: special.expit(s) * special.expit(-s)),
        )
    return np.exp, np.exp, np.exp


def glm_posterior(rng, model, x, y, power=1.0, draws=2000, memory=0.0):
    """Pointwise log-likelihoods and coefficients from Metropolis, under a flat prior.

    The proposal is reversible for the Laplace approximation, with correlation ``memory``.
    """
    partition, mean, variance = _family(model)
    mode = np.zeros(x.shape[1])
    for _ in range(12):
        hessian = x.T * variance(x @ mode) @ x
        mode += np.linalg.solve(hessian, x.T @ (y - mean(x @ mode)))
    factor = np.linalg.cholesky(np.linalg.inv(power * hessian))

    def at(z):
        theta = mode + z @ factor.T
        scores = theta @ x.T
        pointwise = y * scores - partition(scores)
        return pointwise, theta, power * pointwise.sum(axis=1) + (z**2).sum(axis=1) / 2

    chains, burn = 4, 20
    z = rng.normal(size=(chains, len(mode)))
    path, ratio = [], at(z)[2]
    for _ in range(burn + draws // chains):
        proposed = memory * z + (1 - memory**2) ** 0.5 * rng.normal(size=z.shape)
        new = at(proposed)[2]
        accepted = np.log(rng.random(chains)) < new - ratio
        z, ratio = np.where(accepted[:, None], proposed, z), np.where(accepted, new, ratio)
        path.append(z)
    return at(np.stack(path[burn:], axis=1).reshape(draws, -1))[:2]


def normal_mean(n):
    """A sampled family with no closed form for its risk."""
    return mixjax.SampledProblem(
        lambda key, n: jax.random.normal(key, (n,)),
        loss=lambda theta, y: (y - theta) ** 2 / 2,
        prior=SimpleNamespace(sample=jax.random.normal, log_prob=lambda theta: -(theta**2) / 2),
        best=0.0,
    )


def grouped_sample(rng, groups, size, slope_sd=0.0):
    """Outcomes ``[group, row]`` with intercept 1, slope 0.5, random intercepts of sd 1 and noise of sd 1."""
    x = rng.normal(size=(groups, size))
    slopes = 0.5 + slope_sd * rng.normal(size=(groups, 1))
    return x, 1 + rng.normal(size=(groups, 1)) + slopes * x + rng.normal(size=x.shape)


def random_intercepts(rng, x, y, draws=2000, tau=None):
    """``temper``'s arguments, from a blocked Gibbs sampler of 20 chains. ``tau`` fixes the groups' sd."""
    (groups, size), chains, burn = x.shape, 20, 20
    design = np.stack([np.ones_like(x), x], axis=-1)
    sums, gram, moment = (
        design.sum(axis=1),
        np.einsum("gri,grj->ij", design, design),
        np.einsum("gri,gr->i", design, y),
    )
    noise, spread, path = np.ones(chains), np.full(chains, (tau or 1.0) ** 2), []
    for _ in range(burn + draws // chains):
        shrink = spread / (noise + size * spread)
        covariance = np.linalg.inv(
            (gram - shrink[:, None, None] * (sums.T @ sums)) / noise[:, None, None]
        )
        score = (moment - shrink[:, None] * (y.sum(axis=1) @ sums)) / noise[:, None]
        beta = covariance @ score[..., None] + np.linalg.cholesky(covariance) @ rng.normal(
            size=(chains, 2, 1)
        )
        residual = y - beta[:, :1] - beta[:, 1:] * x
        u = shrink[:, None] * residual.sum(axis=2) + np.sqrt(shrink * noise)[:, None] * rng.normal(
            size=(chains, groups)
        )
        squares = (residual - u[..., None]) ** 2
        noise = squares.sum(axis=(1, 2)) / rng.chisquare(x.size, chains)
        spread = spread if tau else (u**2).sum(axis=1) / rng.chisquare(groups - 1, chains)
        rows = -(squares / noise[:, None, None] + np.log(2 * np.pi * noise)[:, None, None]) / 2
        latent = -(u**2 / spread[:, None] + np.log(2 * np.pi * spread)[:, None]) / 2
        path.append((rows, latent, beta[:, 0, 0], beta[:, 1, 0], noise**0.5, spread**0.5))
    rows, latent, *scalars = (
        np.stack(v, axis=1).reshape(draws, -1) for v in zip(*path[burn:], strict=True)
    )
    params = dict(
        zip(("intercept", "slope", "sigma", "tau"), (v[:, 0] for v in scalars), strict=True)
    )
    return {
        "log_likelihood": rows,
        "params": params,
        "latent": latent,
        "clusters": np.arange(x.size) // size,
    }


CAP = 20.0
"""``anytime`` needs bounded losses, so the squared errors below are capped at this."""


def first_drop(table, width=CAP, candidate=0, clusters=None, horizon=1):
    """The first number of dates at which ``compare(anytime=True)`` rules a predictor out, or infinity.

    Only a look whose evidence is large enough can do so, and each of those is tried in turn.
    """
    table = np.minimum(table, width)
    steps = np.arange(len(table)) if clusters is None else clusters
    monitor = Monitor(table, np.arange(table.shape[1]), steps, Arrival(horizon, width), 0.05)
    looks = np.arange(1, monitor.count + 1)
    for dates in horizon * looks[monitor.log_evidence(candidate, looks) >= np.log(20)]:
        rows = slice(dates) if clusters is None else clusters < dates
        with warnings.catch_warnings(action="ignore"):
            found = mixjax.compare(
                table[rows],
                anytime=True,
                clusters=None if clusters is None else clusters[rows],
                horizon=horizon,
                loss_range=(0, width),
            )
        if not found.plausible[candidate]:
            return dates
    return np.inf


def _shared_shock(rng):
    errors = rng.normal(size=(100, 4)).repeat(20, axis=0) + rng.normal(size=(2000, 4))
    return {"table": errors**2, "clusters": np.arange(2000) // 20}


# In each, the first predictor is among the best.
MONITORED = {
    "four equal squared errors": lambda rng: {"table": forecast_losses(rng, 1, 2000)},
    "0/1 losses": lambda rng: {
        "table": 1.0 * (rng.random((2000, 4)) < 0.3),
        "width": 1,
    },
    "20 rows a date that share a shock": _shared_shock,
    "a constant against a loss of 100 in 1% of rows": lambda rng: {
        "table": np.column_stack([np.ones(2000), 100.0 * (rng.random(2000) < 0.01)]),
        "width": 100,
    },
    "4 steps ahead": lambda rng: {"table": forecast_losses(rng, 4, 2000), "horizon": 4},
    "12 steps ahead": lambda rng: {"table": forecast_losses(rng, 12, 2000), "horizon": 12},
}


def ridge_folds(rng, folds, repeats=1, n=100):
    """``[fold, 2]``: the test errors of two regressions that are equally good, each on half the features."""
    x = rng.normal(size=(n, 2, 10))
    y, errors = x[:, :, :3].sum(axis=(1, 2)) / 2 + rng.normal(size=n), []
    for _ in range(repeats):
        for is_test in rng.permutation(n) % folds == np.arange(folds)[:, None]:
            train = x[~is_test].swapaxes(0, 1)
            gram = train.swapaxes(1, 2) @ train + np.eye(10)
            theta = np.linalg.solve(gram, (y[~is_test] @ train)[..., None])[..., 0]
            errors.append((((x[is_test] * theta).sum(axis=2) - y[is_test, None]) ** 2).mean(axis=0))
    return np.array(errors)


def first_is_kept(errors, **keys):
    return mixjax.compare(mixjax.read_table(errors, kind="loss", **keys), serial=False).plausible[0]
