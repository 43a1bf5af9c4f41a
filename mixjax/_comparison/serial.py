"""Rows that follow each other in time: noticing their dependence, and allowing for it."""

import numpy as np

_RIVALS, _LAGS, _LONGEST = 8, 12, 20_000
_SHUFFLES, _LEVEL = 499, 0.004
_FEWEST_ROWS = 20
_FEWEST_COSINES, _ENOUGH_COSINES = 2, 4
_TRANSFORMED_ENTRIES = 2**23


def cosine_count(series: np.ndarray) -> tuple[int, bool]:
    """How many cosines measure the variance of centred ``series[time, k]``, and whether it is too persistent.

    It is the rule of Lazarus, Lewis, Stock and Watson (2018), or fewer for a persistent series. They
    must lie where the spectrum is flat, which for the autocorrelation r ends near (1 - r) / sqrt(r).
    Their number is also the degrees of freedom, so some are used even if none lies there. And r is
    underestimated in a short series, so the error rate holds only if several do.
    """
    times = len(series)
    usual = min(times - 1, max(1, int(0.4 * times ** (2 / 3))))
    squares = np.einsum("tk,tk->k", series, series)
    lagged = np.einsum("tk,tk->k", series[1:], series[:-1])
    r = np.max(lagged[squares > 0] / squares[squares > 0], initial=0)
    flat = int(min(usual, times * (1 - r) / np.sqrt(r) / 4)) if r > 0 else usual
    return max(flat, min(usual, _FEWEST_COSINES)), flat < min(usual, _ENOUGH_COSINES)


def cosine_projections(by_time: np.ndarray, count: int) -> np.ndarray:
    """``[frequency, ...]``: a series' projections on ``sqrt(2) cos(pi j (t + 1/2) / T)``, for j from 1.

    They are nearly independent, and each has the variance of the series' sum.
    """
    from scipy.fft import dct

    width = max(1, _TRANSFORMED_ENTRIES // len(by_time))
    parts = np.split(by_time, range(width, by_time.shape[1], width), axis=1)
    return np.hstack([dct(part, axis=0)[1 : count + 1] / np.sqrt(2) for part in parts])


def _persistence(scores: np.ndarray) -> float:
    """The larger of two z-values: at lag 1 alone, and over several lags together."""
    lags = range(1, min(_LAGS, len(scores) // 10) + 1)
    z = np.array([np.vdot(scores[lag:], scores[:-lag]) for lag in lags])
    return max(z[0], z.sum() / np.sqrt(len(z)))


def _leading_columns(table: np.ndarray) -> np.ndarray:
    """The best column and its closest rivals of finite loss, in order."""
    risks = table.mean(axis=0, dtype=float)
    return np.argsort(risks, kind="stable")[: max(1, min(_RIVALS + 1, np.isfinite(risks).sum()))]


def _rank_scores(table: np.ndarray) -> np.ndarray:
    """The standardised ranks of the closest rivals' differences from the best, where those vary."""
    from scipy.stats import rankdata

    close = table[-_LONGEST:, _leading_columns(table)]
    differences = np.subtract(close[:, 1:], close[:, :1], dtype=float)
    ranks = rankdata(differences, axis=0)
    ranks = (ranks - ranks.mean(axis=0))[:, np.ptp(ranks, axis=0) > 0]
    return ranks / ranks.std(axis=0)


def lag_one_correlation(table: np.ndarray) -> float:
    """The mean rank correlation between neighbouring rows' differences."""
    scores = _rank_scores(table)
    return float(np.mean(scores[1:] * scores[:-1]))


def _cluster_means(table: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """``[cluster, column]``, for the leaders alone."""
    sums = [np.bincount(codes, table[:, column]) for column in _leading_columns(table)]
    return np.column_stack(sums) / np.bincount(codes)[:, None]


def is_autocorrelated(table: np.ndarray, codes: np.ndarray | None = None) -> bool:
    """Whether the closest rivals' differences from the best clearly persist from row to row.

    With ``codes``, it is from one cluster to the next. It is a permutation test on ranks, so it fires
    on at most 0.4% of shuffled tables of any kind.
    """
    table = table if codes is None else _cluster_means(table, codes)
    if len(table) < _FEWEST_ROWS or table.shape[1] < 2:
        return False
    scores = _rank_scores(table)
    if not scores.size:
        return False
    scores /= np.sqrt(np.linalg.norm(scores.T @ scores) / np.sqrt(len(scores)))
    observed = _persistence(scores)
    if observed < 2.5:
        return False
    rng, as_large = np.random.default_rng(0), 0
    for _ in range(_SHUFFLES):
        as_large += _persistence(scores[rng.permutation(len(scores))]) >= observed * (1 - 1e-12)
        if as_large + 1 > _LEVEL * (_SHUFFLES + 1):
            return False
    return True
