"""The highest power at which a posterior's intervals still cover, from its log-likelihoods alone.

Let W be the posterior covariance between the observations' log-likelihoods, less each draw's mean.
At power p its eigenvalues tend to those of ``inverse(H) V / p``, so that
``eta_local = 1 / (p x largest eigenvalue)``. The largest of many noisy eigenvalues is too large.
For evidence, the direction is therefore chosen on half of the observations and draws, and measured
on the other halves.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from mixjax._comparison.differences import cluster_codes
from mixjax._engine import checks
from mixjax._engine.sharding import describe_devices
from mixjax._engine.types import Numbers
from mixjax._errors import InputError
from mixjax._records.temper import Parameter, TemperRecord
from mixjax._tempering.centred import Centred, Direction, leading_directions
from mixjax._tempering.draws import Draws

FEWEST_OBSERVATIONS, FEWEST_DRAWS, FEWEST_EFFECTIVE_DRAWS = 30, 100, 40

_ENOUGH_EFFECTIVE_DRAWS = 400
_LATENT_TRACE, _LATENT_DIRECTIONS = 0.16, 0.12  # as shares of the observations


@dataclass(frozen=True)
class TemperSettings:
    power: float
    alpha: float
    seed: int

    @classmethod
    def checked(cls, power: float, alpha: float, seed: int) -> "TemperSettings":
        return cls(
            checks.between("power", power, 0, np.inf), checks.alpha(alpha), checks.seed(seed)
        )


def effective_size(series: np.ndarray) -> float:
    """Geyer's initial positive sequence. Chains that disagree count as one long correlation."""
    count = len(series)
    spectrum = np.abs(np.fft.rfft(series - series.mean(), 2 * count)) ** 2
    covariances = np.fft.irfft(spectrum)[: count - count % 2]
    if not covariances[0] > 0:
        return 1.0
    pairs = np.minimum.accumulate(covariances.reshape(-1, 2).sum(axis=1) / covariances[0])
    return count / max(1.0, 2 * float(pairs[pairs > 0].sum()) - 1)


def _effective_draws(scores: np.ndarray) -> float:
    """For a variance. Hamiltonian samplers can be far better for means than for that."""
    return min(effective_size(scores), effective_size((scores - scores.mean()) ** 2))


def _standardised(scores: np.ndarray, draws: np.ndarray) -> np.ndarray:
    """Weights that give the covariance, on some draws, with ``scores`` scaled to variance 1."""
    weights, used = np.zeros(len(scores)), scores[draws]
    weights[draws] = (used - used.mean()) / ((used.std(ddof=1) or np.inf) * (len(used) - 1))
    return weights


def _variance(
    covariances: np.ndarray, trace: float, effective: float, share: float = 1.0
) -> tuple[float, float]:
    """The sum of squared covariances over all observations, from a ``share`` of them.

    Also the standard error of its logarithm. Noise in the draws adds ``trace / effective`` to it.
    """
    squares = covariances**2
    if not squares.any():
        return 0.0, 0.0
    error = math.sqrt(squares.var(ddof=1) / (len(squares) * squares.mean() ** 2) + 4 / effective)
    return max(0.0, float(squares.sum()) / share - trace / effective), error


def _by_cluster(values: np.ndarray, codes: np.ndarray) -> np.ndarray:
    return np.array([np.bincount(codes, row) for row in values])


def _require_the_right_way_round(centred: Centred, trace: float) -> None:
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


def _require_a_regular_model(
    whole: Direction, trace: float, count: int, effective: float, power: float
) -> None:
    if effective < FEWEST_EFFECTIVE_DRAWS:
        raise InputError(
            f"There are only about {effective:.0f} effective draws, and this needs at least "
            f"{FEWEST_EFFECTIVE_DRAWS}, and better {_ENOUGH_EFFECTIVE_DRAWS}. Run the chains for longer, "
            "and check that they agree."
        )
    # Misspecification also makes the trace large, but in few directions.
    directions = trace**2 / whole.squared_norm
    if power * trace > _LATENT_TRACE * count and directions > _LATENT_DIRECTIONS * min(
        count, effective
    ):
        raise InputError(
            f"The model has about {power * trace:,.0f} effective parameters for {count:,} observations, as "
            "when each has a latent parameter of its own. This method needs far fewer. Integrate the "
            "latent parameters out of the log-likelihood."
        )


def _parameters(
    names: list[str],
    values: np.ndarray,
    covariances: np.ndarray,
    trace: float,
    settings: TemperSettings,
) -> list[Parameter]:
    """``covariances[observation, parameter]`` are with the standardised parameters."""
    rows, critical = [], -ndtri(settings.alpha / max(1, len(names)))
    for name, column, covariance in zip(names, values.T, covariances.T, strict=True):
        variance, error = _variance(covariance, trace, _effective_draws(column))
        ratio, spread = settings.power**2 * variance, float(column.std(ddof=1))
        affected = ratio * math.exp(-critical * error) > 1
        rows.append(
            Parameter(name, float(column.mean()), spread, spread * math.sqrt(ratio), affected)
        )
    return rows


def run_temper(
    draws: Draws,
    names: list[str],
    params: np.ndarray,
    clusters: Numbers | None,
    settings: TemperSettings,
) -> TemperRecord:
    total_draws, observations = draws.log_likelihood.shape
    if clusters is not None and np.shape(clusters) != (observations,):
        raise InputError(
            f"clusters has shape {np.shape(clusters)}. Give each of {observations:,} observations a label."
        )
    codes = np.arange(observations) if clusters is None else cluster_codes(clusters, observations)
    count, unit = int(codes.max()) + 1, "observations" if clusters is None else "clusters"
    if count < FEWEST_OBSERVATIONS:
        raise InputError(
            f"There are too few {unit}: {count}. This method is asymptotic, and needs at least "
            f"{FEWEST_OBSERVATIONS}, and better some hundreds."
        )
    if total_draws < FEWEST_DRAWS:
        raise InputError(
            f"There are too few draws: {total_draws}. This needs at least {FEWEST_DRAWS}. Sample for "
            "longer or, if the matrix is transposed, give it as [draw, observation]."
        )
    centred = Centred(draws.log_likelihood)
    if clusters is not None:
        centred = Centred(_by_cluster(draws.log_likelihood, codes))

    rng, power = np.random.default_rng(settings.seed), settings.power
    half, early = rng.permutation(count) % 2 == 0, np.arange(total_draws) < total_draws // 2
    everything = np.ones(total_draws, bool)
    parts = [(everything, np.ones(count, bool)), (early, half), (~early, ~half)]
    whole, *halves = leading_directions(centred, parts, rng)
    vectors = [
        _standardised(whole.scores, everything),
        *(
            _standardised(found.scores, ~used)
            for found, (used, _) in zip(halves, parts[1:], strict=True)
        ),
        *(_standardised(column, everything) for column in params.T),
    ]
    covariances, variances = centred.project(np.column_stack(vectors))
    trace = float(variances.sum())
    if not whole.value > 0:
        raise InputError(
            "The log-likelihoods do not vary between draws and observations. Give pointwise values."
        )
    _require_the_right_way_round(centred, trace)
    effective = _effective_draws(whole.scores)
    _require_a_regular_model(whole, trace, count, effective, power)

    least = 0.0  # a lower confidence bound on the largest eigenvalue, with half of alpha per half
    for found, (used, seen), covariance in zip(halves, parts[1:], covariances.T[1:3], strict=True):
        fresh = _effective_draws(found.scores[~used])
        value, error = _variance(covariance[~seen], trace, fresh, float(np.mean(~seen)))
        least = max(least, value * math.exp(ndtri(settings.alpha / 2) * error))
    eta = 1 / (power * whole.value)
    upper = max(eta, 1 / (power * least) if least else math.inf)
    error = _variance(covariances[:, 0], trace, effective)[1]
    shares = covariances[:, 0] ** 2 / np.sum(covariances[:, 0] ** 2)
    notes = list(draws.notes)
    if effective < _ENOUGH_EFFECTIVE_DRAWS:
        notes.append(
            f"With about {effective:.0f} effective draws, more sampling would sharpen this."
        )
    return TemperRecord(
        source=draws.source,
        power=power,
        alpha=settings.alpha,
        eta=float(eta),
        lower=float(eta * math.exp(ndtri(settings.alpha) * error)),
        upper=float(upper),
        overconfident=bool(upper < power),
        advised_power=float(eta) if upper < power else power,
        influence=(shares / np.bincount(codes))[codes].tolist(),
        parameters=_parameters(names, params, covariances[:, 3:], trace, settings),
        n_observations=observations,
        n_clusters=None if clusters is None else count,
        n_draws=total_draws,
        effective_draws=effective,
        effective_parameters=power * trace,
        notes=notes,
        config={"power": power, "alpha": settings.alpha, "seed": settings.seed},
        device=describe_devices(None),
    )
