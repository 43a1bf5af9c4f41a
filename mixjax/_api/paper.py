"""The result of ``mixjax paper``, which has no function in Python."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from mixjax._api.result import Reportable
from mixjax._records.paper import PaperRecord, paper_tables

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, kw_only=True, repr=False)
class PaperChecks(Reportable, PaperRecord):
    """The stored result of ``mixjax paper``."""

    def __repr__(self) -> str:
        failed = [statement.name for statement in self.statements if not statement.passed]
        return f"PaperChecks(statements={len(self.statements)}, failed={failed})"

    def to_frame(self) -> "pd.DataFrame":
        """``checks.csv``."""
        from mixjax._records.frames import as_frame

        return as_frame(paper_tables(self)["checks"])
