"""``combine``: from a table of forecasts to the one that could have been made at each date."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, Unpack

from mixjax._api.result import Reportable
from mixjax._errors import InputError
from mixjax._records.combination import CombinationRecord, forecast_columns
from mixjax._records.settings import plain_dict
from mixjax._tables.keys import TableKeys
from mixjax._tables.read import TableSource, title_of
from mixjax.learners._learner import Learner

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Combination(Reportable, CombinationRecord):
    """The result of ``combine``. Its attributes are the keys of ``result.json``."""

    def __repr__(self) -> str:
        return (
            f"Combination(learner={self.learner!r}, mean_loss={self.mean_loss:.6g}, "
            f"average={self.baselines['average']:.6g}, rows={len(self.outcome)}, experts={len(self.experts)})"
        )

    def to_frame(self, table: Literal["forecasts", "experts"] = "forecasts") -> "pd.DataFrame":
        """One row per row of the input, or one per expert."""
        import pandas as pd

        if table == "forecasts":
            return pd.DataFrame(forecast_columns(self))
        if table != "experts":
            raise InputError(f"table is {table!r}. Give forecasts or experts.")
        return pd.DataFrame(map(vars, self.experts)).set_index("name")

    def plot(
        self, kind: Literal["weights", "loss"] = "weights", ax: "Axes | None" = None
    ) -> "Axes":
        """Draw one of the report's figures on ``ax``, or else in a new pyplot figure."""
        from mixjax._report.combination_page import combination_figures
        from mixjax._report.figures import plot

        return plot({name: f.panels[0] for name, f in combination_figures(self).items()}, kind, ax)


def combine(
    source: TableSource,
    *,
    learner: Learner | str = "mlpol",
    horizon: int | None = None,
    forget: float = 1.0,
    outcome_range: Sequence[float] | None = None,
    **table_keys: Unpack[TableKeys],
) -> Combination:
    """Combine forecasts as they arrive, using at each date only the outcomes that were then known.

    A row whose outcome is missing still gets a forecast, and a missing forecast is an absent expert.

    Args:
        source: a table of forecasts that ``read_table`` takes, with ``target`` and a convex ``loss``.
            Without ``time``, each row is one date, in the table's order.
        learner: a ``Learner``; one of ``mlpol``, ``boa``, ``adahedge``, ``squint`` and
            ``follow_the_leader``; or ``aggregating``, Vovk's algorithm for log, Brier or square loss.
        horizon: a forecast uses only outcomes that are at least this many distinct dates older. Give
            this, or the table's ``issued``.
        forget: below 1, what MLpol, Squint or BOA have learned is scaled by this at each date.
        outcome_range: ``(low, high)``, for the aggregating algorithm under square loss.
        table_keys: the keywords of ``read_table``.

    Example:
        >>> import mixjax
        >>> table = {"y": [1, 1, 1, None], "low": [0, 0, 0, 0], "near": [0.5, 0.5, 0.5, 0.5]}
        >>> result = mixjax.combine(table, target="y", loss="square", columns="all", horizon=1)
        >>> result.forecast.tolist()
        [0.25, 0.5, 0.5, 0.5]
    """
    from mixjax._sequential.combine import rule_of, run_combine
    from mixjax._sequential.stream import read_stream

    stream = read_stream(source, table_keys, horizon)
    rule = rule_of(stream, learner, forget, outcome_range)
    result = run_combine(stream, rule, horizon, title_of(source))
    settings = {"learner": result.learner, "outcome_range": outcome_range, "table": table_keys}
    return Combination(**{**vars(result), "config": {**result.config, **plain_dict(settings)}})
