"""Would averaging the predictors beat choosing one? Cross-validation of both procedures."""

from collections.abc import Iterator
from typing import Literal

import numpy as np
from scipy.special import stdtrit

from mixjax._analysis.measure import DENSITY_KINDS
from mixjax._analysis.result import Ensemble
from mixjax._analysis.subject import Subject
from mixjax._comparison.dependence import Dependence
from mixjax._comparison.differences import Differences
from mixjax._comparison.stacking import DensityStacker, PredictionStacker, Stacker, can_be_averaged

_FOLDS, _FEWEST_UNITS = 10, 20
_FIRST_SCORED_BLOCK = 2
_NEGLIGIBLE = 0.01


def _folds(
    counts: np.ndarray, dependence: Dependence, rng: np.random.Generator
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each row's count in the training and the test set. In time, only the past is trained on."""
    codes = dependence.codes
    if codes is not None and dependence.serial:
        steps = codes.max() + 1
        blocks, gap = codes * _FOLDS // steps, steps // (5 * _FOLDS)
        for block in range(_FIRST_SCORED_BLOCK, _FOLDS):
            yield counts * (codes < codes[blocks == block].min() - gap), counts * (blocks == block)
        return
    if codes is None and counts.max() > 1:
        tests = rng.multinomial(counts.astype(np.int64), np.full(_FOLDS, 1 / _FOLDS)).T
    else:
        codes = np.arange(len(counts)) if codes is None else codes
        folds = rng.permutation(codes.max() + 1)[codes] % _FOLDS
        tests = counts * (folds == np.arange(_FOLDS)[:, None])
    yield from ((counts - test, test) for test in tests if test.any())


def _gain(
    alone: np.ndarray,
    averaged: np.ndarray,
    counts: np.ndarray,
    dependence: Dependence,
    alpha: float,
) -> tuple[float, float, float]:
    """The mean of ``alone - averaged``, and a two-sided interval for it."""
    gain = float(counts @ (alone - averaged) / counts.sum())
    pairs = Differences(np.column_stack([alone, averaged]), counts, dependence, int(gain > 0))
    critical = -stdtrit(pairs.degrees, alpha / 2)
    above, below = (
        float(pairs.margin(pairs.position(1), critical, reverse)[0]) for reverse in (False, True)
    )
    return gain, gain - below, gain + above


def _best(table: np.ndarray, masses: np.ndarray) -> int:
    with np.errstate(invalid="ignore"):
        totals = masses.astype(table.dtype) @ table
    unknown = np.isnan(totals)  # an infinite loss on a row that is left out
    totals[unknown] = masses[masses > 0] @ table[:, unknown][masses > 0]
    return int(np.argmin(totals))


def _cross_validate(
    stacker: Stacker, subject: Subject, leader: int, alpha: float, seed: int
) -> tuple[float | None, float, float]:
    """The gain over choosing a model in each fold, and its interval.

    Folds that choose differently overstate how steady that gain is. So the interval is widened to
    hold the lower limit of the gain over ``leader``, the model that the whole table chooses.
    """
    table, counts = np.asarray(subject.losses), subject.row_masses
    codes = subject.dependence.codes
    units = counts.sum() if codes is None else len(np.unique(codes[counts > 0]))
    if units < _FEWEST_UNITS or subject.dependence.doubt or subject.dependence.test_share:
        return None, -np.inf, np.inf
    parts, columns = [], np.arange(table.shape[1])
    for train, test in _folds(counts, subject.dependence, np.random.default_rng(seed)):
        rows, best = np.flatnonzero(test), _best(table, train)
        rivals = (stacker.fit(train, best), columns == best, columns == leader)
        parts.append((rows, test[rows], *(stacker.losses(weights)[rows] for weights in rivals)))
    rows, tested, averaged, *alone = map(np.concatenate, zip(*parts, strict=True))
    if not np.isfinite([averaged, *alone]).all():  # some held-out row was given probability 0
        return None, -np.inf, np.inf
    dependence = subject.dependence.of_rows(rows)
    if dependence.clusters is not None and not np.ptp(dependence.clusters):
        return None, -np.inf, np.inf
    (gain, low, high), (_, low_over_leader, _) = (
        _gain(losses, averaged, tested, dependence, alpha) for losses in alone
    )
    return gain, min(low, low_over_leader), high


def _stacker(subject: Subject) -> Stacker | None:
    kind, forecasts = subject.reading.kind, subject.forecasts
    if kind in DENSITY_KINDS:
        return DensityStacker(np.asarray(subject.losses))
    if forecasts and np.isfinite(forecasts.values).all() and can_be_averaged(kind, forecasts):
        return PredictionStacker(kind, forecasts)
    return None


def ensemble_of(subject: Subject, best: int, risk: float, alpha: float, seed: int) -> Ensemble:
    """``best`` is the best single predictor, and ``risk`` its mean loss."""
    stacker = _stacker(subject)
    if stacker is None:
        return Ensemble("needs_predictions", None, None, None, None)
    masses = subject.row_masses
    weights = stacker.fit(masses, best)
    if subject.is_sample:
        gain, low, high = _cross_validate(stacker, subject, best, alpha, seed)
    else:  # a population has no new data
        alone, averaged = (
            stacker.losses(w)[masses > 0] for w in (np.arange(len(weights)) == best, weights)
        )
        gain = low = high = float(masses[masses > 0] @ (alone - averaged) / masses.sum())
    is_density = subject.reading.kind in DENSITY_KINDS
    unit = 1 if is_density else abs(risk)
    verdict: Literal["yes", "no", "unclear"] = "unclear"
    if low > 1e-9 * unit:  # a smaller gain is rounding, as between copies
        verdict = "yes"
    elif high < _NEGLIGIBLE * unit or high <= 0 or not subject.is_sample:
        verdict = "no"
    return Ensemble(
        verdict, gain, low, high, dict(zip(subject.names, weights.tolist(), strict=True))
    )
