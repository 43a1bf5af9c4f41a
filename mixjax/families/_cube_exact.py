"""Exact mean excess risks on the hypercube, as a check on the simulation.

Under a prior that is independent across points, each point is decided alone, by the lead D of its
right label over its wrong one among the n draws.
"""

import functools
import math
from collections import Counter

import numpy as np
from scipy import special

from mixjax._problems.base import ClosedForm


@functools.lru_cache(maxsize=16)
def _turns(size: int) -> np.ndarray:
    return special.expm1(2j * np.pi * np.fft.rfftfreq(size))


@functools.lru_cache(maxsize=256)
def _chance_wrong(
    form: ClosedForm, rate: float, log_odds: float, p: float, h: float, n: int
) -> float:
    """The mean probability that an estimator gives to the wrong label of one point."""
    takes_mode = form.takes_mode
    guess = special.expit(-log_odds)
    if rate == 0 or p == 0 or math.isinf(log_odds):
        return guess
    erm = rate == math.inf or (takes_mode and log_odds == 0)
    # D's law comes from its characteristic function, tilted by exp(-tilt D) so that the values
    # which matter are typical ones. Tiny risks then keep their relative accuracy.
    tilt = min(math.inf if erm else rate, math.atanh(h) if h < 1 else 30)
    up, down = p * (1 + h) / 2, p * (1 - h) / 2
    log_norm = math.log1p(up * math.expm1(-tilt) + down * math.expm1(tilt))
    up, down = up * math.exp(-tilt - log_norm), down * math.exp(tilt - log_norm)
    drift = round(n * (up - down))
    width = 20 * math.sqrt(n * (up + down)) + 80 + (2 * drift if form.is_mean_over_time else 0)
    size = 2 ** math.ceil(math.log2(width))
    lead = drift + np.arange(-size // 2, size // 2)
    turn = _turns(size)
    step = special.log1p(up * turn + down * turn.conj())
    if form.is_mean_over_time:  # the laws after 0, ..., n - 1 draws form a geometric series
        spectrum = special.expm1(n * (step.real + log_norm) + 1j * n * step.imag)
        spectrum, factor = spectrum / special.expm1(step + log_norm), 1 / n
    else:
        spectrum, factor = np.exp(n * step.real + 1j * n * step.imag), math.exp(n * log_norm)
    law = np.fft.hfft(spectrum, size)[lead % size] / size
    possible = (lead >= 0) | (h < 1)
    law, lead = law[possible], lead[possible]
    score = lead if erm else rate * lead + log_odds
    if not (takes_mode or erm):
        log_wrong = special.log_expit(-score)
    else:
        tied = np.abs(score) < 1e-12
        log_wrong = np.where(tied, math.log(guess), np.where(score < 0, 0, -np.inf))
    return max(0.0, factor * float(np.sum(law * np.exp(log_wrong + tilt * lead))))


def independent_guesses(prior: np.ndarray, wrong: np.ndarray) -> np.ndarray | None:
    """The prior chance of each point's wrong label, or None if the points are not independent.

    ``wrong[point, classifier]`` says which labels each classifier gets wrong.
    """
    if np.all(prior == prior[0]):
        return np.full(len(wrong), 0.5)
    guesses = np.array([prior[row].sum() for row in wrong])
    product = np.where(wrong, guesses[:, None], 1 - guesses[:, None]).prod(axis=0)
    return guesses if prior.all() and np.allclose(product, prior, rtol=1e-10, atol=0) else None


def exact_excess(
    form: ClosedForm, rate: float, guesses: np.ndarray, p: float, h: float, n: int
) -> float:
    """The risk on points of mass ``p`` and margin ``h``, whose wrong labels have those priors."""
    points = Counter(np.round(-special.logit(guesses), 13).tolist())
    return (
        p
        * h
        * sum(count * _chance_wrong(form, rate, odds, p, h, n) for odds, count in points.items())
    )
