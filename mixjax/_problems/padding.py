"""Products of similar sizes in one shape, so that a built-in estimator is compiled once for all."""

import functools
from typing import NamedTuple

import numpy as np

from mixjax._core.product import Layout, Product

_MOST_CELLS = 256
"""Beyond this, running the padding would cost more than compiling."""


def _rounded_up(count: int) -> int:
    return max(16, 1 << (count - 1).bit_length())


class Padded(NamedTuple):
    """A product with further cells and outcomes, whose losses are 0 and which are never drawn."""

    product: Product
    rows: np.ndarray
    """Where each of its outcomes is among the drawn counts."""
    drawn: int
    """How many counts are drawn. Those past the real outcomes are 0."""

    def per_cell(self, values: np.ndarray, filler: float) -> np.ndarray:
        extra = self.product._choices[0] - len(values)
        return np.concatenate([values, np.full((extra, values.shape[1]), filler, values.dtype)])


@functools.lru_cache(maxsize=32)
def _even_layout(cells: int, height: int) -> Layout:
    return Layout(np.arange(cells, dtype=np.int32).repeat(height))


def padded(product: Product) -> Padded | None:
    """None for a large product, or one whose cells are very uneven."""
    groups, outcomes = product._layout.groups, len(product.cells)
    cells, height = groups[0].rows.shape
    if len(groups) > 1 or cells > _MOST_CELLS:
        return None
    count = _rounded_up(cells)
    rows = np.full((count, height), outcomes, np.int32)
    rows[:cells] = groups[0].rows
    table = np.concatenate([product.losses, np.zeros_like(product.losses[:1])])[rows.reshape(-1)]
    larger = Product.tree_unflatten(_even_layout(count, height), (table,))
    return Padded(larger, rows.reshape(-1), count * height + 1)
