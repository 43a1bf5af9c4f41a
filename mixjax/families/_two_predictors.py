"""Two constant predictors under square loss, where choosing is slow and averaging is fast."""

import math
from dataclasses import replace

from mixjax import losses
from mixjax._engine import checks
from mixjax._errors import InputError
from mixjax._problems.base import BuiltIn
from mixjax._problems.problem import Problem

_CHOOSERS = ("erm", "two_part", "gibbs", "adaptive_gibbs", "safe_bayes")


def two_predictors(n: int, *, ladder: str = "both") -> list[Problem]:
    """The predictions are ``1/2 - s`` and ``1/2 + s``, for a binary Y and ``u = 2**(-j/2) / 2``.

    On the ladder ``"ties"``, ``s = 1/2`` and ``P(Y = 1) = (1 + u) / 2``. On ``"truth"``, ``s = u``
    and ``P(Y = 1) = 1/2 + s``, so that the truth is in the class.
    """
    if ladder not in ("both", "ties", "truth"):
        raise InputError(f"problem.ladder is {ladder!r}. Give both, ties or truth.")
    # The worst u is near 1 / sqrt(n), and the ladders go on to a quarter of that.
    steps = [
        2 ** (-j / 2) / 2 for j in range(math.ceil(math.log2(checks.count("n", n, 1, 2**62))) + 3)
    ]
    members = []
    slopes: dict[str, float] = {}
    if ladder != "truth":
        members += [(0.5, (1 + u) / 2) for u in steps]
        slopes |= dict.fromkeys(_CHOOSERS, -0.5)
    if ladder != "ties":
        members += [(u, 0.5 + u) for u in steps[1:]]  # at u = 1/2 there is nothing to learn
        slopes |= {"progressive_mixture": -1.0, "star": -1.0}
    problems = [
        Problem.from_predictions(
            losses.square,
            [0, 1],
            [[0.5 - s, 0.5 + s]] * 2,
            weights=[1 - heads, heads],
            loss_range=(0, 1),
            theory_slope=slopes,
        )
        for s, heads in members
    ]
    # Square loss on [0, 1] is exp-concave up to the rate 1/2.
    return [replace(p, _built_in=BuiltIn(highest_rate_for_averaging=0.5)) for p in problems]
