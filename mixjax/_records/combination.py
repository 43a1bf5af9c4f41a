"""The result of combining forecasts."""

from dataclasses import dataclass, field, fields
from typing import Annotated, Literal, TypeAlias

import numpy as np
import pydantic

from mixjax._records.run import Run, Tables

Numbers: TypeAlias = Annotated[
    np.ndarray,
    pydantic.PlainValidator(lambda stored: np.array(stored, float)),
    pydantic.PlainSerializer(lambda values: np.where(np.isnan(values), None, values).tolist()),
]
"""Floats by row, with NaN where there is none. It is stored as nested lists, with null for NaN."""


@dataclass(frozen=True)
class Expert:
    """A row of ``experts.csv``. The losses are on the rows that have its forecast and an outcome."""

    name: str
    rows: int
    mean_loss: float | None
    combined_loss: float | None
    next_weight: float


@dataclass(frozen=True)
class Series:
    """The rows that share their ids, with the mean losses of the combination and of the plain average."""

    name: str
    rows: int
    mean_loss: float
    average_loss: float


@dataclass(frozen=True, kw_only=True, eq=False)
class CombinationRecord(Run):
    command: str = "combine"
    source: str
    loss: str
    learner: str
    horizon: int | None
    issued: str | None = None
    """The label that holds the date on which each forecast was made."""
    forget: float
    mean_loss: float
    """Over the rows that have an outcome and a forecast."""
    baselines: dict[str, float]
    """The mean losses of the ``average``, the ``best`` expert on its own rows, and the ``best_mix``."""
    versus_average: Literal["better", "worse", "level"]
    is_clear: bool
    """Whether that difference is beyond chance, at 5% and allowing for dependence in time."""
    series_lost: list[Series] = field(default_factory=list)
    """Of several series, those on which the average did clearly better, from the worst."""
    best: str
    experts: list[Expert]
    next_weights: dict[str, float]
    """For the date after the last. With several quantile levels, their mean."""
    notes: list[str]
    classes: list[str]
    """The names of the last axis of ``forecast``, if it has one."""
    labels: dict[str, list[str]]
    """Each row's ids and dates, as they were read."""
    time: str | None
    """The label that holds the dates."""
    step: Numbers
    """Each row's date, counted from 0."""
    level: Numbers | None
    outcome: Numbers
    forecast: Numbers
    row_loss: Numbers
    average_loss: Numbers
    """The plain average's, on each row."""
    weights: Numbers
    """``[row, expert]``."""

    def __eq__(self, other: object) -> bool:
        def same(mine: object, theirs: object) -> bool:
            if isinstance(mine, np.ndarray) and isinstance(theirs, np.ndarray):
                return np.array_equal(mine, theirs, equal_nan=True)
            return type(mine) is type(theirs) and mine == theirs

        return isinstance(other, CombinationRecord) and all(
            same(getattr(self, own.name), getattr(other, own.name)) for own in fields(self)
        )

    @property
    def is_empty(self) -> np.ndarray:
        """For each row, whether no expert had a forecast."""
        return np.isnan(self.forecast.reshape(len(self.outcome), -1)[:, 0])


def forecast_columns(result: CombinationRecord) -> dict[str, np.ndarray | list[str]]:
    """The columns of ``forecasts.csv``, with the rows in the input's order."""
    own: dict[str, np.ndarray] = {} if result.level is None else {"level": result.level}
    own["outcome"] = result.outcome
    if result.classes:
        own["outcome"] = np.array(
            [None if np.isnan(k) else result.classes[int(k)] for k in result.outcome]
        )
        own |= {
            f"forecast {name}": p for name, p in zip(result.classes, result.forecast.T, strict=True)
        }
    else:
        own["forecast"] = result.forecast
    own["loss"] = result.row_loss
    own |= {f"weight {e.name}": w for e, w in zip(result.experts, result.weights.T, strict=True)}
    return {f"table.{name}" if name in own else name: v for name, v in result.labels.items()} | own


def combination_tables(result: CombinationRecord) -> Tables:
    columns = {name: np.asarray(v).tolist() for name, v in forecast_columns(result).items()}
    rows = [
        {name: entry if entry == entry else None for name, entry in zip(columns, row, strict=True)}
        for row in zip(*columns.values(), strict=True)
    ]
    return {"forecasts": rows, "experts": [vars(expert) for expert in result.experts]}
