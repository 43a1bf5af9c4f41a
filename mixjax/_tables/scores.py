"""From scores, likelihoods and predictions to losses."""

from collections.abc import Callable

import numpy as np

from mixjax._errors import InputError
from mixjax._tables.classes import ClassColumns, class_probabilities, with_class_numbers
from mixjax._tables.frame import Frame
from mixjax._tables.keys import Keys
from mixjax._tables.numbers import is_whole
from mixjax._tables.parsed import ParsedTable

_CLASSES = "For other classes, give each model one column of probabilities per class: MODEL_CLASS."
_NO_PREDICTOR = "If the column is no predictor, name it in table.id, table.time or table.ignore."


def from_kind(
    values: np.ndarray, kind: str | None, refuse: Callable[[np.ndarray, str], None]
) -> np.ndarray:
    """Losses from entries of a ``table.kind``, in place. ``refuse`` raises for any that are bad."""
    if kind == "likelihood":
        refuse(values < 0, "A likelihood is at least 0. For logs, set table.kind=log_likelihood.")
        with np.errstate(divide="ignore"):
            np.log(values, out=values)
    remedy = f"That is infinitely good for table.kind={kind}. Correct it, or table.kind."
    refuse(values == (-np.inf if kind == "loss" else np.inf), remedy)
    return values if kind == "loss" else np.subtract(0, values, out=values)


def has_named_classes(frame: Frame, keys: Keys) -> bool:
    """Whether the 0/1 loss is to compare words, and not numbers."""
    return keys.loss == "zero_one" and bool(keys.target and frame.numbers_in(keys.target)[1].any())


def with_numbers(
    frame: Frame, keys: Keys, predictors: list[str], is_by_class: bool = False
) -> Frame:
    """With the predictors' columns read as numbers, and any other that must hold them."""
    target = None if is_by_class else keys.target
    if target and has_named_classes(frame, keys):
        frame = with_class_numbers(frame, target, predictors)
    elif target and keys.scoring.outcomes == "classes" and frame.numbers_in(target)[1].all():
        raise InputError(f"Column {target!r} holds named classes. {_CLASSES}")
    others = [
        name for name in (target, keys.weight, keys.count, keys.level) if isinstance(name, str)
    ]
    remedy = "Correct it." if keys.value else f"Correct it. {_NO_PREDICTOR}"
    return frame.with_numbers([*predictors, *others], remedy)


def _levels(frame: Frame, level: float | str | None) -> np.ndarray | None:
    """Each row's. Levels that differ only by rounding, as 0.15 and 0.1 + 0.05 do, become the shortest."""
    if not isinstance(level, str):
        return None if level is None else np.full(len(frame.rows), level)
    levels = frame[level].values
    frame.refuse(level, ~((levels > 0) & (levels < 1)), "A quantile's level lies between 0 and 1.")
    distinct, codes = np.unique(levels, return_inverse=True)
    longest_first = sorted(distinct.tolist(), key=lambda x: -len(repr(x)))
    shortest = {np.float32(x): x for x in longest_first}
    return np.array([shortest[np.float32(x)] for x in distinct])[codes]


def _targets(frame: Frame, target: str, keys: Keys) -> np.ndarray:
    """As the loss takes them, and NaN where they are missing."""
    y, scoring = frame[target].values, keys.scoring
    frame.refuse(target, np.isinf(y), "A target must be finite.")
    if scoring.outcomes == "numbers":
        return y
    is_other = y == (-1 if np.any(y < 0) else 0)
    remedy = f"table.loss={scoring.name} needs targets 0/1 or -1/+1. {_CLASSES}"
    frame.refuse(target, (y != 1) & ~is_other & ~np.isnan(y), remedy)
    return np.where(is_other, -1 if scoring.outcomes == "signs" else 0, y)


def score(frame: Frame, keys: Keys, predictors: list[str], by_class: ClassColumns) -> ParsedTable:
    """The losses of these columns, after ``with_numbers``. Missing entries stay NaN."""
    scoring, others = keys.scoring, frame.without(predictors)
    if by_class and keys.target:
        classes, y, predictions = class_probabilities(frame, keys.target, by_class)
        found = scoring.where_known(y, predictions, None)
        return ParsedTable(found, list(by_class), others, keys, y, predictions, classes=classes)

    def refuse(is_bad: np.ndarray, remedy: str) -> None:
        position = is_bad.argmax() % len(predictors)
        frame.refuse(predictors[position], is_bad[:, position], remedy)

    values = frame.matrix(predictors)
    if keys.target is None:
        return ParsedTable(from_kind(values, keys.kind, refuse), predictors, others, keys)
    y, predictions, levels = _targets(frame, keys.target, keys), values, _levels(frame, keys.level)
    is_present = ~np.isnan(values) & ~np.isnan(y[:, None])
    if scoring.name == "zero_one" and is_whole(y[~np.isnan(y)]):
        remedy = "table.loss=zero_one needs labels. For probabilities, use log or brier."
        refuse(is_present & (values != np.round(values)), remedy)
    if scoring.outcomes == "classes":
        remedy = f"table.loss={scoring.name} needs the probability that the target is 1."
        refuse((values < 0) | (values > 1), f"{remedy} {_NO_PREDICTOR}")
        predictions = np.stack([1 - values, values], axis=-1)
    found = scoring.where_known(y, np.atleast_3d(predictions), levels)
    refuse(is_present & ~(found > -np.inf), "Its loss is NaN or -inf. Make it a number or +inf.")
    return ParsedTable(found, predictors, others, keys, y, predictions, levels)
