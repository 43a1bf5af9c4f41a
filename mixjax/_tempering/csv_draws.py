"""Draws in a CSV file: CmdStan's, a data frame of R's, or a plain matrix of draws by observations."""

import csv
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from mixjax._errors import InputError
from mixjax._tempering.draws import Draws, choose, require_size

_SAVES_WARMUP = re.compile(r"#\s*save_warmup\s*=\s*(1|true)", re.I)
_NOT_SAMPLED = re.compile(r"#\s*method\s*=\s*(optimize|variational|pathfinder)")
_CHAIN, _STEP = (".chain", "chain"), (".iteration", "iteration", ".draw", "draw")
_ROW_NAMES = ("", "X", "Unnamed: 0")
_BOOKKEEPING = (*_CHAIN, *_STEP, "lprior", ".log_weight")


def _rows(path: Path) -> Iterator[tuple[int, list[str]]]:
    """The header, and then the draws after warm-up, each with its line's number."""
    in_warmup, has_header = False, False
    with path.open(encoding="utf-8-sig") as lines:
        for number, line in enumerate(map(str.strip, lines), 1):
            if method := _NOT_SAMPLED.match(line):
                raise InputError(
                    f"It comes from Stan's {method[1]}. This needs posterior draws: use sample."
                )
            if line in ("", "#") or line.startswith(("# ", "#\t") if has_header else "#"):
                in_warmup |= bool(_SAVES_WARMUP.match(line))
                in_warmup &= "Adaptation terminated" not in line
            elif not (has_header and in_warmup):
                has_header = True
                yield number, next(csv.reader([line], skipinitialspace=True))


def _numbers(entries: list[str]) -> np.ndarray:
    return np.array(["nan" if entry in ("NA", "") else entry for entry in entries], float)


def _is_data(row: list[str]) -> bool:
    """A header may be numbers too, which then count the columns."""
    try:
        return not np.all(np.diff(_numbers(row[1:])) == 1)
    except ValueError:
        return False


def read_columns(path: Path) -> dict[str, np.ndarray]:
    """By name, apart from any row names."""
    rows = _rows(path)
    header, values = next(rows, (0, [""]))[1], []
    if len(header) == 1 and re.search(r"[;\t]", header[0]):
        raise InputError(
            "Its columns are not separated by commas. Save it with write.csv or to_csv."
        )
    if len(header) > 2 and _is_data(header):
        header, rows = [f"V{k + 1}" for k in range(len(header))], _rows(path)
    first = int(header[0] in _ROW_NAMES)
    for number, row in rows:
        try:
            values.append(_numbers(row[first:]).reshape(len(header) - first))
        except ValueError:
            raise InputError(
                f"Line {number} is not {len(header):,} numbers separated by commas. Give the file as "
                "the sampler wrote it, once its chain has finished."
            ) from None
        require_size(len(values) * len(header))
    if not values:
        raise InputError(
            "It has no draws after warm-up. Give a finished chain, with its comment lines."
        )
    if len(set(header)) < len(header):
        raise InputError("Two of its columns have one name. Give each its own.")
    return dict(zip((name.strip() for name in header[first:]), np.array(values).T, strict=True))


def _places(names: list[str], variable: str) -> np.ndarray:
    """From names such as ``log_lik.2.1`` or ``log_lik[2,1]``, or else by position."""
    indices = [re.findall(r"\d+", name.removeprefix(variable)) for name in names]
    if len(set(map(len, indices))) > 1 or len(indices[0]) < 2:
        return np.arange(len(names))[:, None]
    places = np.array(indices, int)
    return places - places.min(axis=0)


def read_csv(path: Path, var_name: str | None) -> Draws:
    columns = read_columns(path)
    saved = [name for name in columns if not name.endswith("__") and name not in _BOOKKEEPING]
    variables: dict[str, list[str]] = {}
    for name in saved:
        variables.setdefault(re.split(r"\[|\.(?=\d)", name)[0], []).append(name)

    def joined(names: list[str]) -> np.ndarray:
        return np.column_stack([columns[name] for name in names])

    if var_name is not None or "log_lik" in variables:
        chosen = choose(list(variables), var_name, "log_lik")
        observed = variables.pop(chosen)
        draws = Draws.of(joined(observed))
        draws.places, draws.column_names = _places(observed, chosen), variables
        draws.variables = {name: joined(names) for name, names in variables.items()}
    elif saved and "lp__" not in columns and (len(variables) == 1 or len(variables) == len(saved)):
        draws = Draws.of(joined(saved))
        draws.notes.append(
            "Read as a plain matrix: one row per draw and one column per observation."
        )
    else:
        raise InputError(
            "There is no log_lik. Save each observation's log-likelihood in generated quantities, or "
            f"set var_name to one of {list(variables)[:20]}."
        )
    draws.chains = next((columns[name] for name in _CHAIN if name in columns), draws.chains)
    draws.steps = next((columns[name] for name in _STEP if name in columns), draws.steps)
    return draws
