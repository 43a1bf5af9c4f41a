"""What a combination is compared with: the plain average, each expert, and the best fixed mix."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy.optimize import minimize
from scipy.special import softmax

from mixjax._combining.stream import Stream
from mixjax._comparison.stacking import DensityStacker, PredictionStacker
from mixjax._engine import tuning
from mixjax._engine.compiling import jit_or_inline
from mixjax._engine.precision import precision
from mixjax._tables.table import Forecasts
from mixjax.losses._scoring import Scoring

_FAINTEST = -30
"""The least log-weight, so that a mix is defined wherever any of its experts is present."""


def mixed(advice: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """``[row, class]``, with the weights renormalised over the experts that are present."""
    is_present = ~np.isnan(advice[..., 0])
    filled = advice if is_present.all() else np.nan_to_num(advice)
    with np.errstate(invalid="ignore"):
        return weights @ filled / (is_present @ weights)[:, None]


def _risk_and_gradient(
    scoring: Scoring, log_weights: Array, y: Array, advice: Array, levels: Array
) -> tuple[Array, Array]:
    def risk(scores: Array) -> Array:
        weights = jax.nn.softmax(jnp.where(jnp.isnan(advice[..., 0]), -jnp.inf, scores[None]))
        return scoring(
            y, jnp.sum(weights[..., None] * jnp.nan_to_num(advice), axis=1), levels
        ).mean()

    return jax.value_and_grad(risk)(log_weights)


def _best_with_gaps(stream: Stream, rows: np.ndarray) -> np.ndarray:
    """Renormalising makes the risk non-convex, so this is the best that a local search finds."""
    experts = stream.advice.shape[1]
    with precision(True):
        data = jax.device_put((stream.y[rows], stream.advice[rows], stream.levels[rows]))

        def at(scores: np.ndarray, unit: float = 1) -> tuple[float, np.ndarray]:
            risk, gradient = jit_or_inline(_risk_and_gradient, stream.scoring, scores, *data)
            return float(risk) / unit, np.asarray(gradient) / unit

        start, bounds = np.zeros(experts), [(_FAINTEST, -_FAINTEST)] * experts
        unit = abs(at(start)[0]) or 1
        return softmax(minimize(at, start, (unit,), jac=True, bounds=bounds, tol=1e-10).x)


def _best_weights(stream: Stream, rows: np.ndarray) -> np.ndarray:
    name, everything = stream.scoring.name, slice(None) if rows.all() else rows
    advice, table = stream.advice[everything], stream.table.values[everything]
    if np.isnan(advice).any() or not np.isfinite(table.sum(axis=0)).any():
        return _best_with_gaps(stream, rows)
    values, levels = advice if name == "brier" else advice[..., 0], stream.levels[rows]
    forecasts = Forecasts(
        stream.y[rows],
        values,
        np.arange(len(table)),
        levels if name == "pinball" else None,
        stream.scoring.own,
    )
    stacker = DensityStacker(table) if name == "log" else PredictionStacker(name, forecasts)
    return stacker.fit(np.ones(len(table)), int(table.sum(axis=0).argmin()))


@tuning.only_once()
def best_mix_losses(stream: Stream, is_scored: np.ndarray) -> np.ndarray:
    """Each row's loss under the best fixed weights for its quantile level."""
    found = np.full(len(is_scored), np.nan)
    for level in np.unique(stream.levels[is_scored]):
        rows = is_scored & (stream.levels == level)
        found[rows] = stream.losses_of(mixed(stream.advice, _best_weights(stream, rows)))[rows]
    return found
