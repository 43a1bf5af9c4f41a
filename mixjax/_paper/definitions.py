"""Sections 2 and 3: stochastic mixability and its convexity interpretation."""

from typing import Any

import numpy as np
from scipy.special import logsumexp

import mixjax
from mixjax._paper.statement import (
    COIN,
    OUTCOMES,
    PREDICTORS,
    ROUNDING,
    Bench,
    Case,
    Check,
    Evidence,
    statement,
)
from mixjax._report.document import Panel, Series


@statement(
    "Definition 2",
    "A problem is η-stochastically mixable if ψ_f(η) = E exp(−η (loss_f − loss_f*)) ≤ 1 for all f, "
    "and for η > 0 only a risk minimiser can serve as f*.",
)
def definition_2(bench: Bench) -> Evidence:
    errors, crossings, others = [], [], []
    for case in bench.cases():
        direct = case.weights @ np.exp(-case.critical.eta * case.z)
        errors.append(np.abs(case.psi(case.critical.eta) - direct).max())
        crossings.append(abs(direct[case.rivals].max() - 1))
        wrong = np.flatnonzero(case.rivals)[0]
        others.append(mixjax.critical_eta(case.losses, weights=case.weights, reference=wrong).eta)
    case = next(bench.cases())
    etas = np.linspace(0, 2 * case.critical.eta, 60)
    curves = [Series(etas, y, "", "thin", None) for y in case.psi(etas).T[case.rivals]]
    curves.append(Series(etas, case.psi(etas)[:, case.critical.binding], "binding rival"))
    coin = mixjax.critical_eta(COIN, weights=[3, 1]).eta
    return Evidence(
        f"On {bench.count} random tables, ψ is compared with a direct sum, and η* is recomputed with "
        "a worse predictor in place of f*.",
        [
            Check("largest error of ψ", np.max(errors), "≤", ROUNDING),
            Check("largest |ψ(η*) − 1| of the top rival", np.max(crossings), "≤", ROUNDING),
            Check("largest η with a non-minimiser as f*", np.max(others), "≤", 0),
            Check("|η* − ln 3| for a 3:1 coin", abs(coin - np.log(3)), "≤", ROUNDING),
        ],
        "Every rival's ψ on one random table.",
        [Panel("η", "ψ(η)", curves, marks=[("y", 1, ""), ("x", case.critical.eta, "η*")])],
    )


@statement(
    "Proposition 1", "Stochastic mixability holds at 0, and at every rate below one where it holds."
)
def proposition_1(bench: Bench) -> Evidence:
    shares = np.linspace(0, 2, 60)
    top = (
        np.array([c.psi(shares * c.critical.eta)[:, c.rivals].max(axis=1) for c in bench.cases()])
        - 1
    )
    curves = [Series(shares, y / np.abs(y).max(), "", "thin", 0) for y in top[:20]]
    return Evidence(
        f"The largest ψ on {bench.count} random tables, at 60 rates from 0 to 2η*.",
        [
            Check("largest ψ − 1 up to η*", top[:, shares <= 1].max(), "≤", 1e-12),
            Check("smallest max ψ − 1 beyond η*", top[:, shares > 1].min(), ">", 0),
        ],
        "The set of valid rates is the interval from 0 to η*, on 20 tables.",
        [Panel("η / η*", "max ψ − 1, rescaled", curves, marks=[("y", 0, ""), ("x", 1, "η*")])],
    )


@statement("Example 1", "Under log loss, η* ≥ 1 if the class holds the true density, or is convex.")
def example_1(bench: Bench) -> Evidence:
    etas: dict[str, list] = {"holds the truth": [], "convex, without it": [], "neither": []}
    for rng in bench.generators():
        truth, *densities = rng.dirichlet(np.ones(OUTCOMES), PREDICTORS + 1)
        plain = np.transpose(densities)
        optimum = mixjax.convexity_gap(-np.log(plain), 1.0, weights=truth).mixture
        mixtures = np.vstack([optimum, rng.dirichlet(np.full(PREDICTORS, 0.3), PREDICTORS - 1)])
        classes = (np.column_stack([truth, plain[:, 1:]]), plain @ mixtures.T, plain)
        for found, members in zip(etas.values(), classes, strict=True):
            found.append(mixjax.critical_eta(-np.log(members), weights=truth).eta)
    wasteful = mixjax.critical_eta(-np.log([[0.5, 0.6], [0.5, 0.2]])).eta
    order = np.linspace(0, 1, bench.count)
    series = [Series(order, np.sort(v), k, "line", c) for c, (k, v) in enumerate(etas.items())]
    return Evidence(
        f"{bench.count} random truths, each with three classes of densities. A convex class is "
        "represented by its risk minimiser and random members. A rival that wastes mass outside the "
        "truth's support has a larger η: (.6, .2, .2) against (.5, .5, 0) gives 3.709.",
        [
            Check(
                "smallest η*, truth in the class",
                np.min(etas["holds the truth"]),
                "≥",
                1 - ROUNDING,
            ),
            Check("smallest η*, convex class", np.min(etas["convex, without it"]), "≥", 1 - 1e-6),
            Check("smallest η*, neither", np.min(etas["neither"]), "<", 1),
            Check("|η* − 3.70938| with wasted mass", abs(wasteful - 3.70938), "≤", 1e-5),
        ],
        "The distribution of η* for each kind of class.",
        [Panel("quantile", "η*", series, log="y")],
    )


def _mix_excess(case: Case, eta: float, mixtures: np.ndarray) -> np.ndarray:
    """The mix loss of each row of ``mixtures``, minus the risk of f*."""
    return -logsumexp(-eta * case.z, b=mixtures[:, None, :], axis=2) @ case.weights / eta


def _towards_binding(case: Case, shares: np.ndarray) -> np.ndarray:
    corners = np.eye(PREDICTORS)[[case.critical.best, case.critical.binding]]
    return np.column_stack([1 - shares, shares]) @ corners


@statement(
    "Theorem 2",
    "η-stochastic mixability holds exactly when no mixture's mix loss is below the risk of f*.",
)
def theorem_2(bench: Bench) -> Evidence:
    below, above, little = [], [], np.geomspace(1e-6, 0.5, 40)
    for case, rng in zip(bench.cases(), bench.generators(), strict=True):
        near = _towards_binding(case, little)
        mixtures = np.vstack([near, rng.dirichlet(np.full(PREDICTORS, 0.2), 200)])
        below.append(np.min([_mix_excess(case, s * case.critical.eta, mixtures) for s in (0.5, 1)]))
        above.append(_mix_excess(case, 1.05 * case.critical.eta, near).min())
    case, shares = next(bench.cases()), np.linspace(0, 0.4, 60)
    series = [
        Series(
            shares,
            _mix_excess(case, s * case.critical.eta, _towards_binding(case, shares)),
            f"η = {s} η*",
            "line",
            c,
        )
        for c, s in enumerate((0.5, 1, 1.5))
    ]
    return Evidence(
        f"On {bench.count} random tables, 240 mixtures are tried at η*/2 and η*. At 1.05 η*, a little "
        "of the binding rival is added to f*.",
        [
            Check("smallest mix loss − risk, up to η*", np.min(below), "≥", -ROUNDING),
            Check("largest best mix loss − risk, above η*", np.max(above), "<", 0),
        ],
        "Mixing f* with the binding rival helps only above η*.",
        [
            Panel(
                "weight on the binding rival", "mix loss − risk of f*", series, marks=[("y", 0, "")]
            )
        ],
    )


@statement(
    "Corollary 3",
    "Equivalently, taking the convex hull of the pseudo-likelihoods does not lower the best risk.",
)
def corollary_3(bench: Bench) -> Evidence:
    shares = np.array([0.25, 0.5, 0.75, 1, 1.05, 1.25, 1.5, 2, 3])
    values, errors, unfinished = [], [], 0
    for case in bench.cases():
        etas = shares * case.critical.eta
        gaps: list[Any] = [
            mixjax.convexity_gap(case.losses, eta, weights=case.weights) for eta in etas
        ]
        values.append([gap.value for gap in gaps])
        errors.append(abs(gaps[-1].value + _mix_excess(case, etas[-1], gaps[-1].mixture[None])[0]))
        unfinished += sum(gap.status != mixjax.Status.CONVERGED for gap in gaps)
    table = np.array(values)
    curves = [Series(shares, y / y[-1], "", "thin", 0) for y in table[:20] if y[-1] > 0]
    return Evidence(
        f"The convexity gap of {bench.count} random tables, certified over the whole simplex. The "
        "paper's hull mixes only pairs; the equivalence is the same, but above η* the minimum may not be.",
        [
            Check("largest gap up to η*", table[:, shares <= 1].max(), "≤", ROUNDING),
            Check("smallest gap beyond η*", table[:, shares > 1].min(), ">", 0),
            Check("largest error against a direct sum", np.max(errors), "≤", ROUNDING),
            Check("solves without a certificate", unfinished, "≤", 0),
        ],
        "The gap leaves 0 at η*, on 20 tables.",
        [Panel("η / η*", "convexity gap, rescaled", curves, marks=[("x", 1, "η*")])],
    )


def with_second_minimiser(case: Case, copy: bool) -> np.ndarray:
    """For equal weights, one rival replaced by f*'s losses: as they are, or in reverse order."""
    losses, best = case.losses.copy(), np.argmin(case.losses.sum(axis=0))
    losses[:, best - 1] = losses[:: 1 if copy else -1, best]
    return losses


@statement(
    "Corollary 4",
    "In a stochastically mixable problem, all risk minimisers have the same loss almost surely.",
)
def corollary_4(bench: Bench) -> Evidence:
    def etas(copy: bool) -> list:
        return [mixjax.critical_eta(with_second_minimiser(c, copy)).eta for c in bench.cases()]

    odds = np.linspace(0.3, 0.7, 81)
    curve = [mixjax.critical_eta(COIN, weights=[q, 1 - q]).eta for q in odds]
    return Evidence(
        f"A second minimiser is planted in {bench.count} random tables, with other losses or as a copy.",
        [
            Check("largest η* with different losses", np.max(etas(False)), "≤", 0),
            Check("smallest η* with a copy", np.min(etas(True)), ">", 0),
        ],
        "Two classifiers guess a coin. η* falls to 0 where they tie.",
        [Panel("probability of heads", "η*", [Series(odds, curve)])],
    )
