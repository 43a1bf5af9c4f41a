"""Sections 2 and 3: stochastic mixability and its convexity interpretation."""

import numpy as np
from scipy.special import logsumexp

import mixjax
from mixjax._paper.result import Dataset, Level
from mixjax._paper.statement import (
    COIN,
    OUTCOMES,
    PREDICTORS,
    ROUNDING,
    Case,
    Evidence,
    Workload,
    check,
    curve,
    statement,
)


@statement(
    "Definition 2",
    "A problem is η-stochastically mixable if ψ_f(η) = E exp(−η (loss_f − loss_f*)) ≤ 1 for all f, "
    "and for η > 0 only a risk minimiser can serve as f*.",
)
def definition_2(workload: Workload) -> Evidence:
    errors, crossings, others = [], [], []
    for case in workload.cases():
        direct = case.weights @ np.exp(-case.eta * case.z)
        errors.append(np.abs(case.psi(case.eta) - direct).max())
        crossings.append(abs(direct[case.rivals].max() - 1))
        wrong = np.flatnonzero(case.rivals)[0]
        others.append(mixjax.critical_eta(case.losses, weights=case.weights, reference=wrong).eta)
    case = next(workload.cases())
    etas = np.linspace(0, 2 * case.eta, 60)
    curves = [curve(etas, y) for y in case.psi(etas).T[case.rivals]]
    curves.append(curve(etas, case.psi(etas)[:, case.critical.binding], "binding rival"))
    coin = mixjax.critical_eta(COIN, weights=[3, 1]).eta
    return Evidence(
        f"On {workload.count} random tables, ψ is compared with a direct sum, and η* is recomputed with "
        "a worse predictor in place of f*.",
        [
            check("largest error of ψ", np.max(errors), "≤", ROUNDING),
            check("largest |ψ(η*) − 1| of the top rival", np.max(crossings), "≤", ROUNDING),
            check("largest η with a non-minimiser as f*", np.max(others), "≤", 0),
            check("|η* − ln 3| for a 3:1 coin", abs(coin - np.log(3)), "≤", ROUNDING),
        ],
        "Every rival's ψ on one random table.",
        [Dataset("η", "ψ(η)", curves, [Level("y", 1), Level("x", case.eta, "η*")])],
    )


@statement(
    "Proposition 1", "Stochastic mixability holds at 0, and at every rate below one where it holds."
)
def proposition_1(workload: Workload) -> Evidence:
    shares = np.linspace(0, 2, 60)
    top = np.array([c.psi(shares * c.eta)[:, c.rivals].max(axis=1) for c in workload.cases()]) - 1
    curves = [curve(shares, y / np.abs(y).max()) for y in top[:20]]
    return Evidence(
        f"The largest ψ on {workload.count} random tables, at 60 rates from 0 to 2η*.",
        [
            check("largest ψ − 1 up to η*", top[:, shares <= 1].max(), "≤", 1e-12),
            check("smallest max ψ − 1 beyond η*", top[:, shares > 1].min(), ">", 0),
        ],
        "The set of valid rates is the interval from 0 to η*, on 20 tables.",
        [Dataset("η / η*", "max ψ − 1, rescaled", curves, [Level("y", 0), Level("x", 1, "η*")])],
    )


@statement("Example 1", "Under log loss, η* ≥ 1 if the class holds the true density, or is convex.")
def example_1(workload: Workload) -> Evidence:
    etas: dict[str, list] = {"holds the truth": [], "convex, without it": [], "neither": []}
    for rng in workload.generators():
        truth, *densities = rng.dirichlet(np.ones(OUTCOMES), PREDICTORS + 1)
        plain = np.transpose(densities)
        optimum = mixjax.convexity_gap(-np.log(plain), 1.0, weights=truth).mixture
        mixtures = np.vstack([optimum, rng.dirichlet(np.full(PREDICTORS, 0.3), PREDICTORS - 1)])
        classes = (np.column_stack([truth, plain[:, 1:]]), plain @ mixtures.T, plain)
        for found, members in zip(etas.values(), classes, strict=True):
            found.append(mixjax.critical_eta(-np.log(members), weights=truth).eta)
    wasteful = mixjax.critical_eta(-np.log([[0.5, 0.6], [0.5, 0.2]])).eta
    order = np.linspace(0, 1, workload.count)
    series = [curve(order, np.sort(v), k) for k, v in etas.items()]
    return Evidence(
        f"{workload.count} random truths, each with three classes of densities. A convex class is "
        "represented by its risk minimiser and random members. A rival that wastes mass outside the "
        "truth's support has a larger η: (.6, .2, .2) against (.5, .5, 0) gives 3.709.",
        [
            check(
                "smallest η*, truth in the class",
                np.min(etas["holds the truth"]),
                "≥",
                1 - ROUNDING,
            ),
            check("smallest η*, convex class", np.min(etas["convex, without it"]), "≥", 1 - 1e-6),
            check("smallest η*, neither", np.min(etas["neither"]), "<", 1),
            check("|η* − 3.70938| with wasted mass", abs(wasteful - 3.70938), "≤", 1e-5),
        ],
        "The distribution of η* for each kind of class.",
        [Dataset("quantile", "η*", series)],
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
def theorem_2(workload: Workload) -> Evidence:
    below, above, little = [], [], np.geomspace(1e-6, 0.5, 40)
    for case, rng in zip(workload.cases(), workload.generators(), strict=True):
        near = _towards_binding(case, little)
        mixtures = np.vstack([near, rng.dirichlet(np.full(PREDICTORS, 0.2), 200)])
        below.append(np.min([_mix_excess(case, s * case.eta, mixtures) for s in (0.5, 1)]))
        above.append(_mix_excess(case, 1.05 * case.eta, near).min())
    case, shares = next(workload.cases()), np.linspace(0, 0.4, 60)
    series = [
        curve(
            shares,
            _mix_excess(case, s * case.eta, _towards_binding(case, shares)),
            f"η = {s} η*",
        )
        for s in (0.5, 1, 1.5)
    ]
    return Evidence(
        f"On {workload.count} random tables, 240 mixtures are tried at η*/2 and η*. At 1.05 η*, a little "
        "of the binding rival is added to f*.",
        [
            check("smallest mix loss − risk, up to η*", np.min(below), "≥", -ROUNDING),
            check("largest best mix loss − risk, above η*", np.max(above), "<", 0),
        ],
        "Mixing f* with the binding rival helps only above η*.",
        [Dataset("weight on the binding rival", "mix loss − risk of f*", series, [Level("y", 0)])],
    )


@statement(
    "Corollary 3",
    "Equivalently, taking the convex hull of the pseudo-likelihoods does not lower the best risk.",
)
def corollary_3(workload: Workload) -> Evidence:
    shares = np.array([0.25, 0.5, 0.75, 1, 1.05, 1.25, 1.5, 2, 3])
    values, errors, unfinished = [], [], 0
    for case in workload.cases():
        etas = shares * case.eta
        gaps = [mixjax.convexity_gap(case.losses, eta, weights=case.weights) for eta in etas]
        values.append([float(gap.value) for gap in gaps])
        errors.append(
            abs(gaps[-1].value + _mix_excess(case, etas[-1], np.atleast_2d(gaps[-1].mixture))[0])
        )
        unfinished += sum(int(gap.status != mixjax.Status.CONVERGED) for gap in gaps)
    table = np.array(values)
    curves = [curve(shares, y / y[-1]) for y in table[:20] if y[-1] > 0]
    return Evidence(
        f"The convexity gap of {workload.count} random tables, certified over the whole simplex. The "
        "paper's hull mixes only pairs; the equivalence is the same, but above η* the minimum may not be.",
        [
            check("largest gap up to η*", table[:, shares <= 1].max(), "≤", ROUNDING),
            check("smallest gap beyond η*", table[:, shares > 1].min(), ">", 0),
            check("largest error against a direct sum", np.max(errors), "≤", ROUNDING),
            check("solves without a certificate", unfinished, "≤", 0),
        ],
        "The gap leaves 0 at η*, on 20 tables.",
        [Dataset("η / η*", "convexity gap, rescaled", curves, [Level("x", 1, "η*")])],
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
def corollary_4(workload: Workload) -> Evidence:
    def etas(copy: bool) -> list:
        return [mixjax.critical_eta(with_second_minimiser(c, copy)).eta for c in workload.cases()]

    odds = np.linspace(0.3, 0.7, 81)
    values = [mixjax.critical_eta(COIN, weights=[q, 1 - q]).eta for q in odds]
    return Evidence(
        f"A second minimiser is planted in {workload.count} random tables, with other losses or as a copy.",
        [
            check("largest η* with different losses", np.max(etas(False)), "≤", 0),
            check("smallest η* with a copy", np.min(etas(True)), ">", 0),
        ],
        "Two classifiers guess a coin. η* falls to 0 where they tie.",
        [Dataset("probability of heads", "η*", [curve(odds, values)])],
    )
