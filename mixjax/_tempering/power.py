"""The highest power at which a posterior's intervals still cover, from its log-likelihoods alone.

Let W be the posterior covariance between the observations' log-likelihoods, less each draw's mean.
At power p its eigenvalues tend to those of ``inverse(H) V / p``, so that
``eta_local = 1 / (p x largest eigenvalue)``. The largest of many noisy eigenvalues is too large.
For evidence, the direction is therefore chosen on half of the observations and draws, and measured
on the other halves.
"""

import math

import numpy as np
from scipy.special import ndtri

from mixjax._errors import InputError
from mixjax._tempering.centred import Centred, Direction, leading_directions
from mixjax._tempering.influence import (
    Finding,
    TemperSettings,
    effective_draws,
    parameter_row,
    standardised,
    sum_of_squares,
)
from mixjax._tempering.posterior import Posterior
from mixjax._tempering.result import Parameter
from mixjax._tempering.screening import require_effective_draws, require_the_right_way_round

_LATENT_TRACE, _LATENT_DIRECTIONS = 0.16, 0.12  # as shares of the observations


def _require_few_parameters(
    whole: Direction, trace: float, count: int, unit: str, effective: float, power: float
) -> None:
    # Misspecification also makes the trace large, but in few directions.
    is_spread_out = trace**2 / whole.squared_norm > _LATENT_DIRECTIONS * min(count, effective)
    if power * trace > _LATENT_TRACE * count and is_spread_out:
        raise InputError(
            f"The model has about {power * trace:,.0f} effective parameters for {count:,} {unit}, as when "
            "each has a latent parameter of its own. This method needs far fewer. Give the log-density of "
            "each cluster's own effects as latent, with clusters and params, or integrate them out."
        )


def _parameters(
    posterior: Posterior, covariances: np.ndarray, trace: float, settings: TemperSettings
) -> list[Parameter]:
    """``covariances[observation, parameter]`` are with the standardised parameters."""
    rows, critical = [], -ndtri(settings.alpha / max(1, len(posterior.names)))
    for name, column, covariance in zip(
        posterior.names, posterior.params.T, covariances.T, strict=True
    ):
        variance, error = sum_of_squares(covariance, trace, effective_draws(column))
        ratio = settings.power**2 * variance
        affected = ratio * math.exp(-critical * error) > 1
        rows.append(parameter_row(name, column, ratio, affected, settings.alpha))
    return rows


def safe_power(
    centred: Centred, posterior: Posterior, unit: str, settings: TemperSettings
) -> Finding:
    """``centred`` has a column for each ``unit``: observations, or clusters."""
    total_draws, count = centred.draws, centred.observations
    rng, power = np.random.default_rng(settings.seed), settings.power
    half, early = rng.permutation(count) % 2 == 0, np.arange(total_draws) < total_draws // 2
    everything = np.ones(total_draws, bool)
    parts = [(everything, np.ones(count, bool)), (early, half), (~early, ~half)]
    whole, *halves = leading_directions(centred, parts, rng)
    vectors = [
        standardised(whole.scores, everything),
        *(
            standardised(found.scores, ~used)
            for found, (used, _) in zip(halves, parts[1:], strict=True)
        ),
        *(standardised(column, everything) for column in posterior.params.T),
    ]
    covariances, variances = centred.project(np.column_stack(vectors))
    trace = float(variances.sum())
    if not whole.value > 0:
        raise InputError(
            "The log-likelihoods do not vary between draws and observations. Give pointwise values."
        )
    require_the_right_way_round(centred, trace)
    effective = effective_draws(whole.scores)
    require_effective_draws(effective)
    _require_few_parameters(whole, trace, count, unit, effective, power)

    least = 0.0  # a lower confidence bound on the largest eigenvalue, with half of alpha per half
    for found, (used, seen), covariance in zip(halves, parts[1:], covariances.T[1:3], strict=True):
        fresh = effective_draws(found.scores[~used])
        value, error = sum_of_squares(covariance[~seen], trace, fresh, float(np.mean(~seen)))
        least = max(least, value * math.exp(ndtri(settings.alpha / 2) * error))
    eta = 1 / (power * whole.value)
    upper = max(eta, 1 / (power * least) if least else math.inf)
    error = sum_of_squares(covariances[:, 0], trace, effective)[1]
    shares = covariances[:, 0] ** 2 / np.sum(covariances[:, 0] ** 2)
    lower = eta * math.exp(ndtri(settings.alpha) * error)
    parameters = _parameters(posterior, covariances[:, 3:], trace, settings)
    return Finding(
        float(eta), float(lower), float(upper), shares, parameters, effective, power * trace
    )
