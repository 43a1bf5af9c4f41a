"""Sections 2.1 and 4: ordinary mixability, and when the two notions agree."""

import math
from collections.abc import Callable

import jax
import numpy as np

import mixjax
from mixjax import losses
from mixjax._engine.types import AnyArray
from mixjax._paper.result import Dataset, Level
from mixjax._paper.statement import (
    COIN,
    OUTCOMES,
    PREDICTORS,
    ROUNDING,
    Evidence,
    Workload,
    check,
    curve,
    statement,
)
from mixjax.families import cube
from mixjax.learners._aggregating import SUBSTITUTIONS, all_losses, mix_loss, regret

_Y = np.arange(2)[:, None]


def _two_sided(p: np.ndarray) -> np.ndarray:
    return np.stack([1 - p, p], axis=-1)


# Each gives [outcome, action] for actions named by the probability of outcome 1.
_BINARY: dict[str, Callable[[np.ndarray], AnyArray]] = {
    "log": lambda p: losses.log(_Y, _two_sided(p)),
    "brier": lambda p: losses.brier(_Y, _two_sided(p)),
    "square": lambda p: losses.square(_Y, p),
    "spherical": lambda p: losses.spherical(_Y, _two_sided(p)),
    "exponential": lambda p: losses.exponential(2 * _Y - 1, np.log(p / (1 - p)) / 2),
    "absolute": lambda p: losses.absolute(_Y, p),
}
_MIXABLE = ("log", "brier", "square", "spherical")


def _constant(name: str) -> float:
    return getattr(losses, name).mixability


def _advice(loss: object, rng: np.random.Generator, shape: tuple[int, int]) -> np.ndarray:
    return rng.random(shape) if loss is losses.square else rng.dirichlet(np.ones(3), shape)


def _shortfall(name: str, eta: float) -> float:
    """How far the best action stays above the mix loss of the actions 0.4 and 0.6."""
    g = mix_loss(np.transpose(_BINARY[name](np.array([0.4, 0.6]))), np.array([0.5, 0.5]), eta)
    return float(
        (_BINARY[name](np.linspace(0.001, 0.999, 999)) - np.asarray(g)[:, None]).max(axis=0).min()
    )


@statement(
    "Definition 1",
    "A loss is η-mixable if, for any weights on actions, one action is at least as good as the mix "
    "loss on every outcome.",
)
def definition_1(workload: Workload) -> Evidence:
    rng, checks = next(workload.generators()), []
    for loss, substitute in SUBSTITUTIONS.items():
        table = all_losses(loss, _advice(loss, rng, (20 * workload.count, 4)))
        g = mix_loss(table, rng.dirichlet(np.ones(4), len(table)), loss.mixability)
        excess = (all_losses(loss, substitute(g)) - g).max()
        checks.append(check(f"{loss!r}: largest loss − mix loss", excess, "≤", ROUNDING))
    for loss in (losses.log, losses.brier, losses.spherical)[: 3 if workload.full else 1]:
        error = abs(mixjax.mixability_constant(loss, n_classes=3) - loss.mixability)
        checks.append(check(f"{loss!r}: error of the constant by autodiff", error, "≤", 1e-4))
    etas = np.linspace(0.1, 3, 30)
    shortfalls = {name: [_shortfall(name, eta) for eta in etas] for name in (*_MIXABLE, "absolute")}
    curves = [curve(etas, values, name) for name, values in shortfalls.items()]
    checks.append(check("absolute loss: smallest shortfall", min(shortfalls["absolute"]), ">", 0))
    return Evidence(
        f"For {20 * workload.count:,} random mixtures per loss, the substituted action is compared with "
        "the mix loss at the loss's constant. Three-class constants are recomputed from curvature.",
        checks,
        "One mixture of two actions. Above 0, no single action matches it.",
        [Dataset("η", "best action's loss − mix loss", curves, [Level("y", 0)])],
    )


@statement(
    "Aggregating algorithm",
    "With an η-mixable loss and N experts, the regret never exceeds ln(N)/η.",
)
def aggregating(workload: Workload) -> Evidence:
    rng, experts, rounds = next(workload.generators()), 10, 300
    checks, datasets = [], []
    for loss in SUBSTITUTIONS:
        curves, bound = [], math.log(experts) / loss.mixability
        for _ in range(workload.count):
            advice = _advice(loss, rng, (rounds, experts))
            truth = _two_sided(advice[:, 0]) if loss is losses.square else advice[:, 0]
            curves.append(regret(loss, advice, rng.multinomial(1, truth).argmax(axis=1)))
        checks.append(
            check(f"{loss!r}: largest regret / bound", np.max(curves) / bound, "≤", 1 + ROUNDING)
        )
        series = [curve(np.arange(1, rounds + 1), y) for y in curves[:6]]
        datasets.append(
            Dataset("round", "regret", series, [Level("y", bound, "ln(N)/η")], repr(loss))
        )
    computation = (
        f"{workload.count} games per loss: {rounds} rounds, {experts} experts, one of them right."
    )
    return Evidence(computation, checks, "The regret in six games per loss.", datasets)


def _on_grid(name: str, denominator: int) -> tuple[np.ndarray, np.ndarray]:
    """eta* of the action grid j / denominator, for each P(Y = 1) on that grid."""
    grid = np.arange(1, denominator) / denominator
    table = _BINARY[name](grid)
    return grid, np.array([mixjax.critical_eta(table, weights=[1 - q, q]).eta for q in grid])


@statement(
    "Theorem 5",
    "For a regular loss, η-mixability is the same as η-stochastic mixability of the class of all "
    "predictors under every distribution.",
)
def theorem_5(workload: Workload) -> Evidence:
    sizes = np.array([11, 41, 161])
    names = ("square", "spherical", "exponential", "absolute")
    worst = {name: np.array([_on_grid(name, size)[1].min() for size in sizes]) for name in names}
    log_odds = np.log((sizes + 1) / (sizes - 1))
    exact = {"square": sizes * log_odds, "absolute": sizes * log_odds / (sizes - 2)}
    checks = [
        check(f"{k}: error against its closed form", np.abs(worst[k] - v).max(), "≤", ROUNDING)
        for k, v in exact.items()
    ]
    for name in names:
        excess = worst[name] - _constant(name)
        checks.append(check(f"{name}: smallest η* − constant", excess.min(), ">", 0))
        checks.append(
            check(f"{name}: share of that left after refining", excess[-1] / excess[0], "<", 0.3)
        )
    series = [curve(sizes, worst[k] - _constant(k), k) for k in names]
    rows = [[k, *(f"{eta:.4f}" for eta in worst[k]), f"{_constant(k):.4f}"] for k in names]
    return Evidence(
        "On a finite grid of actions some distribution ties two neighbours, so P(Y = 1) is kept on "
        "the grid too. The smallest η* must fall to the loss's constant as the grid is refined. "
        '"Pre-supportable" cannot hold as printed, and is read as a condition on boundary points.',
        checks,
        "The worst η* approaches the mixability constant, which is 0 for the last two losses.",
        [Dataset("grid j / D, for D =", "smallest η* − constant", series)],
        [["loss", *(f"j/{size}" for size in sizes), "constant"], *rows],
    )


@statement(
    "Lemma 6",
    "If the class holds the Bayes predictor, η* is at least the loss's mixability constant.",
)
def lemma_6(workload: Workload) -> Evidence:
    checks, series, inputs = [], [], OUTCOMES // 2
    for name in _MIXABLE:
        ratios = []
        for rng in workload.generators():
            forecasts = rng.uniform(0.02, 0.98, (inputs, PREDICTORS))
            table = _BINARY[name](forecasts.reshape(-1)).reshape(OUTCOMES, PREDICTORS)
            weights = _two_sided(forecasts[:, 0]).T * rng.dirichlet(np.ones(inputs))
            ratios.append(
                mixjax.critical_eta(table, weights=weights.reshape(-1)).eta / _constant(name)
            )
        checks.append(check(f"{name}: smallest η* / constant", np.min(ratios), "≥", 1 - ROUNDING))
        series.append(curve(np.linspace(0, 1, workload.count), np.sort(ratios), name))
    return Evidence(
        f"{workload.count} random binary problems per loss, in which one forecaster is the truth.",
        checks,
        "η* never falls below the constant. Brier and square loss coincide.",
        [Dataset("quantile", "η* / constant", series)],
    )


@statement(
    "Lemma 7",
    "If a regular loss is not η-mixable, some distribution makes the full class fail at η.",
)
def lemma_7(workload: Workload) -> Evidence:
    checks, series = [], []
    for name in ("square", "spherical"):
        eta, (grid, etas) = 1.05 * _constant(name), _on_grid(name, 41)
        checks.append(
            check(f"{name}: shortfall of the best action at η", _shortfall(name, eta), ">", 0)
        )
        checks.append(check(f"{name}: smallest η* / η", etas.min() / eta, "<", 1))
        series.append(curve(grid, etas / _constant(name), name))
    return Evidence(
        "At η = 1.05 times the constant, a mixture is found that no action matches, and a "
        "distribution whose η* is below η.",
        checks,
        "Distributions near 1/2 are the witnesses.",
        [Dataset("P(Y = 1)", "η* / constant", series, [Level("y", 1.05, "η")])],
    )


@statement(
    "Example 2",
    "With a restricted class, either kind of mixability can hold without the other: log loss can be "
    "0/1 loss plus a constant.",
)
def example_2(workload: Workload) -> Evidence:
    margins, shifts, etas = np.linspace(0.02, 0.9, 23), [], []
    for h in margins:
        (plain,), (twin,) = (cube(1, m=3, h=h, loss=loss) for loss in ("zero_one", "log"))
        shifts.append(
            np.abs(
                np.subtract(*jax.tree.leaves([twin.losses, plain.losses]))
                - math.log1p(math.exp(-1))
            ).max()
        )
        etas.append([mixjax.critical_eta(p).eta for p in (plain, twin)])
    found: np.ndarray = np.transpose(etas)
    exact = 2 * np.arctanh(margins)
    series = [
        curve(margins, found[0], "0/1 loss"),
        curve(margins, found[1], "log loss"),
    ]
    return Evidence(
        "Classifiers on a small hypercube become probabilities exp(−loss)/(1 + 1/e). A fair coin then "
        "shows directly that log loss fails for some distribution; Theorem 5, which the paper cites, "
        "does not apply to 0/1 loss.",
        [
            check("largest |log loss − 0/1 loss − constant|", np.max(shifts), "≤", ROUNDING),
            check("largest |η* − ln((1+h)/(1−h))|", np.abs(found - exact).max(), "≤", ROUNDING),
            check(
                "η* of the log-loss twin on a fair coin",
                mixjax.critical_eta(COIN + math.log1p(math.exp(-1))).eta,
                "≤",
                0,
            ),
            check(
                "η* of 0/1 loss with one predictor",
                mixjax.critical_eta(COIN[:, [0, 0]]).eta,
                "≥",
                math.inf,
            ),
        ],
        "Both losses have the same η*, on either side of log loss's constant.",
        [Dataset("margin h", "η*", series, [Level("y", 1, "log loss's constant")])],
    )
