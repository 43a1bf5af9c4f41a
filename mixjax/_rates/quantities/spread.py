"""How a quantity varies over the replicates."""

import numpy as np

from mixjax._rates.rows import Quantiles


def quantiles(values: np.ndarray) -> Quantiles:
    """The smallest values with at least these shares at or below them."""
    ranks = [-(-len(values) * twentieths // 20) - 1 for twentieths in (1, 10, 19)]
    low, median, high = np.sort(values)[ranks].tolist()
    return {"q05": low, "q50": median, "q95": high}
