"""Refusals of a table that its keys do not describe. Each remedy is built from the columns' roles."""

from collections.abc import Iterable

import numpy as np

from mixjax._errors import InputError, listing, quoted
from mixjax._tables import vocabulary as names
from mixjax._tables.classes import has_class_columns
from mixjax._tables.entries import is_number, is_whole
from mixjax._tables.frame import LABELS, Column, Frame, codes_of, names_of
from mixjax._tables.options import key_text
from mixjax._tables.roles import are_metrics

_MOST_KEYS = 12
_OTHER_SCALE = 4
_PER_EXAMPLE = "Give per-example rows, with one column of values per model."


def refuse_other_tools(headers: Iterable[str]) -> None:
    lowered = {name.strip().lower() for name in headers}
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


def _loss_keys(frame: Frame, outcome: Column) -> str:
    """The loss that suits an outcome."""
    if levels := frame.having("level"):
        return f"table.loss=pinball table.level={key_text(levels[0].name)}"
    if has_class_columns(frame, outcome):
        return "table.loss=brier"
    if outcome.is_text.any():
        return "table.loss=zero_one"
    known = np.unique(outcome.values[~np.isnan(outcome.values)])
    return "table.loss=brier" if len(known) == 2 and known[1] == 1 else "table.loss=square"


def _one_metric(column: Column) -> tuple[str, str]:
    """The first of a column's metrics that is no cost, and the key that keeps it."""
    metric = min(column.distinct, key=lambda name: bool(names.COST.suggestive.search(name)))
    return metric, f"table.where={{{key_text(column.name)}:{key_text(metric)}}}"


def kind_named(name: str) -> str | None:
    return next((kind for kind, words in names.KINDS.items() if words.search(name)), None)


def value_keys(frame: Frame, columns: list[Column]) -> str:
    """The keys that say which of ``columns`` holds the values, and what those are."""
    ranked = sorted(names_of(columns), key=lambda n: (not names.MEASURE.match(n), is_number(n)))
    measure = ranked[0] if ranked else "COLUMN"
    keys, options = [f"table.value={key_text(measure)}"], frame.options
    if metrics := frame.having("metric"):
        measure, where = _one_metric(metrics[0])
        keys += [where] if len(metrics[0].distinct) > 1 else []
    kind = kind_named(measure)
    outcomes = [frame[options.target]] if options.target else frame.having("outcome")
    # Values that are named as a loss or a score have been compared with the outcome already.
    if options.target or (outcomes and not kind):
        keys.append(f"table.target={key_text(outcomes[0].name)}")
        keys += [] if options.loss else [_loss_keys(frame, outcomes[0])]
    elif not options.kind:
        keys.append(f"table.kind={kind or 'loss (or score)'}")
    return " ".join(keys)


def _count_distinct(columns: list[Column]) -> int:
    return codes_of(*(column.text for column in columns)).max() + 1


def identifying(columns: list[Column]) -> list[Column]:
    """The fewest of ``columns`` that tell apart as many rows as all of them do."""
    for spare in reversed(columns[1:]):
        fewer = [column for column in columns if column is not spare]
        if _count_distinct(fewer) == _count_distinct(columns):
            columns = fewer
    return columns


def _recurring_ids(model: Column, others: list[Column]) -> list[Column] | None:
    """Columns whose every value is met once with (nearly) every value of ``model``."""
    rows = len(model.entries)
    for ids in [*([column] for column in others), *([others] if len(others) > 1 else [])]:
        if (
            _count_distinct([*ids, model])
            == rows
            >= 0.75 * len(model.distinct) * _count_distinct(ids)
        ):
            return identifying(ids)
    return identifying(others) if model.role.kind == "model" else None


def _long_shape(
    frame: Frame, models: list[Column]
) -> tuple[Column, list[Column], list[Column]] | None:
    """If each example recurs with some column's labels: that column, the ids, and the columns left."""
    values, labels = frame.having("predictor"), frame.having(*LABELS, "level")
    # Whole numbers that no name explains may be ids, or may number the predictors.
    numbered = [c for c in values[:_MOST_KEYS] if is_whole(c.values)]
    numbered = [c for c in numbered if not names.MEASURE.match(c.name)]
    keys = [*labels, *(c for c in numbered if len(c.distinct) > 2)] if labels else []
    keys = [c for c in keys[:_MOST_KEYS] if len(c.distinct) > 1 and c.has_repeats]
    groups = [c for c in frame.free if c.role.kind in ("group", "id")] or numbered
    for model in models or sorted((c for c in keys if c in groups), key=lambda c: len(c.distinct)):
        ids = _recurring_ids(model, [c for c in keys if c is not model])
        left = [c for c in values if c not in (model, *(ids or []))]
        if ids is not None and left:
            return model, ids, left
    return None


def _refuse_rows_of_predictors(frame: Frame) -> None:
    """A table with one row per predictor, or one per predictor and example."""
    models = [column for column in frame.free if column.role.kind == "model"]
    if models and not models[0].has_repeats:
        listed = key_text(names_of(dict.fromkeys([models[0], *frame.having(*LABELS, "level")])))
        raise InputError(
            f"Column {models[0].name!r} seems to name the predictors, with one row each. Set "
            f"table.transpose=true table.id={listed}. If it names examples, set table.id={listed} alone."
        )
    if (found := _long_shape(frame, models)) is None:
        return
    model, ids, values = found
    # Rows that share a named id may be one example. A repeat's refusal leaves that to the user.
    if named := [c for c in ids if names.ID.plain.match(c.name) and c.role.kind != "level"]:
        ids = [c for c in ids if c in named or c.role.kind == "time"]
    listed = key_text([c.name for c in ids if c.role.kind not in ("metric", "level")] or ["COLUMN"])
    remedy = f"table.predictor={key_text(model.name)} table.id={listed} {value_keys(frame, values)}"
    shape = f"Each example recurs with the values of {model.name!r}"
    # `ridge_loss` names a model, and a bare `loss` none.
    has_bare_measure = any((m := names.MEASURE.match(c.name)) and not m[1] for c in values)
    if models or len(values) == 1 or has_bare_measure:
        raise InputError(
            f"{shape}, so this looks like a long table. Set {remedy}. If instead the columns are the "
            f"predictors, list {model.name!r} among the ids."
        )
    if len(values) <= 3 and frame.options.target is None:
        frame.notes.append(f"{shape}. If that names the predictors, set {remedy}.")


def _refuse_columns_of_metrics(frame: Frame) -> None:
    predictors = frame.having("predictor")
    by_metric: dict[str, list[Column]] = {}
    for column in predictors:
        if match := names.METRIC.search(column.name):
            by_metric.setdefault(match[0].lower(), []).append(column)
    if len(by_metric) < 2 or frame.options.target:  # predictions, named after how they were fitted
        return
    sizes = [np.ma.masked_invalid(abs(own[0].values)).mean() for own in by_metric.values()]
    scores = [metric for metric in by_metric if names.SCORE.match(metric)]
    is_grid = min(map(len, by_metric.values())) > 1
    if max(sizes) > _OTHER_SCALE * min(sizes) or len(scores) > 1 or (scores and is_grid):
        problem = f"The columns hold different metrics ({listing(by_metric)}), and cannot compete."
        if len(most := max(map(names_of, by_metric.values()), key=len)) > 1:
            kind = " table.kind=score" if kind_named(most[0]) == "score" else ""
            keys = f"table.columns={key_text(most)}{kind}"
            raise InputError(f"{problem} Keep one metric, as with {keys}.")
        otherwise = "If the columns are models, name them in table.columns."
        raise InputError(f"{problem} This looks like a summary. {_PER_EXAMPLE} {otherwise}")
    if sum(map(len, by_metric.values())) == len(predictors):
        shown = quoted(names_of(predictors))
        frame.notes.append(f"Taken as models, though named like metrics: {shown}.")


def _refuse_rows_of_metrics(frame: Frame) -> None:
    for column in frame.having("metric"):
        if len(column.distinct) > 1 and column.name not in frame.options.where:
            raise InputError(
                f"Column {column.name!r} holds the metrics {listing(column.distinct)}, which must not be "
                f"averaged together. Keep one, as with {_one_metric(column)[1]}."
            )
    if frame.options.guess and frame.index and are_metrics(frame.index.distinct[:50]):
        found = listing(frame.index.distinct)
        raise InputError(f"The rows are the metrics {found}, so this is a summary. {_PER_EXAMPLE}")


def _require_a_suitable_loss(frame: Frame, outcome: Column) -> None:
    options = frame.options
    if options.loss is None:
        suited = _loss_keys(frame, outcome)
        raise InputError(f"Predictions need both table.target and table.loss. These suit {suited}.")
    for column in frame.having("level"):
        if options.level is None and (options.loss == "pinball" or len(column.distinct) > 1):
            suited = _loss_keys(frame, outcome)
            otherwise = "If it is a predictor, name the predictors in table.columns."
            raise InputError(
                f"Column {column.name!r} holds quantile levels. Set {suited}. {otherwise}"
            )


def _refuse_predicted_classes(frame: Frame, column: Column) -> None:
    """A column of named classes may be the outcome, or may just label the rows of losses."""
    if not (column.is_text.any() and names.OUTCOME.fit([column.name])):
        return
    predictors = frame.having("predictor")
    found = f"Column {column.name!r} looks like the outcome."
    target = f"table.target={key_text(column.name)}"
    if not predictors or has_class_columns(frame, column):
        ids = key_text([*frame.options.id, column.name])
        otherwise = f"If it only labels the rows, set table.id={ids}."
        raise InputError(f"{found} Set {target} {_loss_keys(frame, column)}. {otherwise}")
    could_be_probabilities = not any(np.any(abs(c.values - 0.5) > 0.5) for c in predictors)
    if len(column.distinct) == 2 and could_be_probabilities:
        remedy = f"write it as 1 and 0, and set {target} table.loss=brier"
        frame.notes.append(f"{found} If the others are its probabilities, {remedy}.")


def _refuse_doubtful(frame: Frame, column: Column) -> None:
    kind, doubt, key = column.role
    if not doubt or (kind == "level" and frame.having("outcome")):  # the outcome's hint has both
        return
    alike = [c.name for c in frame if c.role == column.role] if key == "id" else [column.name]
    leave = f"it out with table.id={key_text([*frame.options.id, *alike])}."
    remedy = f"Leave {leave}"
    if key not in ("id", "level", *frame.options.keyed):
        loss = f" {_loss_keys(frame, column)}" if kind == "outcome" else ""
        remedy = f"Set table.{key}={key_text(column.name)}{loss}. Or leave {leave}"
    raise InputError(
        f"Column {column.name!r} looks like {doubt}, not a predictor. {remedy} If it is a "
        "predictor, name it in table.columns, or set table.id=[] to keep every column."
    )


def refuse_misreadings(frame: Frame) -> None:
    if frame.options.finds_predictors:
        _refuse_columns_of_metrics(frame)
        _refuse_rows_of_predictors(frame)
    _refuse_rows_of_metrics(frame)
    if frame.options.target is not None:
        _require_a_suitable_loss(frame, frame[frame.options.target])
    if not frame.options.finds_predictors:
        return
    for column in frame:
        _refuse_doubtful(frame, column)
    if frame.options.target is None:
        for column in frame.free:
            _refuse_predicted_classes(frame, column)
