"""Results as other tools hand them over: dicts of arrays, ArviZ's and scikit-learn's."""

import dataclasses
import re
from collections.abc import Mapping

import numpy as np
import pandas as pd

from mixjax._engine.checks import require_size
from mixjax._errors import InputError
from mixjax._tables.entries import Frame, as_text, listing
from mixjax._tables.files import from_data_frame
from mixjax._tables.options import ReadOptions

_POINTWISE = ("elpd_i", "loo_i", "waic_i")
_TO_LOG = {"log": 1, "negative_log": -1, "deviance": -0.5}
_SPLIT = re.compile(r"split\d+_test_(.+)")


def _is_elpd(value: object) -> bool:
    return any(hasattr(value, name) for name in (*_POINTWISE, "elpd_loo", "elpd_waic", "elpd"))


def _from_arviz(results: Mapping[str, object], options: ReadOptions) -> tuple[Frame, ReadOptions]:
    if options.kind not in (None, "log_likelihood"):
        raise InputError("ArviZ's results are log-likelihoods. Remove table.kind.")
    columns, notes = {}, []
    for name, result in results.items():
        found = [v for key in _POINTWISE if (v := getattr(result, key, None)) is not None]
        if not found:
            raise InputError(f"{name!r} has no pointwise values. Use az.loo(data, pointwise=True).")
        columns[name] = _TO_LOG[getattr(result, "scale", "log")] * np.ravel(found[0])
        limit = getattr(result, "good_k", None) or 0.7
        if (shapes := getattr(result, "pareto_k", None)) is not None and (
            bad := np.flatnonzero(np.ravel(shapes) > limit)
        ).size:
            notes.append(
                f"{name}: Pareto k is above {limit:.2g} for {len(bad):,} of its observations "
                f"({listing(list(map(str, bad)), 5)}, counted from 0), so those values are optimistic."
            )
        elif getattr(result, "warning", False):
            notes.append(f"{name}: ArviZ warned that its estimate may be unreliable.")
    options = dataclasses.replace(options, kind="log_likelihood", guess=False)
    frame = _from_arrays(columns, options)
    frame.notes += notes
    return frame, options


def _from_arrays(arrays: Mapping[str, object], options: ReadOptions) -> Frame:
    """A 2-D array holds one model's class probabilities, in the order of the sorted classes."""
    columns: dict[str, object] = {}
    for name, given in arrays.items():
        values = np.asarray(given)
        if values.ndim == 1 or (values.ndim == 2 and values.shape[1] == 1):
            columns[name] = given if isinstance(given, pd.Series) else values.reshape(-1)
        elif values.ndim == 2 and options.target is not None and options.target in arrays:
            seen = np.unique(np.asarray(arrays[options.target]))
            classes = seen if len(seen) == values.shape[1] else np.arange(values.shape[1])
            if not np.isin(seen, classes).all():
                raise InputError(
                    f"{name!r} has {values.shape[1]} columns, but the target has {len(seen)} classes. "
                    "Number the target's classes from 0, in the order of the columns."
                )
            columns.update(
                {f"{name} {label}": column for label, column in zip(classes, values.T, strict=True)}
            )
        else:
            raise InputError(
                f"{name!r} has shape {values.shape}. Give one value per example, or class "
                "probabilities [example, class] with table.target naming another key."
            )
    lengths = {name: len(np.asarray(column)) for name, column in columns.items()}
    if len(set(lengths.values())) != 1:
        found = listing([f"{name!r}: {length:,}" for name, length in lengths.items()])
        raise InputError(
            f"The arrays must have one length, with the examples in one order. Found {found}."
        )
    require_size(max(lengths.values()), len(columns))
    return from_data_frame(pd.DataFrame(columns), options)


def from_mapping(given: Mapping[object, object], options: ReadOptions) -> tuple[Frame, ReadOptions]:
    """The frame, and the options that the tool's own format implies."""
    named = {str(name): value for name, value in given.items()}
    if any(map(_is_elpd, named.values())):
        return _from_arviz(named, options)
    if is_search(list(named)):
        named = {
            k: np.ma.filled(v, None) if np.ma.isMaskedArray(v) and v.dtype == object else v
            for k, v in named.items()
        }
    return _from_arrays(named, options), options


def is_search(names: list[str]) -> bool:
    """Whether these are the columns of scikit-learn's ``cv_results_``."""
    return any(map(_SPLIT.fullmatch, names)) and any(
        n == "params" or n.startswith("param_") for n in names
    )


def from_search(frame: Frame, options: ReadOptions) -> tuple[Frame, ReadOptions]:
    """One row per fold and one column per configuration."""
    metrics = list(dict.fromkeys(m[1] for name in frame.names if (m := _SPLIT.fullmatch(name))))
    metric = options.value or (metrics[0] if len(metrics) == 1 else None)
    if metric not in metrics:
        raise InputError(
            f"This search has the scores {listing(metrics)}. Choose one with table.value."
        )
    if options.kind not in (None, "score"):
        raise InputError(
            "scikit-learn's search results are scores, where higher is better. Remove table.kind."
        )
    folds = [
        k for k, name in enumerate(frame.names) if (m := _SPLIT.fullmatch(name)) and m[1] == metric
    ]
    texts = {name: as_text(column) for name, column in zip(frame.names, frame.columns, strict=True)}
    settings = pd.DataFrame(
        {k: f"{k.removeprefix('param_')}=" + v for k, v in texts.items() if k.startswith("param_")}
    )
    if options.id:
        names = texts[frame.names[frame.position("id", options.id[0])]]
    else:
        names = texts["params"] if "params" in texts else settings.agg(" ".join, axis=1)
    scores = np.array([frame.numbers(k) for k in folds])
    note = (
        f"Read as scikit-learn's search results: {len(folds)} folds of {len(names):,} configurations. "
        "Folds share training data, so the intervals are too narrow."
    )
    turned = Frame(
        names.tolist(),
        [pd.Series(c) for c in scores.T],
        np.arange(len(folds)),
        notes=[*frame.notes, note],
        unit="Fold",
        may_have_totals=False,
    )
    return turned, dataclasses.replace(
        options, kind="score", value=None, id=None, guess=False, transpose=False, where={}
    )
