"""Everything that ``mixjax analyze`` finds out about one loss matrix, as plain data."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np

from mixjax._core import checks
from mixjax._core.call import enter
from mixjax._core.critical import critical_eta, predictor_etas
from mixjax._core.gap import GapSolver
from mixjax._core.margin import margin
from mixjax._core.psi import log_psi, psi
from mixjax._core.status import Status
from mixjax._learn import compare as comparison
from mixjax._learn.lower_bound import eta_lower_bound
from mixjax._learn.problem import checked_range

STEPS = ("eta*", "comparison", "confidence bound", "margin", "psi curves", "mixture", "gap curve")
MAX_PREDICTORS = 2**17

_CURVES = 6
_EVERY_ETA_CELLS = 2**24
_CURVE_TOLERANCE = 1e-4
_COMPARED = ("stderr", "low", "high", "plausible", "examples_needed")


@dataclasses.dataclass(frozen=True)
class Question:
    """A loss matrix, how its rows arose, and the settings of the analysis."""

    losses: Any
    names: Sequence[str]
    masses: np.ndarray | None
    """Counts if ``is_sample``, and otherwise a population's weights."""
    is_sample: bool
    clusters: np.ndarray | None
    gap_eta: float
    alpha: float
    kappa: float
    loss_range: tuple[float, float] | None
    seed: int

    def __post_init__(self) -> None:
        checks.count("the number of predictors", len(self.names), 1, MAX_PREDICTORS)
        checks.between("gap.eta", self.gap_eta, 0, np.inf)
        checks.between("alpha", self.alpha, 1e-12, 0.5, closed=True)
        checks.between("kappa", self.kappa, 1, 1000, closed=True)
        checks.count("seed", self.seed, 0, 2**63 - 1)
        if self.loss_range is not None:
            checked_range(self.loss_range, self.losses if self.is_sample else None)


def _psi_curves(
    q: Question, critical: Any, second_moment: np.ndarray, pick: Callable
) -> dict[str, Any]:
    """The binding rival's curve and those of the next closest, over about twice eta*."""
    best, eta = int(critical.best), float(critical.eta)
    spreads = second_moment[(second_moment > 0) & (second_moment < np.inf)]
    top = 2 * eta if 0 < eta < np.inf else 1 / np.sqrt(np.median(spreads)) if len(spreads) else 1.0
    heights = np.array(log_psi(q.losses, top, weights=q.masses, reference=best), float)
    heights[int(critical.binding)] = np.inf
    rivals = [int(f) for f in np.argsort(-heights, kind="stable") if second_moment[f] > 0]
    shown, etas = rivals[:_CURVES] or [best], np.linspace(0, top, 81)
    curves = np.asarray(psi(pick([best, *shown]), etas, weights=q.masses, reference=0))
    return {"eta": etas, "curves": {q.names[f]: curves[:, k] for k, f in enumerate(shown, 1)}}


def _gap_curve(solver: GapSolver, eta_star: float, gap_eta: float, reported: Any) -> list[dict]:
    if 0 < eta_star < np.inf:
        beyond = np.geomspace(eta_star, max(gap_eta, 4 * eta_star), 8)[:-1]
        etas = [eta_star / 2, *beyond, *[4 * eta_star] * (4 * eta_star > gap_eta)]
    else:
        etas = list(np.geomspace(gap_eta / 100, gap_eta, 8)[:-1])
    curve, start = [], None
    for eta in sorted({*etas, gap_eta}):
        gap = (
            reported
            if eta == gap_eta
            else solver.solve(eta, tolerance=_CURVE_TOLERANCE, start=start)
        )
        start = np.asarray(gap.mixture, float)
        curve.append(
            {"eta": float(eta), "value": float(gap.value), "error_bound": float(gap.error_bound)}
        )
    return curve


def analyse(q: Question, begin: Callable[[str], Any] = lambda step: None) -> dict[str, Any]:
    """The body of ``result.json``. Calls ``begin`` with each of ``STEPS``."""
    begin("eta*")
    critical = jax.device_get(critical_eta(q.losses, weights=q.masses))
    best, binding, eta = int(critical.best), int(critical.binding), float(critical.eta)

    begin("comparison")
    compared, bound = None, None
    if q.is_sample and len(q.names) <= comparison.MAX_PREDICTORS:
        options: Any = {
            "counts": q.masses,
            "clusters": q.clusters,
            "alpha": q.alpha,
            "seed": q.seed,
        }
        compared = comparison.compare(q.losses, **options)
    begin("confidence bound")
    if q.is_sample and q.loss_range is not None and q.clusters is None:
        bound = eta_lower_bound(q.losses, loss_range=q.loss_range, counts=q.masses, alpha=q.alpha)

    begin("margin")
    moments = jax.device_get(margin(q.losses, weights=q.masses, kappa=q.kappa))
    with enter(q.losses) as call:
        rows, width = call.source.shape
        solver = GapSolver(call, call.masses("weights", q.masses))
        begin("psi curves")
        curves = _psi_curves(q, critical, moments.second_moment, solver.columns)
        small = rows * width <= _EVERY_ETA_CELLS
        etas = np.asarray(predictor_etas(q.losses, weights=q.masses)) if small else None
        begin("mixture")
        gap = solver.solve(q.gap_eta)
        begin("gap curve")
        gap_curve = _gap_curve(solver, eta, q.gap_eta, gap)

    columns = {
        "risk": solver.risk,
        "difference": moments.excess_risk,
        **{key: compared and getattr(compared, key) for key in _COMPARED},
        "second_moment": moments.second_moment,
        "eta": etas,
        "weight": gap.mixture,
    }
    listed = {key: [None] * width if v is None else v.tolist() for key, v in columns.items()}

    def name(index: int) -> str | None:
        return None if index == best else q.names[index]

    return {
        "eta_star": eta,
        "status": Status(int(critical.status)).name,
        "best": q.names[best],
        "binding": name(binding),
        "n_outcomes": rows,
        "n_predictors": width,
        "alpha": q.alpha,
        "compared": compared is not None,
        "eta_is_noise": bool(compared and binding != best and compared.plausible[binding]),
        "eta_lower_bound": bound,
        "margin": {"kappa": q.kappa, "c0": moments.c0, "binding": name(int(moments.binding))},
        "gap": {
            "eta": q.gap_eta,
            "value": gap.value,
            "error_bound": gap.error_bound,
            "status": Status(int(gap.status)).name,
            "mixture": dict(zip(q.names, listed["weight"], strict=True)),
        },
        "gap_curve": gap_curve,
        "psi": curves,
        "predictors": [
            {"name": n, **{k: v[f] for k, v in listed.items()}} for f, n in enumerate(q.names)
        ],
    }
