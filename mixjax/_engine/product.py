"""The class of all functions from cells to actions, which is far too large to list."""

import functools
from typing import NamedTuple

import jax
import numpy as np

from mixjax._engine import checks
from mixjax._engine.types import AnyArray, Numbers
from mixjax._errors import InputError


class Group(NamedTuple):
    """Cells with similar numbers of outcomes, padded to one number of places."""

    cells: np.ndarray
    rows: np.ndarray
    """``[cell, place]``: one of the cell's outcomes in each place. Padding points one past the last."""


class Layout:
    """Which outcomes lie in which cell. Equal layouts share their compiled programs."""

    def __init__(self, cells: np.ndarray) -> None:
        self.cells = cells
        self.sizes = np.bincount(cells)
        """How many outcomes each cell has."""

    def __hash__(self) -> int:
        return hash(self.cells.tobytes())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Layout) and np.array_equal(self.cells, other.cells)

    @functools.cached_property
    def is_even(self) -> bool:
        """Whether the cells follow each other, and have equally many outcomes."""
        return bool(np.ptp(self.sizes) == 0 and np.all(np.diff(self.cells) >= 0))

    @functools.cached_property
    def groups(self) -> list[Group]:
        """Padding never more than quadruples the work, however uneven the cells are."""
        sizes, outcomes = self.sizes, len(self.cells)
        classes = np.ceil(np.log2(sizes) / 2)
        if sizes.max() * len(sizes) <= 4 * outcomes:
            classes[:] = 0
        by_cell = np.append(np.argsort(self.cells, kind="stable"), outcomes)
        starts, groups = np.cumsum(sizes) - sizes, []
        for size in np.unique(classes):
            cells = np.flatnonzero(classes == size)
            places = np.arange(sizes[cells].max())[None]
            inside = places < sizes[cells, None]
            rows = by_cell[np.where(inside, starts[cells, None] + places, outcomes)]
            groups.append(Group(cells.astype(np.int32), rows.astype(np.int32)))
        return groups


@jax.tree_util.register_pytree_node_class
class Product:
    """The class in which a predictor chooses any action for each cell: ``actions**cells`` in all.

    Everything costs ``outcomes x actions``. A result that has one entry per predictor has the shape
    ``[cell, action]`` instead, for f* changed in that cell alone. A single predictor, such as
    ``best``, ``binding`` or ``reference``, is one action per cell. A prior is ``[cell, action]`` and
    independent across cells, as the Gibbs posterior then is. What does not factorise is refused,
    and can be had from ``listed()``.

    Args:
        losses: ``[outcome, action]``.
        cells: each outcome's cell, as an integer from 0. They cannot be traced.

    Example:
        >>> import mixjax
        >>> coins = mixjax.Product([[0, 1], [1, 0], [0, 1], [1, 0]], cells=[0, 0, 1, 1])
        >>> result = mixjax.critical_eta(coins, weights=[9, 1, 1, 3])
        >>> round(float(result.eta), 4), result.best.tolist(), result.binding.tolist()  # ln 3
        (1.0986, [0, 1], [0, 0])
    """

    losses: AnyArray

    def __init__(self, losses: Numbers, cells: Numbers) -> None:
        self.losses = checks.real_array("losses", losses)
        checks.require_matrix(self.losses)
        if isinstance(cells, jax.core.Tracer):
            raise InputError("A Product's cells cannot be traced. Give them as a NumPy array.")
        labels = np.asarray(checks.real_array("cells", cells))
        checks.require_length("cells", labels, len(self.losses), "outcome")
        remedy = "Number the cells 0, 1, 2, ..., as np.unique(..., return_inverse=True) does."
        checks.require("cells", labels, (labels >= 0) & (labels == np.round(labels * 1.0)), remedy)
        used = np.unique(labels)
        if empty := np.flatnonzero(used != np.arange(len(used))).tolist():
            raise InputError(
                f"No outcome lies in cell {empty[0]}. {remedy} Or add a row of weight 0."
            )
        self._layout = Layout(labels.astype(np.int32))

    @property
    def cells(self) -> np.ndarray:
        return self._layout.cells

    @property
    def _choices(self) -> tuple[int, int]:
        """The numbers of cells and of actions."""
        return len(self._layout.sizes), self.losses.shape[1]

    def listed(self) -> AnyArray:
        """The matrix ``[outcome, predictor]``, with predictors in the order of ``itertools.product``.

        Example:
            >>> import mixjax
            >>> mixjax.Product([[0, 1], [2, 3]], cells=[0, 1]).listed().tolist()
            [[0, 0, 1, 1], [2, 3, 2, 3]]
        """
        (cells, actions), outcomes = self._choices, len(self.cells)
        if outcomes * actions**cells > checks.MAX_ENTRIES:
            raise InputError(
                f"Listing {actions}**{cells} predictors on {outcomes:,} outcomes exceeds the limit of "
                f"{checks.MAX_ENTRIES:,} entries. Use fewer cells, or a kernel that takes a Product."
            )
        predictors = np.arange(actions**cells, dtype=np.int32)
        strides = actions ** (cells - 1 - self.cells)
        chosen = predictors[None] // strides[:, None] % actions
        return self.losses[np.arange(outcomes)[:, None], chosen]

    def __repr__(self) -> str:
        return "Product(outcomes={}, cells={}, actions={})".format(len(self.cells), *self._choices)

    def tree_flatten(self) -> tuple[tuple[AnyArray], Layout]:
        return (self.losses,), self._layout

    @classmethod
    def tree_unflatten(cls, layout: Layout, leaves: tuple[AnyArray]) -> "Product":
        product = object.__new__(cls)
        (product.losses,), product._layout = leaves, layout
        return product
