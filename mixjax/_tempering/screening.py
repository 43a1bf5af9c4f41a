"""What must hold of the draws before anything is concluded from them."""

import numpy as np

from mixjax._errors import InputError
from mixjax._tempering.centred import Centred
from mixjax._tempering.draws import FEWEST_DRAWS, Draws
from mixjax._tempering.posterior import Posterior

FEWEST_UNITS, FEWEST_EFFECTIVE_DRAWS, ENOUGH_EFFECTIVE_DRAWS = 30, 40, 400

_LARGEST = 1e15
# The total log-likelihood of a settled chain varies like half a chi-square. It is this many standard
# deviations, and this many nats, from its median in under one draw of ten million.
_FAR_DEVIATIONS, _FAR_NATS = 8, 16
_LONG_STRAY = 5


def require_enough(count: int, unit: str, draws: int) -> None:
    if count < FEWEST_UNITS:
        raise InputError(
            f"There are too few {unit}: {count}. This method is asymptotic, and needs at least "
            f"{FEWEST_UNITS}, and better some hundreds."
        )
    if draws < FEWEST_DRAWS:
        raise InputError(
            f"There are too few draws: {draws}. This needs at least {FEWEST_DRAWS}. Sample for "
            "longer or, if the matrix is transposed, give it as [draw, observation]."
        )


def require_effective_draws(effective: float) -> None:
    if effective < FEWEST_EFFECTIVE_DRAWS:
        raise InputError(
            f"There are only about {effective:.0f} effective draws, and this needs at least "
            f"{FEWEST_EFFECTIVE_DRAWS}, and better {ENOUGH_EFFECTIVE_DRAWS}. Run the chains for longer, "
            "and check that they agree."
        )


def require_usable_values(centred: Centred, posterior: Posterior, draws: Draws) -> None:
    """The means show whether any entry is amiss, so a good matrix costs no further pass."""
    values = posterior.log_likelihood
    if not (is_usable := np.abs(centred.by_observation) < _LARGEST).all():
        column = int(np.argmin(is_usable))
        row = int(np.argmin(np.abs(values[:, column]) < _LARGEST))
        place = draws.places[posterior.is_observed][column].tolist()
        chain = np.searchsorted(np.unique(posterior.chains), posterior.chains[row])
        step = row - np.searchsorted(posterior.chains, posterior.chains[row])
        raise InputError(
            f"The log-likelihood of observation {place if len(place) > 1 else place[0]} in draw {step}"
            f"{f' of chain {chain}' if np.ptp(posterior.chains) else ''} is {values[row, column]}, "
            f"counting from 0. A posterior draw gives every observation a finite one, of size under "
            f"{_LARGEST:g}. Look for missing data, overflow or underflow in the model."
        )


def require_logarithms(centred: Centred, values: np.ndarray) -> None:
    if centred.by_observation.min() >= 0 and values.min() >= 0 and values.any():
        raise InputError(
            "No value is negative, so these look like likelihoods, or losses, and not log-likelihoods. "
            "Take the logarithm, or change the sign. If they are log-densities, as they can be of "
            "narrowly spread data, set trust=true."
        )


def require_settled(totals: np.ndarray, chains: np.ndarray, power: float) -> None:
    """Refuse a chain whose total log-likelihood starts, or stays for a while, far from where it ends."""
    by_chain = np.split(totals, np.flatnonzero(np.diff(chains)) + 1)
    low, middle, high = np.quantile(
        np.concatenate([x[len(x) // 2 :] for x in by_chain]), [0.16, 0.5, 0.84]
    )
    far, unsettled = max(_FAR_DEVIATIONS * (high - low) / 2, _FAR_NATS / power), 0
    for chain in by_chain:
        is_far = np.abs(chain - middle) > far
        strays = np.flatnonzero(np.convolve(is_far, np.ones(_LONG_STRAY), "valid") == _LONG_STRAY)
        if is_far[0] or len(strays):
            last = strays[-1] if len(strays) else 0
            is_back = np.append(
                np.sign(chain[last:] - middle) != np.sign(chain[last] - middle), True
            )
            unsettled = max(unsettled, last + int(np.argmax(is_back)))
    if unsettled:
        step = 10 ** int(np.log10(unsettled))
        raise InputError(
            f"The draws have not settled: for the first {unsettled:,} of a chain, the total log-likelihood "
            "is far from its later values, as when warm-up was saved. Leave out all of the warm-up, and "
            f"at least the first {-(-unsettled // step) * step} draws of each chain: set "
            f"warmup={-(-unsettled // step) * step}. If several chains were joined, give them apart."
        )


def require_the_right_way_round(centred: Centred, trace: float) -> None:
    """Near a posterior's mode the observations' changes cancel, so the total varies little."""
    draws, observations = centred.draws, centred.observations
    ratio = np.var(observations * centred.by_draw) / trace
    turned = np.var(draws * centred.by_observation) / (trace * draws / observations)
    if ratio > max(20, 5 * turned):
        raise InputError(
            f"The matrix looks transposed: read as {draws:,} draws of {observations:,} observations, "
            f"the total log-likelihood varies {ratio:,.0f} times more than a posterior's should. Give "
            "[draw, observation]. If it is so already, these are not draws from this posterior."
        )
