"""``analyze``: from a table to a verdict."""

import dataclasses
from collections.abc import Sequence
from typing import Literal, Unpack

import numpy as np

from mixjax._analysis.analysis import run_analysis
from mixjax._analysis.grouping import require_declared_dependence
from mixjax._analysis.result import Analysis
from mixjax._analysis.subject import AnalysisSettings, Subject, subject_of
from mixjax._comparison.dependence import Timing
from mixjax._engine.call import prepare_call
from mixjax._engine.grid import Grid
from mixjax._engine.inputs import HoldsLosses
from mixjax._engine.product import Product
from mixjax._errors import InputError
from mixjax._problems.problem import Problem
from mixjax._runs.settings import plain_dict
from mixjax._tables.keys import TableKeys, require_known_keys
from mixjax._tables.read import TableSource, read_for
from mixjax._tables.table import LossTable


def read_subject(
    source: TableSource | LossTable | Problem | Grid,
    table_keys: TableKeys,
    loss_range: Sequence[float] | None,
    timing: Timing,
    dtype: np.dtype | None = None,
) -> Subject:
    """Whatever ``analyze`` takes, read and checked."""
    require_known_keys(table_keys)
    if isinstance(source, LossTable | Problem):
        if table_keys:
            raise InputError(
                f"{next(iter(table_keys))}= says how to read a table, but a {type(source).__name__} "
                "needs no reading. Remove it, or pass the file or data frame."
            )
        return subject_of(source, loss_range, timing, dtype)
    if isinstance(source, Grid | Product | HoldsLosses):
        with prepare_call(source) as call:
            source = np.asarray(call.matrix())
        table_keys = {"kind": "loss", **table_keys}
    return subject_of(read_for("analyze", source, table_keys), loss_range, timing, dtype)


def analyze(
    source: TableSource | LossTable | Problem | Grid,
    *,
    alpha: float = 0.05,
    loss_range: Sequence[float] | None = None,
    serial: bool | Literal["auto"] = "auto",
    gap_eta: float = 1,
    kappa: float = 1,
    seed: int = 0,
    anytime: bool = False,
    horizon: int = 1,
    **table_keys: Unpack[TableKeys],
) -> Analysis:
    """Which predictor is best, how sure is that, what should be deployed, and how mixable is it?

    Args:
        source: anything that ``read_table`` takes, or its result. The rows are a sample unless they
            have weights. The rows of a ``Problem`` are an exact population.
        alpha: the error rate of the intervals and of the bound on eta*.
        loss_range: ``(low, high)``, known beforehand, for that bound and for ``anytime``. It is the range of
            the cells as they stand or, with ``target``, that of the loss.
        serial: whether the rows are consecutive in time. ``"auto"`` allows for that if the table has a
            ``time`` or the differences are clearly autocorrelated.
        gap_eta: where the best mixture is reported.
        kappa: the exponent of the reported margin.
        seed: for the simulated critical values.
        anytime: whether the rows are in order of arrival, and the intervals must stay valid however
            often they are computed. ``compare`` has the details.
        horizon: with ``anytime``, how many dates ahead the forecasts were made. With ``issued``, it
            is at least the table's longest.
        table_keys: the keywords of ``read_table``.

    Example:
        >>> import mixjax, pandas as pd
        >>> coin = pd.DataFrame({"heads": [0, 1], "tails": [1, 0], "seen": [1500, 500]})
        >>> mixjax.analyze(coin, kind="loss", count="seen", columns="all")
        Analysis(best='heads', eta_star=1.09861, binding='tails', n_outcomes=2, n_predictors=2)
    """
    settings = AnalysisSettings.checked(gap_eta, alpha, kappa, seed)
    subject = read_subject(source, table_keys, loss_range, Timing.checked(serial, anytime, horizon))
    require_declared_dependence(subject, settings)
    result = run_analysis(subject, settings)
    config = {
        **result.config,
        "serial": "auto" if serial == "auto" else bool(serial),
        **({"anytime": True, "horizon": int(horizon)} if anytime else {}),
        "table": plain_dict(table_keys),
    }
    return dataclasses.replace(result, config=config)
