"""Logging a result's table to wandb."""

from collections.abc import Mapping, Sequence

import wandb


def log_table(run: wandb.Run, name: str, rows: Sequence[Mapping[str, object]]) -> None:
    if rows:
        # A column has one type, and a statistic or a parameter may be a word or a number.
        texts = {k for row in rows for k, v in row.items() if isinstance(v, str)} | {"statistic"}
        data = [
            [str(v) if k in texts and v is not None else v for k, v in row.items()]
            for row in rows[: wandb.Table.MAX_ROWS]
        ]
        table = wandb.Table(columns=list(rows[0]), data=data)
        # Or wandb makes it an artifact, which waits for the server and lies outside the run's folder.
        table.bind_to_run(run, name, run.step)
        run.log({name: table})
