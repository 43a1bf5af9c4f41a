"""``combine``: from a table of forecasts to the one that could have been made at each date."""

import dataclasses
from collections.abc import Sequence
from typing import Unpack

from mixjax._combining.result import Combination
from mixjax._engine.precision import preferring_the_cpu
from mixjax._runs.settings import plain_dict
from mixjax._tables.keys import TableKeys
from mixjax._tables.read import TableSource, title_of
from mixjax.learners._learner import Learner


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
    # These bring pandas, which importing mixjax should not.
    from mixjax._combining.combination import rule_of, run_combine
    from mixjax._combining.stream import read_stream

    with preferring_the_cpu():
        stream = read_stream(source, table_keys, horizon)
        rule = rule_of(stream, learner, forget, outcome_range)
        result = run_combine(stream, rule, horizon, title_of(source))
    settings = {"learner": result.learner, "outcome_range": outcome_range, "table": table_keys}
    return dataclasses.replace(result, config={**result.config, **plain_dict(settings)})
