"""Which predictors could be the best? Hsu's multiple comparisons with the best, for paired losses.

Suppose that b is truly best. With probability 1 - alpha, every paired difference from b is within
b's critical values of its mean. So b is among the predictors that pass this test of themselves, and
the intervals that hold whichever of those is b hold for the true best.
"""

import warnings
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Literal, NamedTuple

import jax
import numpy as np
from scipy.special import ndtr, ndtri, stdtrit

from mixjax._comparison.anytime import Monitor
from mixjax._comparison.dependence import Dependence, Timing, dependence_of
from mixjax._comparison.differences import Differences
from mixjax._comparison.maxima import largest_scores
from mixjax._comparison.sample import observed_best, read_sample
from mixjax._comparison.skewness import widened
from mixjax._engine import checks
from mixjax._engine.inputs import Losses
from mixjax._engine.types import Numbers
from mixjax._errors import InputError

if TYPE_CHECKING:
    import pandas as pd

MAX_PREDICTORS = 10_000

# Hsu's method spends all of alpha on the side that decides who could be best, and then has no
# lower bounds above 0. A tenth is kept back here to get them.
_LOWER_SHARE = 0.1
_POWER = 0.8
_DRAW_BUDGET = 10**10
_GROWTHS = 2 ** (np.arange(81) / 8)


@jax.tree_util.register_dataclass
@dataclass(frozen=True, repr=False)
class Comparison:
    """The result of ``compare``. Every field but ``best`` has one entry per predictor."""

    best: np.integer
    """The predictor with the smallest mean loss in the sample."""
    difference: np.ndarray
    """Mean loss minus that of ``best``."""
    stderr: np.ndarray
    """The paired standard error of ``difference``."""
    low: np.ndarray
    """With ``high``: simultaneous bounds on the true risk minus the smallest true risk."""
    high: np.ndarray
    plausible: np.ndarray
    """True for each predictor that could be the best."""
    examples_needed: np.ndarray
    """The sample size at which a true ``difference`` would show with 80% power; inf if it is 0.

    It is for a single look, so with ``anytime`` it is inf throughout, as it is for folds.
    """
    at_least: np.ndarray
    """A lower bound like ``low``, but for each predictor alone. It is above 0 for those ruled out."""
    names: tuple[str, ...] | None = field(default=None, metadata={"static": True})
    """The columns' names, if the losses had any."""

    def to_frame(self) -> "pd.DataFrame":
        """One row per predictor, indexed by its name or else its position."""
        import pandas as pd

        columns = {key: v for key, v in vars(self).items() if key not in ("best", "names")}
        return pd.DataFrame(columns, self.names).rename_axis("name" if self.names else None)

    def __repr__(self) -> str:
        if np.ndim(self.best) or np.asarray(self.best).dtype.kind != "i":  # JAX mapped over it
            return f"Comparison({vars(self)})"
        best = repr(self.names[self.best]) if self.names else self.best
        return f"Comparison(best={best})\n{self.to_frame().to_string(max_rows=20)}"


class Findings(NamedTuple):
    """A comparison, with what a report says of how it came about."""

    comparison: Comparison
    monitor: Monitor | None = None
    """The evidence, if the rows arrive."""
    kept_for_skewness: tuple[int, ...] = ()
    """The columns that a t test would rule out, but for a rival whose variance a few units carry."""
    is_too_persistent: bool = False
    """Whether the differences drift so slowly that these dates cannot show how much they vary."""


def _draws(covariance: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Normal draws ``[predictor, draw]``, in units of the largest standard error."""
    from scipy.linalg.blas import strmm

    covariance = covariance / covariance.max()
    jitter = 1e-11 * np.diag(covariance) + 1e-300
    factor = np.linalg.cholesky(covariance + np.diag(jitter))
    normal = rng.standard_normal((len(covariance), count), np.float32)
    # A product that knows the factor to be triangular takes half the time.
    return strmm(1, factor, normal.T, side=1, lower=1, trans_a=1, overwrite_b=1).T


def _intervals(
    pairs: Differences, alpha: float, rng: np.random.Generator
) -> tuple[np.ndarray, ...]:
    """For the distinct columns: plausible, low, high, at_least and each one's critical value."""
    mean = pairs.mean[pairs.columns]
    size, df = len(mean), pairs.degrees
    level = alpha * (1 - _LOWER_SHARE)
    bonferroni, lower = (-stdtrit(df, a / max(size - 1, 1)) for a in (level, alpha - level))

    def least_distance(b: int, critical: float) -> float:
        """The test that rules b out is itself a lower bound on b's distance from the best."""
        return np.max(mean[b] - mean - pairs.margin(b, critical))

    at_least = np.array([least_distance(b, bonferroni) for b in range(size)])
    candidates = np.flatnonzero(at_least <= 0).tolist()
    # Simulation uses the correlations to improve on Bonferroni, where it is affordable and accurate.
    count = int(
        min(max(8000, 200 / level), 10**5, _DRAW_BUDGET // (len(candidates) * size), 2**25 // size)
    )
    scale = np.sqrt(pairs.covariance.max())
    simulate = size > 2 and count * level >= 80 and scale > 0
    critical = np.full(size, bonferroni)
    if simulate:
        inverses = np.full((len(candidates), size), np.nan, np.float32)
        for row, b in zip(inverses, candidates, strict=True):
            stderr = pairs.stderr(b, less_overlap=False)  # as the draws are
            np.divide(scale, stderr, out=row, where=stderr > 0, casting="same_kind")
        largest = largest_scores(
            _draws(pairs.covariance, count, rng), np.array(candidates), inverses
        )
        tails = np.minimum(level, ndtr(-np.quantile(largest, 1 - level, axis=1).astype(float)))
        critical[candidates] = np.where(
            tails > 0, np.minimum(bonferroni, -stdtrit(df, tails)), bonferroni
        )
    low, high = np.full(size, np.inf), np.zeros(size)
    for b in candidates:
        margin = pairs.margin(b, critical[b])
        at_least[b] = np.max(mean[b] - mean - margin)
        if at_least[b] <= 0:
            low = np.minimum(low, mean - mean[b] - pairs.margin(b, lower, reverse=True))
            high = np.maximum(high, mean - mean[b] + margin)
    return at_least <= 0, np.maximum(low, 0), high, np.maximum(at_least, 0), critical


def _kept_for_skewness(
    pairs: Differences, plausible: np.ndarray, critical: np.ndarray
) -> tuple[int, ...]:
    mean, kept = pairs.mean[pairs.columns], []
    for b in np.flatnonzero(plausible).tolist():
        is_of_few = pairs.allowances.of(b) > 1
        if is_of_few.any() and np.any(is_of_few & (mean[b] - mean > critical[b] * pairs.stderr(b))):
            kept.append(pairs.columns[b])
    return tuple(np.flatnonzero(np.isin(pairs.copy_of, kept)).tolist())


def compare(
    losses: Losses,
    *,
    counts: Numbers | None = None,
    clusters: Numbers | None = None,
    alpha: float = 0.05,
    seed: int = 0,
    serial: bool | Literal["auto"] = "auto",
    anytime: bool = False,
    loss_range: tuple[float, float] | None = None,
    horizon: int = 1,
) -> Comparison:
    """Which predictors could have the smallest risk, when the rows are a random sample?

    ``plausible`` holds a truly best predictor, and ``[low, high]`` holds every predictor's distance
    from the true best, together with probability about ``1 - alpha``. Both rest on a normal
    approximation of mean differences, widened where they are skewed. Columns that agree on every row
    count as one predictor. With a single row or cluster, every predictor of finite loss is plausible
    and ``high`` is infinite.

    Args:
        losses: a matrix ``[example, predictor]`` or a read table, with at most 10,000 predictors.
        counts: how often each row was observed. One each by default.
        clusters: a label per row. Rows with one label may depend on each other.
        alpha: the error rate, at most 0.5.
        seed: for the simulated critical values.
        serial: whether the rows are consecutive in time. For several series, give their shared
            dates as ``clusters``, in order. ``"auto"`` allows for time if a read table has times or,
            with a warning, if the rows or clusters are clearly autocorrelated. A read table's times
            and the clusters are both allowed for.
        anytime: whether the rows are in order of arrival, and the result must stay valid however
            often it is computed. Each cluster or date is averaged first, so they all count equally.
            "Best" then means least expected loss given the past, on average so far.
        loss_range: ``(low, high)`` as known beforehand. ``anytime`` needs it, unless a read table was
            scored by a bounded loss. With ``horizon=1`` the error rate is then exact.
        horizon: with ``anytime``, how many dates ahead the forecasts were made.

    Example:
        >>> import mixjax
        >>> errors = [[0, 1, 1], [1, 0, 1], [0, 0, 1]]
        >>> mixjax.compare(errors, counts=[12, 10, 78]).plausible.tolist()
        [True, True, False]
    """
    alpha, timing = checks.alpha(alpha), Timing.checked(serial, anytime, horizon)
    if loss_range is not None and not timing.anytime:
        raise InputError("loss_range serves only anytime=True here. Set that, or remove it.")
    table, seen, contents = read_sample(losses, counts, MAX_PREDICTORS)
    contents = contents._replace(losses=table, counts=seen if np.any(seen != 1) else None)
    limits = None if loss_range is None else checks.loss_range(loss_range, table)
    dependence = dependence_of(losses, contents, timing, clusters, limits)
    masses = seen if dependence.row_weights is None else dependence.row_weights
    best = observed_best(table, masses)
    result, monitor, _, is_too_persistent = compare_checked(
        table, masses, best, dependence, alpha, seed
    )
    if is_too_persistent:
        warnings.warn(
            "The differences between these predictors drift too slowly for this many dates, so the "
            "intervals have no error rate. Give a longer series.",
            RuntimeWarning,
            stacklevel=2,
        )
    if dependence.doubt:
        warnings.warn(f"None is ruled out. {dependence.doubt}", RuntimeWarning, stacklevel=2)
    if dependence.remark:
        warnings.warn(dependence.remark, RuntimeWarning, stacklevel=2)
    if monitor and monitor.is_autocorrelated:
        warnings.warn(
            "The differences between these predictors are clearly autocorrelated, so none is ruled "
            f"out. Give a longer horizon, such as {4 * monitor.arrival.horizon}.",
            RuntimeWarning,
            stacklevel=2,
        )
    return replace(result, names=contents.names)


def compare_checked(
    table: np.ndarray,
    counts: np.ndarray,
    best: int,
    dependence: Dependence,
    alpha: float,
    seed: int,
) -> Findings:
    """``compare`` on input that has been checked. ``best`` has the smallest mean loss."""
    pairs = Differences(table, counts, dependence, best)
    unknown = stderr = np.full(len(pairs.columns), np.inf)
    if pairs.units > 1 and not dependence.doubt:
        stderr = pairs.stderr(pairs.position(best))
    if dependence.arrival and dependence.codes is not None:
        monitor = Monitor(table, pairs.columns, dependence.codes, dependence.arrival, alpha)
        return Findings(
            _for_all_columns(pairs, best, monitor.intervals(), stderr, unknown), monitor
        )
    if pairs.units < 2 or dependence.doubt:
        zeros = np.zeros(len(pairs.columns))
        return Findings(
            _for_all_columns(pairs, best, (zeros == 0, zeros, unknown, zeros), stderr, unknown)
        )
    *intervals, critical = _intervals(pairs, alpha, checks.generator(seed))
    needed = _examples_needed(pairs, stderr, critical, intervals[0], alpha)
    needed = unknown if dependence.test_share else needed  # more folds are no more data
    return Findings(
        _for_all_columns(pairs, best, tuple(intervals), stderr, needed),
        kept_for_skewness=_kept_for_skewness(pairs, intervals[0], critical),
        is_too_persistent=pairs.is_too_persistent,
    )


def _examples_needed(
    pairs: Differences,
    stderr: np.ndarray,
    critical: np.ndarray,
    plausible: np.ndarray,
    alpha: float,
) -> np.ndarray:
    size, mean = len(pairs.columns), pairs.mean[pairs.columns]
    ratio = np.divide(stderr, mean, out=np.full(size, np.inf), where=mean > 1e-9 * stderr)
    # The critical value of a large sample, as the present degrees of freedom will not last.
    settled = np.minimum(critical, -ndtri(alpha * (1 - _LOWER_SHARE) / max(size - 1, 1)))
    needed = np.ceil(pairs.total * ((settled + ndtri(_POWER)) * ratio) ** 2)
    # For a predictor that is still plausible, the present examples were too few. The allowance for
    # skewness shrinks as they grow, so larger and larger samples are tried.
    growths = np.outer(_GROWTHS, np.maximum(needed, pairs.total + 1) / pairs.total)
    reached = np.sqrt(growths) / np.where(ratio < np.inf, ratio, 1) - ndtri(_POWER)
    is_enough = reached >= widened(settled, np.inf, pairs.allowances.against_best(growths))
    is_enough &= growths * np.where(ratio < np.inf, mean, 1) >= pairs.least_margin
    enough = np.round(pairs.total * growths[is_enough.argmax(axis=0), np.arange(size)])
    return np.where(plausible, enough, needed)


def _for_all_columns(
    pairs: Differences,
    best: int,
    intervals: tuple[np.ndarray, ...],
    stderr: np.ndarray,
    needed: np.ndarray,
) -> Comparison:
    """From results on the distinct columns. One with an infinite loss is out for certain."""

    def spread(values: np.ndarray, infinite: float) -> np.ndarray:
        full = np.full(len(pairs.copy_of), infinite)
        full[pairs.columns] = values
        return full[pairs.copy_of]

    plausible, low, high, at_least = intervals
    return Comparison(
        best=np.int32(pairs.copy_of[best]),
        difference=pairs.mean[pairs.copy_of],
        stderr=spread(stderr, np.inf),
        low=spread(low, np.inf),
        high=spread(high, np.inf),
        plausible=spread(plausible, False),
        examples_needed=spread(needed, pairs.total),
        at_least=spread(at_least, np.inf),
    )
