"""Measuring a learning coefficient at one n, and checking whether that value is near its limit.

A regular model's limit is dim / 2. For any other, the first replicates are run again, on a quarter of their
examples and with twice the sampler's steps. Neither compiles anything.
"""

from __future__ import annotations

import math
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from mixjax._montecarlo.statistics import estimate
from mixjax._rates.curves.coefficients import CLOSE, STEADY_IN_N, exceeds
from mixjax._rates.rows import NO_COEFFICIENT, Coefficient, Convergence

if TYPE_CHECKING:
    from mixjax._montecarlo.simulate import Replicates
    from mixjax._rates.measuring.member import Setting
    from mixjax._rates.measuring.pipeline import Simulated

_MORE_FOR_N = 2
"""A quarter of the examples gives a noisier value, and costs half as much as twice the steps."""
_AHEAD, _TO_CONFIRM = 1.1, 8
_FEWEST_AGAIN, _MOST_AGAIN = 4, 128


def _terms(found: Replicates, scale: float) -> np.ndarray:
    """Watanabe's ``rate n (G + T) / 2``. G and T are the excess risk and the training excess."""
    with np.errstate(invalid="ignore"):
        return scale * (found.excess + found.info["training_excess"]) / 2


def _change(outcome: Simulated, other: Setting, multiple: int = 1) -> tuple[float, float]:
    """In the coefficient, from the same replicates. A small model's is noisier, so it gets more of them."""
    member, setting, found, again = outcome
    wanted = max(_FEWEST_AGAIN, len(found.excess) // 8, min(16, 64 // (member.population.dim or 1)))
    count = min(multiple * min(wanted, _MOST_AGAIN), len(found.excess))
    before = _terms(found, member.point.n * setting.rate)[:count]
    after = _terms(again(other, count), member.point.n * other.rate)
    return estimate(after - before, "mean")


def _depends_on_effort(outcome: Simulated, value: float) -> bool:
    """This costs a point its verdict, so what a few replicates suggest must be confirmed on more."""
    doubled = replace(outcome.setting, rerun=outcome.setting.rerun._replace(effort=2))
    for multiple in (1, _TO_CONFIRM):
        change, error = _change(outcome, doubled, multiple)
        if not exceeds(abs(change), error, CLOSE * value):
            return False
    return True


def _checked(outcome: Simulated, value: float, stderr: float) -> Convergence:
    setting, population = outcome.setting, outcome.setting.population
    half_dim = (population.dim or 0) / 2
    has_own_class = setting.spec.prior is not None
    is_regular = population.eta_local is not None and not has_own_class
    if is_regular and not exceeds(abs(value - half_dim), stderr, CLOSE * half_dim):
        return "regular"
    if value < -3 * stderr:
        return "negative"
    status: Convergence = "steady"
    is_bounded = population.is_smooth_at_best and not has_own_class
    if is_regular:
        status = "not_half_dim"
    elif is_bounded and exceeds(value - half_dim, stderr, CLOSE * half_dim):
        status = "above_half_dim"
    else:
        quarter = replace(setting, rate=setting.rate / 4, rerun=setting.rerun._replace(share=1 / 4))
        change, error = _change(outcome, quarter, _MORE_FOR_N)
        # A singular model's value creeps up to its limit. At an edge, or from above, the gap closes like
        # 1 / n, and so is a third of this change.
        may_creep = change < 0 and population.why_no_limit != "not_stationary"
        # The log-likelihood's variance runs ahead of a value that creeps. A fall then needs no proof.
        if may_creep and outcome.found.info["loss_variance"].mean() > _AHEAD * value:
            error = 0
        if exceeds(abs(change), error, (STEADY_IN_N if may_creep else 3 * CLOSE) * value):
            return "changes_with_n"
    return "changes_with_effort" if _depends_on_effort(outcome, value) else status


def measure_coefficient(outcome: Simulated, is_doubted: bool) -> Coefficient:
    member, setting, found, _ = outcome
    if not (setting.spec.estimator._needs.samples_posterior and "training_excess" in found.info):
        return NO_COEFFICIENT
    scale = setting.rate * member.point.n
    with np.errstate(invalid="ignore"):
        value, stderr = estimate(_terms(found, scale), "mean")
    if not math.isfinite(value):
        return NO_COEFFICIENT
    stderr = math.hypot(
        stderr, scale / 2 * (member.population.evaluation_error(found.by_block) or 0)
    )
    return {
        **NO_COEFFICIENT,
        "half_dim": (member.population.dim or 0) / 2,
        "coefficient": value,
        "coefficient_stderr": stderr,
        "convergence": None if is_doubted else _checked(outcome, value, stderr),
    }
