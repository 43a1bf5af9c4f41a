"""How often each outcome is drawn.

NumPy's sampler is exact at any n, several times faster than JAX's, and the same on every device.
Runs of replicates have their own generators, so that all the host's cores can draw at once.
"""

import itertools
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np

_RUN_COUNTS = 2**16
_SPARSE = 8
"""Up to this many draws per equally likely outcome, drawing them one by one is faster."""


def multinomial_batches(
    n: int, weights: np.ndarray, size: int, seed: np.random.SeedSequence, dtype: np.dtype
) -> Iterator[np.ndarray]:
    """Endless ``[size, outcome]`` counts. A replicate does not depend on ``size`` or on the cores."""
    outcomes = len(weights)
    run = max(1, _RUN_COUNTS // outcomes)
    # The sampler gives the last outcome whatever is left, so that must be one with weight.
    order = np.argsort(weights, kind="stable")
    ascending = weights[order]
    one_by_one = n <= _SPARSE * outcomes and ascending[0] == ascending[-1] and run < 64

    def draw_into(rng: np.random.Generator, out: np.ndarray) -> None:
        if not one_by_one:
            out[:, order] = rng.multinomial(n, ascending, len(out))
            return
        for row in out:
            row[:] = np.bincount(rng.integers(outcomes, size=n), minlength=outcomes)

    generators: list[np.random.Generator] = []
    with ThreadPoolExecutor() as pool:
        for start in itertools.count(0, size):
            counts = np.empty((size, outcomes), dtype)
            parts = np.split(counts, range(run - start % run, size, run))
            unfinished = generators[-1:] if start % run else []
            fresh = seed.spawn(len(parts) - len(unfinished))
            generators = [*unfinished, *map(np.random.default_rng, fresh)]
            list((pool.map if len(parts) > 2 else map)(draw_into, generators, parts))
            yield counts
