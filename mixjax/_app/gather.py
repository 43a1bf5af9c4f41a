"""Finding the runs under some folders, and the jobs that should be there but are not."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from mixjax._app.stored import read_result
from mixjax._errors import InputError
from mixjax._runs import codec
from mixjax._runs.files import CLAIM, MANIFEST, RESULT
from mixjax._runs.result import Result
from mixjax._runs.sweeps import Manifest, own_overrides, read_failure


class Absent(NamedTuple):
    """A job without a result."""

    job: str
    state: str
    reason: str


def _absent_from_sweep(sweep: Path, results: dict[Path, Result], prefix: str) -> list[Absent]:
    """A finished result counts, whatever became of another attempt at the same job."""
    manifest = codec.read(Manifest, sweep / MANIFEST)
    jobs = dict(enumerate(manifest.jobs))
    done = [
        result.job for folder, result in results.items() if result.job and sweep in folder.parents
    ]
    if manifest.folders is None:
        finished = {job.number for job in done}
    else:  # it may have grown, which numbers its jobs afresh and extends some
        words = {frozenset(own_overrides(job.overrides)) for job in done}
        finished = {number for number, job in jobs.items() if frozenset(job) in words}
    absent = []
    for number in sorted({*jobs} - finished):
        job = " ".join([f"{prefix}job {number}", *jobs[number]])
        if (reason := read_failure(sweep, number)) is not None:
            absent.append(Absent(job, "failed", reason))
        else:
            absent.append(Absent(job, "missing", "It was stopped, or has not finished or started."))
    return absent


def _in_the_order_of_jobs(run: tuple[Path, Result]) -> tuple[Path, int]:
    folder, result = run
    return (folder.parent, result.job.number) if result.job else (folder, 0)


def gather(folders: Sequence[Path]) -> tuple[dict[Path, Result], list[Absent]]:
    """Every finished run by its folder, and every failed or missing one."""
    results: dict[Path, Result] = {}
    absent, sweeps, claimed = [], set(), set()
    for folder in (f.resolve() for f in folders):
        found = {name: sorted(folder.rglob(name)) for name in (RESULT, MANIFEST, CLAIM)}
        if not any(found.values()):
            raise InputError(f"{folder} holds no mixjax run. Give the folder of a run or a sweep.")
        here = {}
        for path in found[RESULT]:
            try:
                here[path.parent] = read_result(path.parent)
            except InputError as error:
                absent.append(Absent(str(path.parent), "unreadable", str(error)))
        results |= dict(sorted(here.items(), key=_in_the_order_of_jobs))
        sweeps |= {path.parent for path in found[MANIFEST]}
        claimed |= {path.parent for path in found[CLAIM] if not path.with_name(RESULT).exists()}
    for sweep in sorted(sweeps):
        absent += _absent_from_sweep(sweep, results, f"{sweep.name}: " if len(sweeps) > 1 else "")
    for folder in sorted(claimed):
        if not sweeps & set(folder.parents):
            absent.append(Absent(str(folder), "missing", "It was stopped, or has not finished."))
    return results, absent
