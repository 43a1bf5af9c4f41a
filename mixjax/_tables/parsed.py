"""A table on its way from the file to the kernels."""

from dataclasses import dataclass, field, replace

import numpy as np


@dataclass
class ParsedTable:
    """Losses by row and predictor, where NaN is a missing entry. A long table has been made wide."""

    values: np.ndarray
    names: list[str]
    row_numbers: np.ndarray
    """For each row, the first row of the source that holds it."""
    notes: list[str]
    extras: dict[str, np.ndarray] = field(default_factory=dict)
    """By key: each row's ``weight``, ``count``, ``cluster``, ``target`` and ``level``, if it has any."""
    predictions: np.ndarray | None = None
    """What the loss was applied to, ``[row, predictor]`` or ``[row, predictor, class]``."""
    labels: dict[str, np.ndarray] = field(default_factory=dict)
    """By column: each row's id, group or date, as text."""
    times: dict[str, np.ndarray] = field(default_factory=dict)
    """For those labels that are dates: each row's rank in time."""
    ids: list[str] = field(default_factory=list)
    """In a long table, the labels by which rows were matched."""
    classes: list[str] = field(default_factory=list)
    """The names of the predictions' last axis, if each class has a column."""
    unplaced: int = 0
    """Rows of a long table that have neither a predictor nor a value."""

    def rows(self, keep: np.ndarray) -> "ParsedTable":
        return replace(
            self,
            values=self.values[keep],
            row_numbers=self.row_numbers[keep],
            predictions=None if self.predictions is None else self.predictions[keep],
            extras={key: column[keep] for key, column in self.extras.items()},
            labels={name: column[keep] for name, column in self.labels.items()},
            times={name: column[keep] for name, column in self.times.items()},
        )

    def predictors(self, keep: np.ndarray) -> "ParsedTable":
        predictions = None if self.predictions is None else self.predictions[:, keep]
        names = [name for name, is_kept in zip(self.names, keep, strict=True) if is_kept]
        return replace(self, values=self.values[:, keep], names=names, predictions=predictions)
