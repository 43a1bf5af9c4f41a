"""The search for the smallest eta_f, in the form that suits an accelerator.

There a pass over the table is quick, and a chunk of columns is solved about as fast as one. What costs
time is each decision, for which the host must wait. So ``search.py``'s steps become few and wide:

1. Solve a chunk of the rivals that look most promising, all at once.
2. Screen the whole table at the smallest root so far, and repeat with those that failed.
"""

from __future__ import annotations

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax

from mixjax._engine.numerics import argmin, where_or
from mixjax._engine.types import Array, Bool, Float, Int
from mixjax._kernels.search import Search, SmallestRoot


class _Round(NamedTuple):
    smallest: SmallestRoot
    undecided: Bool[Array, "predictor"]
    """The rivals that have neither passed nor been solved."""


class WideSearch(Search):
    def run(self) -> SmallestRoot:
        predictors = self.source.shape[1]
        none_yet = SmallestRoot(jnp.full((), np.inf, self.source.dtype), self.best)
        is_rival = self.eligible & (jnp.arange(predictors, dtype=np.int32) != self.best)
        # Rivals that are close to f* in risk often bind.
        after_pilot = self._solve_some(_Round(none_yet, is_rival), rank=self.excess_risk)
        if predictors <= self.source.chunk_size:
            return after_pilot.smallest

        def is_unfinished(last: _Round) -> Bool[Array, ""]:
            return last.undecided.any() & (last.smallest.eta > 0)

        return lax.while_loop(is_unfinished, self._screen_then_solve, after_pilot).smallest

    def _screen_then_solve(self, last: _Round) -> _Round:
        eta = last.smallest.eta
        psi_minus_one = self._screen(self.source, eta)
        failures = _Round(last.smallest, last.undecided & (psi_minus_one > 0))
        now = self._solve_some(failures, self._rank(self.excess_risk, psi_minus_one, eta))
        undecided = self._still_undecided(self.source, now.undecided, last.smallest, now.smallest)
        return _Round(now.smallest, undecided)

    def _solve_some(self, last: _Round, rank: Float[Array, "predictor"]) -> _Round:
        """Solve a chunk of the undecided rivals, those of low ``rank`` first."""
        largest = np.finfo(rank.dtype).max  # an infinite rank still comes before a decided rival
        rank = where_or(last.undecided, where_or(rank < largest, rank, largest), np.inf)
        columns = _lowest_of_each_group(rank, self.source.chunk_size)
        etas = self._roots(self.source.columns(columns), wanted=last.undecided[columns])
        first = where_or(etas == etas.min(), columns, len(rank) - 1).min()
        smallest = self._smaller(last.smallest, SmallestRoot(etas.min(), first))
        return _Round(smallest, last.undecided.at[columns].set(False))


def _lowest_of_each_group(rank: Float[Array, "predictor"], groups: int) -> Int[Array, "column"]:
    """Nearly the ``groups`` lowest, without a sort. Neighbours are often alike, so they are dealt out."""
    padded = jnp.pad(rank, (0, -len(rank) % groups), constant_values=rank.dtype.type(np.inf))
    return argmin(padded.reshape(-1, groups)) * groups + jnp.arange(groups, dtype=np.int32)
