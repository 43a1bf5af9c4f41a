"""From covariances with the log-likelihoods to each parameter's corrected standard deviation."""

import math
from dataclasses import dataclass

import numpy as np

from mixjax._engine import checks
from mixjax._tempering.result import Parameter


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


def effective_draws(scores: np.ndarray) -> float:
    """For a variance. Hamiltonian samplers can be far better for means than for that."""
    return min(effective_size(scores), effective_size((scores - scores.mean()) ** 2))


def standardised(scores: np.ndarray, draws: np.ndarray) -> np.ndarray:
    """Weights that give the covariance, on some draws, with ``scores`` scaled to variance 1."""
    weights, used = np.zeros(len(scores)), scores[draws]
    weights[draws] = (used - used.mean()) / ((used.std(ddof=1) or np.inf) * (len(used) - 1))
    return weights


def sum_of_squares(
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


def parameter_row(
    name: str, draws: np.ndarray, ratio: float, affected: bool, alpha: float
) -> Parameter:
    """``ratio`` is of the corrected variance to the posterior's."""
    mean, spread, stretch = float(draws.mean()), float(draws.std(ddof=1)), math.sqrt(max(ratio, 1))
    low, high = mean + stretch * (np.quantile(draws, [alpha / 2, 1 - alpha / 2]) - mean)
    corrected = spread * math.sqrt(ratio)
    return Parameter(
        name, mean, spread, corrected, affected, spread * stretch, float(low), float(high)
    )


@dataclass(frozen=True)
class Finding:
    """What either method finds out. The first three are as in ``Tempering``."""

    eta: float
    lower: float
    upper: float
    shares: np.ndarray
    """Of the variance in the worst direction, by cluster or observation."""
    parameters: list[Parameter]
    effective_draws: float
    effective_parameters: float
