"""Predictions that give each of several classes a probability, in one column per model and class."""

import re

import numpy as np

from mixjax import losses
from mixjax._errors import InputError
from mixjax._tables.convert import ON_PROBABILITIES, require
from mixjax._tables.entries import Frame, listing, quoted, without_point_zero
from mixjax._tables.examples import describe_rows
from mixjax._tables.options import ReadOptions
from mixjax._tables.parsed import ParsedTable
from mixjax._tables.roles import Role
from mixjax._tables.selection import require_predictors

_SEPARATORS = "[ _.:/-]"


def class_columns(frame: Frame, options: ReadOptions) -> dict[str, dict[str, int]]:
    """For each model, the position of its column for each class. Empty if the table has none."""
    if options.loss not in ON_PROBABILITIES or options.target is None:
        return {}
    target = frame.text(frame.position("target", options.target)).unique()
    labels = {without_point_zero(label) for label in target if label not in ("", "NA", "NaN")}
    free = {name: k for k, name in enumerate(frame.names) if name not in options.named}

    def ending(label: str) -> set[str]:
        pattern = re.compile(rf"(.+){_SEPARATORS}{re.escape(label)}(\.0)?")
        return {match[1] for name in free if (match := pattern.fullmatch(name))}

    found = (
        {label: ending(label) for label in sorted(labels)} if len(labels) <= 2 * len(free) else {}
    )
    lacking = [label for label, owners in found.items() if not owners]
    if lacking and len(found) - len(lacking) > 1:
        raise InputError(
            f"The target has the class {lacking[0]!r}, but no column is named MODEL_{lacking[0]}. "
            "Correct the label, or add its probabilities."
        )
    owners = set.intersection(*found.values()) if len(found) > 1 else set()
    models: dict[str, dict[str, int]] = {}
    for name, position in free.items():
        fitting = [m for m in owners if re.match(re.escape(m) + _SEPARATORS, name)]
        if model := max(fitting, key=len, default=None):
            models.setdefault(model, {})[without_point_zero(name[len(model) + 1 :])] = position
    if len(labels) == 2 and models:  # model_0 and model_1 may just as well be two models
        totals = sum(
            frame.parse(position).values for position in next(iter(models.values())).values()
        )
        return models if np.nanmax(np.abs(totals - 1)) < 0.02 else {}
    return models


def read_classes(
    frame: Frame, roles: dict[str, Role], options: ReadOptions, models: dict[str, dict[str, int]]
) -> ParsedTable:
    used = {position for columns in models.values() for position in columns.values()}
    others = [n for k, n in enumerate(frame.names) if k not in used and n not in options.named]
    require_predictors(options, models)
    models = {name: models[name] for name in options.columns or models}
    classes = list(next(iter(models.values())))
    for name, columns in models.items():
        if set(columns) != set(classes):
            raise InputError(
                f"{name!r} has the classes {listing(list(columns))}, not {listing(classes)}. "
                "Give every model the same."
            )
    at, names = frame.position("target", str(options.target)), list(models)
    codes = {label: float(k) for k, label in enumerate(classes)}
    y = frame.text(at).map(without_point_zero).map(codes).to_numpy(float)
    values = np.array(
        [[frame.numbers(columns[c]) for c in classes] for columns in models.values()]
    ).transpose(2, 0, 1)
    totals = values.sum(axis=2)

    def where(row: int, model: int) -> str:
        return f"In {frame.unit.lower()} {frame.row_numbers[row]}, the sum of {names[model]!r}"

    # Probabilities that were rounded for export miss 1 by a little.
    bad = (np.abs(totals - 1) > 0.01 + 0.005 * len(classes) ** 0.5) | (values < 0).any(axis=2)
    require(totals, bad, where, "Give each class a probability, at least 0, so that they sum to 1.")
    values = values / totals[..., None]
    loss, filled = getattr(losses, options.loss_name), np.nan_to_num(values, nan=1 / len(classes))
    frame.notes.append(f"Read as probabilities of the classes {listing(classes)}.")
    if others:
        frame.notes.append(f"Left out, having no column per class: {quoted(others)}.")
    table = describe_rows(frame, roles, options)
    table.values = np.where(
        np.isnan(totals + y[:, None]), np.nan, loss(np.nan_to_num(y)[:, None], filled)
    )
    table.names, table.classes, table.predictions, table.extras["target"] = (
        names,
        classes,
        values,
        y,
    )
    return table
