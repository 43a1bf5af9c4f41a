"""``load``: a run folder as the result that it stores."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from mixjax._api.analysis import Analysis
from mixjax._api.rates import Rates
from mixjax._api.result import Reportable
from mixjax._api.temper import Tempering
from mixjax._errors import InputError
from mixjax._records.paper import PaperRecord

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
        from mixjax._store.results import tables

        return as_frame(tables(self)["checks"])


_BY_COMMAND: dict[str, type[Analysis | Rates | Tempering | PaperChecks]] = {
    kind.command: kind for kind in (Analysis, Rates, Tempering, PaperChecks)
}


def load(folder: str | os.PathLike[str]) -> Analysis | Rates | Tempering | PaperChecks:
    """The result that a command or ``save`` stored, in this release or any earlier one.

    Args:
        folder: a run folder, or its ``result.json`` or ``report.html``.
    """
    from mixjax._store.files import RESULT
    from mixjax._store.results import read_result

    path = Path(folder).expanduser()
    path = path.parent if path.name in (RESULT, "report.html") else path
    if not (path / RESULT).is_file():
        inner = next(path.glob(f"*/{RESULT}"), None)
        remedy = (
            f"Load one run, such as {inner.parent}." if inner else "Give a finished run's folder."
        )
        raise InputError(f"There is no {RESULT} in {path}. {remedy}")
    result = read_result(path)
    return _BY_COMMAND[result.command](**vars(result))
