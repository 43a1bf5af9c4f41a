"""CmdStan's CSV files, one per chain."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from mixjax._errors import InputError
from mixjax._tempering.draws import Draws, choose, reportable, require_size

_SAVES_WARMUP = re.compile(r"#\s*save_warmup\s*=\s*(1|true)", re.I)
_NOT_SAMPLED = re.compile(r"#\s*method\s*=\s*(optimize|variational|pathfinder)")


def _chain(path: Path) -> tuple[list[str], np.ndarray]:
    """The header and the draws after warm-up."""
    header: list[str] = []
    rows, in_warmup = [], False
    with path.open(encoding="utf-8-sig") as lines:
        for number, line in enumerate(map(str.strip, lines), 1):
            if method := _NOT_SAMPLED.match(line):
                raise InputError(
                    f"It comes from Stan's {method[1]}. This needs posterior draws: use sample."
                )
            if (
                line in ("", "#")
                or line.startswith(("# ", "#\t"))
                or (line[0] == "#" and not header)
            ):
                in_warmup = (
                    bool(in_warmup or _SAVES_WARMUP.match(line))
                    and "Adaptation terminated" not in line
                )
            elif not header:
                header = [name.strip(' "') for name in line.split(",")]
            elif not in_warmup:
                try:
                    rows.append(np.array(line.split(","), float).reshape(len(header)))
                except ValueError:
                    raise InputError(
                        f"Line {number} is not {len(header):,} numbers separated by commas. Give the "
                        "file as CmdStan wrote it, once its chain has finished."
                    ) from None
                require_size(len(rows) * len(header))
    if not rows:
        raise InputError(
            "It has no draws after warm-up. Give a finished chain, with its comment lines."
        )
    return header, np.array(rows)


def read_cmdstan(paths: Sequence[Path], var_name: str | None) -> Draws:
    chains = []
    for path in paths:
        try:
            chains.append(_chain(path))
        except (InputError, UnicodeError) as error:
            raise InputError(f"{path.name} cannot be read. {error}") from error
        if chains[-1][0] != chains[0][0]:
            raise InputError(
                f"{path.name} and {paths[0].name} have different columns. Give chains of one model."
            )
    variables: dict[str, list[int]] = {}
    for position, name in enumerate(chains[0][0]):
        if not name.endswith("__"):
            variables.setdefault(re.split(r"[.\[]", name)[0], []).append(position)
    if var_name is None and "log_lik" not in variables:
        raise InputError(
            "There is no log_lik. Save each observation's log-likelihood in generated quantities, or "
            f"set var_name to one of {list(variables)[:20]}."
        )

    def joined(positions: list[int]) -> np.ndarray:
        return np.concatenate([values[:, positions] for _, values in chains])

    draws = Draws(joined(variables.pop(choose(list(variables), var_name, "log_lik"))))
    listed = reportable(
        {name: joined(positions) for name, positions in variables.items()}, draws.notes
    )
    # Stan's own column names count from 1.
    draws.params = {chains[0][0][k]: joined([k])[:, 0] for name in listed for k in variables[name]}
    return draws
