"""What every result can do. Reports and their libraries load only when they are asked for."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, cast

from mixjax._commands import COMMANDS
from mixjax._errors import InputError

if TYPE_CHECKING:
    from mixjax._records.run import Run
    from mixjax._report.document import Document


class Reportable:
    """``str`` gives the verdict, a notebook shows it, and ``save`` writes a run folder."""

    def _document(self) -> "Document":
        record = cast("Run", self)
        return COMMANDS[record.command].page.load()(record)

    def __str__(self) -> str:
        from mixjax._report.terminal import as_text

        return as_text(self._document())

    def _repr_html_(self) -> str:
        from mixjax._report.page import as_notebook_html

        return as_notebook_html(self._document())

    def save(self, folder: str | os.PathLike[str]) -> Path:
        """Write a run folder like the command's, and return the path of its report."""
        from mixjax._report.publish import publish
        from mixjax._store.results import write_result

        folder = Path(folder)
        if folder.exists() and (folder.is_file() or any(folder.iterdir())):
            raise InputError(
                f"{folder} is not empty. Save to a new folder, so that nothing is lost."
            )
        folder.mkdir(parents=True, exist_ok=True)
        write_result(folder, cast("Run", self))
        return publish(cast("Run", self), self._document(), folder)
