"""The one refusal of a table that its keys do not describe: its columns, and the call to complete."""

import os
import shlex
import textwrap
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from mixjax import losses
from mixjax._errors import InputError
from mixjax._tables.frame import Column, Frame
from mixjax._tables.keys import Keys, TableKeys, key_text
from mixjax._tables.numbers import is_number
from mixjax._tables.times import needs_format

BLANK = "???"
"""Neither Hydra nor Python runs a call that still has one."""

_MOST_LISTED, _LISTED_AT_EACH_END, _VALUES, _WIDTH = 300, 15, 3, 100
_OPTIONAL = ("id", "time", "ignore")
_MEANINGS = {
    "kind": "loss if lower is better, score if higher is; or log_likelihood or likelihood",
    "target": "the column of true outcomes",
    "loss": f"what scores a prediction: {', '.join(losses.__all__)}",
    "columns": "the models' columns, as in [a,b]; or all, for every column that no other key names",
    "predictor": "the column that names each row's model",
    "value": "the column with the model's loss, score or prediction",
    "id": "the columns that tell the examples apart, such as a question's number or a series' name",
    "time": "the column with each example's date; or several, as in [year,month]",
    "ignore": "the columns to leave out; or rest, for every column that no other key names",
    "time_format": "how the dates are written, for strptime: %d/%m/%y for 31/01/23, or %b-%y for Jan-23",
    "decimal": "comma or point, since some numbers here can be read with either as the decimal mark",
    "horizon": "how many of the table's dates ahead the forecasts were made. Or replace it with "
    "table.issued, the column with the date on which each was made.",
}
_FURTHER = {
    "where": "only some rows count, as with {metric:rmse}",
    "cluster": "examples depend on each other. It names the column that groups them.",
    "repeats": "an example has several rows. mean averages them, and keep counts each.",
    "level": "the predictions are quantiles, under the pinball loss. It is their level, or its column.",
    "weight": "the rows have weights. For counts, there is table.count.",
    "transpose": "each row is a model. Set it to true, and give the examples as table.columns.",
}


@dataclass(frozen=True)
class Caller:
    """The function that wants the table."""

    function: str
    source: object
    arguments: Mapping[str, object]
    """The keywords that it was given."""
    needs_forecasts: bool = False
    blanks: Sequence[str] = ()
    """Its own keywords that are still to be given."""

    def call(self, blanks: Sequence[str]) -> str:
        is_path = isinstance(self.source, str | os.PathLike)
        given = [
            f"{key}={value!r}"
            for key, value in self.arguments.items()
            if key not in blanks and repr(value) not in ("None", repr(getattr(Keys, key, None)))
        ]
        arguments = [repr(str(self.source)) if is_path else "table", *given]
        return f"mixjax.{self.function}({', '.join([*arguments, *(f'{key}={BLANK}' for key in blanks)])})"


def _config_key(key: str) -> str:
    return f"table.{key}" if key in TableKeys.__annotations__ else key


def _explained(meanings: Mapping[str, str]) -> list[str]:
    return [
        textwrap.fill(
            text, _WIDTH, initial_indent=f"  {_config_key(key):<19}", subsequent_indent=" " * 21
        )
        for key, text in meanings.items()
    ]


@dataclass(frozen=True)
class Question:
    """The refusal's parts, which Python and the command line each complete in their own way."""

    opening: list[str]
    choices: dict[str, list[str]]
    """For each layout that the table may have, the keys to fill in."""
    further: list[str]

    def message(self, call: Callable[[Sequence[str]], str], advice: str) -> str:
        blanks = [key for key in _MEANINGS if any(key in own for own in self.choices.values())]
        which = "the call that fits" if len(self.choices) > 1 else "this call"
        lines = [*self.opening, "", f"Fill in each {BLANK} of {which}."]
        if optional := [key for key in _OPTIONAL if key in blanks]:
            lines[-1] += f" Delete a key that no column is for ({', '.join(optional)})."
        for layout, own in self.choices.items():
            lines += ["", f"  {layout}:", f"    {call(own)}"]
        lines += [
            "",
            *_explained({key: _MEANINGS[key] for key in blanks}),
            "",
            "Add another key if:",
        ]
        return "\n".join(
            [*lines, *_explained({key: _FURTHER[key] for key in self.further}), advice]
        )


class Undeclared(InputError):
    """The keys say too little about a table."""

    question: Question

    def about(self, file: str) -> "Undeclared":
        """The same refusal, for one of several files."""
        first, *rest = self.question.opening
        error = Undeclared(f"{file}: {self}")
        error.question = replace(self.question, opening=[f"{file}: {first}", *rest])
        return error

    def for_command(self, words: Sequence[str]) -> InputError:
        """The same refusal for the command line, which was ``words``."""

        def command(blanks: Sequence[str]) -> str:
            keys = list(map(_config_key, blanks))
            kept = [word for word in words if word.partition("=")[0] not in keys]
            return " ".join([shlex.join(kept), *(f"{key}={BLANK}" for key in keys)])

        advice = (
            """Quote a list, and any name with punctuation in it: "table.id=[site,'day (UTC)']"."""
        )
        return InputError(self.question.message(command, advice))


def _line(column: Column, key: str | None) -> tuple[str, str]:
    """The name as a key takes it, and the first values. Control characters are spelled out."""
    first = column.take(np.arange(min(_VALUES, len(column.cells)))).text
    shown = [
        cell if is_number(cell) else repr(cell[:24] + "..." * (len(cell) > 24)) for cell in first
    ]
    remark = f"  (table.{key})" if key else "  (needs no key)" * column.is_index
    name = key_text(column.name) if column.name.isprintable() else repr(column.name)
    return name, ", ".join(shown) + remark


def _listing(frame: Frame, keys: Keys) -> list[str]:
    columns, end = list(frame), _LISTED_AT_EACH_END
    named = dict.fromkeys(keys.columns, "columns") | keys.named
    hidden = len(columns) - 2 * end if len(columns) > _MOST_LISTED else 0
    lines = [
        _line(c, named.get(c.name)) for c in (columns[:end] + columns[-end:] if hidden else columns)
    ]
    if hidden:
        lines.insert(end, ("...", f"{hidden:,} more columns"))
    width = min(max(len(name) for name, _ in lines), 40)
    return [f"  {name:<{width}}  {values}" for name, values in lines]


def _needs_decimal(frame: Frame) -> bool:
    written = [
        column for column in list(frame)[:_MOST_LISTED] if not isinstance(column.cells, np.ndarray)
    ]
    try:
        frame.parsed([column.name for column in written if is_number(column.text_at(0))])
    except InputError:
        return True
    return False


def _open_forms(frame: Frame, keys: Keys) -> list[str]:
    """The keys on the form that would be asked for next, so that one completion is enough."""
    columns = list(frame)[:_MOST_LISTED]
    unnamed = [c.name for c in columns if c.name not in keys.named and c.name not in keys.columns]
    is_open = {
        "time_format": not keys.time_format
        and any(needs_format(frame, name) for name in keys.time[:1] or unnamed),
        "decimal": _needs_decimal(frame),
    }
    return [key for key in is_open if is_open[key]]


def _choices(keys: Keys, caller: Caller, is_several: bool, has_names: bool) -> dict[str, list[str]]:
    """The layouts that the keys so far allow, each with the keys that it needs."""
    cells = {"losses or scores": ["kind"], "predictions": ["target", "loss"]}
    if keys.target or keys.loss or caller.needs_forecasts:
        del cells["losses or scores"]
    elif keys.kind:
        del cells["predictions"]
    layouts = {"Each model has a column of {}": ["columns"] * has_names}
    long = {"A long table, with a row for each model and example, holds {}": ["predictor", "value"]}
    if is_several:
        layouts = {"Each model has a file of {}": ["value"]}
    elif keys.transpose:
        layouts = {"Each model has a row of {}, and table.columns are the examples": ["columns"]}
    elif keys.predictor or keys.value:
        layouts = long
    elif has_names and not (keys.columns or keys.takes_all):
        layouts |= long
    optional = _OPTIONAL if has_names else ()
    return {
        layout.format(what): [*own, *needed, *optional]
        for layout, needed in layouts.items()
        for what, own in cells.items()
    }


def undeclared(
    frame: Frame,
    keys: Keys,
    caller: Caller,
    cause: str,
    is_several: bool = False,
    has_names: bool = True,
) -> Undeclared:
    """``cause`` says what is missing. ``is_several`` says that ``frame`` is one of several files."""
    is_given = {key: bool(getattr(keys, key)) for key in TableKeys.__annotations__}
    is_given["repeats"] = keys.repeats != "error"
    is_given["columns"] |= keys.takes_all
    is_given["ignore"] = keys.ignores_rest  # a list of them may still grow
    extra = [*_open_forms(frame, keys), *caller.blanks]
    choices = {
        layout: [*(key for key in own if not is_given[key]), *extra]
        for layout, own in _choices(keys, caller, is_several, has_names).items()
    }
    opening = [
        f"{cause} mixjax does not guess what a table means.",
        f"This one has {len(frame.rows):,} rows, and these columns:",
        "",
        *_listing(frame, keys),
        "",
        "A row must be one example, and a predictor's column one model. A summary with a row for each",
        "model, or a column for each metric, cannot be used. Posterior draws go to `mixjax temper`.",
    ]
    if is_several:
        opening.append(
            "Each file is one model. Outcomes must be in the same table as their predictions."
        )
    question = Question(opening, choices, [key for key in _FURTHER if not is_given[key]])
    advice = 'In Python a key has no "table." before it, and names are strings: id=["site", "day"].'
    error = Undeclared(question.message(caller.call, advice))
    error.question = question
    return error
