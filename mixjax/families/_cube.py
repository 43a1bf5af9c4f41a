"""The hypercube: all classifiers on m noisy points, beside one noiseless anchor.

Each point has mass p, and f* is right on it with probability (1 + h) / 2. A classifier with k wrong
points has ``d = k p h`` and ``V = k p``, and ``eta* = ln((1 + h) / (1 - h))``.
"""

import functools
import math
from dataclasses import dataclass, field, replace

import numpy as np

from mixjax import losses
from mixjax._core import checks
from mixjax._errors import InputError
from mixjax._problems.problem import Problem
from mixjax.families._cube_exact import exact_excess

MAX_POINTS = 20


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Cube(Problem):
    """A distribution on the hypercube, where the estimators' risks have closed forms."""

    points: list[tuple[float, float]] = field(repr=False)
    """The mass and the margin h of each point whose label is free."""
    wrong: np.ndarray = field(repr=False)
    """``[point, classifier]``: which labels each classifier gets wrong."""
    is_last: bool = field(default=False, repr=False)

    def _exact_excess(self, rule: str, rate: float, prior: np.ndarray, n: int) -> float | None:
        return exact_excess(self.points, self.wrong, rule, rate, prior, n)

    @property
    def _ends_ladder(self) -> bool:
        return self.is_last


def _labels(bits: int) -> tuple[np.ndarray, np.ndarray]:
    """Every classifier's labels ``[point, classifier]``, and the true ones.

    The truth alternates, so an estimator that breaks ties by position gains nothing from it.
    """
    return np.arange(2**bits) >> np.arange(bits)[:, None] & 1, np.arange(bits) % 2


@functools.lru_cache(maxsize=32)
def _table(m: int, loss: str, free_anchor: bool) -> tuple[np.ndarray, np.ndarray]:
    """Losses, and which labels are wrong. Rows: m right labels, the anchor, m flipped labels."""
    labels, truth = _labels(m + free_anchor)
    wrong = labels != truth[:, None]
    if not free_anchor:
        labels, truth = np.vstack([labels, np.zeros(2**m, int)]), np.append(truth, 0)
    predicted, y = np.vstack([labels, labels[:m]]), np.append(truth, 1 - truth[:m])[:, None]
    if loss == "zero_one":
        return np.asarray(losses.zero_one(y, predicted)), wrong
    # Example 2: these probabilities make log loss equal to 0/1 loss plus a constant.
    mistakes = losses.zero_one(np.arange(2), predicted[..., None])
    return np.asarray(losses.log(y, np.exp(-mistakes) / (1 + math.exp(-1)))), wrong


def _member(m: int, h: float, mass: float, loss: str, free_anchor: bool) -> Cube:
    if loss not in ("zero_one", "log"):
        raise InputError(f"problem.loss is {loss!r}. Give zero_one or log.")
    if not isinstance(free_anchor, bool):
        raise InputError(f"problem.free_anchor is {free_anchor!r}. Give true or false.")
    table, wrong = _table(m, loss, free_anchor)
    p = mass / m
    weights = np.array([p * (1 + h) / 2] * m + [1 - mass] + [p * (1 - h) / 2] * m)
    anchor = [(1 - mass, 1.0)] if free_anchor else []
    return Cube(table, weights=weights, points=[(p, h)] * m + anchor, wrong=wrong)


def hypercube(
    n: int,
    *,
    kappa: float = 1,
    m: int | str = 8,
    h0: float = 0.5,
    loss: str = "zero_one",
    free_anchor: bool = False,
) -> list[Problem]:
    """Members that all meet the margin condition with exponent ``kappa``, none of them tuned to n.

    For ``u = 2**(-j/2)``, member j has ``h = h0 u**(1 - 1/kappa)`` and total mass ``u**(1/kappa)``.
    A free anchor doubles the class; the points' mass is then halved, so the anchor always matters.
    """
    n = checks.count("n", n, 1, 2**62)
    kappa = checks.between("problem.kappa", kappa, 1, math.inf, closed=True)
    h0 = checks.between("problem.h0", h0, 0, 1)
    grows = m == "log2"
    name = f"problem.m (log2 of n={n})" if grows else "problem.m (the class has 2**m predictors)"
    points = checks.count(name, n.bit_length() - 1 if grows else m, 1, MAX_POINTS)
    last = max(24, 2 * math.ceil(math.log2(n)))
    members: list[Problem] = []
    for j in range(last + 1):
        u = 2 ** (-j / 2)
        h, mass = h0 * u ** (1 - 1 / kappa), u ** (1 / kappa) / (2 if free_anchor else 1)
        members.append(
            replace(
                _member(points, h, mass, loss, free_anchor),
                theory_slope=-1 / (2 - 1 / kappa),
                theory_axis="n/log_size" if grows else "n",
                is_last=j == last,
            )
        )
    return members


def cube(
    n: int,
    *,
    m: int = 8,
    h: float = 0.1,
    p: float = 0.125,
    loss: str = "zero_one",
    free_anchor: bool = False,
) -> list[Problem]:
    """One fixed distribution on the hypercube."""
    m = checks.count("problem.m (the class has 2**m predictors)", m, 1, MAX_POINTS)
    h, p = checks.between("problem.h", h, 0, 1), checks.between("problem.p", p, 0, math.inf)
    if m * p > 1:
        raise InputError(f"problem.m={m} points of mass problem.p={p} exceed 1. Lower one of them.")
    return [_member(m, h, m * p, loss, free_anchor)]


def label_prior(problem: Problem, *, right: float = 0.9) -> np.ndarray:
    """A prior on the hypercube that gives each correct label probability ``right``, independently."""
    right = checks.between("prior.right", right, 0, 1)
    if not isinstance(problem, Cube):
        raise InputError(
            "label_prior needs problem=hypercube or problem=cube. Choose another prior."
        )
    return np.where(problem.wrong, 1 - right, right).prod(axis=0)
