"""Draws in a text file or a workbook: CmdStan's, a data frame of R's, or a plain matrix."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from mixjax._errors import InputError
from mixjax._tables.delimited import frame_from_text, read_text
from mixjax._tables.files import explaining_failures
from mixjax._tables.frame import Column, Frame
from mixjax._tables.header import NoHeader
from mixjax._tables.keys import Keys
from mixjax._tables.workbook import read_workbook
from mixjax._tempering.draws import Draws, choose, require_size
from mixjax._tempering.screening import FEWEST_UNITS

_COMMENT = re.compile(r'^"?#(?![A-Z/0_]+[!?]|N/A|\d).*', re.M)
"""A spreadsheet's error value, such as #NUM!, is none. Nor is a label such as #12."""
_SAVES_WARMUP = re.compile(r"#\s*save_warmup\s*=\s*(1|true)", re.I)
_NOT_SAMPLED = re.compile(r"#\s*method\s*=\s*(optimize|variational|pathfinder)")
_CHAIN, _STEP = (".chain", "chain"), (".iteration", "iteration", ".draw", "draw")
_LOG_WEIGHT = ".log_weight"
_BOOKKEEPING = (*_CHAIN, *_STEP, "lprior", _LOG_WEIGHT)


def _without_comments(text: str) -> tuple[str, int]:
    """Stan's comment lines, left empty so that rows keep their numbers; and the last row of warm-up."""
    if "#" not in text:
        return text, 0
    if method := _NOT_SAMPLED.search(text):
        raise InputError(
            f"It comes from Stan's {method[1]}. This needs posterior draws: use sample."
        )
    end = text.find("Adaptation terminated") if _SAVES_WARMUP.search(text) else 0
    return _COMMENT.sub("", text), text.count("\n", 0, None if end < 0 else end) + (end < 0)


def _labels_rows(column: Column) -> bool:
    """Row names that were saved have no header, or R's "X"."""
    return not column.has_header or (column.name == "X" and column.text.str.isdigit().all())


def read_frame(path: Path, form: Keys) -> Frame:
    """The rows after warm-up, without their labels. A first row of numbers is data, unless it counts."""
    try:
        with explaining_failures(path, form):
            if path.suffix.lower() == ".xlsx":
                frame, warmup = read_workbook(path, form), 0
            else:
                text, warmup = _without_comments(read_text(path, form))
                frame = frame_from_text(text, form)
    except NoHeader:
        frame = read_frame(path, replace(form, header_row=0))
        first_row = np.array([frame.numbers_in(name)[0][0] for name in list(frame.columns)[:5]])
        counts_columns = len(first_row) > 2 and np.all(np.diff(first_row) == 1)
        return frame.take(np.arange(1, len(frame.rows))) if counts_columns else frame
    if warmup >= frame.rows[-1]:
        raise InputError(
            "It has no draws after warm-up. Give a finished chain, with its comment lines."
        )
    frame = frame.take(np.asarray(frame.rows > warmup)) if warmup else frame
    is_headed = any(column.has_header for column in frame)
    return frame.without(c.name for c in frame if is_headed and _labels_rows(c))


def read_columns(path: Path, form: Keys) -> dict[str, np.ndarray]:
    frame = read_frame(path, form)
    require_size(len(frame.rows) * len(frame.columns))
    remedy = "Give the file as the sampler wrote it, once its chain has finished."
    frame = frame.with_numbers(frame.columns, remedy)
    last = list(frame)[-1]
    is_cut_short = np.isnan(last.values) & (not np.isnan(last.values[0]))
    frame.refuse(last.name, is_cut_short, remedy)
    return {column.name: column.values for column in frame}


def _places(names: list[str], variable: str) -> np.ndarray:
    """From names such as ``log_lik.2.1`` or ``log_lik[2,1]``, or else by position."""
    indices = [re.findall(r"\d+", name.removeprefix(variable)) for name in names]
    if len(set(map(len, indices))) > 1 or len(indices[0]) < 2:
        return np.arange(len(names))[:, None]
    places = np.array(indices, int)
    return places - places.min(axis=0)


def read_csv(path: Path, var_name: str | None, form: Keys) -> Draws:
    columns = read_columns(path, form)
    if _LOG_WEIGHT in columns and np.ptp(columns[_LOG_WEIGHT]) != 0:
        raise InputError(
            f"Its draws have unequal weights, in {_LOG_WEIGHT}, and this needs draws that count equally. "
            "Resample them by their weights, as resample_draws does in R's posterior package."
        )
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
    elif len(saved) >= FEWEST_UNITS and "lp__" not in columns and len(variables) in (1, len(saved)):
        draws = Draws.of(joined(saved))
        draws.notes.append(
            "Read as a plain matrix: one row per draw and one column per observation."
        )
    else:
        raise InputError(
            f"This needs pointwise log-likelihoods: a column for each of at least {FEWEST_UNITS} "
            "observations. Draws of parameters are not enough. Save them as log_lik in generated "
            f"quantities or, if they are here, set var_name to one of {list(variables)[:20]}."
        )
    draws.chains = next((columns[name] for name in _CHAIN if name in columns), draws.chains)
    draws.steps = next((columns[name] for name in _STEP if name in columns), draws.steps)
    return draws
