"""Everything that ``analyze`` finds out about one loss matrix."""

from collections.abc import Callable

import numpy as np

from mixjax._analysis.ensemble import ensemble_of
from mixjax._analysis.over_time import drift_of, monitoring_of
from mixjax._analysis.result import (
    Analysis,
    Drift,
    Ensemble,
    Gap,
    GapPoint,
    MarginConstant,
    Predictor,
    PsiCurves,
    Rate,
)
from mixjax._analysis.shortlist import critical_of, margin_of, rate_of, solver_of
from mixjax._analysis.subject import AnalysisSettings, Subject
from mixjax._comparison.compare import MAX_PREDICTORS, Comparison, Findings, compare_checked
from mixjax._comparison.lower_bound import eta_lower_bound
from mixjax._engine import tuning
from mixjax._engine.call import prepare_call
from mixjax._engine.sharding import active_mesh
from mixjax._engine.status import Status
from mixjax._engine.types import AnyArray
from mixjax._kernels.critical import CriticalEta, predictor_etas
from mixjax._kernels.gap import ConvexityGap, GapSolver
from mixjax._kernels.margin import Margin
from mixjax._kernels.posterior import gibbs
from mixjax._kernels.psi import psi
from mixjax._runs.runtime import describe_devices
from mixjax._runs.settings import plain_dict

STEPS = (
    "margin",
    "comparison",
    "confidence bound",
    "eta*",
    "rate",
    "psi curves",
    "mixture",
    "gap curve",
    "ensemble",
)

_CURVES = 6
_EVERY_ETA_ENTRIES = 2**24
_CURVE_TOLERANCE = 1e-4
_COMPARED = ("stderr", "low", "high", "plausible", "examples_needed", "at_least")


def _psi_curves(
    subject: Subject, critical: CriticalEta, second_moment: np.ndarray, solver: GapSolver
) -> PsiCurves:
    """The binding rival's curve and those of the next closest, over about twice eta*."""
    best, eta, masses = int(critical.best), float(critical.eta), subject.masses
    spreads = second_moment[(second_moment > 0) & (second_moment < np.inf)]
    top = 2 * eta
    if not 0 < eta < np.inf:
        top = 1 / np.sqrt(np.median(spreads)) if len(spreads) else 1.0
    psi_minus_one = solver.psi_minus_one(top)
    psi_minus_one[int(critical.binding)] = np.inf
    rivals = [int(f) for f in np.argsort(-psi_minus_one, kind="stable") if second_moment[f] > 0]
    shown, etas = rivals[:_CURVES] or [best], np.linspace(0, top, 81)
    curves = psi(solver.columns([best, *shown]), etas, weights=masses, reference=0).T[1:].tolist()
    return PsiCurves(
        etas.tolist(), {subject.names[f]: c for f, c in zip(shown, curves, strict=True)}
    )


def _gap_curve(
    solver: GapSolver, eta_star: float, gap_eta: float, reported: ConvexityGap
) -> list[GapPoint]:
    etas = list(np.geomspace(gap_eta / 100, gap_eta, 8)[:-1])
    if 0 < eta_star < np.inf:
        etas = [eta_star / 2, *np.geomspace(eta_star, max(gap_eta, 4 * eta_star), 8)]
    # Going down, fewer columns matter, so each mixture nearly has the next one's.
    gaps, start = {gap_eta: reported}, reported
    for eta in sorted(set(etas) - {gap_eta}, reverse=True):
        mixture = np.asarray(start.mixture, float) if eta > eta_star else None
        start = solver.solve(eta, tolerance=_CURVE_TOLERANCE, start=mixture, share=False)
        gaps[eta] = start
    return [
        GapPoint(float(eta), float(gaps[eta].value), float(gaps[eta].error_bound))
        for eta in sorted(gaps)
    ]


def _predictors(names: tuple[str, ...], **columns: AnyArray | None) -> list[Predictor]:
    listed = {
        key: np.broadcast_to(np.asarray(v), len(names)).tolist() for key, v in columns.items()
    }
    return [Predictor(name, **{k: v[f] for k, v in listed.items()}) for f, name in enumerate(names)]


def _findings(subject: Subject, best: int, settings: AnalysisSettings) -> Findings | None:
    if not subject.is_sample or len(subject.names) > MAX_PREDICTORS:
        return None
    table, counts = np.asarray(subject.losses), subject.row_masses
    return compare_checked(table, counts, best, subject.dependence, settings.alpha, settings.seed)


def _worth_in_independent_rows(moments: Margin, compared: Comparison, rows: float) -> float:
    """As many as would give the closest rival's difference its standard error."""
    rivals = np.flatnonzero(np.isfinite(compared.stderr) & (compared.stderr > 0))
    if not len(rivals):
        return 1.0
    closest = rivals[np.argmin(compared.difference[rivals] / compared.stderr[rivals])]
    variance = moments.second_moment[closest] - moments.excess_risk[closest] ** 2
    return float(np.clip(variance / compared.stderr[closest] ** 2, 1, rows))


def _rate(
    subject: Subject, solver: GapSolver, moments: Margin, compared: Comparison | None
) -> Rate | None:
    """None where it is not known how much the rows are worth."""
    examples, dependence = float(subject.row_masses.sum()), subject.dependence
    if not dependence.is_independent:
        if compared is None or dependence.doubt:
            return None
        examples = _worth_in_independent_rows(moments, compared, examples)
    value = rate_of(subject, solver, examples)
    weights = gibbs(examples * moments.excess_risk.astype(float)[None], value / 2).tolist()
    named = dict(zip(subject.names, weights, strict=True))
    return Rate(value, named, None if dependence.is_independent else examples)


def _eta_is_noise(subject: Subject, critical: CriticalEta, compared: Comparison | None) -> bool:
    """A near tie makes a sample's eta* arbitrary, and a single new row can make an infinite one finite."""
    if float(critical.eta) == np.inf:
        return subject.is_sample and len(subject.names) > 1
    binding = int(critical.binding)
    return bool(compared and binding != int(critical.best) and compared.plausible[binding])


def _advised_weights(
    subject: Subject, best: int, ensemble: Ensemble, drift: Drift | None
) -> np.ndarray | None:
    """Those of the average if that is advised, and otherwise all on the one predictor to use."""
    if ensemble.weights and subject.dependence.doubt:
        return None
    if ensemble.weights and ensemble.is_advised:
        return np.array(list(ensemble.weights.values()))
    chosen = subject.names.index(drift.leader) if drift else best
    return (np.arange(len(subject.names)) == chosen).astype(float)


@tuning.only_once()
def run_analysis(
    subject: Subject, settings: AnalysisSettings, begin: Callable[[str], object] = lambda step: None
) -> Analysis:
    """Calls ``begin`` with each of ``STEPS``."""
    losses, masses, names, alpha = subject.losses, subject.masses, subject.names, settings.alpha
    begin("margin")
    with prepare_call(losses) as call:
        moments = margin_of(subject, call, settings.kappa)

    begin("comparison")
    found = _findings(subject, int(moments.best), settings)
    compared = found.comparison if found else None
    monitoring = monitoring_of(found.monitor, subject) if found and found.monitor else None

    begin("confidence bound")
    bound = None
    is_independent = subject.dependence.is_independent and not subject.dependence.is_autocorrelated
    if subject.is_sample and subject.loss_range and is_independent:
        bound = eta_lower_bound(losses, loss_range=subject.loss_range, counts=masses, alpha=alpha)

    with prepare_call(losses) as call:
        rows, width = call.source.shape
        device = describe_devices(active_mesh(), on_host=call.source.xp is np)
        begin("eta*")
        solver = solver_of(subject, call, moments)
        critical = critical_of(subject, solver)
        best, binding, eta = int(critical.best), int(critical.binding), float(critical.eta)
        begin("rate")
        rate = _rate(subject, solver, moments, compared) if subject.is_sample else None
        begin("psi curves")
        curves = _psi_curves(subject, critical, np.asarray(moments.second_moment), solver)
        etas = (
            predictor_etas(losses, weights=masses) if rows * width <= _EVERY_ETA_ENTRIES else None
        )
        begin("mixture")
        gap = solver.solve(settings.gap_eta)
        begin("gap curve")
        gap_curve = _gap_curve(solver, eta, settings.gap_eta, gap)

    begin("ensemble")
    ensemble = ensemble_of(subject, best, float(solver.risk[best]), alpha, settings.seed)
    drift = drift_of(subject, best, settings.seed) if compared and not monitoring else None

    def rival(index: int) -> str | None:
        return None if index == best else names[index]

    config = {"alpha": alpha, "kappa": settings.kappa, "seed": settings.seed}
    return Analysis(
        reading=subject.reading,
        eta_star=eta,
        status=Status(int(critical.status)).name,
        best=names[best],
        binding=rival(binding),
        n_outcomes=rows,
        n_predictors=width,
        alpha=alpha,
        compared=compared is not None,
        eta_is_noise=_eta_is_noise(subject, critical, compared),
        eta_lower_bound=bound,
        margin=MarginConstant(settings.kappa, float(moments.c0), rival(int(moments.binding))),
        gap=Gap(
            settings.gap_eta,
            float(gap.value),
            float(gap.error_bound),
            Status(int(gap.status)).name,
            dict(zip(names, gap.mixture.tolist(), strict=True)),
        ),
        gap_curve=gap_curve,
        psi=curves,
        serial=subject.dependence.serial,
        rate=rate,
        ensemble=ensemble,
        anytime=monitoring,
        kept_for_skewness=[names[k] for k in found.kept_for_skewness] if found else [],
        is_too_persistent=bool(found and found.is_too_persistent),
        doubt=subject.dependence.doubt,
        test_share=subject.dependence.test_share,
        ignores_autocorrelation=subject.dependence.is_autocorrelated
        and not subject.dependence.serial,
        drift=drift,
        predictors=_predictors(
            names,
            risk=solver.risk,
            difference=moments.excess_risk,
            second_moment=moments.second_moment,
            eta=etas,
            weight=_advised_weights(subject, best, ensemble, drift),
            **{key: getattr(compared, key, None) for key in _COMPARED},
        ),
        config=plain_dict(
            {**config, "gap": {"eta": settings.gap_eta}, "loss_range": subject.loss_range}
        ),
        device={**device, "precision": call.source.dtype.name},
    )
