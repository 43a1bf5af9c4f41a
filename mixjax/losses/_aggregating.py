"""Vovk's aggregating algorithm, whose regret is at most ``ln(experts) / eta``."""

import numpy as np
from scipy.special import log_softmax, logsumexp, softmax

from mixjax.losses._functions import Loss, brier, log, square


def _project_on_simplex(points: np.ndarray) -> np.ndarray:
    ordered = -np.sort(-points, axis=-1)
    levels = (np.cumsum(ordered, axis=-1) - 1) / np.arange(1, points.shape[-1] + 1)
    return np.maximum(points - levels.max(axis=-1, keepdims=True), 0).clip(max=1)


# Each turns Definition 1's mix loss g[..., y] into one action whose loss is at most g for every y.
SUBSTITUTIONS = {
    log: lambda g: softmax(-g, axis=-1),
    square: lambda g: np.clip(0.5 + (g[..., 0] - g[..., 1]) / 2, 0, 1),
    brier: lambda g: _project_on_simplex(-g / 2),
}


def all_losses(loss: Loss, actions: np.ndarray) -> np.ndarray:
    """The loss of each action under every outcome, on a new last axis."""
    outcomes = 2 if loss is square else actions.shape[-1]
    return np.stack([loss(y, actions) for y in range(outcomes)], axis=-1)


def mix_loss(losses: np.ndarray, log_weights: np.ndarray, eta: float) -> np.ndarray:
    """Definition 1's ``g[..., y]`` for ``losses[..., expert, y]``."""
    return -logsumexp(log_weights[..., None] - eta * losses, axis=-2) / eta


def regret(loss: Loss, advice: np.ndarray, outcomes: np.ndarray) -> np.ndarray:
    """The regret after each round, at the loss's own constant, for ``advice[round, expert]``."""
    eta, table = loss.mixability, all_losses(loss, advice)
    totals = np.cumsum(table[np.arange(len(outcomes)), :, outcomes], axis=0)
    before = np.vstack([np.zeros(advice.shape[1]), totals[:-1]])
    actions = SUBSTITUTIONS[loss](mix_loss(table, log_softmax(-eta * before, axis=1), eta))
    return np.cumsum(loss(outcomes, actions)) - totals.min(axis=1)
