"""Predictions of classes: their names, or their probabilities in one column per model and class."""

import re
from typing import TypeAlias

import numpy as np

from mixjax._errors import InputError, listing, quoted
from mixjax._tables.frame import Column, Frame
from mixjax._tables.keys import Keys, folded, matching
from mixjax._tables.numbers import MISSING, without_point_zero

ClassColumns: TypeAlias = dict[str, dict[str, str]]
"""For each model, the name of its column for each class."""

_SEPARATOR = "[ _.:/-]"
_NO_CLASS = ("", "NA", "NaN")


def with_class_numbers(frame: Frame, target: str, predictors: list[str]) -> Frame:
    """For the 0/1 loss: the target's named classes get numbers in every column, and other text -1."""
    classes = {name: k for k, name in enumerate(frame[target].distinct) if name}
    numbered = []
    for name in [target, *predictors]:
        text = frame[name].text
        codes = text.map(classes).to_numpy(float)
        if np.isnan(codes).all():
            raise InputError(
                f"Column {name!r} holds none of the classes {quoted(classes)}. Spell them as in "
                f"{target!r}. If it is no predictor, name it in table.id or table.ignore."
            )
        is_other = np.isnan(codes) & ~text.str.lower().isin(MISSING).to_numpy()
        numbered.append(Column(name, np.where(is_other, -1, codes)))
    return frame.with_columns(numbered)


def _models_with(label: str, names: list[str]) -> set[str]:
    pattern = re.compile(rf"(.+){_SEPARATOR}{re.escape(label)}(\.0)?")
    return {match[1] for name in names if (match := pattern.fullmatch(name))}


def _sum_to_one(frame: Frame, names: list[str]) -> bool:
    totals = np.sum([frame.numbers_in(name)[0] for name in names], axis=0)
    return len(names) > 1 and np.fmax.reduce(np.abs(totals - 1)) < 0.02  # fmax skips missing rows


def class_columns(frame: Frame, keys: Keys, free: list[str]) -> ClassColumns:
    """The ``MODEL_CLASS`` columns among ``free``. Empty if ``table.columns`` names plain ones."""
    are_plain = keys.columns and set(map(folded, keys.columns)) <= set(map(folded, free))
    if keys.target is None or keys.scoring.outcomes != "classes" or are_plain:
        return {}
    labels = set(map(without_point_zero, frame[keys.target].distinct)) - set(_NO_CLASS)
    if not 1 <= len(labels) <= 2 * len(free):
        return {}
    found = {label: _models_with(label, free) for label in sorted(labels)}
    lacking = [label for label in found if not found[label]]
    if lacking and len(found) - len(lacking) > 1:
        raise InputError(
            f"The target has the class {lacking[0]!r}, but no column is named MODEL_{lacking[0]}. "
            "Correct the label, or add its probabilities."
        )
    complete = set.intersection(*found.values())
    models: ClassColumns = {}
    for name in free:
        fitting = [model for model in complete if re.match(re.escape(model) + _SEPARATOR, name)]
        if model := max(fitting, key=len, default=None):
            models.setdefault(model, {})[without_point_zero(name[len(model) + 1 :])] = name
    if keys.columns and models:
        chosen = matching("columns", keys.columns, models, "models with a column for each class")
        return {model: models[model] for model in chosen.values()}
    if len(labels) <= 2 and models:  # model_0 and model_1 may just as well be two models
        return models if _sum_to_one(frame, list(next(iter(models.values())).values())) else {}
    return models


def class_probabilities(
    frame: Frame, target: str, models: ClassColumns
) -> tuple[list[str], np.ndarray, np.ndarray]:
    """The classes, each outcome's number among them, and the probabilities ``[row, model, class]``."""
    classes = list(next(iter(models.values())))
    for model, own in models.items():
        if set(own) != set(classes):
            raise InputError(
                f"{model!r} has the classes {listing(own)}, not {listing(classes)}. Give every model "
                "the same, and name any other column in table.ignore."
            )
    values = np.stack([frame.matrix([own[c] for c in classes]) for own in models.values()], axis=1)
    totals = values.sum(axis=2)
    # Probabilities that were rounded for export miss 1 by a little.
    is_bad = (np.abs(totals - 1) > 0.01 + 0.005 * len(classes) ** 0.5) | (values < 0).any(axis=2)
    if is_bad.any():
        row, model = np.argwhere(is_bad)[0]
        raise InputError(
            f"In {frame.place(row)}, the sum of {list(models)[model]!r} over the classes "
            f"{listing(classes)} is {totals[row, model]:g}. Give each class a probability, at least "
            "0, so that they sum to 1."
        )
    frame.notes.append(f"Read as probabilities of the classes {listing(classes)}.")
    codes = {label: k for k, label in enumerate(classes)}
    y = frame[target].text.map(without_point_zero).map(codes).to_numpy(float)
    return classes, y, values / totals[..., None]
