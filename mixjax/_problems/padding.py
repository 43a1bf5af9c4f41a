"""Products of similar sizes in one shape, so that a built-in estimator is compiled once for all."""

import functools
from typing import NamedTuple

import numpy as np

from mixjax._engine.product import Layout, Product

_MOST_CELLS = 256
"""Beyond this, running the padding would cost more than compiling."""


def _rounded_up(count: int) -> int:
    return max(16, 1 << (count - 1).bit_length())


class Padded(NamedTuple):
    """A product with further cells, in which no action is better, and outcomes that are never drawn."""

    product: Product
    rows: np.ndarray
    """Where each of its outcomes is among the drawn counts."""
    drawn: int
    """How many counts are drawn. Those past the real outcomes are 0."""

    def per_cell(self, values: np.ndarray, filler: float) -> np.ndarray:
        extra = self.product._choices[0] - len(values)
        return np.concatenate([values, np.full((extra, values.shape[1]), filler, values.dtype)])


@functools.lru_cache(maxsize=32)
def _even_layout(cells: int, places: int) -> Layout:
    return Layout(np.arange(cells, dtype=np.int32).repeat(places))


def _without_idle_places(rows: np.ndarray, table: np.ndarray, spare: int) -> np.ndarray:
    """An outcome that costs the same under every action can move to one of ``spare`` new cells.

    It does so if all cells then become lower. The last row of ``table`` is the padding.
    """
    padding = len(table) - 1
    is_idle = (table == table[:, :1]).all(axis=1)[rows]
    places, idle = max(1, (~is_idle).sum(axis=1).max()), rows[is_idle & (rows < padding)]
    if places == rows.shape[1] or len(idle) > spare * places:
        return rows
    kept = np.sort(np.where(is_idle, padding, rows), axis=1)[:, :places]
    moved = np.append(idle, np.full(-len(idle) % places, padding))
    return np.concatenate([kept, moved.reshape(-1, places)])


def padded(product: Product) -> Padded | None:
    """None for a large product, or one whose cells are very uneven."""
    groups, outcomes = product._layout.groups, len(product.cells)
    cells = len(groups[0].rows)
    if len(groups) > 1 or cells > _MOST_CELLS:
        return None
    count = _rounded_up(cells)
    table = np.concatenate([product.losses, np.zeros_like(product.losses[:1])])
    used = _without_idle_places(groups[0].rows, table, count - cells)
    places = used.shape[1]
    rows = np.full(count * places, outcomes, np.int32)
    rows[: used.size] = used.reshape(-1)
    larger = Product.tree_unflatten(_even_layout(count, places), (table[rows],))
    return Padded(larger, rows, len(rows) + 1)
