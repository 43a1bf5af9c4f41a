"""The result of combining forecasts."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Annotated, Literal, Self, TypeAlias

import numpy as np
import pydantic

from mixjax._errors import InputError
from mixjax._runs.document import Tables
from mixjax._runs.result import Result

if TYPE_CHECKING:
    import pandas as pd
    import wandb
    from matplotlib.axes import Axes

    from mixjax._runs.document import Document, Overview
    from mixjax._runs.panels import Sections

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


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Combination(Result):
    """The result of ``combine``. Its attributes are the keys of ``result.json``."""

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
    lucky: list[str] = field(default_factory=list)
    """Experts with gaps that did better than ``best``, but on too few rows to rule out luck."""
    regret_bound: float | None = None
    """For the aggregating algorithm, on the sum over dates of its mean loss less any expert's."""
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

        return isinstance(other, Combination) and all(
            same(getattr(self, own.name), getattr(other, own.name)) for own in fields(self)
        )

    @property
    def is_empty(self) -> np.ndarray:
        """For each row, whether no expert had a forecast."""
        return np.isnan(self.forecast.reshape(len(self.outcome), -1)[:, 0])

    def __repr__(self) -> str:
        return (
            f"Combination(learner={self.learner!r}, mean_loss={self.mean_loss:.6g}, "
            f"average={self.baselines['average']:.6g}, rows={len(self.outcome)}, experts={len(self.experts)})"
        )

    def to_frame(self, table: Literal["forecasts", "experts"] = "forecasts") -> "pd.DataFrame":
        """One row per row of the input, or one per expert."""
        import pandas as pd

        if table == "forecasts":
            return pd.DataFrame(self._forecast_columns())
        if table != "experts":
            raise InputError(f"table is {table!r}. Give forecasts or experts.")
        return pd.DataFrame(map(vars, self.experts)).set_index("name")

    def plot(
        self, kind: Literal["weights", "loss"] = "weights", ax: "Axes | None" = None
    ) -> "Axes":
        """Draw one of the report's figures on ``ax``, or else in a new pyplot figure."""
        from mixjax._combining.page import combination_figures
        from mixjax._runs.figures import plot

        return plot({name: f.panels[0] for name, f in combination_figures(self).items()}, kind, ax)

    def _tables(self) -> Tables:
        columns = {name: np.asarray(v).tolist() for name, v in self._forecast_columns().items()}
        rows = [
            {
                name: entry if entry == entry else None
                for name, entry in zip(columns, row, strict=True)
            }
            for row in zip(*columns.values(), strict=True)
        ]
        return {"forecasts": rows, "experts": [vars(expert) for expert in self.experts]}

    def _document(self) -> "Document":
        from mixjax._combining.page import combination_document

        return combination_document(self)

    def _log(self, run: "wandb.Run") -> None:
        from mixjax._combining.metrics import log_combination

        log_combination(run, self)

    @classmethod
    def _overview(cls, runs: Sequence[Self]) -> "Overview":
        from mixjax._combining.page import combination_overview

        return combination_overview(runs)

    @classmethod
    def _dashboard(cls) -> "Sections":
        from mixjax._combining.dashboard import sections

        return sections()

    def _forecast_columns(self) -> dict[str, np.ndarray | list[str]]:
        """The columns of ``forecasts.csv``, with the rows in the input's order."""
        own: dict[str, np.ndarray] = {} if self.level is None else {"level": self.level}
        own["outcome"] = self.outcome
        if self.classes:
            own["outcome"] = np.array(
                [None if np.isnan(k) else self.classes[int(k)] for k in self.outcome]
            )
            own |= {
                f"forecast {name}": p for name, p in zip(self.classes, self.forecast.T, strict=True)
            }
        else:
            own["forecast"] = self.forecast
        own["loss"] = self.row_loss
        own |= {f"weight {e.name}": w for e, w in zip(self.experts, self.weights.T, strict=True)}
        return {
            f"table.{name}" if name in own else name: v for name, v in self.labels.items()
        } | own
