"""One report from many stored runs."""

from collections.abc import Sequence

from mixjax._commands import COMMANDS
from mixjax._records.run import Run, Tables
from mixjax._report.document import Document, Section, counted
from mixjax._store.sweeps import Absent


def combined_report(runs: Sequence[Run], absent: list[Absent]) -> tuple[Document, Tables]:
    """The page, and the tables that go beside it."""
    summary = f"{counted(len(runs), 'run')} finished. {len(absent) or 'None'} failed or missing."
    table = [["job", "state", "reason"], *map(list, absent)] if absent else []
    sections = [Section("Jobs", [summary], table, printed=not absent)]
    tables: Tables = {}
    for name, command in COMMANDS.items():
        if its_runs := [run for run in runs if run.command == name]:
            overview = command.overview.load()(its_runs)
            sections += overview.sections
            tables |= overview.tables
    return Document(f"Report on {counted(len(runs), 'run')}", sections), tables
