"""Refusals of a table that its keys do not describe. Each remedy is built from the columns' roles."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from mixjax._errors import InputError
from mixjax._tables import vocabulary as names
from mixjax._tables.entries import Frame, as_text, is_whole, key_text, listing, quoted
from mixjax._tables.options import ReadOptions
from mixjax._tables.roles import LABELS, Role, are_metrics, assign_roles, having

_MOST_KEYS = 12
_OTHER_SCALE = 4
_PER_EXAMPLE = "Give per-example rows, with one column of values per model."


def refuse_other_tools(columns: Collection[str]) -> None:
    lowered = {name.strip().lower() for name in columns}
    if any(marks <= lowered for marks in names.OF_DRAWS):
        raise InputError(
            "These rows are posterior draws, not examples. To check the likelihood's power, use `mixjax "
            "temper FILE`. To compare models, give each one's pointwise leave-one-out values: see "
            "docs/leave-one-out.md."
        )
    found = listing(sorted(lowered & (names.OF_ONE_MODEL | names.OF_A_RANKING)))
    if lowered & names.OF_A_RANKING:
        raise InputError(f"This is a summary with one row per model ({found}). {_PER_EXAMPLE}")
    if len(lowered & names.OF_ONE_MODEL) > 1:
        raise InputError(
            f"These columns are statistics of one model ({found}). Give one column per model, or one "
            "file per model with table.value=elpd_loo table.kind=log_likelihood."
        )


def _loss_keys(frame: Frame, roles: dict[str, Role], outcome: str) -> str:
    """The loss that suits an outcome."""
    values, is_text = frame.parse(frame.position("target", outcome))
    if levels := having(roles, "level"):
        return f"table.loss=pinball table.level={key_text(levels[0])}"
    is_binary = len(np.unique(values[~np.isnan(values)])) == 2 and np.nanmax(values) == 1
    return f"table.loss={'zero_one' if is_text.any() else 'brier' if is_binary else 'square'}"


def _one_metric(frame: Frame, column: str) -> tuple[str, str]:
    """The first of a column's metrics that is no cost, and the key that keeps it."""
    metric = min(frame.text(column).unique(), key=lambda m: bool(names.COST.suggestive.search(m)))
    return metric, f"table.where={{{key_text(column)}:{key_text(metric)}}}"


def identifying(frame: Frame, columns: list[str]) -> list[str]:
    """The fewest of ``columns`` that tell apart as many rows as all of them do."""
    codes = pd.DataFrame({name: pd.factorize(frame.text(name))[0] for name in columns})
    for name in reversed(columns[1:]):
        if codes.drop(columns=name).duplicated().sum() == codes.duplicated().sum():
            codes = codes.drop(columns=name)
    return list(codes)


def _recurring_ids(frame: Frame, candidate: str, others: list[str]) -> list[str] | None:
    """Columns whose every value is met once with (nearly) every value of ``candidate``."""
    levels, rows = frame.text(candidate).nunique(), len(frame.row_numbers)
    for ids in [*([name] for name in others), *([others] if len(others) > 1 else [])]:
        keys = pd.DataFrame({name: frame.text(name) for name in [*ids, candidate]})
        if rows >= 0.75 * levels * len(keys[ids].drop_duplicates()) and not keys.duplicated().any():
            return identifying(frame, ids)
    return None


def _value_keys(
    frame: Frame, roles: dict[str, Role], options: ReadOptions, columns: list[str]
) -> str:
    """The keys that say which of ``columns`` holds the values, and what those are."""
    measure = min(columns, key=lambda name: not names.MEASURE.match(name), default="COLUMN")
    keys = [f"table.value={key_text(measure)}"]
    for column in having(roles, "metric")[:1]:
        measure, where = _one_metric(frame, column)
        keys.append(where)
    if outcome := options.target or next(iter(having(roles, "outcome")), None):
        keys.append(f"table.target={key_text(outcome)}")
        keys += [] if options.loss else [_loss_keys(frame, roles, outcome)]
    elif not options.kind:
        keys.append("table.kind=loss" + ("" if names.LOSS.search(measure) else " (or score)"))
    return " ".join(keys)


def keys_for_one_file(frame: Frame, options: ReadOptions) -> str:
    roles = assign_roles(frame, options)
    return _value_keys(frame, roles, options, having(roles, "predictor"))


def _refuse_rows_of_predictors(frame: Frame, roles: dict[str, Role], options: ReadOptions) -> None:
    """A table with one row per predictor, or one per predictor and example."""
    values, labels = having(roles, "predictor"), having(roles, *LABELS, "level")
    free = [name for name in labels if name not in options.named]
    models = [name for name in free if roles[name].kind == "model"]
    if models and frame.text(models[0]).is_unique:
        listed = key_text(list(dict.fromkeys([models[0], *labels])))
        raise InputError(
            f"Column {models[0]!r} seems to name the predictors, with one row each. Set "
            f"table.transpose=true table.id={listed}. If it names examples, set table.id={listed} alone."
        )
    # Whole numbers that no name explains may be ids, or may number the predictors.
    numbered = [
        n
        for n in values[:_MOST_KEYS]
        if not names.MEASURE.match(n) and is_whole(frame.parse(n).values)
    ]
    keys = (
        [*labels, *(name for name in numbered if frame.text(name).nunique() > 2)] if labels else []
    )
    sizes = {name: frame.text(name).nunique() for name in keys[:_MOST_KEYS]}
    keys = [name for name, size in sizes.items() if 1 < size < len(frame.row_numbers)]
    groups = [name for name in free if roles[name].kind in ("group", "id")] or numbered
    for model in models or sorted(set(groups) & set(keys), key=sizes.__getitem__):
        others = [name for name in keys if name != model]
        ids = _recurring_ids(frame, model, others) or (
            identifying(frame, others) if models else None
        )
        left = [name for name in values if name not in (model, *(ids or []))]
        if ids is None or not left:
            continue
        measures = [match for name in left if (match := names.MEASURE.match(name))]
        ids = [name for name in ids if roles[name].kind not in ("metric", "level")]
        remedy = f"table.predictor={key_text(model)} table.id={key_text(ids)} "
        remedy += _value_keys(frame, roles, options, left)
        shape = f"Each example recurs with the values of {model!r}"
        # `ridge_loss` names a model, and a bare `loss` none.
        if models or len(left) == 1 or any(not match[1] for match in measures):
            raise InputError(
                f"{shape}, so this looks like a long table. Set {remedy}. If instead the columns are the "
                f"predictors, list {model!r} among the ids."
            )
        if len(left) <= 3 and options.target is None:
            frame.notes.append(f"{shape}. If that names the predictors, set {remedy}.")
        return


def _refuse_columns_of_metrics(frame: Frame, predictors: list[str]) -> None:
    by_metric: dict[str, list[str]] = {}
    for name in predictors:
        if match := names.METRIC.search(name):
            by_metric.setdefault(match[0].lower(), []).append(name)
    if len(by_metric) < 2:
        return
    sizes = [
        np.ma.masked_invalid(abs(frame.parse(own[0]).values)).mean() for own in by_metric.values()
    ]
    if (
        max(sizes) > _OTHER_SCALE * min(sizes)
        or sum(bool(names.SCORE.match(m)) for m in by_metric) > 1
    ):
        problem = f"The columns hold different metrics ({listing(list(by_metric))}), which cannot be ranked."
        if len(most := max(by_metric.values(), key=len)) > 1:
            raise InputError(f"{problem} Keep one metric, as with table.columns={key_text(most)}.")
        raise InputError(
            f"{problem} This looks like a summary. {_PER_EXAMPLE} If the columns are models, name them "
            "in table.columns."
        )
    if sum(map(len, by_metric.values())) == len(predictors):
        frame.notes.append(f"Taken as models, though named like metrics: {quoted(predictors)}.")


def refuse_misreadings(frame: Frame, roles: dict[str, Role], options: ReadOptions) -> None:
    if options.finds_predictors:
        _refuse_columns_of_metrics(frame, having(roles, "predictor"))
        _refuse_rows_of_predictors(frame, roles, options)
    for column in set(having(roles, "metric")) - set(map(str, options.where)):
        if len(metrics := frame.text(column).unique()) > 1:
            raise InputError(
                f"Column {column!r} holds the metrics {listing(list(metrics))}, which must not be averaged "
                f"together. Keep one, as with {_one_metric(frame, column)[1]}."
            )
    rows = (
        [] if frame.index is None or not options.guess else as_text(frame.index.iloc[:50]).unique()
    )
    if are_metrics(rows):
        raise InputError(
            f"The rows are the metrics {listing(list(rows))}, so this is a summary. {_PER_EXAMPLE}"
        )
    if options.target is not None:
        suited = _loss_keys(frame, roles, options.target)
        if options.loss is None:
            raise InputError(
                f"Predictions need both table.target and table.loss. These suit {suited}."
            )
        for column in having(roles, "level") if options.level is None else []:
            if options.loss == "pinball" or frame.text(column).nunique() > 1:
                raise InputError(f"Column {column!r} holds quantile levels, so set {suited}.")
    for name, role in roles.items() if options.finds_predictors else []:
        if role.doubt:
            remedy = f"Leave it out with table.id={key_text([*(options.id or []), name])}."
            if role.key != "id" and getattr(options, role.key) is None and role.kind != "level":
                loss = f" {_loss_keys(frame, roles, name)}" if role.kind == "outcome" else ""
                remedy = f"Set table.{role.key}={key_text(name)}{loss}. Or {remedy[0].lower()}{remedy[1:]}"
            if role.kind != "level" or not having(roles, "outcome"):
                raise InputError(
                    f"Column {name!r} looks like {role.doubt}, not a predictor. {remedy} If it is a "
                    "predictor, name it in table.columns, or set table.id=[] to keep every column."
                )
