"""``mixjax report``, which every sweep also ends with."""

import sys
from collections.abc import Sequence
from pathlib import Path

from mixjax._app.errors import FailedCheck
from mixjax._app.folders import fresh_name
from mixjax._report.document import Document, counted
from mixjax._report.store import RESULT
from mixjax._report.sweeps import CLAIM, Absent, gather
from mixjax._report.terminal import as_text, printable
from mixjax._report.tracking import sync_command


def announce(document: Document, page: Path) -> None:
    print(f"{as_text(document)}\n\nReport: {page}")
    if command := sync_command(page.parent):
        print(f"To upload to wandb: {command}")


def report(folders: Sequence[Path], out: Path | None) -> list[Absent]:
    """Write one report on the runs under ``folders``, and return the jobs that have no result."""
    from mixjax._report.combined_page import publish_combined
    from mixjax._report.publish import publish

    results, absent = gather(folders)
    if not results and (unreadable := [a for a in absent if a.state == "unreadable"]):
        raise ValueError(unreadable[0].reason)
    only = folders[0].resolve() if len(folders) == 1 else None
    out = (out or only or Path("outputs", fresh_name("report"))).resolve()
    if out != only and ((out / RESULT).exists() or (out / CLAIM).exists()):
        raise ValueError(f"{out} belongs to a run, whose report would be lost. Give another --out.")
    out.mkdir(parents=True, exist_ok=True)
    announce(
        *(
            publish(only, out)
            if only in results and only
            else publish_combined(out, results, absent)
        )
    )
    for job in absent:
        print(printable(f"{job.state.capitalize()}: {job.job}: {job.reason}"), file=sys.stderr)
    return absent


def _wait_for_submitted_jobs(sweep: Path) -> None:
    """Hydra's submitit launcher gives up at the first job that dies, while others still run."""
    import submitit

    for pickled in sorted((sweep / ".submitit").glob("*/*_submitted.pkl")):
        if (
            pickled.with_name(f"{pickled.parent.name}_submission.sh").exists()
            or "_" in pickled.parent.name
        ):
            submitit.SlurmJob(sweep / ".submitit" / "%j", pickled.parent.name).wait()


def finish_sweep(sweep: Path, error: BaseException | None) -> None:
    """Report on a sweep that has ended, and raise if any job has no result."""
    if error and type(error).__module__.startswith("submitit"):
        _wait_for_submitted_jobs(sweep)
    absent = report([sweep], None)
    if any(job.state == "failed" for job in absent) or (absent and not error):
        kind = ValueError if isinstance(error, ValueError) else FailedCheck
        raise kind(f"{counted(len(absent), 'job')} of the sweep did not finish; see above.")
