"""The result of checking the paper."""

from dataclasses import dataclass, field
from typing import Literal

from mixjax._records.run import Run, Tables


@dataclass(frozen=True)
class Check:
    """Whether ``value relation limit`` holds. A value of NaN is None, and passes nothing."""

    what: str
    value: float | None
    relation: str
    limit: float
    passed: bool


@dataclass(frozen=True)
class Curve:
    """Paired values, with a range for each y if it has one. No name means one of many alike."""

    name: str
    x: list[float | None]
    y: list[float | None]
    low: list[float | None] | None = None
    high: list[float | None] | None = None


@dataclass(frozen=True)
class Level:
    """A value of one quantity that the curves are to be compared with."""

    of: Literal["x", "y"]
    value: float
    name: str = ""


@dataclass(frozen=True)
class Dataset:
    """Measurements of the quantity ``y`` against the quantity ``x``."""

    x: str
    y: str
    curves: list[Curve]
    levels: list[Level] = field(default_factory=list)
    subject: str = ""


@dataclass(frozen=True)
class CheckedStatement:
    name: str
    claim: str
    passed: bool
    computation: str
    checks: list[Check]
    caption: str
    """What the data show."""
    data: list[Dataset]
    table: list[list[str]]


@dataclass(frozen=True, kw_only=True)
class PaperRecord(Run):
    command: str = "paper"
    passed: bool
    statements: list[CheckedStatement]


def paper_tables(result: PaperRecord) -> Tables:
    checks = [{"statement": s.name, **vars(c)} for s in result.statements for c in s.checks]
    return {"checks": checks}
