"""``load``: a run folder as the result that it stores."""

import os
from pathlib import Path
from typing import cast

from mixjax._api.analysis import Analysis
from mixjax._api.combine import Combination
from mixjax._api.paper import PaperChecks
from mixjax._api.rates import Rates
from mixjax._api.temper import Tempering
from mixjax._commands import COMMANDS
from mixjax._errors import InputError


def load(
    folder: str | os.PathLike[str],
) -> Analysis | Combination | Rates | Tempering | PaperChecks:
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
    record = read_result(path)
    result = COMMANDS[record.command].result.load()(**vars(record))
    return cast(Analysis | Combination | Rates | Tempering | PaperChecks, result)
