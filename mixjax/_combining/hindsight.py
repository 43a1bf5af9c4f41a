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
_MOST_EVALUATIONS = 300


def mixed(advice: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """``[row, class]``, with the weights renormalised over the experts that are present."""
    is_present = ~np.isnan(advice[..., 0])
    filled = advice if is_present.all() else np.nan_to_num(advice)
    with np.errstate(invalid="ignore"):
        return weights @ filled / (is_present @ weights)[:, None]


def _risk_and_gradient(
    scoring: Scoring, log_weights: Array, y: Array, filled: Array, present: Array, levels: Array
) -> tuple[Array, Array]:
    """``filled[row, class, expert]`` is 0 where an expert is absent."""

    def risk(scores: Array) -> Array:
        weights = jnp.exp(scores)
        return scoring(y, filled @ weights / (present @ weights)[:, None], levels).mean()

    return jax.value_and_grad(risk)(log_weights)


def _best_with_gaps(stream: Stream, rows: np.ndarray, starts: list[np.ndarray]) -> np.ndarray:
    """Renormalising makes the risk non-convex, so this is the best that local searches find."""
    advice = stream.advice[rows].transpose(0, 2, 1)
    filled, present = np.nan_to_num(advice), (~np.isnan(advice[:, 0])).astype(float)
    with precision(True):
        scoring = stream.scoring.pinned()
        data = jax.device_put((stream.y[rows], filled, present, stream.levels[rows]))

        def at(scores: np.ndarray, unit: float = 1) -> tuple[float, np.ndarray]:
            risk, gradient = jit_or_inline(_risk_and_gradient, scoring, scores, *data)
            return float(risk) / unit, np.asarray(gradient) / unit

        bounds = [(_FAINTEST, -_FAINTEST)] * present.shape[1]
        unit, effort = abs(at(np.zeros(len(bounds)))[0]) or 1, {"maxfun": _MOST_EVALUATIONS}
        found = [
            minimize(at, start, (unit,), jac=True, bounds=bounds, tol=1e-10, options=effort)
            for start in np.log(np.maximum(starts, np.exp(_FAINTEST / 2)))
        ]
    return softmax(min(found, key=lambda search: np.nan_to_num(search.fun, nan=np.inf)).x)


def _best_without_gaps(
    stream: Stream, rows: np.ndarray, advice: np.ndarray, table: np.ndarray
) -> np.ndarray:
    """For the ``advice`` on these rows, and its losses."""
    name = stream.scoring.name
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


def _best_weights(stream: Stream, rows: np.ndarray) -> np.ndarray:
    everything = slice(None) if rows.all() else rows
    advice, table = stream.advice[everything], stream.table.values[everything]
    equal, has_gaps = np.ones(table.shape[1]), np.isnan(advice).any()
    if has_gaps:  # with the average in their place, the problem is convex, and gives a good start
        advice = np.where(np.isnan(advice), mixed(advice, equal)[:, None], advice)
        table = stream.scoring.where_known(stream.y[rows], advice, stream.levels[rows])
    if not np.isfinite(table.sum(axis=0)).any():
        return _best_with_gaps(stream, rows, [equal])
    weights = _best_without_gaps(stream, rows, advice, table)
    return _best_with_gaps(stream, rows, [weights, equal]) if has_gaps else weights


@tuning.only_once()
def best_mix_losses(stream: Stream, is_scored: np.ndarray) -> np.ndarray:
    """Each row's loss under the best fixed weights for its quantile level."""
    found = np.full(len(is_scored), np.nan)
    for level in np.unique(stream.levels[is_scored]):
        rows = is_scored & (stream.levels == level)
        found[rows] = stream.losses_of(mixed(stream.advice, _best_weights(stream, rows)))[rows]
    return found
