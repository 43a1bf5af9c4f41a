"""The result of a rate experiment. Its rows are plain dicts, for pandas and ``json`` alike."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from mixjax._records.rows import TypedDict
from mixjax._records.run import Run, Tables

Axis: TypeAlias = Literal["n", "n/log_size", "log_size"]
Statistic: TypeAlias = Literal["mean"] | float
"""Over replicates: their mean, or the quantile at this level."""


def curve_name(estimator: str, statistic: Statistic) -> str:
    """The estimator, with the quantile if it is one."""
    return estimator if statistic == "mean" else f"{estimator}@q{100 * statistic:g}"


class Measured(TypedDict):
    """One estimator on one member of a family, at one n."""

    family: str
    estimator: str
    n: int
    member: int
    log_size: float | None
    eta_star: float | None
    learning_rate: float | None
    excess: float
    stderr: float
    exact: float | None


class _Bounded(Measured):
    bound: float | None


class Quantiles(TypedDict):
    q05: float
    q50: float
    q95: float


class Context(TypedDict):
    """These come last in a row, so that the columns of format 1 keep their places."""

    statistic: Statistic
    eta_local: float | None
    evaluation_error: float | None
    """Where a large sample stands in for the risk: its own error, which is not in ``stderr``."""


class RateRow(_Bounded, Context):
    """A row of ``rates.csv``: the worst member."""


class MemberRow(Measured, Quantiles, Context):
    """A row of ``members.csv``."""


class _Named(TypedDict):
    family: str
    estimator: str
    n: int
    member: int
    log_size: float | None
    statistic: Statistic
    name: str
    mean: float | None
    """None if both infinities occurred."""


class InfoRow(_Named, Quantiles):
    """A row of ``info.csv``: one scalar that an estimator reported on its worst member."""


class SlopeRow(TypedDict):
    family: str
    estimator: str
    axis: Axis
    slope: float
    low: float
    high: float
    theory: float | None
    statistic: Statistic


class EstimatorRow(TypedDict):
    name: str
    group: str
    """The name that all rates of one list share."""
    kind: str | None
    """The built-in estimator that this is, if any."""
    learning_rate: str | None
    oracle: bool
    uniform_prior: bool


@dataclass(frozen=True)
class PointRows:
    """Everything measured on one family at one n. A run saves these as it goes."""

    rates: list[RateRow]
    members: list[MemberRow]
    info: list[InfoRow]
    alarms: list[str]
    """Notes that a Python caller is also warned of."""


@dataclass(frozen=True, kw_only=True)
class RatesRecord(Run):
    command: str = "rates"
    slopes: list[SlopeRow]
    rates: list[RateRow]
    members: list[MemberRow]
    info: list[InfoRow]
    estimators: list[EstimatorRow]
    notes: list[str]
    """Why a curve has no slope, and anything else that a reader should know."""
    replicates: int
    seed: int


def rates_tables(result: RatesRecord) -> Tables:
    return {
        "rates": result.rates,
        "members": result.members,
        "slopes": result.slopes,
        "info": result.info,
    }
