"""From scores, likelihoods and predictions to losses."""

from collections.abc import Callable

import numpy as np

from mixjax._errors import InputError
from mixjax._tables.entries import is_whole
from mixjax._tables.frame import Column, Frame, names_of
from mixjax._tables.parsed import ParsedTable
from mixjax.losses._scoring import Scoring

_CLASSES = "For other classes, give each model one column of probabilities per class: MODEL_CLASS."


def from_kind(
    values: np.ndarray, kind: str | None, refuse: Callable[[np.ndarray, str], None]
) -> np.ndarray:
    """Losses from entries of a ``table.kind``, in place. ``refuse`` raises for any that are bad."""
    if kind == "likelihood":
        refuse(values < 0, "A likelihood is at least 0. For logs, set table.kind=log_likelihood.")
        with np.errstate(divide="ignore"):
            np.log(values, out=values)
    is_loss = kind in (None, "loss")
    remedy = f"That is infinitely good for table.kind={kind or 'loss'}. Correct it, or table.kind."
    refuse(values == (-np.inf if is_loss else np.inf), remedy)
    return values if is_loss else np.subtract(0, values, out=values)


def quantile_levels(frame: Frame) -> np.ndarray | None:
    """Each row's, under the pinball loss."""
    level = frame.options.level
    if level is None and frame.options.loss == "pinball":
        raise InputError("table.loss=pinball needs table.level: a number, or a column's name.")
    if not isinstance(level, str):
        return None if level is None else np.full(len(frame.row_numbers), level)
    levels = frame[level].numbers()
    frame[level].refuse(~((levels > 0) & (levels < 1)), "A quantile's level lies between 0 and 1.")
    return levels


def _targets(target: Column, scoring: Scoring) -> np.ndarray:
    """As the loss takes them, and NaN where they are missing."""
    if scoring.outcomes == "classes" and target.is_text.all():
        raise InputError(f"Column {target.name!r} holds named classes. {_CLASSES}")
    y = target.numbers()
    target.refuse(np.isinf(y), "A target must be finite.")
    if scoring.outcomes == "numbers":
        return y
    is_other = y == (-1 if np.any(y < 0) else 0)
    remedy = f"table.loss={scoring.name} needs targets 0/1 or -1/+1. {_CLASSES}"
    target.refuse((y != 1) & ~is_other & ~np.isnan(y), remedy)
    return np.where(is_other, -1 if scoring.outcomes == "signs" else 0, y)


def score(frame: Frame, columns: list[Column]) -> ParsedTable:
    """The losses of ``columns``, and what they came from. Missing entries stay NaN."""
    values = np.ascontiguousarray(np.array([column.numbers() for column in columns]).T)
    options, scoring, others = frame.options, frame.options.scoring, frame.without(columns)

    def refuse(is_bad: np.ndarray, remedy: str) -> None:
        position = is_bad.argmax() % len(columns)
        columns[position].refuse(is_bad[:, position], remedy)

    if options.target is None:
        return ParsedTable(from_kind(values, options.kind, refuse), names_of(columns), others)
    y, predictions = _targets(frame[options.target], scoring), values
    is_present = ~np.isnan(values) & ~np.isnan(y[:, None])
    if scoring.name == "zero_one" and is_whole(y[~np.isnan(y)]):
        remedy = "table.loss=zero_one needs labels. For probabilities, use log or brier."
        refuse(is_present & (values != np.round(values)), remedy)
    if scoring.outcomes == "classes":
        remedy = f"table.loss={scoring.name} needs the probability that the target is 1."
        refuse((values < 0) | (values > 1), f"{remedy} List any other column in table.id.")
        predictions = np.stack([1 - values, values], axis=-1)
    found = scoring.where_known(y, np.atleast_3d(predictions), quantile_levels(frame))
    refuse(is_present & ~(found > -np.inf), "Its loss is NaN or -inf. Make it a number or +inf.")
    return ParsedTable(found, names_of(columns), others, y, predictions)
