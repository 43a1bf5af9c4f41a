"""``load``: a run folder as the result that it stores, or several as one."""

import os
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias, cast

from mixjax._app.gather import gather
from mixjax._app.stored import read_result
from mixjax._errors import InputError, listing
from mixjax._runs.files import RESULT
from mixjax._runs.result import Result

if TYPE_CHECKING:
    from mixjax import Analysis, Combination, PaperChecks, Rates, Tempering

Folder: TypeAlias = str | os.PathLike[str]


def _folder(given: Folder) -> Path:
    path = Path(given).expanduser()
    path = path.parent if path.name in (RESULT, "report.html") else path
    if not any(path.rglob(RESULT)):
        raise InputError(f"There is no {RESULT} in {path}. Give a finished run's folder.")
    return path


def _joined(folders: list[Path]) -> Result:
    results, absent = gather(folders)
    if unreadable := [job for job in absent if job.state == "unreadable"]:
        raise InputError(unreadable[0].reason)
    runs, kinds = list(results.values()), set(map(type, results.values()))
    if len(kinds) > 1 or (joined := type(runs[0])._joined(runs)) is None:
        raise InputError(
            f"Only runs of rates can be loaded together. Load one run, such as {next(iter(results))}."
        )
    if absent:
        message = (
            f"These have no result, or not yet a whole one: {listing(job.job for job in absent)}."
        )
        warnings.warn(message, RuntimeWarning, stacklevel=3)
    return joined


def load(
    folder: Folder | Sequence[Folder],
) -> "Analysis | Combination | Rates | Tempering | PaperChecks":
    """The result that a command or ``save`` stored, in this release or any earlier one.

    Args:
        folder: a run folder, or its ``result.json`` or ``report.html``. For ``rates``, also a sweep's
            folder or a list of folders. Runs that differ only in n, estimators, seed or replicates then
            share their curves, whose slopes are fitted again.
    """
    paths = [
        _folder(given) for given in ([folder] if isinstance(folder, str | os.PathLike) else folder)
    ]
    if not paths:
        raise InputError("The list of folders is empty. Give at least one.")
    is_one_run = len(paths) == 1 and (paths[0] / RESULT).is_file()
    result = read_result(paths[0]) if is_one_run else _joined(paths)
    return cast("Analysis | Combination | Rates | Tempering | PaperChecks", result)
