"""The two settings side by side: mixability on any sequence, stochastic mixability on independent rounds."""

import math

import jax
import numpy as np
from scipy import stats

import mixjax
from mixjax import learners, losses
from mixjax._paper.result import Check, Dataset
from mixjax._paper.statement import COIN, ROUNDING, Evidence, Workload, check, curve, statement
from mixjax.families import cube
from mixjax.learners._aggregating import regret

_ROUNDS = np.unique(np.geomspace(4, 2048, 10).round().astype(int))
_SAMPLE_SIZES = [32, 256, 2048]


def _games(workload: Workload) -> int:
    return min(25 * workload.count, 2000)


def _panel(
    subject: str, learner: str, rounds: np.ndarray, found: np.ndarray, **known: np.ndarray
) -> Dataset:
    beside = [curve(rounds, values, name) for name, values in known.items()]
    return Dataset("rounds n", "regret", [curve(rounds, found, learner), *beside], subject=subject)


def _any_sequence(workload: Workload) -> tuple[list[Dataset], list[Check]]:
    """Two experts say 0 and 1, and a fair coin falls. Only the loss differs between the two games."""
    flips = next(workload.generators()).integers(2, size=(_games(workload), _ROUNDS[-1]))
    advice = np.tile([0.0, 1.0], (_ROUNDS[-1], 1))
    square = np.asarray(jax.vmap(lambda y: regret(losses.square, advice, y))(flips))
    worst, bound = square.max(axis=0)[_ROUNDS - 1], np.full(len(_ROUNDS), math.log(2) / 2)
    played = jax.vmap(lambda table: mixjax.play(learners.adahedge(), table))(COIN[flips])
    # Against a fair coin every learner's mean loss is n/2, so only luck is taken out here.
    luck = np.cumsum(np.asarray(played.loss) - 0.5, axis=1)
    zero_one = (np.asarray(played.regret) - luck)[:, _ROUNDS - 1]
    exact = np.array([stats.binom(n, 0.5).expect(lambda k, n=n: abs(k - n / 2)) for n in _ROUNDS])
    errors = abs(zero_one.mean(axis=0) - exact) / stats.sem(zero_one)
    return [
        _panel(
            "Any sequence, mixable: square loss",
            "aggregating algorithm",
            _ROUNDS,
            worst,
            bound=bound,
        ),
        _panel(
            "Any sequence, not mixable: 0/1 loss",
            "AdaHedge",
            _ROUNDS,
            zero_one.mean(axis=0),
            exact=exact,
        ),
    ], [
        check(
            "square loss: largest regret / (ln 2 / 2)", square.max() / bound[0], "≤", 1 + ROUNDING
        ),
        check("0/1 loss: standard errors from E|heads − n/2|", errors.max(), "<", 4.5),
    ]


def _independent_rounds(workload: Workload) -> tuple[list[Dataset], list[Check]]:
    """0/1 loss on three points, whose margin is fixed or shrinks as 1 / sqrt(n)."""
    families = {
        "mixable: η* = ln 3": (lambda n: cube(n, m=3, p=1 / 3, h=0.5), "<", 0.15),
        "not mixable: η* → 0": (lambda n: cube(n, m=3, p=1 / 3, h=2 / n**0.5), ">", 0.4),
    }
    panels, checks = [], []
    for name, (family, relation, limit) in families.items():
        result = mixjax.measure_rates(
            family,
            ["follow_the_leader"],
            n=_SAMPLE_SIZES,
            replicates=_games(workload),
            seed=workload.seed,
        )
        rows = result.to_frame()
        found, exact = ((rows.n * rows[key]).to_numpy() for key in ("excess", "exact"))
        errors = abs(rows.excess - rows.exact) / rows.stderr
        panels.append(
            _panel(f"Independent rounds, {name}", "follow the leader", rows.n, found, exact=exact)
        )
        checks.append(
            check(f"{name}: standard errors from the exact regret", errors.max(), "<", 4.5)
        )
        checks.append(
            check(f"{name}: exponent of the regret", result.slopes[0]["slope"] + 1, relation, limit)
        )
    return panels, checks


@statement(
    "The bridge",
    "Mixability gives constant regret on any sequence, and stochastic mixability gives it on independent "
    "rounds. Without them, regret grows as the square root of n.",
)
def bridge(workload: Workload) -> Evidence:
    (top, first), (bottom, second) = _any_sequence(workload), _independent_rounds(workload)
    return Evidence(
        f"{_games(workload):,} games per panel. Above, two experts call opposite sides of a fair coin, "
        "which no learner can predict: the largest regret under square loss, and the mean under 0/1 loss. "
        "Below, the mean regret against f* on three noisy points under 0/1 loss.",
        first + second,
        "Regret is flat on the mixable side, and grows on the other.",
        top + bottom,
    )
