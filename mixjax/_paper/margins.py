"""Section 5 and the appendix: stochastic mixability and the margin condition."""

import numpy as np

import mixjax
from mixjax._paper.definitions import with_second_minimiser
from mixjax._paper.result import Check, Dataset
from mixjax._paper.statement import (
    COIN,
    ROUNDING,
    Case,
    Evidence,
    Workload,
    check,
    curve,
    phi,
    statement,
)

_KAPPAS = (1.0, 1.5, 2.0, 3.0)


def _against_diagonal(xlabel: str, ylabel: str, clouds: dict[str, np.ndarray]) -> Dataset:
    series = [curve(v[0, :200], v[1, :200], k) for k, v in clouds.items()]
    shown = np.concatenate([v[0, :200] for v in clouds.values()])
    ends = [shown.min(), shown.max()]
    return Dataset(xlabel, ylabel, [*series, curve(ends, ends, "equality")])


@statement(
    "Margin condition",
    "Equation 7 holds with c0 and κ if c0 V_f^κ ≤ d_f for all f, where V_f = E Z_f².",
)
def margin_condition(workload: Workload) -> Evidence:
    errors = []
    for case in workload.cases():
        d, v = (case.weights @ case.z[:, case.rivals] ** power for power in (1, 2))
        errors += [abs(case.margin(kappa).c0 / np.min(d / v**kappa) - 1) for kappa in _KAPPAS]
    case = next(workload.cases())
    found = case.margin()
    v = np.linspace(0, found.second_moment.max(), 50)
    series = [curve(v, case.margin(k).c0 * v**k, f"c0 V^κ, κ = {k:g}") for k in (1.0, 2.0)]
    return Evidence(
        f"The best c0 on {workload.count} random tables, for four κ, against a direct minimum.",
        [check("largest relative error of c0", np.max(errors), "≤", ROUNDING)],
        "The best constant makes the curve touch one predictor.",
        [Dataset("V", "d", [curve(found.second_moment, found.excess_risk, "predictors"), *series])],
    )


def _corollary_9_range(eta: float, c0: float) -> tuple[float, float, float]:
    """``c0`` between its bounds, for losses in [0, 1]."""
    return eta * phi(-eta), c0, eta * phi(eta)


def _within_bounds(triples: list[tuple[float, float, float]]) -> tuple[list[Check], Dataset]:
    low, c0, high = np.transpose(triples)
    checks = [
        check("smallest c0 / (η* φ(−η* B))", np.min(c0 / low), "≥", 1 - ROUNDING),
        check("largest c0 / (η* φ(η* B))", np.max(c0 / high), "≤", 1 + ROUNDING),
    ]
    clouds = {"η* φ(η* B)": np.array([c0, high]), "η* φ(−η* B)": np.array([c0, low])}
    return checks, _against_diagonal("c0", "bound", clouds)


@statement("Remark 1", "The same results hold for the part of the class with V_f ≤ ε0.")
def remark_1(workload: Workload) -> Evidence:
    triples, gains = [], []
    for case in workload.cases():
        v = case.weights @ case.z**2
        near = np.where(v <= np.median(v), case.losses, case.losses[:, [case.critical.best]])
        eta = mixjax.critical_eta(near, weights=case.weights).eta
        triples.append(
            _corollary_9_range(float(eta), float(mixjax.margin(near, weights=case.weights).c0))
        )
        gains.append(eta / case.eta)
    checks, dataset = _within_bounds(triples)
    checks.append(
        check("smallest η* of the part / η* of the whole", np.min(gains), "≥", 1 - ROUNDING)
    )
    computation = (
        f"Corollary 9's bounds on the half closest to f* of {workload.count} random classes."
    )
    return Evidence(computation, checks, "Both bounds hold on the sub-class.", [dataset])


def _theorem_8_constants(case: Case, kappa: float) -> tuple[float, float]:
    """The best c0, and the best C with ``eta*(F_eps) >= C eps**r`` for all eps."""
    found = case.margin(kappa)
    epsilons = found.excess_risk[case.rivals]  # eta*(F_eps) steps only at these
    etas = [mixjax.critical_eta(case.losses, weights=case.weights, epsilon=e).eta for e in epsilons]
    return float(found.c0), np.min(np.array(etas) / epsilons ** (1 - 1 / kappa))


@statement(
    "Theorem 8",
    "For bounded loss and no ties, the margin condition with κ holds exactly when F_ε is "
    "stochastically mixable at C ε^((κ−1)/κ) for all ε.",
)
def theorem_8(workload: Workload) -> Evidence:
    forward, backward = {}, {}
    for kappa in _KAPPAS:
        c0, c = np.transpose([_theorem_8_constants(case, kappa) for case in workload.cases()])
        forward[f"κ = {kappa:g}"] = np.array([np.minimum(c0 ** (1 / kappa) / phi(1.0), 1), c])
        backward[f"κ = {kappa:g}"] = np.array([(c * phi(-c)) ** kappa, c0])
    checks = [
        check(
            what,
            np.min([found / promised for promised, found in clouds.values()]),
            "≥",
            1 - ROUNDING,
        )
        for what, clouds in (
            ("only if: smallest C / promised C", forward),
            ("if: smallest c0 / promised c0", backward),
        )
    ]
    return Evidence(
        f"On {workload.count} random tables with B = 1 and four κ, the best c0 and the best C are "
        "computed. The margin promises C ≥ min(c0^(1/κ)/φ(1), 1), and C promises c0 ≥ (C φ(−C))^κ.",
        checks,
        "Each constant is at least what the other promises.",
        [
            _against_diagonal("promised C", "best C", forward),
            _against_diagonal("promised c0", "best c0", backward),
        ],
    )


@statement(
    "Theorem 8, estimating kappa",
    "On a fine class, the slope s of ln η*(F_ε) on ln ε gives κ = 1/(1 − s).",
)
def kappa_estimate(workload: Workload) -> Evidence:
    x = (np.arange(1000) + 0.5) / 1000
    wrong = (x[:, None] < np.arange(1000) / 1000).astype(float)
    table, checks, series = np.vstack([wrong, 1 - wrong]), [], []
    for kappa in _KAPPAS:
        h = 0.5 * x ** (kappa - 1)
        weights = np.concatenate([1 + h, 1 - h])
        epsilons = mixjax.margin(table, weights=weights).excess_risk.max() * np.geomspace(
            1e-3, 0.1, 12
        )
        etas = [mixjax.critical_eta(table, weights=weights, epsilon=e).eta for e in epsilons]
        estimate = 1 / (1 - np.polyfit(np.log(epsilons), np.log(etas), 1)[0])
        checks.append(check(f"κ = {kappa:g}: relative error", abs(estimate / kappa - 1), "≤", 0.05))
        series.append(curve(epsilons, etas, f"κ = {kappa:g}, estimated {estimate:.3f}"))
    return Evidence(
        "1,000 threshold classifiers on [0, 1], where label 1 has probability 1/2 + x^(κ−1)/4, with "
        "ε from a thousandth to a tenth of the largest excess risk.",
        checks,
        "η* of the class without its ε-band.",
        [Dataset("ε", "η*(F_ε)", series)],
    )


@statement(
    "Theorem 8, counterexample",
    'As printed, the "if" half of Theorem 8 is false: it must assume that there are no ties.',
)
def counterexample(workload: Workload) -> Evidence:
    etas = [mixjax.critical_eta(COIN, epsilon=e).eta for e in np.geomspace(1e-12, 1, 13)]
    found, v = mixjax.margin(COIN), np.linspace(0, 1, 50)
    series = [curve(v, 0.1 * v**k, f"0.1 V^{k}") for k in (1, 4)]
    return Evidence(
        "Two classifiers guess a fair coin. Every F_ε is f* alone, so it is mixable at any rate, yet "
        "the rival has d = 0 and V = 1.",
        [
            check("smallest η*(F_ε)", np.min(etas), "≥", np.inf),
            check(
                "largest c0 over κ",
                np.max([mixjax.margin(COIN, kappa=k).c0 for k in _KAPPAS]),
                "≤",
                0,
            ),
            check("the rival's V", found.second_moment.max(), "≥", 1),
        ],
        "The rival lies below every margin curve, and inside every ε-band.",
        [Dataset("V", "d", [curve(found.second_moment, found.excess_risk, "predictors"), *series])],
    )


@statement(
    "Corollary 9", "For bounded loss, η* > 0 exactly when the margin condition holds with κ = 1."
)
def corollary_9(workload: Workload) -> Evidence:
    checks, dataset = _within_bounds(
        [_corollary_9_range(c.eta, float(c.margin().c0)) for c in workload.cases()]
    )
    tied = [with_second_minimiser(case, copy=False) for case in workload.cases()]
    largest = np.max([[mixjax.critical_eta(t).eta, mixjax.margin(t).c0] for t in tied])
    checks.append(check("largest η* or c0 with a planted tie", largest, "≤", 0))
    computation = (
        f"On {workload.count} random tables with B = 1, c0 is between η* φ(−η* B) and η* φ(η* B)."
    )
    return Evidence(
        computation, checks, "c0 and η* determine each other up to a factor.", [dataset]
    )


@statement("Lemma 10", "If |Z| ≤ B, then (d − (1 − ψ(η))/η) / (η V) lies between φ(−ηB) and φ(ηB).")
def lemma_10(workload: Workload) -> Evidence:
    etas, columns = np.geomspace(0.01, 8, 60), []
    for case in workload.cases():
        found, eta = case.margin(), etas[:, None]
        hellinger = -np.expm1(mixjax.log_psi(case.losses, etas, weights=case.weights)) / eta
        columns.append(
            (found.excess_risk - hellinger)[:, case.rivals]
            / (eta * found.second_moment[case.rivals])
        )
    ratios = np.hstack(columns)
    low, high = ratios.min(axis=1), ratios.max(axis=1)
    series = [
        curve(etas, np.median(ratios, axis=1), "median and range", low, high),
        curve(etas, phi(etas), "φ(ηB)"),
        curve(etas, phi(-etas), "φ(−ηB)"),
    ]
    return Evidence(
        f"Every rival of {workload.count} random tables with B = 1, at 60 rates.",
        [
            check("smallest ratio / φ(−ηB)", np.min(low / phi(-etas)), "≥", 1 - ROUNDING),
            check("largest ratio / φ(ηB)", np.max(high / phi(etas)), "≤", 1 + ROUNDING),
        ],
        "The ratio stays between its bounds.",
        [Dataset("η", "ratio", series)],
    )


@statement(
    "Lemma 11",
    "Under the margin condition with any finite κ, all risk minimisers have the same loss.",
)
def lemma_11(workload: Workload) -> Evidence:
    def constants(copy: bool) -> list:
        tables = [with_second_minimiser(case, copy) for case in workload.cases()]
        return [mixjax.margin(table, kappa=kappa).c0 for table in tables for kappa in _KAPPAS]

    odds = np.linspace(0.3, 0.7, 81)
    values = [mixjax.margin(COIN, weights=[q, 1 - q]).c0 for q in odds]
    return Evidence(
        "The planted minimisers of Corollary 4, for four κ.",
        [
            check("largest c0 with different losses", np.max(constants(False)), "≤", 0),
            check("smallest c0 with a copy", np.min(constants(True)), ">", 0),
        ],
        "For two classifiers and a coin, c0 is the same for every κ, and 0 at the tie.",
        [Dataset("probability of heads", "c0", [curve(odds, values)])],
    )
