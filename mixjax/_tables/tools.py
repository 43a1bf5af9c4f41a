"""Results as ArviZ and scikit-learn hand them over."""

import re
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from mixjax._errors import InputError, listing
from mixjax._tables.frame import Frame, frame_of
from mixjax._tables.memory import from_arrays
from mixjax._tables.options import ReadOptions, ValueKind

_POINTWISE = ("elpd_i", "loo_i", "waic_i")
_TO_LOG = {"log": 1, "negative_log": -1, "deviance": -0.5}
_SPLIT = re.compile(r"split\d+_test_(.+)")


def _implying(options: ReadOptions, kind: ValueKind) -> ReadOptions:
    """A tool's results are of a known kind, and hold nothing but predictors."""
    if options.kind not in (None, kind):
        raise InputError(f"These results are always of the kind {kind}. Remove table.kind.")
    return replace(options, kind=kind, guess=False)


def is_elpd(value: object) -> bool:
    return any(hasattr(value, name) for name in (*_POINTWISE, "elpd_loo", "elpd_waic", "elpd"))


def from_arviz(results: Mapping[str, object], options: ReadOptions) -> Frame:
    columns, notes = {}, []
    for name, result in results.items():
        found = [v for key in _POINTWISE if (v := getattr(result, key, None)) is not None]
        if not found:
            raise InputError(f"{name!r} has no pointwise values. Use az.loo(data, pointwise=True).")
        columns[name] = _TO_LOG[getattr(result, "scale", "log")] * np.ravel(found[0])
        limit = getattr(result, "good_k", None) or 0.7
        shapes = np.asarray(getattr(result, "pareto_k", None), float)
        if len(bad := np.flatnonzero(shapes > limit)):
            notes.append(
                f"{name}: Pareto k is above {limit:.2g} for {len(bad):,} of its observations "
                f"({listing(map(str, bad), 5)}, counted from 0), so those values are optimistic."
            )
        elif getattr(result, "warning", False):
            notes.append(f"{name}: ArviZ warned that its estimate may be unreliable.")
    return replace(from_arrays(columns, _implying(options, "log_likelihood")), notes=notes)


def is_search(frame: Frame) -> bool:
    """Whether these are the columns of scikit-learn's ``cv_results_``."""
    has_settings = any(name == "params" or name.startswith("param_") for name in frame.columns)
    return has_settings and any(map(_SPLIT.fullmatch, frame.columns))


def from_search(frame: Frame) -> Frame:
    """One row per fold and one column per configuration."""
    options = _implying(frame.options, "score")
    metrics = {column: match[1] for column in frame if (match := _SPLIT.fullmatch(column.name))}
    folds = [column for column in metrics if options.value in (None, metrics[column])]
    if len({metrics[column] for column in folds}) != 1:
        found = listing(dict.fromkeys(metrics.values()))
        raise InputError(f"This search has the scores {found}. Choose one with table.value.")
    frame.require(dict.fromkeys(options.id, "id"))
    if options.id or "params" in frame.columns:
        names = frame[options.id[0] if options.id else "params"].text.tolist()
    else:
        settings = [c for c in frame if c.name.startswith("param_")]
        parts = [c.name.removeprefix("param_") + "=" + c.text for c in settings]
        names = [" ".join(setting) for setting in zip(*parts, strict=True)]
    frame.notes.append(
        f"Read as scikit-learn's search results: {len(folds)} folds of {len(names):,} configurations. "
        "Folds share training data, so the intervals are too narrow."
    )
    scores = pd.DataFrame(np.array([column.numbers() for column in folds]), columns=names)
    options = replace(options, value=None, id=(), transpose=False, where={}, may_have_totals=False)
    return frame_of(scores.rename_axis("Fold"), options, frame.notes)
