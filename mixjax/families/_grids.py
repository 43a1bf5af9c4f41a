"""Parametric models on grids that get finer with n.

Every grid holds the risk minimiser. One that missed it would have a wandering eta*, though the
excess risk would not change.
"""

import math

import numpy as np

from mixjax import losses
from mixjax._engine import checks
from mixjax._errors import InputError
from mixjax._problems.base import BuiltIn
from mixjax._problems.problem import Problem

MAX_ENTRIES = 2**27


def _grid(n: int, centre: float, low: float, high: float, rows: int) -> np.ndarray:
    """Points ``1 / (10 ceil(sqrt n))`` apart within [low, high], of which ``centre`` is one."""
    density = 10 * math.ceil(math.sqrt(n))
    first, last = math.ceil((low - centre) * density - 1e-9), int((high - centre) * density + 1e-9)
    if rows * (last - first) > MAX_ENTRIES:
        raise InputError(
            f"At n={n} this family has more than {MAX_ENTRIES:,} entries. Use a smaller n."
        )
    return centre + np.arange(first, last + 1) / density


def bernoulli(n: int, *, p: float = 0.3) -> list[Problem]:
    """Log loss for a coin, with the truth in the class: eta* = 1."""
    p = checks.between("problem.p", p, 0.05, 0.95, closed=True)
    heads = _grid(n, p, 0.05, 0.95, rows=2)
    table = losses.log(np.arange(2)[:, None], np.stack([1 - heads, heads], axis=-1))
    return [Problem(table, weights=[1 - p, p], theory_slope=-1.0, _built_in=BuiltIn())]


def gaussian(n: int, *, mu: float = 0.0, sigma: float = 2.0, nodes: int = 32) -> list[Problem]:
    """The loss ``(y - t)**2 / 2`` of a unit normal when the truth has another spread.

    The outcomes are Gauss-Hermite nodes, and ``eta* = 1 / sigma**2``.
    """
    mu = checks.between("problem.mu", mu, -2, 2)
    sigma = checks.between("problem.sigma", sigma, 0, math.inf)
    x, weights = np.polynomial.hermite_e.hermegauss(checks.count("problem.nodes", nodes, 2, 200))
    table = losses.square(mu + sigma * x[:, None], _grid(n, mu, -2, 2, len(x))) / 2
    return [Problem(table, weights=weights, theory_slope=-1.0, _built_in=BuiltIn())]


def diabetes(n: int, *, feature: str = "bmi") -> list[Problem]:
    """Regression through the origin on one standardised feature, with square loss.

    P* is scikit-learn's diabetes data: 442 patients of Efron, Hastie, Johnstone and Tibshirani (2004).
    """
    from sklearn.datasets import load_diabetes

    data = load_diabetes()
    if feature not in data.feature_names:
        raise InputError(f"problem.feature is {feature!r}. Give one of {data.feature_names}.")
    raw = data.data[:, data.feature_names.index(feature)], data.target
    x, y = ((values - values.mean()) / values.std() for values in raw)
    slopes = _grid(n, float(np.mean(x * y)), -1, 1, len(y))
    return [
        Problem(
            losses.square(y[:, None], x[:, None] * slopes), theory_slope=-1.0, _built_in=BuiltIn()
        )
    ]
