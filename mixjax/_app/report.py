"""``mixjax report``, which every sweep also ends with."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path

from mixjax._app.commands import COMMANDS
from mixjax._app.errors import writing_to
from mixjax._app.gather import Absent, gather
from mixjax._errors import InputError
from mixjax._runs.document import Document, Section, counted, named
from mixjax._runs.files import CLAIM, RESULT, as_csv_files
from mixjax._runs.folders import fresh_name
from mixjax._runs.labels import differences
from mixjax._runs.page import write_page
from mixjax._runs.publish import publish
from mixjax._runs.result import Result
from mixjax._runs.settings import flattened
from mixjax._runs.terminal import as_text, printable
from mixjax._runs.wandb_uploads import sync_command


def _say(text: str) -> None:
    """A reader that has left, as `head` does, must not cost the report."""
    try:
        print(text, flush=True)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def print_verdict(document: Document) -> None:
    _say(f"{as_text(document)}\n")


def print_places(page: Path) -> None:
    _say(f"Report: {page}")
    if command := sync_command(page.parent):
        _say(f"To upload to wandb: {command}")


def _publish_one(out: Path, run: Result) -> Path:
    document = run._document()
    print_verdict(document)
    return publish(run, document, out)


def _title(runs: Sequence[Result]) -> str:
    """By what was varied."""
    varied = differences([flattened(run.config) for run in runs])
    keys = [key.removeprefix("problem.") for key in dict.fromkeys(k for own in varied for k in own)]
    count = counted(len(runs), "run")
    return f"A sweep over {named(keys, 4)} ({count})" if keys else f"{count} with the same settings"


def _combined_report(
    runs: Sequence[Result], absent: list[Absent]
) -> tuple[Document, dict[str, str]]:
    """The page, and the files that go beside it."""
    summary = f"{counted(len(runs), 'run')} finished. {len(absent) or 'None'} failed or missing."
    table = [["job", "state", "reason"], *map(list, absent)] if absent else []
    sections = [Section("Jobs", [summary], table, printed=not absent)]
    files: dict[str, str] = {}
    for name, command in COMMANDS.items():
        if its_runs := [run for run in runs if run.command == name]:
            overview = command.result_type()._overview(its_runs)
            sections += overview.sections
            files |= as_csv_files(overview.tables) | overview.texts
    return Document(_title(runs), sections), files


def _publish_combined(out: Path, runs: list[Result], absent: list[Absent]) -> Path:
    document, files = _combined_report(runs, absent)
    print_verdict(document)
    return write_page(out, document, {}, files)


def report(folders: Sequence[Path], out: Path | None) -> list[Absent]:
    """Write one report on the runs under ``folders``, and return the jobs that have no result."""
    results, absent = gather(folders)
    if not results and (unreadable := [a for a in absent if a.state == "unreadable"]):
        raise InputError(unreadable[0].reason)
    only = folders[0].resolve() if len(folders) == 1 else None
    out = (out or only or Path("outputs", fresh_name("report"))).resolve()
    if out != only and ((out / RESULT).exists() or (out / CLAIM).exists()):
        raise InputError(f"{out} belongs to a run, whose report would be lost. Give another --out.")
    with writing_to(out):
        out.mkdir(parents=True, exist_ok=True)
        if only and only in results:
            print_places(_publish_one(out, results[only]))
        else:
            print_places(_publish_combined(out, list(results.values()), absent))
    for job in absent:
        print(printable(f"{job.state.capitalize()}: {job.job}: {job.reason}"), file=sys.stderr)
    return absent
