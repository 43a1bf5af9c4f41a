"""A finite-sample lower confidence bound on eta*, by betting against ``psi_f(eta) >= 1``.

With g the empirical risk minimiser and B the width of the loss's range, the payoff of an example is
``X = (1 - exp(-eta (loss_f - loss_g))) / (exp(eta B) - 1) >= -1``. Its mean is at most 0 whenever
``psi_f(eta) >= 1``, so the wealth ``prod (1 + b X)``, averaged over stakes b, reaches ``N / alpha``
with probability at most ``alpha / N``. A union bound over the N possible g gives ``alpha``.
"""

import jax
import numpy as np
from jax import Array
from scipy.special import logsumexp

from mixjax._comparison.dependence import require_no_dates
from mixjax._comparison.sample import observed_best, read_sample
from mixjax._engine import checks
from mixjax._engine.call import prepare_call
from mixjax._engine.compiling import kernel
from mixjax._engine.exponential import LOG2_E, rough_exp2m1
from mixjax._engine.inputs import Losses
from mixjax._engine.sources import Source
from mixjax._engine.types import Numbers
from mixjax._errors import InputError
from mixjax._tables.table import LossTable

_GRID = 2.0 ** (np.arange(-40, 17) / 4)
_STAKES = 0.5 ** np.arange(1, 11)


@kernel
def moments_kernel(
    source: Source, counts: Array, best_losses: Array, eta: Array
) -> tuple[Array, ...]:
    """Each column's sums of ``expm1(-eta Z)``, its square and its size."""

    def terms(block: Array, best_losses: Array) -> tuple[Array, ...]:
        term = rough_exp2m1((block - best_losses) * (eta * -LOG2_E))
        return term, term * term, abs(term)

    return source.column_sums(terms, counts, best_losses)


def _log_wealth(z: np.ndarray, counts: np.ndarray, eta: float, width: float) -> float:
    payoff = -np.expm1(-eta * z) / np.expm1(eta * width)
    return logsumexp(np.log1p(_STAKES[:, None] * payoff) @ counts) - np.log(len(_STAKES))


def eta_lower_bound(
    losses: Losses,
    *,
    loss_range: tuple[float, float] | None = None,
    counts: Numbers | None = None,
    alpha: float = 0.05,
) -> float:
    """A number that is at most the population's eta*, with probability at least ``1 - alpha``.

    The rows must be independent draws from one distribution, and the predictors fixed before they
    were seen. The bound is conservative. 0 means "not certified", never "not mixable". A column
    that equals the best on every row also gives 0: remove it only if it is a copy by construction.

    Args:
        losses: a matrix ``[example, predictor]`` or a read table.
        loss_range: ``(low, high)``, known beforehand and never read off the table. Only a
            ``Problem`` that states one may leave it out.
        counts: how often each row was observed. One each by default.
        alpha: the error rate, at most 0.5.

    Example:
        >>> import mixjax
        >>> coin = [[0, 1], [1, 0]]  # the plug-in value is ln 3 = 1.0986
        >>> round(mixjax.eta_lower_bound(coin, counts=[1500, 500], loss_range=(0, 1)), 4)
        0.8409
    """
    alpha = checks.alpha(alpha)
    table, counts, contents = read_sample(losses, counts)
    is_from_folds = isinstance(losses, LossTable) and (losses._test_share or losses._doubt)
    if contents.clusters is not None or contents.times is not None or is_from_folds:
        raise InputError(
            "This bound needs independent rows, but the table has clusters, times or folds. Keep one row "
            "per cluster, or use compare, which allows for them."
        )
    require_no_dates(losses)
    low, high = checks.loss_range(contents.loss_range if loss_range is None else loss_range, table)
    width, best = high - low, observed_best(table, counts)
    target, certified = np.log(table.shape[1] / alpha), 0.0
    with prepare_call(table) as call:
        seen, best_losses = call.masses("counts", counts, normalise=False), table[:, best]
        source, dtype = jax.device_put(call.source), call.source.dtype  # one copy for every eta
        for eta in _GRID / width:
            sums = moments_kernel(source, seen, best_losses.astype(dtype), np.asarray(eta, dtype))
            first, second, size = np.asarray(sums, float)
            # ln(1 + x) >= x - 0.8 x^2 for x >= -1/2, so one read clears all but the closest rivals.
            stakes = _STAKES[:, None] / np.expm1(eta * width)
            least = stakes * (-first - 1e-4 * size) - 0.8 * stakes**2 * second
            least = logsumexp(least, axis=0) - np.log(len(_STAKES))
            least[best] = np.inf
            for rival in np.argsort(least)[: np.count_nonzero(least < target)]:
                z = np.subtract(table[:, rival], best_losses, dtype=float)
                if _log_wealth(z, counts, eta, width) < target:
                    return certified
            certified = float(eta)
    return certified
