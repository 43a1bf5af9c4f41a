"""``temper(latent=...)`` on hierarchical models: how often it flags them, and what its intervals cover."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from benchmarks.harness import Verdict, show
from numpyro.infer import MCMC, NUTS
from scipy.special import expit

import mixjax
from tests.simulations import grouped_sample, random_intercepts

Fit = Callable[[np.random.Generator], dict]


def _gibbs(groups: int, size: int, slope_sd: float, tau: float | None = None) -> Fit:
    return lambda rng: random_intercepts(rng, *grouped_sample(rng, groups, size, slope_sd), tau=tau)


def _rows(is_logistic: bool, score: jax.Array, sigma: jax.Array) -> dist.Distribution:
    return dist.Bernoulli(logits=score) if is_logistic else dist.Normal(score, sigma)


def _nuts(sizes: np.ndarray, slope_sd: float, is_logistic: bool = False) -> Fit:
    group = np.arange(len(sizes)).repeat(sizes)

    def model(x: jax.Array, y: jax.Array) -> None:
        beta = numpyro.sample("beta", dist.Normal(0, 5).expand([2]))
        tau = numpyro.sample("tau", dist.HalfNormal(3))
        sigma = 1.0 if is_logistic else numpyro.sample("sigma", dist.HalfNormal(3))
        u = tau * numpyro.sample("z", dist.Normal().expand([len(sizes)]))
        rows = _rows(is_logistic, beta[0] + u[group] + beta[1] * x, sigma)
        numpyro.sample("y", rows, obs=y)
        numpyro.deterministic("log_likelihood", rows.log_prob(y))
        numpyro.deterministic("latent", dist.Normal(0, tau).log_prob(u))

    @jax.jit
    def sample(key: jax.Array, x: jax.Array, y: jax.Array) -> dict:
        sampler = MCMC(NUTS(model), num_warmup=300, num_samples=2000, progress_bar=False)
        sampler.run(key, x, y)
        return sampler.get_samples()

    def fit(rng: np.random.Generator) -> dict:
        x, effects = rng.normal(size=len(group)), rng.normal(size=(2, len(sizes)))[:, group]
        score = 1 + effects[0] + (0.5 + slope_sd * effects[1]) * x
        y = 1.0 * (rng.random(len(x)) < expit(score)) if is_logistic else rng.normal(score)
        draws = sample(jax.random.key(rng.integers(2**31)), jnp.asarray(x), jnp.asarray(y))
        given = {key: draws.pop(key) for key in ("log_likelihood", "latent")}
        return {**given, "params": draws, "clusters": group}

    return fit


def run(verdict: Verdict) -> None:
    even, uneven = np.full(40, 15), np.tile([2, 4, 8, 16, 45], 8)
    # The last entry says what is promised: True to be flagged, False not to be, or nothing.
    cases: list[tuple[str, Fit, int, bool | None]] = [
        ("40 of 15, right", _gibbs(40, 15, 0), 400, False),
        ("40 of 15, slopes left out", _gibbs(40, 15, 0.6), 400, True),
        ("100 of 4, right", _gibbs(100, 4, 0), 400, False),
        ("100 of 4, slopes left out", _gibbs(100, 4, 0.6), 400, True),
        ("40 of 15, group sd fixed at 0.3", _gibbs(40, 15, 0, 0.3), 400, True),
        ("NUTS, 40 of 15, right", _nuts(even, 0), 100, False),
        ("NUTS, 40 of 15, slopes left out", _nuts(even, 0.6), 100, True),
        ("NUTS, 40 of 2 to 45, right", _nuts(uneven, 0), 100, None),
        ("NUTS, 40 of 2 to 45, slopes left out", _nuts(uneven, 0.6), 100, None),
        ("NUTS, logistic, 40 of 15, right", _nuts(even, 0, True), 100, None),
        ("NUTS, logistic, 40 of 15, slopes of sd 1 left out", _nuts(even, 1.0, True), 100, None),
    ]
    rows, rng = [], np.random.default_rng(0)
    for name, fit, samples, is_wrong in cases:
        found = []
        for _ in range(samples):
            try:
                result = mixjax.temper(**fit(rng))
            except mixjax.InputError as error:
                print(f"Refused: {str(error)[:80]}")
                continue
            pairs = list(zip(result.parameters, (1, 0.5), strict=False))
            before = [abs(p.mean - truth) < 1.96 * p.posterior_sd for p, truth in pairs]
            after = [p.low < truth < p.high for p, truth in pairs]
            found.append([result.overconfident, *before, *after])
        flagged, *covered = np.mean(found, axis=0)
        if is_wrong is not None:
            verdict.expect(flagged >= 0.85 if is_wrong else flagged <= 0.05, f"flags on {name}")
            verdict.expect(min(covered[2:]) >= 0.88, f"coverage on {name}")
        rows.append([name, str(len(found)), *(f"{share:.0%}" for share in (flagged, *covered))])
    header = [
        "groups",
        "samples",
        "flagged",
        "intercept",
        "slope",
        "intercept, advised",
        "slope, advised",
    ]
    show("Coverage of 95% intervals", header, rows)
