"""Results as ArviZ and scikit-learn hand them over."""

import re
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from mixjax._errors import InputError, listing
from mixjax._tables.frame import Frame, columns_of
from mixjax._tables.keys import Keys, folded
from mixjax._tables.meaning import spelled_as_in, wanted_rows
from mixjax._tables.memory import from_arrays

_POINTWISE = ("elpd_i", "loo_i", "waic_i")
_TO_LOG = {"log": 1, "negative_log": -1, "deviance": -0.5}
_SPLIT = re.compile(r"split\d+_test_(.+)")
_SHARED_TRAINING_DATA = (
    "Folds share training data. To allow for that, give table.test_share, the share of the data in each "
    "test fold, such as 0.2 for five folds."
)


def is_elpd(value: object) -> bool:
    return any(hasattr(value, name) for name in (*_POINTWISE, "elpd_loo", "elpd_waic", "elpd"))


def _doubt_about(name: str, result: object) -> str | None:
    limit = getattr(result, "good_k", None) or 0.7
    shapes = np.asarray(getattr(result, "pareto_k", None), float)
    if len(bad := np.flatnonzero(shapes > limit)):
        return (
            f"{name}: Pareto k is above {limit:.2g} for {len(bad):,} of its observations "
            f"({listing(map(str, bad), 5)}, counted from 0), so those values are optimistic."
        )
    if getattr(result, "warning", False):
        return f"{name}: ArviZ warned that its estimate may be unreliable."
    return None


def from_arviz(results: Mapping[str, object], keys: Keys) -> tuple[Frame, Keys]:
    """These results say themselves what they are, so the keys that describe them are returned too."""
    if keys.kind not in (None, "log_likelihood"):
        raise InputError("ArviZ's results are always log-likelihoods. Remove table.kind.")
    columns, doubts = {}, []
    for name, result in results.items():
        found = [v for key in _POINTWISE if (v := getattr(result, key, None)) is not None]
        if not found:
            raise InputError(f"{name!r} has no pointwise values. Use az.loo(data, pointwise=True).")
        columns[name] = _TO_LOG[getattr(result, "scale", "log")] * np.ravel(found[0])
        is_used = not keys.columns or folded(name) in map(folded, keys.columns)
        if is_used and not keys.trusts(name) and (doubt := _doubt_about(name, result)):
            doubts.append(doubt)
    if doubts:
        remedy = (
            "Refit without those observations, as az.reloo does, or use K-fold cross-validation."
        )
        keys = replace(keys, doubt=" ".join([*doubts, remedy]))
    keys = replace(
        keys, kind="log_likelihood", takes_all=not keys.columns, ignores_rest=bool(keys.columns)
    )
    return from_arrays(columns, keys), keys


def is_search(frame: Frame) -> bool:
    """Whether these are the columns of scikit-learn's ``cv_results_``."""
    has_settings = any(name == "params" or name.startswith("param_") for name in frame.columns)
    return has_settings and any(map(_SPLIT.fullmatch, frame.columns))


def from_search(frame: Frame, keys: Keys) -> tuple[Frame, Keys]:
    """One row per fold and one column per configuration, with the keys that describe that."""
    if keys.kind != "score":
        raise InputError(
            "These are the columns of scikit-learn's cv_results_, where higher is always better. Say so "
            "with table.kind=score."
        )
    own = spelled_as_in(frame, Keys(id=keys.id, ignore=keys.ignore, where=keys.where))
    frame = wanted_rows(frame, own).without(own.ignore)
    metrics = {name: match[1] for name in frame.columns if (match := _SPLIT.fullmatch(name))}
    folds = [name for name in metrics if keys.value in (None, metrics[name])]
    if len({metrics[name] for name in folds}) != 1:
        found = listing(dict.fromkeys(metrics.values()))
        raise InputError(f"This search has the scores {found}. Choose one with table.value.")
    if own.id or "params" in frame.columns:
        names = frame[own.id[0] if own.id else "params"].text.tolist()
    else:
        settings = [c for c in frame if c.name.startswith("param_")]
        parts = [c.name.removeprefix("param_") + "=" + c.text for c in settings]
        names = [" ".join(setting) for setting in zip(*parts, strict=True)]
    frame.notes.append(
        f"Read as scikit-learn's search results: {len(folds)} folds of {len(names):,} configurations."
    )
    if keys.test_share is None:
        keys = replace(keys, doubt=_SHARED_TRAINING_DATA)
    scores = frame.with_numbers(folds, "Correct it.").matrix(folds)
    turned = Frame(
        columns_of(names, scores), pd.RangeIndex(len(folds), name="fold"), notes=frame.notes
    )
    keys = replace(keys, value=None, id=(), ignore=(), where={}, transpose=False)
    return turned, replace(keys, takes_all=not keys.columns, ignores_rest=bool(keys.columns))
