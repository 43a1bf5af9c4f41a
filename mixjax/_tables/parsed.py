"""A table on its way from the file to the kernels."""

from dataclasses import dataclass, field, replace

import numpy as np

from mixjax._tables.frame import Frame


@dataclass
class ParsedTable:
    """Losses by row and predictor, where NaN is a missing entry. A long table has been made wide."""

    values: np.ndarray
    names: list[str]
    frame: Frame
    """The other columns, which describe the rows. A long table has each example's first row here."""
    targets: np.ndarray | None = None
    predictions: np.ndarray | None = None
    """What the loss was applied to, ``[row, predictor]`` or ``[row, predictor, class]``."""
    classes: list[str] = field(default_factory=list)
    """The names of the predictions' last axis, if each class has a column."""
    times: dict[str, np.ndarray] = field(default_factory=dict)
    """For each column of dates: each row's rank in time."""
    unplaced: int = 0
    """Rows of a long table that have neither a predictor nor a value."""

    @property
    def finest_time(self) -> str | None:
        return max(self.times, key=lambda name: len(np.unique(self.times[name])), default=None)

    def rows(self, keep: np.ndarray) -> "ParsedTable":
        return replace(
            self,
            values=self.values[keep],
            frame=self.frame.take(keep),
            targets=None if self.targets is None else self.targets[keep],
            predictions=None if self.predictions is None else self.predictions[keep],
            times={name: ranks[keep] for name, ranks in self.times.items()},
        )

    def predictors(self, keep: np.ndarray) -> "ParsedTable":
        predictions = None if self.predictions is None else self.predictions[:, keep]
        names = [name for name, is_kept in zip(self.names, keep, strict=True) if is_kept]
        return replace(self, values=self.values[:, keep], names=names, predictions=predictions)
