"""Tables whose columns are not predictors at all: long ones, summaries and a sampler's draws."""

import itertools
from collections.abc import Collection

import numpy as np
import pandas as pd

from mixjax._errors import InputError
from mixjax._tables.columns import MEASURE
from mixjax._tables.entries import as_text, listing

_OF_ONE_MODEL = {"elpd_loo", "mcse_elpd_loo", "p_loo", "looic", "influence_pareto_k", "pareto_k"}
_OF_ONE_MODEL |= {"elpd_waic", "p_waic", "waic", "elpd_kfold", "p_kfold", "kfoldic"}
_OF_A_RANKING = {"elpd_diff", "se_diff", "dse"}
_OF_DRAWS = {"lp__", "accept_stat__", ".draw", ".chain"}
_MOST_KEYS = 8


def refuse_statistics(names: Collection[str]) -> None:
    """By the names that Stan, R's loo and ArviZ give their columns."""
    lowered = {name.strip().lower() for name in names}
    if lowered & _OF_DRAWS or {"chain", "draw"} <= lowered:
        raise InputError(
            "These rows are posterior draws, not examples. To check the likelihood's power, use `mixjax "
            "temper FILE`. To compare models, give each one's pointwise leave-one-out values: see "
            "docs/leave-one-out.md."
        )
    found = listing(sorted(lowered & (_OF_ONE_MODEL | _OF_A_RANKING)))
    if lowered & _OF_A_RANKING:
        raise InputError(
            f"This is a summary with one row per model ({found}), from which no paired difference can be "
            "had. Give per-example rows, with one column of pointwise values per model."
        )
    if len(lowered & _OF_ONE_MODEL) > 1:
        raise InputError(
            f"These columns are statistics of one model ({found}). Give one column per model, or one "
            "file per model with table.value=elpd_loo table.kind=log_likelihood."
        )


def _crossing(keys: dict[str, pd.Series], free: Collection[str]) -> tuple[str, list[str]] | None:
    """A column whose few values are each met with (nearly) every value of some others, and those."""
    codes = {name: pd.factorize(as_text(column))[0] for name, column in keys.items()}
    rows = len(next(iter(codes.values())))
    # A column that never repeats, or never changes, says nothing about the shape.
    codes = {name: c for name, c in codes.items() if 1 < c.max() + 1 < rows}
    ordered = sorted(codes, key=lambda name: codes[name].max())[:_MOST_KEYS]
    for name in (name for name in ordered if name in free):
        others, levels = [n for n in ordered if n != name], codes[name].max() + 1
        for ids in itertools.chain(([n] for n in others), [others] if len(others) > 1 else []):
            examples = pd.MultiIndex.from_arrays([codes[n] for n in ids]).factorize()[0]
            pairs = len(np.unique(examples * levels + codes[name]))
            if pairs == rows >= 0.75 * levels * (examples.max() + 1):
                return name, ids
    return None


def check_not_long(
    keys: dict[str, pd.Series], free: Collection[str], values: list[str]
) -> str | None:
    """Raise if the rows are pairs of a predictor and an example, and return a note if they may be.

    ``keys`` are the columns that could be either; no option names those that are ``free``.
    """
    found = _crossing(keys, free) if len(keys) > 1 else None
    values = [name for name in values if not found or name not in (found[0], *found[1])]
    if not found or not values:
        return None
    (name, ids), measures = found, [n for n in values if MEASURE.fullmatch(n)]
    shape = f"Each {' and '.join(map(repr, ids))} recurs with the values of {name!r}"
    remedy = (
        f"set table.predictor={name} table.value={(measures or values)[0]} "
        f"table.id=[{','.join(ids)}] and table.kind"
    )
    # `ridge_loss` names a model, and a bare `loss` none.
    if len(values) == 1 or any((m := MEASURE.fullmatch(n)) and not m[1] for n in measures):
        raise InputError(
            f"{shape}, so this looks like a long table. If {name!r} names the predictors, {remedy}. "
            f"If the columns are the predictors, add {name} to table.id."
        )
    return f"{shape}. If that names the predictors, {remedy}." if len(values) <= 3 else None
