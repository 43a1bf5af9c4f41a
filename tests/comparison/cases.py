"""Tables on which to measure the error rate and the power of a comparison. The studies use them too.

Each case draws a table and the keys that read it. In all but ``ORDINARY``, a is as good as any.
"""

import warnings

import numpy as np
import pandas as pd
from scipy import signal, stats

import mixjax


def pair(a, b, **labels):
    return pd.DataFrame({"a": a, "b": b, **labels})


def lognormal(rng, sigma, size):
    """With the mean 1."""
    return rng.lognormal(-(sigma**2) / 2, sigma, size)


def drift(rng, dates, memory):
    """An autoregression that has reached its stationary variance."""
    return signal.lfilter([1], [1, -memory], rng.normal(size=dates + 200))[200:]


def panel(rng, stores=8, dates=120, by_date=1.0, by_store=0.0):
    """Model a's loss drifts in all stores together, and has a level of its own in each store."""
    day, store = np.divmod(np.arange(dates * stores), stores)
    effects = by_date * drift(rng, dates, 0.8)[day] + by_store * rng.normal(size=stores)[store]
    noise = rng.normal(size=(2, len(day)))
    table = pair(effects + noise[0], noise[1], day=day, store=store)
    return table, {"time": "day", "id": "store", "cluster": "store"}


def clustered(rng, sizes, effects):
    site = np.arange(len(sizes)).repeat(sizes)
    noise = 0.3 * rng.normal(size=(2, len(site)))
    return pair(noise[0], effects[site] + noise[1], site=site), {"cluster": "site"}


def series(a, b=0.0, **labels):
    return pair(a, b, day=np.arange(len(a)), **labels), {"time": "day"}


def _many_lognormals(rng):
    return pd.DataFrame(lognormal(rng, 1.5, (100, 30))).add_prefix("b").assign(a=1.0), {}


def _many_exponentials(rng):
    rivals = pd.DataFrame(rng.exponential(size=(100, 20))).add_prefix("b")
    return rivals.assign(a=0.25 + rng.exponential(size=100)), {}


def _counted_drift(rng):
    table, keys = series(drift(rng, 200, 0.7), seen=rng.integers(1, 5, 200))
    return table, keys | {"count": "seen"}


def _nested_leave_one_out(rng, rows=100):
    """Model a fits a slope that b leaves at 0. It is so small that knowing it just pays for fitting it."""
    x = rng.normal(size=rows)
    y = x / np.sqrt(rows - 3) + rng.normal(size=rows)
    left_out = (y - x * (x @ y) / (x @ x)) / (1 - x**2 / (x @ x))
    return pair(*stats.norm.logpdf([left_out, y])), {"kind": "log_likelihood"}


def _log_losses(rng, rows, first, second):
    """Of two classifiers, which are given as functions of the true logit."""
    logit = 2 * rng.normal(size=rows)
    y = np.sign(logit + rng.logistic(size=rows))
    return pair(*(np.logaddexp(0, -y * model(logit)) for model in (first, second))), {}


def _squared_errors(rng, rows, spread):
    common, own = rng.normal(size=rows), rng.normal(size=(2, rows))
    return pair((common + spread * own[0]) ** 2, (common + own[1]) ** 2), {}


def _shifted(losses, lag):
    return pair(losses[0] + lag, losses[1]), {}


def _against(draw):
    """A constant loss of 1 against losses with that mean."""
    return lambda rng: (pair(1.0, draw(rng)), {})


SKEWED = {
    "exponential": _against(lambda rng: rng.exponential(size=100)),
    "lognormal, sigma 1.5": _against(lambda rng: lognormal(rng, 1.5, 100)),
    "lognormal, sigma 1.5, 1,000 rows": _against(lambda rng: lognormal(rng, 1.5, 1000)),
    "lognormal, sigma 2": _against(lambda rng: lognormal(rng, 2, 100)),
    "Pareto, index 2.2": _against(lambda rng: 1.2 * rng.pareto(2.2, 100)),
    "gamma, shape 0.1": _against(lambda rng: rng.gamma(0.1, 10, 100)),
    "30 lognormal rivals": _many_lognormals,
    "60 lognormal clusters": lambda rng: clustered(
        rng, np.full(60, 5), lognormal(rng, 1.5, 60) - 1
    ),
    "200 lognormal dates": lambda rng: series(np.ones(200), lognormal(rng, 1.5, 200)),
}
DEPENDENT = {
    "panel, drift common to the stores": panel,
    "panel, a level for each store": lambda rng: panel(rng, by_date=0, by_store=1),
    "panel of 30 stores, both": lambda rng: panel(rng, 30, by_store=2.5),
    "one of 20 clusters has half the rows": lambda rng: clustered(
        rng, np.r_[190, np.full(19, 10)], rng.normal(size=20)
    ),
    "200 clusters that drift": lambda rng: clustered(rng, np.full(200, 3), drift(rng, 200, 0.7)),
    "200 dates that drift, with counts": _counted_drift,
    "500 dates, autocorrelation 0.97": lambda rng: series(drift(rng, 500, 0.97)),
    "nested models, leave-one-out": _nested_leave_one_out,
}
HARDEST = {
    "lognormal, sigma 1.5, 30 rows": _against(lambda rng: lognormal(rng, 1.5, 30)),
    "squared t(3) errors": _against(lambda rng: rng.standard_t(3, 100) ** 2 / 3),
    "lognormals of sigma 1 and 1.5": lambda rng: (
        pair(lognormal(rng, 1, 100), lognormal(rng, 1.5, 100)),
        {},
    ),
    "40 dates, autocorrelation 0.97": lambda rng: series(drift(rng, 40, 0.97)),
    "a loss of 100 in 1% of rows": _against(lambda rng: 100.0 * (rng.random(100) < 0.01)),
}
# Here a is worse, by so little that a t test finds it in about 60% of samples.
ORDINARY = {
    "normal": lambda rng: (pair(rng.normal(0.28, size=100), rng.normal(size=100)), {}),
    "normal, 10 rows": lambda rng: (pair(rng.normal(1, size=10), rng.normal(size=10)), {}),
    "0/1": lambda rng: (pair(*(1.0 * (rng.random((2, 100)) < [[0.3], [0.18]]))), {}),
    "squared errors": lambda rng: _squared_errors(rng, 100, 1.35),
    "log loss": lambda rng: _log_losses(rng, 100, lambda s: s + rng.normal(size=100), lambda s: s),
    "shifted exponentials": lambda rng: _shifted(rng.exponential(size=(2, 100)), 0.28),
    "exponentials, 20 rivals": _many_exponentials,
    "shifted lognormals, sigma 1": lambda rng: _shifted(lognormal(rng, 1, (2, 100)), 0.35),
}


def compared(table, keys):
    """The row of a in ``compare``'s result."""
    read = mixjax.read_table(table, **{"kind": "loss", "columns": "all"} | keys)
    with warnings.catch_warnings(action="ignore"):
        return mixjax.compare(read).to_frame().loc["a"]


def share_ruled_out(case, samples, seed=0):
    rng = np.random.default_rng(seed)
    return np.mean([not compared(*case(rng)).plausible for _ in range(samples)])


def share_by_t_test(case, samples, seed=0):
    """The same for a paired t test of independent rows, at the level that ``compare`` gives one rival."""
    rng, found = np.random.default_rng(seed), []
    for _ in range(samples):
        table, keys = case(rng)
        table = -table if "kind" in keys else table
        rivals = table.filter(regex="^b").to_numpy()
        least = stats.ttest_rel(table[["a"]].to_numpy(), rivals, alternative="greater").pvalue.min()
        found.append(least < 0.045 / rivals.shape[1])
    return np.mean(found)
