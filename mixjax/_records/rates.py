"""The result of a rate experiment. Its rows are plain dicts, for pandas and ``json`` alike."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from typing_extensions import TypedDict

from mixjax._records.run import Run

Axis: TypeAlias = Literal["n", "n/log_size", "log_size"]


class Measured(TypedDict):
    """One estimator on one member of a family, at one n."""

    family: str
    estimator: str
    n: int
    member: int
    log_size: float
    eta_star: float
    learning_rate: float | None
    excess: float
    stderr: float
    exact: float | None


class RateRow(Measured):
    """A row of ``rates.csv``: the worst member."""

    bound: float | None


class MemberRow(Measured):
    """A row of ``members.csv``, with quantiles over the replicates."""

    q05: float
    q50: float
    q95: float


class SlopeRow(TypedDict):
    family: str
    estimator: str
    axis: Axis
    slope: float
    low: float
    high: float
    theory: float | None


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


@dataclass(frozen=True, kw_only=True)
class RatesRecord(Run):
    command: str = "rates"
    slopes: list[SlopeRow]
    rates: list[RateRow]
    members: list[MemberRow]
    estimators: list[EstimatorRow]
    notes: list[str]
    """Why a curve has no slope, and anything else that a reader should know."""
    replicates: int
    seed: int
