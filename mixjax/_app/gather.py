"""Finding the runs under some folders, and the jobs that should be there but are not."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from mixjax._app.load import read_result
from mixjax._errors import InputError
from mixjax._runs import codec
from mixjax._runs.files import CLAIM, FAILURES, MANIFEST, RESULT
from mixjax._runs.result import Result
from mixjax._runs.sweeps import Manifest


class Absent(NamedTuple):
    """A job without a result."""

    job: str
    state: str
    reason: str


def _absent_from_sweep(sweep: Path, results: dict[Path, Result], prefix: str) -> list[Absent]:
    """A finished result counts, whatever became of another attempt at the same job."""
    finished = {r.job.number for folder, r in results.items() if r.job and sweep in folder.parents}
    jobs = dict(enumerate(codec.read(Manifest, sweep / MANIFEST).jobs))
    failures = {int(path.stem): path for path in (sweep / FAILURES).glob("[0-9]*.txt")}
    absent = []
    for number in sorted({*jobs, *failures} - finished):
        job = " ".join([f"{prefix}job {number}", *jobs.get(number, [])])
        if number in failures:
            absent.append(Absent(job, "failed", failures[number].read_text(encoding="utf-8")))
        else:
            absent.append(Absent(job, "missing", "It was stopped, or has not finished or started."))
    return absent


def gather(folders: Sequence[Path]) -> tuple[dict[Path, Result], list[Absent]]:
    """Every finished run by its folder, and every failed or missing one."""
    results: dict[Path, Result] = {}
    absent, sweeps, claimed = [], set(), set()
    for folder in (f.resolve() for f in folders):
        found = {name: sorted(folder.rglob(name)) for name in (RESULT, MANIFEST, CLAIM)}
        if not any(found.values()):
            raise InputError(f"{folder} holds no mixjax run. Give the folder of a run or a sweep.")
        for path in found[RESULT]:
            try:
                results[path.parent] = read_result(path.parent)
            except InputError as error:
                absent.append(Absent(str(path.parent), "unreadable", str(error)))
        sweeps |= {path.parent for path in found[MANIFEST]}
        claimed |= {path.parent for path in found[CLAIM] if not path.with_name(RESULT).exists()}
    for sweep in sorted(sweeps):
        absent += _absent_from_sweep(sweep, results, f"{sweep.name}: " if len(sweeps) > 1 else "")
    for folder in sorted(claimed):
        if not sweeps & set(folder.parents):
            absent.append(Absent(str(folder), "missing", "It was stopped, or has not finished."))
    return results, absent
