"""The weights on the simplex that minimise the loss of an averaged prediction."""

import abc
from collections.abc import Callable

import numpy as np
from scipy.special import expit, logsumexp

from mixjax._engine.call import prepare_call
from mixjax._kernels.gap import GapSolver
from mixjax._kernels.simplex import minimise_quadratic

_NEWCOMERS, _MAX_STEPS = 32, 100

Derivatives = tuple[np.ndarray, np.ndarray, np.ndarray]


def _square(y: np.ndarray, p: np.ndarray, blur: float) -> Derivatives:
    return (p - y) ** 2, 2 * (p - y), np.full(p.shape, 2.0)


def _absolute(y: np.ndarray, p: np.ndarray, blur: float) -> Derivatives:
    size = np.hypot(p - y, blur)
    return size, (p - y) / size, (blur / size) ** 2 / size


def _hinge(y: np.ndarray, p: np.ndarray, blur: float) -> Derivatives:
    size, slope, curvature = _absolute(y, p, blur)
    return (size + 1 - y * p) / 2, (slope - y) / 2, curvature / 2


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

    def __init__(self, loss: str, y: np.ndarray, predictions: np.ndarray) -> None:
        self.loss, self.rows = loss, len(y)
        if loss == "brier":  # it is square loss on each class's indicator
            y = (y[:, None] == np.arange(predictions.shape[2])).reshape(-1)
            predictions = predictions.transpose(0, 2, 1).reshape(len(y), -1)
        self.y, self.predictions = y.astype(float), predictions

    def _at(self, weights: np.ndarray, blur: float) -> Derivatives:
        used = np.flatnonzero(weights)
        with np.errstate(over="ignore", invalid="ignore"):
            return CONVEX[self.loss](self.y, self.predictions[:, used] @ weights[used], blur)

    def losses(self, weights: np.ndarray) -> np.ndarray:
        return self._at(weights, 0)[0].reshape(self.rows, -1).sum(axis=1)

    def _improved(self, weights: np.ndarray, masses: np.ndarray, blur: float) -> np.ndarray | None:
        """One damped Newton step, or None if there is nothing left to gain."""
        value, slope, curvature = (
            masses * np.where(masses > 0, x, 0) for x in self._at(weights, blur)
        )
        gains = -slope @ self.predictions
        gains -= gains @ weights
        if not gains.max() > 1e-9 * value.sum():  # by convexity, no more than this can be gained
            return None
        working = np.union1d(
            np.flatnonzero(weights), np.argsort(-gains, kind="stable")[:_NEWCOMERS]
        )
        columns, start = self.predictions[:, working], weights[working]
        centred = (columns - (columns @ start)[:, None]) * np.sqrt(curvature)[:, None]
        if not centred.any():
            return None
        goal = minimise_quadratic(
            centred.T @ centred / value.sum(), gains[working] / value.sum(), start
        )
        for step in 0.5 ** np.arange(30):
            trial = weights.copy()
            trial[working] = (1 - step) * start + step * goal
            if masses @ np.where(masses > 0, self._at(trial, blur)[0], 0) < value.sum():
                return trial
        return None

    def fit(self, masses: np.ndarray, best: int) -> np.ndarray:
        weights = (np.arange(self.predictions.shape[1]) == best).astype(float)
        scale = masses[masses > 0] @ self.losses(weights)[masses > 0] / masses.sum()
        masses = np.repeat(masses, len(self.y) // self.rows)
        has_kink = self.loss in ("absolute", "hinge")
        for blur in scale * np.array([1e-1, 1e-2, 1e-3, 1e-4] if has_kink else [0]):
            for _ in range(_MAX_STEPS if scale else 0):
                if (better := self._improved(weights, masses, blur)) is None:
                    break
                weights = better
        return weights
