"""Are a hierarchical model's global parameters as sure as their posterior says, over new groups?

A group's term in the posterior is its rows' log-likelihood plus the log-density of its own effects.
A parameter's covariance with that term is the group's influence on it, and the squared influences
add up to the variance of its posterior mean between data sets. The latent effects make each
covariance noisy, so it is taken on two halves of the draws, and the two are multiplied.
"""

import math

import numpy as np
from scipy.special import chdtri

from mixjax._errors import InputError
from mixjax._tempering.influence import (
    Finding,
    TemperSettings,
    effective_draws,
    parameter_row,
    standardised,
)
from mixjax._tempering.posterior import Posterior
from mixjax._tempering.screening import require_effective_draws


def across_groups(terms: np.ndarray, posterior: Posterior, settings: TemperSettings) -> Finding:
    """``terms`` is ``[draw, group]``."""
    draws, groups = terms.shape
    varies = np.ptp(posterior.params, axis=0) > 0
    if not varies.any():
        raise InputError("No global parameter varies between draws. Give their draws as params.")
    effective = np.array([effective_draws(column) for column in posterior.params.T])
    require_effective_draws(effective[varies].min())
    terms = terms - terms.mean(axis=0)
    terms -= terms.mean(axis=1, keepdims=True)
    early = np.arange(draws) < draws // 2
    first, second = (
        np.array([standardised(column, half) for column in posterior.params.T]) @ terms
        for half in (early, ~early)
    )
    products = first * second * (groups**2 / (groups - 1))  # each estimates its parameter's ratio
    ratios = np.maximum(products.mean(axis=1), 0)
    errors = np.sqrt(products.var(axis=1, ddof=1) / groups + 4 * ratios**2 / effective)
    # Satterthwaite's bounds: a ratio is a variance, so it is taken as a chi-square with that error.
    freedom, tail = (
        2 * (np.maximum(ratios, errors) / (errors + 1e-300)) ** 2,
        settings.alpha / varies.sum(),
    )
    freedom = np.maximum(freedom, 2)
    least = ratios * freedom / chdtri(freedom, tail)
    most = np.maximum(ratios, errors) * freedom / chdtri(freedom, 1 - tail)
    parameters = [
        parameter_row(
            name, posterior.params[:, k], float(ratios[k]), bool(least[k] > 1), settings.alpha
        )
        for k, name in enumerate(posterior.names)
    ]
    squares = (first + second)[np.argmax(ratios)] ** 2
    eta, lower, upper = (
        settings.power / float(x.max()) if x.any() else math.inf for x in (ratios, most, least)
    )
    trace = float(terms.var(axis=0, ddof=1).sum())
    return Finding(
        eta,
        lower,
        upper,
        squares / squares.sum(),
        parameters,
        float(effective[varies].min()),
        trace,
    )
