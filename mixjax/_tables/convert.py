"""From scores, likelihoods and predictions to losses."""

from collections.abc import Callable

import numpy as np

from mixjax import losses
from mixjax._errors import InputError
from mixjax._tables.entries import MISSING, Frame, Parsed
from mixjax._tables.options import ReadOptions
from mixjax._tables.parsed import ParsedTable
from mixjax.losses._own import entry_by_entry

Where = Callable[[int, int], str]

ON_PROBABILITIES = ("log", "brier", "spherical")
_CLASSES = "For other classes, give each model one column of probabilities per class: MODEL_CLASS."
_ON_SIGNS = ("logistic", "exponential", "hinge")


def require(values: np.ndarray, bad: np.ndarray, where: Where, remedy: str) -> None:
    """Raise for the first ``bad`` entry of a matrix."""
    if bad.any():
        row, column = np.unravel_index(np.argmax(bad), bad.shape)
        shown = "missing" if np.isnan(values[row, column]) else f"{values[row, column]:g}"
        raise InputError(f"{where(int(row), int(column))} is {shown}. {remedy}")


def number_the_classes(frame: Frame, target: str) -> None:
    """Where the target is text, read every column that holds its classes as codes, with -1 for others."""
    at = frame.position("target", target)
    if frame.parse(at).text.any():
        classes = {name: k for k, name in enumerate(frame.text(at).unique()) if name}
        for position in range(len(frame.names)):
            entries = frame.text(position)
            codes = entries.map(classes).to_numpy(float, copy=True)
            is_prediction = not np.isnan(codes).all()
            is_other = np.isnan(codes) & ~entries.str.lower().isin(MISSING).to_numpy()
            if is_prediction:
                frame.parsed[position] = Parsed(
                    np.where(is_other, -1, codes), np.zeros_like(is_other)
                )


def _levels(frame: Frame, level: float | str | None) -> np.ndarray:
    if level is None:
        raise InputError(
            "table.loss=pinball needs table.level: a number, or the column with each row's."
        )
    if not isinstance(level, str):
        return np.full((len(frame.row_numbers), 1), level)
    at = frame.position("level", level)
    levels = frame.numbers(at)[:, None]
    remedy = "A quantile's level lies between 0 and 1."
    require(levels, ~((levels > 0) & (levels < 1)), lambda row, _: frame.where(row, at), remedy)
    return levels


def score(frame: Frame, positions: list[int], options: ReadOptions, table: ParsedTable) -> None:
    """Give ``table`` the losses of these columns, and what they came from. Missing entries stay NaN."""
    values = np.ascontiguousarray(np.array([frame.numbers(k) for k in positions]).T)

    def where(row: int, column: int) -> str:
        return frame.where(row, positions[column])

    if options.target is None:
        table.values = from_kind(values, options.kind, where)
        return
    name, at = options.loss_name, frame.position("target", options.target)
    if name in ON_PROBABILITIES and frame.parse(at).text.all():
        raise InputError(f"Column {options.target!r} holds named classes. {_CLASSES}")
    y = frame.numbers(at)[:, None]
    is_pending, absent = np.isnan(y), np.isnan(values) | np.isnan(y)
    require(y, np.isinf(y), lambda row, _: frame.where(row, at), "A target must be finite.")
    if name in ON_PROBABILITIES + _ON_SIGNS:
        bad = (y != 1) & (y != (-1 if np.nanmin(y, initial=0) < 0 else 0)) & ~is_pending
        remedy = f"table.loss={name} needs targets 0/1 or -1/+1. {_CLASSES}"
        require(y, bad, lambda row, _: frame.where(row, at), remedy)
        y = np.where(y == 1, 1, -1 if name in _ON_SIGNS else 0)
    if name == "zero_one" and np.all(is_pending | (y == np.round(y))):
        remedy = "table.loss=zero_one needs labels. For probabilities, use log or brier."
        require(values, (values != np.round(values)) & ~absent, where, remedy)
    table.extras["target"], table.predictions = np.where(is_pending, np.nan, y)[:, 0], values
    action = np.where(absent, 0, values)
    if name in ON_PROBABILITIES:
        remedy = f"table.loss={name} needs the probability that the target is 1."
        require(values, (values < 0) | (values > 1), where, remedy)
        action, table.predictions = (np.stack([1 - p, p], axis=-1) for p in (action, values))
    if callable(options.loss):
        table.values = np.full(values.shape, np.nan)
        table.values[~absent] = entry_by_entry(
            options.loss, np.broadcast_to(y, values.shape)[~absent], values[~absent]
        )
        remedy = "Your loss returned NaN or -inf for it. It must return a number or +inf."
        require(values, ~absent & ~(table.values > -np.inf), where, remedy)
        return
    loss = getattr(losses, name)
    if name == "pinball":
        levels = _levels(frame, options.level)
        loss, table.extras["level"] = loss(levels), levels[:, 0]
    with np.errstate(over="ignore", invalid="ignore"):
        table.values = np.where(absent, np.nan, loss(y, action))


def from_kind(values: np.ndarray, kind: str | None, where: Where) -> np.ndarray:
    """Losses from entries of a ``table.kind``, in place."""
    if kind == "likelihood":
        remedy = "A likelihood is at least 0. For logarithms, set table.kind=log_likelihood."
        require(values, values < 0, where, remedy)
        with np.errstate(divide="ignore"):
            np.log(values, out=values)
    remedy = f"That is infinitely good for table.kind={kind or 'loss'}. Correct it, or table.kind."
    require(values, values == (-np.inf if kind in (None, "loss") else np.inf), where, remedy)
    return values if kind in (None, "loss") else np.subtract(0, values, out=values)
