"""The result of checking the paper."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Self

from mixjax._runs.document import Tables
from mixjax._runs.result import Result, Unchecked

if TYPE_CHECKING:
    import pandas as pd
    import wandb

    from mixjax._runs.document import Document, Overview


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


@dataclass(frozen=True, kw_only=True, repr=False)
class PaperChecks(Result):
    """The stored result of ``mixjax paper``."""

    command: str = "paper"
    passed: bool
    statements: list[CheckedStatement]

    def __repr__(self) -> str:
        failed = [statement.name for statement in self.statements if not statement.passed]
        return f"PaperChecks(statements={len(self.statements)}, failed={failed})"

    def to_frame(self) -> "pd.DataFrame":
        """``checks.csv``."""
        from mixjax._runs.frames import as_frame

        return as_frame(self._tables()["checks"])

    def _tables(self) -> Tables:
        checks = [{"statement": s.name, **vars(c)} for s in self.statements for c in s.checks]
        return {"checks": checks}

    def _document(self) -> "Document":
        from mixjax._paper.page import paper_document

        return paper_document(self)

    def _log(self, run: "wandb.Run") -> None:
        run.summary.update({f"passed/{s.name}": s.passed for s in self.statements})

    @classmethod
    def _overview(cls, runs: Sequence[Self]) -> "Overview":
        from mixjax._paper.page import paper_overview

        return paper_overview(runs)

    @classmethod
    def _migrate(cls, stored: Unchecked, folder: Path) -> None:
        from mixjax._paper.migrations import migrate

        migrate(stored)
