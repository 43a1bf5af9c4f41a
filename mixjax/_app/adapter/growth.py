"""Finding the jobs of an earlier sweep among those of a larger one."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from mixjax._runs.files import RESULT
from mixjax._runs.folders import MayDiffer, changed_config, first_change, holds_results
from mixjax._runs.sweeps import Manifest


def job_folders(
    sweep: Path,
    earlier: Manifest,
    jobs: Sequence[list[str]],
    config_of: Callable[[list[str]], Mapping[str, object]],
    may_differ_in: Callable[[Path], MayDiffer],
) -> list[int]:
    """Each job's folder: that of the earlier job which it repeats or extends, or else a new one.

    Refuses if an earlier job that has results would be left out.
    """
    taken: dict[int, int] = {}
    by_words: dict[tuple[str, ...], list[int]] = {}
    for number, job in enumerate(jobs):
        by_words.setdefault(tuple(sorted(job)), []).append(number)
    changed, by_folder = [], earlier.jobs_by_folder()
    for folder, job in by_folder.items():
        if same := by_words.get(tuple(sorted(job))):
            taken[same.pop(0)] = folder
        else:
            changed.append((folder, job))
    # Other words may mean the same, as when a default is spelled out, so the configs decide.
    open_jobs = {k: config_of(job) for k, job in enumerate(jobs) if changed and k not in taken}
    for folder, job in changed:
        old, may_differ = config_of(job), may_differ_in(sweep / str(folder))
        heir = next(
            (k for k, new in open_jobs.items() if not first_change(old, new, may_differ)), None
        )
        if heir is None and not holds_results(sweep / str(folder)):
            continue
        if heir is None:
            raise changed_config(
                sweep, _nearest_change(job, old, list(open_jobs.values()), may_differ)
            )
        taken[heir] = folder
        del open_jobs[heir]
    fresh = iter(range(max(by_folder) + 1, max(by_folder) + 1 + len(jobs)))
    return [taken[number] if number in taken else next(fresh) for number in range(len(jobs))]


def nearest_finished_jobs(
    sweep: Path, earlier: Manifest, jobs: Sequence[list[str]], folders: Sequence[int]
) -> dict[int, Path]:
    """For each job without a result, the finished one that has most overrides in common with it."""
    finished = {
        sweep / str(folder): set(job)
        for folder, job in earlier.jobs_by_folder().items()
        if (sweep / str(folder) / RESULT).exists()
    }
    return {
        number: max(finished, key=lambda path: len(finished[path].intersection(job)))
        for number, job in enumerate(jobs)
        if finished and not (sweep / str(folders[number]) / RESULT).exists()
    }


def _nearest_change(
    job: list[str],
    old: Mapping[str, object],
    others: list[Mapping[str, object]],
    may_differ: MayDiffer,
) -> str:
    if not others:
        return f"the job `{' '.join(job)}` is no longer there"
    nearest = min(others, key=lambda new: sum(old.get(key) != value for key, value in new.items()))
    return f"in the job `{' '.join(job)}`, {first_change(old, nearest, may_differ)}"
