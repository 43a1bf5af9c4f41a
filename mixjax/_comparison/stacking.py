"""The weights on the simplex that minimise the loss of an averaged prediction."""

import abc
import functools
from collections.abc import Callable

import numpy as np
from scipy.special import expit, logsumexp

from mixjax._engine.call import prepare_call
from mixjax._kernels.gap import GapSolver
from mixjax._kernels.simplex import minimise_quadratic
from mixjax._tables.table import Forecasts
from mixjax.losses._own import OwnLoss, entry_by_entry, is_convex

_NEWCOMERS, _MAX_STEPS = 32, 100
_SPARSE = 16
"""Gathering a column costs about as much as reading this many in place."""

Derivatives = tuple[np.ndarray, np.ndarray, np.ndarray]


def _square(y: np.ndarray, p: np.ndarray, blur: float) -> Derivatives:
    return (p - y) ** 2, 2 * (p - y), np.full(p.shape, 2.0)


def _absolute(y: np.ndarray, p: np.ndarray, blur: float) -> Derivatives:
    size = np.hypot(p - y, blur)
    return size, (p - y) / size, (blur / size) ** 2 / size


def _hinge(y: np.ndarray, p: np.ndarray, blur: float) -> Derivatives:
    size, slope, curvature = _absolute(y, p, blur)
    return (size + 1 - y * p) / 2, (slope - y) / 2, curvature / 2


def _pinball(levels: np.ndarray, y: np.ndarray, p: np.ndarray, blur: float) -> Derivatives:
    size, slope, curvature = _absolute(y, p, blur)
    return size / 2 + (0.5 - levels) * (p - y), slope / 2 + 0.5 - levels, curvature / 2


def _own(
    loss: OwnLoss, least: np.ndarray, most: np.ndarray, y: np.ndarray, p: np.ndarray, blur: float
) -> Derivatives:
    """By differences, taken between each row's least and greatest prediction, where the loss is defined."""
    low, high = np.maximum(p - blur, least), np.minimum(p + blur, most)
    value, below, middle, above = (
        entry_by_entry(loss, y, at) for at in (p, low, (low + high) / 2, high)
    )
    width = np.where(high > low, high - low, np.inf)
    return value, (above - below) / width, 4 * np.maximum(above - 2 * middle + below, 0) / width**2


def _logistic(y: np.ndarray, p: np.ndarray, blur: float) -> Derivatives:
    return np.logaddexp(0, -y * p), -y * expit(-y * p), expit(p) * expit(-p)


def _exponential(y: np.ndarray, p: np.ndarray, blur: float) -> Derivatives:
    value = np.exp(-y * p)
    return value, -y * value, value


# Each gives a convex loss with its first two derivatives. A kink is rounded over the width `blur`.
CONVEX: dict[str, Callable[[np.ndarray, np.ndarray, float], Derivatives]] = {
    "square": _square,
    "brier": _square,
    "absolute": _absolute,
    "hinge": _hinge,
    "logistic": _logistic,
    "exponential": _exponential,
}
_KINKED = ("absolute", "hinge", "pinball", "custom")


def can_be_averaged(kind: str, forecasts: Forecasts) -> bool:
    """Whether the loss is convex in the prediction."""
    if forecasts.own_loss is not None:
        return is_convex(forecasts.own_loss, forecasts.y, forecasts.values)
    return kind in CONVEX or forecasts.levels is not None


class Stacker(abc.ABC):
    @abc.abstractmethod
    def fit(self, masses: np.ndarray, best: int) -> np.ndarray:
        """The best weights on rows with these masses, where ``best`` is the best single predictor."""

    @abc.abstractmethod
    def losses(self, weights: np.ndarray) -> np.ndarray:
        """Each row's loss for the averaged prediction."""


class DensityStacker(Stacker):
    """For log loss the averaged density is the mixture of the convexity gap at eta = 1."""

    def __init__(self, losses: np.ndarray) -> None:
        self.table = losses

    def fit(self, masses: np.ndarray, best: int) -> np.ndarray:
        with prepare_call(self.table) as call:
            return np.asarray(
                GapSolver(call.source, call.weights(masses)).solve(1.0).mixture, float
            )

    def losses(self, weights: np.ndarray) -> np.ndarray:
        used = np.flatnonzero(weights)
        return -logsumexp(np.log(weights[used]) - self.table[:, used], axis=1)


class PredictionStacker(Stacker):
    """Newton's method, on the predictors in use and the few whose gradient is steepest."""

    def __init__(self, kind: str, forecasts: Forecasts) -> None:
        y, predictions, examples = forecasts.y, forecasts.values, forecasts.examples
        shares = 1 / np.bincount(examples)[examples]
        if kind == "brier":  # it is square loss on each class's indicator
            classes = predictions.shape[2]
            y = (y[:, None] == np.arange(classes)).reshape(-1)
            predictions = predictions.transpose(0, 2, 1).reshape(len(y), -1)
            examples, shares = np.repeat(examples, classes), np.repeat(shares, classes)
        self.kind, self.y, self.predictions = kind, y.astype(float), predictions
        self.examples, self.shares = examples, shares
        self.derivatives: Callable[[np.ndarray, np.ndarray, float], Derivatives]
        if forecasts.own_loss is not None:
            ends = predictions.min(axis=1), predictions.max(axis=1)
            self.derivatives = functools.partial(_own, forecasts.own_loss, *ends)
        elif forecasts.levels is not None:
            self.derivatives = functools.partial(_pinball, forecasts.levels)
        else:
            self.derivatives = CONVEX[kind]

    def _at(self, weights: np.ndarray, blur: float) -> Derivatives:
        is_sparse = _SPARSE * np.count_nonzero(weights) < len(weights)
        used = np.flatnonzero(weights) if is_sparse else slice(None)
        with np.errstate(over="ignore", invalid="ignore"):
            return self.derivatives(self.y, self.predictions[:, used] @ weights[used], blur)

    def losses(self, weights: np.ndarray) -> np.ndarray:
        return np.bincount(self.examples, self.shares * self._at(weights, 0)[0])

    def _improved(self, weights: np.ndarray, masses: np.ndarray, blur: float) -> np.ndarray | None:
        """One damped Newton step, or None if there is nothing left to gain."""
        value, slope, curvature = (
            masses * np.where(masses > 0, x, 0) for x in self._at(weights, blur)
        )
        size = np.abs(value).sum()
        gains = -slope @ self.predictions
        gains -= gains @ weights
        if not gains.max() > 1e-9 * size:  # by convexity, no more than this can be gained
            return None
        working = np.union1d(
            np.flatnonzero(weights), np.argsort(-gains, kind="stable")[:_NEWCOMERS]
        )
        centred, start = self.predictions.take(working, axis=1), weights[working]
        centred -= (centred @ start)[:, None]
        centred *= np.sqrt(curvature)[:, None]
        if not centred.any():
            return None
        goal = minimise_quadratic(centred.T @ centred / size, gains[working] / size, start)
        for step in 0.5 ** np.arange(30):
            trial = weights.copy()
            trial[working] = (1 - step) * start + step * goal
            if masses @ np.where(masses > 0, self._at(trial, blur)[0], 0) < value.sum():
                return trial
        return None

    def fit(self, masses: np.ndarray, best: int) -> np.ndarray:
        weights = (np.arange(self.predictions.shape[1]) == best).astype(float)
        scale = masses[masses > 0] @ self.losses(weights)[masses > 0] / masses.sum()
        if self.kind == "custom":  # its units need not be the predictions'
            scale = np.ptp(self.predictions, axis=1).mean()
        masses = masses[self.examples] * self.shares
        for blur in scale * np.array([1e-1, 1e-2, 1e-3, 1e-4] if self.kind in _KINKED else [0]):
            for _ in range(_MAX_STEPS if scale else 0):
                if (better := self._improved(weights, masses, blur)) is None:
                    break
                weights = better
        return weights
