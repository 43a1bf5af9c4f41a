"""A table on its way from the file to the kernels."""

from dataclasses import dataclass, field, replace

import numpy as np

from mixjax._tables.frame import Column, Frame, codes_of
from mixjax._tables.keys import Keys


@dataclass(frozen=True)
class ParsedTable:
    """Losses by row and predictor, where NaN is a missing entry. Every array has an entry per row."""

    values: np.ndarray
    names: list[str]
    frame: Frame
    """The other columns, which describe the rows. Of rows that were joined, it has the first."""
    keys: Keys
    targets: np.ndarray | None = None
    predictions: np.ndarray | None = None
    """What the loss was applied to, ``[row, predictor]`` or ``[row, predictor, class]``."""
    levels: np.ndarray | None = None
    """Of the quantiles, under the pinball loss."""
    times: np.ndarray | None = None
    issued: np.ndarray | None = None
    """With ``times``: numbers that are in the same order as the dates in both."""
    outcomes: np.ndarray | None = None
    """Numbers the outcomes, if several rows give quantiles of one."""
    classes: list[str] = field(default_factory=list)
    """The names of the predictions' last axis, if each class has a column."""
    unplaced: int = 0
    """Rows of a long table that have neither a predictor nor a value."""

    @property
    def ids(self) -> list[Column]:
        """The columns that ``table.id`` names, or else a data frame's named index."""
        index = [
            c for c in self.frame if c.is_index and c.has_header and c.name not in self.keys.named
        ]
        return [self.frame[name] for name in self.keys.id] or index

    @property
    def outcome_numbers(self) -> np.ndarray:
        """From 0, in order of first appearance. The quantiles of one outcome share its number."""
        return np.arange(len(self.values)) if self.outcomes is None else codes_of(self.outcomes)

    def rows(self, keep: np.ndarray) -> "ParsedTable":
        arrays = {name: x[keep] for name, x in vars(self).items() if isinstance(x, np.ndarray)}
        return replace(self, frame=self.frame.take(keep), **arrays)

    def predictors(self, keep: np.ndarray) -> "ParsedTable":
        predictions = None if self.predictions is None else self.predictions[:, keep]
        names = [name for name, is_kept in zip(self.names, keep, strict=True) if is_kept]
        return replace(self, values=self.values[:, keep], names=names, predictions=predictions)
