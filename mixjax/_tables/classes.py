"""Predictions of classes: their names, or their probabilities in one column per model and class."""

import re

import numpy as np

from mixjax._errors import InputError, listing, quoted
from mixjax._tables.entries import MISSING, without_point_zero
from mixjax._tables.frame import Column, Frame, Role, names_of
from mixjax._tables.parsed import ParsedTable
from mixjax._tables.roles import assign_roles

_SEPARATOR = "[ _.:/-]"


def number_the_classes(frame: Frame) -> None:
    """Under the 0/1 loss, give a target's named classes codes in every column, and other text -1.

    A column that holds none of them is no prediction.
    """
    if frame.options.loss != "zero_one" or not (target := frame.keyed("target")).is_text.any():
        return
    classes = {name: k for k, name in enumerate(target.distinct) if name}
    for column in frame:
        codes = column.text.map(classes).to_numpy(float)
        is_other = np.isnan(codes) & ~column.text.str.lower().isin(MISSING).to_numpy()
        if not np.isnan(codes).all():
            column.values, column.is_text = np.where(is_other, -1, codes), np.zeros_like(is_other)
        elif column.name == frame.options.value:
            found = f"Column {column.name!r} holds none of the classes {quoted(classes)}."
            raise InputError(f"{found} Spell them as in {target.name!r}.")
        elif is_other.any():
            column.role = Role("id")


def _models_with(label: str, columns: list[Column]) -> set[str]:
    pattern = re.compile(rf"(.+){_SEPARATOR}{re.escape(label)}(\.0)?")
    return {match[1] for column in columns if (match := pattern.fullmatch(column.name))}


def _classes(outcome: Column) -> set[str]:
    return set(map(without_point_zero, outcome.distinct)) - {"", "NA", "NaN"}


def has_class_columns(frame: Frame, outcome: Column) -> bool:
    """Whether some model has a column for each class of ``outcome``."""
    labels, free = _classes(outcome), frame.free
    if not 2 <= len(labels) <= len(free):
        return False
    return bool(set.intersection(*(_models_with(label, free) for label in labels)))


def class_columns(frame: Frame) -> dict[str, dict[str, Column]]:
    """For each model, its column for each class. Empty if the table has none."""
    if frame.options.scoring.outcomes != "classes" or frame.options.predictor is not None:
        return {}
    labels, free = _classes(frame.keyed("target")), frame.free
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
    models: dict[str, dict[str, Column]] = {}
    for column in free:
        fitting = [name for name in complete if re.match(re.escape(name) + _SEPARATOR, column.name)]
        if model := max(fitting, key=len, default=None):
            models.setdefault(model, {})[without_point_zero(column.name[len(model) + 1 :])] = column
    if len(labels) <= 2 and models:  # model_0 and model_1 may just as well be two models
        first = [column.values for column in next(iter(models.values())).values()]
        largest_miss = np.fmax.reduce(np.abs(np.sum(first, axis=0) - 1))  # skips missing rows
        return models if len(first) > 1 and largest_miss < 0.02 else {}
    return models


def read_classes(frame: Frame, models: dict[str, dict[str, Column]]) -> ParsedTable:
    frame.options.require_predictors(models)
    names = list(dict.fromkeys(frame.options.columns or models))
    classes = list(models[names[0]])
    for name in names:
        if set(models[name]) != set(classes):
            found = f"{name!r} has the classes {listing(models[name])}, not {listing(classes)}."
            raise InputError(f"{found} Give every model the same.")
    values = np.array([[models[name][c].numbers() for name in names] for c in classes]).T
    totals = values.sum(axis=2)
    # Probabilities that were rounded for export miss 1 by a little.
    is_bad = (np.abs(totals - 1) > 0.01 + 0.005 * len(classes) ** 0.5) | (values < 0).any(axis=2)
    if is_bad.any():
        row, model = np.argwhere(is_bad)[0]
        raise InputError(
            f"In row {frame.row_numbers[row]}, the sum of {names[model]!r} is {totals[row, model]:g}. "
            "Give each class a probability, at least 0, so that they sum to 1."
        )
    others = frame.without(column for columns in models.values() for column in columns.values())
    for column in others:
        column.role = Role("id")
    assign_roles(others)
    frame.notes.append(f"Read as probabilities of the classes {listing(classes)}.")
    if unused := names_of(others.free):
        frame.notes.append(f"Left out, having no column per class: {quoted(unused)}.")
    codes = {label: k for k, label in enumerate(classes)}
    y = frame.keyed("target").text.map(without_point_zero).map(codes).to_numpy(float)
    values = np.ascontiguousarray(values / totals[..., None])
    losses = frame.options.scoring.where_known(y, values, None)
    return ParsedTable(losses, names, others, y, values, classes)
