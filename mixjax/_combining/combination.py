"""Everything that ``combine`` finds out about one table of forecasts."""

import math
from collections.abc import Sequence
from typing import Literal

import jax
import numpy as np

from mixjax import learners, losses
from mixjax._combining.forecast import Issued, Rule, copies_by_date, issue_forecasts
from mixjax._combining.hindsight import best_mix_losses, mixed
from mixjax._combining.result import Combination, Expert, Series
from mixjax._combining.stream import Stream
from mixjax._comparison.compare import compare_checked
from mixjax._comparison.dependence import Dependence
from mixjax._engine import checks
from mixjax._errors import InputError
from mixjax._runs.runtime import describe_devices
from mixjax._tables.examples import example_names, row_means
from mixjax._tables.frame import codes_of
from mixjax.learners._aggregating import SUBSTITUTIONS, UNIT, rate_of
from mixjax.learners._learner import Learner
from mixjax.learners._rounds import as_learner

_ROUNDING, _ALPHA = 1e-12, 0.05
_TESTED_SERIES, _ENOUGH_ROWS = 20, 20
_MOST_PERIODS = 4096
"""Beyond this, neighbouring dates are joined for the test against the average, which is as sharp."""


def _outcome_range(stream: Stream, given: Sequence[float] | None) -> tuple[float, float]:
    loss = getattr(losses, stream.scoring.name, None)
    if loss not in SUBSTITUTIONS:
        raise InputError(
            f"The aggregating algorithm needs log, brier or square loss, not {stream.scoring.name}. "
            "Use learner=mlpol."
        )
    if loss is not losses.square:
        return UNIT
    if given is None:
        raise InputError(
            "Under square loss the aggregating algorithm needs outcome_range=[LOW,HIGH], known beforehand."
        )
    try:
        low, high = checks.loss_range(given)
    except InputError:
        raise InputError(
            f"outcome_range is {given!r}. Give two finite numbers, low < high."
        ) from None
    if len(outside := np.flatnonzero((stream.y < low) | (stream.y > high))):
        raise InputError(
            f"The outcome in {stream.table.frame.place(outside[0])} is "
            f"{stream.y[outside[0]]:g}, outside outcome_range=({low:g}, {high:g}). Give the "
            "outcomes' true range."
        )
    return low, high


def rule_of(
    stream: Stream,
    learner: Learner | str,
    forget: float,
    outcome_range: Sequence[float] | None,
) -> Rule:
    forget = checks.between("forget", forget, 1e-6, 1, closed=True)
    slots = int(np.max(stream.steps - stream.known)) + 1
    if learner == "aggregating":
        limits = _outcome_range(stream, outcome_range)
        hedge = learners.hedge(rate_of(getattr(losses, stream.scoring.name), limits))
        copies = int(copies_by_date(stream).max()) + 1
        rule = Rule(hedge, forget, slots, aggregates_on=limits, copies=copies)
    elif outcome_range is not None:
        raise InputError("outcome_range serves only learner=aggregating. Remove it.")
    elif learner == "squint":
        rule = Rule(learners.squint(UNIT), forget, slots, finds_its_unit=True)
    else:
        rule = Rule(as_learner(learner), forget, slots)
    if forget < 1 and rule.learner._traits.forget is None:
        raise InputError(
            "forget serves only mlpol, squint and boa. Use one of those, or fixed_share."
        )
    return rule


def _issue(stream: Stream, rule: Rule) -> Issued:
    """Refuses to pass on a forecast that is no number."""
    try:
        issued = issue_forecasts(stream, rule)
    except jax.errors.JAXTypeError as error:
        raise InputError(
            "combine differentiates the loss and compiles the learner, so write both with jax.numpy."
        ) from error
    has_advice = ~np.isnan(stream.advice[..., 0]).all(axis=1)
    is_sound = (abs(issued.weights.sum(axis=1) - 1) < 1e-6) & (issued.weights.min(axis=1) >= 0)
    if is_sound[has_advice].all() and not np.isnan(issued.next_weights).any():
        return issued._replace(weights=np.where(has_advice[:, None], issued.weights, 0))
    is_infinite = stream.losses_of(issued.forecast) == np.inf
    faulty = is_infinite if is_infinite.any() else has_advice & ~is_sound
    row = stream.table.frame.rows[
        np.where(faulty, stream.outcomes, np.inf).argmin() if faulty.any() else -1
    ]
    if is_infinite.any():
        raise InputError(
            f"In row {row}, the combined forecast gave probability 0 to what happened, so its loss is "
            "infinite. Use table.loss=brier, or keep the probabilities away from 0 and 1."
        )
    raise InputError(
        f"By row {row}, the learner's weights are no longer probabilities. If it has a loss_range, that "
        "must be as wide as the spread of gradient x forecast; learner=squint finds it by itself. "
        "Otherwise check the learner and the loss's gradient, or rescale the table."
    )


def _experts(stream: Stream, row_loss: np.ndarray, next_weights: np.ndarray) -> list[Expert]:
    is_own = ~np.isnan(stream.table.values)
    counts, totals = is_own.sum(axis=0), np.sum(stream.table.values, axis=0, where=is_own)
    combined = np.sum(np.broadcast_to(row_loss[:, None], is_own.shape), axis=0, where=is_own)
    return [
        Expert(
            name,
            int(n),
            float(total / n) if n else None,
            float(ours / n) if n else None,
            float(weight),
        )
        for name, n, total, ours, weight in zip(
            stream.table.names, counts, totals, combined, next_weights, strict=True
        )
    ]


def _best_expert(experts: list[Expert]) -> tuple[Expert, list[str]]:
    """With the names of those that did better, but on too few rows to rule out luck.

    An expert with gaps may have had the easy rows, so each is measured against the combination.
    """
    ranked = sorted(
        (expert for expert in experts if expert.rows),
        key=lambda expert: (expert.mean_loss or 0) - (expert.combined_loss or 0),
    )
    enough = min(_ENOUGH_ROWS, max(expert.rows for expert in ranked) / 2)
    place = next(k for k, expert in enumerate(ranked) if expert.rows >= enough)
    return ranked[place], [expert.name for expert in ranked[:place]]


def _regret_bound(stream: Stream, rule: Rule) -> float | None:
    if not rule.aggregates_on:
        return None
    rate = rate_of(getattr(losses, stream.scoring.name), rule.aggregates_on)
    return rule.copies * math.log(len(stream.table.names)) / rate


def _versus_average(
    both: np.ndarray, steps: np.ndarray, alpha: float = _ALPHA
) -> tuple[Literal["better", "worse", "level"], bool]:
    """From the losses ``[row, 2]`` of the combination and the average. Also whether that is clear."""
    ours, average = both.mean(axis=0)
    if np.isclose(ours, average, rtol=_ROUNDING, atol=0):
        return "level", False
    leader, steps = int(average < ours), steps // (steps.max() // _MOST_PERIODS + 1)
    both = both / np.abs(both).max(where=np.isfinite(both), initial=0)  # its squares must fit
    # Either could be ruled out, so each gets half of alpha.
    compared = compare_checked(
        both, np.ones(len(both)), leader, Dependence(steps, True), alpha / 2, 0
    ).comparison
    return "worse" if leader else "better", not compared.plausible.all()


def _series_lost(stream: Stream, row_loss: np.ndarray, average_loss: np.ndarray) -> list[Series]:
    """The series on which the average did clearly better. A larger series can hide that in the total."""
    table, is_scored = stream.table, ~np.isnan(row_loss)
    ids = [
        c.text[is_scored] for c in table.ids if c.name not in (*table.keys.time, table.keys.level)
    ]
    if table.times is None or not ids or not (codes := codes_of(*ids)).any():
        return []
    both, steps = np.column_stack([row_loss, average_loss])[is_scored], stream.steps[is_scored]
    ours, average = row_means(both, codes).T
    worse = np.flatnonzero((ours > average) & (np.bincount(codes) > 1))
    shares = (ours - average)[worse] / (np.abs(ours) + np.abs(average))[worse]
    lost = []
    for series in worse[np.argsort(-shares, kind="stable")[:_TESTED_SERIES]]:
        own = codes == series
        if _versus_average(both[own], steps[own], _ALPHA / len(ours))[1]:
            name = ", ".join(labels[own].iloc[0] for labels in ids)
            lost.append(Series(name, int(own.sum()), float(ours[series]), float(average[series])))
    return lost


def run_combine(stream: Stream, rule: Rule, horizon: int | None, source: str) -> Combination:
    table, issued = stream.table, _issue(stream, rule)
    row_loss = stream.losses_of(issued.forecast)
    average_loss = stream.losses_of(mixed(stream.advice, np.ones(len(table.names))))
    is_scored = ~np.isnan(row_loss)
    experts = _experts(stream, row_loss, issued.next_weights.mean(axis=0))
    best, lucky = _best_expert(experts)
    both = np.column_stack([row_loss, average_loss])[is_scored]
    versus_average, is_clear = _versus_average(both, stream.steps[is_scored])
    labels = set(example_names(table)) - {table.keys.level}
    horizon = None if horizon is None else int(horizon)
    return Combination(
        source=source,
        loss=stream.scoring.name,
        learner="aggregating" if rule.aggregates_on else rule.learner.__name__,
        horizon=horizon,
        issued=", ".join(table.keys.issued) or None,
        forget=rule.forget,
        mean_loss=float(both[:, 0].mean()),
        baselines={
            "average": float(both[:, 1].mean()),
            "best": best.mean_loss or 0.0,
            "best_mix": float(best_mix_losses(stream, is_scored)[is_scored].mean()),
        },
        versus_average=versus_average,
        is_clear=is_clear,
        series_lost=_series_lost(stream, row_loss, average_loss),
        best=best.name,
        lucky=lucky,
        regret_bound=_regret_bound(stream, rule),
        experts=experts,
        next_weights={expert.name: expert.next_weight for expert in experts},
        notes=list(table.frame.notes),
        classes=table.classes,
        labels={c.name: c.text.tolist() for c in table.frame if c.name in labels or c.is_index},
        time=", ".join(table.keys.time) or None,
        step=stream.steps.astype(float),
        level=stream.levels if stream.scoring.name == "pinball" else None,
        outcome=stream.y.astype(float),
        forecast=issued.forecast if table.classes else issued.forecast[:, -1],
        row_loss=row_loss,
        average_loss=average_loss,
        weights=issued.weights,
        config={"horizon": horizon, "forget": rule.forget},
        device={**describe_devices(None), "precision": "float64"},
    )
