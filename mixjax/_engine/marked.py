"""Finding the k-th true entry of a long mask. To list them all would cost as much as a short table's read."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

_GROUP = 16


class Marked(NamedTuple):
    """A mask in groups of adjacent entries."""

    groups: Array
    so_far: Array
    """How many entries are true, up to the end of each group."""

    @classmethod
    def of(cls, mask: Array) -> "Marked":
        groups = jnp.pad(mask, (0, -len(mask) % _GROUP)).reshape(-1, _GROUP)
        return cls(groups, jnp.cumsum(groups.sum(axis=1, dtype=np.int32)))

    @property
    def total(self) -> Array:
        return self.so_far[-1]

    def indices(self, ranks: Array) -> Array:
        """Where the true entries with these ranks are, counting from 0. A rank beyond the last gets 0."""
        group = jnp.searchsorted(self.so_far, ranks, side="right")
        in_group = jnp.cumsum(self.groups[group], axis=1, dtype=np.int32)
        before_group = self.so_far[group] - in_group[:, -1]
        offset = (in_group <= (ranks - before_group)[:, None]).sum(axis=1, dtype=np.int32)
        return jnp.where(ranks < self.total, group * _GROUP + offset, 0)
