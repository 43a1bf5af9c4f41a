"""The forms in which a loss matrix arrives, and what each says about its rows and columns."""

import abc
from typing import TYPE_CHECKING, NamedTuple, TypeAlias, cast

import numpy as np

from mixjax._engine import checks
from mixjax._engine.grid import Grid
from mixjax._engine.product import Product
from mixjax._engine.types import AnyArray, Numbers
from mixjax._errors import InputError

if TYPE_CHECKING:
    import pandas as pd

LossMatrix: TypeAlias = AnyArray | Grid | Product


class LossInput(NamedTuple):
    """A loss matrix, with whatever came with it."""

    losses: LossMatrix
    weights: np.ndarray | None = None
    counts: np.ndarray | None = None
    clusters: np.ndarray | None = None
    names: tuple[str, ...] | None = None
    loss_range: tuple[float, float] | None = None
    times: np.ndarray | None = None
    """Each row's step in time, counted from 0, if the table has a column of times."""

    def weights_or(self, given: Numbers | None) -> Numbers | None:
        """The distribution over rows. A sample's counts stand for its empirical distribution."""
        if given is not None:
            return given
        return self.counts if self.weights is None else self.weights

    def counts_or(self, given: Numbers | None) -> Numbers | None:
        """How often each row was observed."""
        if given is None and self.weights is not None:
            raise InputError(
                "These losses come with a population's weights, which are not counts. This function "
                "needs a sample: pass counts=, how often each row was observed."
            )
        return self.counts if given is None else given


class HoldsLosses(abc.ABC):
    """Anything that may be passed in place of a loss matrix."""

    @abc.abstractmethod
    def _loss_input(self) -> LossInput: ...


Losses: TypeAlias = Numbers | Grid | Product | HoldsLosses


def _from_frame(frame: "pd.DataFrame") -> LossInput:
    """Nullable columns would otherwise make an array of objects."""
    for name, dtype in frame.dtypes.items():
        if dtype.kind not in "biuf":
            raise InputError(
                f"Column {name!r} of losses has dtype {dtype}, but must hold real numbers. Move "
                "labels to the index, or let mixjax.read_table sort out the columns."
            )
    missing = frame.isna().to_numpy(bool)
    if missing.any():
        row, column = np.argwhere(missing)[0]
        raise InputError(
            f"losses[{row}, {column}] is NaN or missing, in column {frame.columns[column]!r}. Fill "
            "it in, or remove its row or column."
        )
    dtypes = {
        getattr(dtype, "numpy_dtype", getattr(dtype, "type", dtype)) for dtype in frame.dtypes
    }
    values = frame.to_numpy(np.result_type(bool, *dtypes))
    checks.require_matrix(values)
    return LossInput(values, names=tuple(map(str, frame.columns)))


def unpack(losses: Losses) -> LossInput:
    """What a user passed as ``losses``, checked for its shape and type but not yet for its values."""
    if isinstance(losses, HoldsLosses):
        return losses._loss_input()
    if isinstance(losses, Grid | Product):
        return LossInput(losses)
    if hasattr(losses, "iloc") and hasattr(losses, "columns"):
        return _from_frame(cast("pd.DataFrame", losses))
    values = checks.real_array("losses", losses)
    checks.require_matrix(values)
    names = getattr(losses, "columns", None)  # as a Polars frame has them
    is_named = isinstance(names, list) and all(isinstance(name, str) for name in names)
    return LossInput(values, names=tuple(names) if names and is_named else None)
