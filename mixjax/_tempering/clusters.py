"""Which cluster each observation is in, and which column of ``latent`` belongs to each cluster."""

from typing import NamedTuple

import numpy as np

from mixjax._comparison.dependence import cluster_codes
from mixjax._engine.types import Numbers
from mixjax._errors import InputError, quoted
from mixjax._tempering.draws import Draws


class Clusters(NamedTuple):
    codes: np.ndarray
    """For each observation that is no padding, its cluster's place among the sorted labels."""
    labels: np.ndarray
    """Sorted: by value if all are numbers, and otherwise as text."""
    categories: np.ndarray | None
    """In their declared order, if the labels came as a categorical."""


def _comparable(labels: np.ndarray) -> np.ndarray:
    """So that 3, 3.0 and "3" are one label."""
    try:
        return labels.astype(float)
    except (ValueError, TypeError):
        return labels.astype(str)


def _by_observation(draws: Draws, given: Numbers, is_observed: np.ndarray) -> np.ndarray:
    labels, shape = np.asarray(given), tuple((draws.places.max(axis=0) + 1).tolist())
    if draws.dims and sorted(dims := getattr(given, "dims", ())) == sorted(draws.dims):
        labels = labels.transpose([dims.index(dim) for dim in draws.dims])
    if labels.shape == shape:
        return labels[tuple(draws.places.T)][is_observed]
    if labels.shape not in (is_observed.shape, (is_observed.sum(),)):
        raise InputError(
            f"clusters has shape {labels.shape}. Give each of {len(is_observed):,} observations a label, "
            f"in the variable's own shape {shape}."
        )
    if sum(length > 1 for length in shape) > 1:
        raise InputError(
            f"The observations have the shape {shape}, and flat clusters could run along their "
            f"rows or their columns. Give clusters in the shape {shape}; in a CSV file, as that "
            "many rows and columns."
        )
    return labels[is_observed] if len(labels) == len(is_observed) else labels


def clusters_of(draws: Draws, given: Numbers, is_observed: np.ndarray) -> Clusters:
    labels = _by_observation(draws, given, is_observed)
    codes = cluster_codes(labels, len(labels))
    distinct = labels[np.unique(codes, return_index=True)[1]]
    order = np.argsort(_comparable(distinct), kind="stable")
    categories = getattr(getattr(given, "dtype", None), "categories", None)
    return Clusters(
        np.argsort(order)[codes],
        distinct[order],
        None if categories is None else np.asarray(categories),
    )


def _places(labels: np.ndarray, among: np.ndarray) -> np.ndarray | None:
    """None unless each label is there, and only once."""
    known = {label: place for place, label in enumerate(_comparable(among).tolist())}
    places = [known.get(label) for label in _comparable(labels).tolist()]
    return None if None in places or len(known) < len(among) else np.array(places)


def _counts_places(labels: np.ndarray) -> bool:
    """Whether the labels are a model's own index, counted from 0 or from 1."""
    values = _comparable(labels).tolist()
    return values in (list(range(len(labels))), list(range(1, len(labels) + 1)))


def latent_columns(
    clusters: Clusters, width: int, coordinate: np.ndarray | None, header: np.ndarray | None
) -> np.ndarray:
    """For each cluster in turn, its column among ``width``.

    A ``coordinate`` always labels the clusters. A ``header`` may only number the columns, as V1 does.
    """
    labels, names = clusters.labels, header if coordinate is None else coordinate
    if names is not None and (places := _places(labels, names)) is not None:
        return places
    if coordinate is not None and not _counts_places(labels):
        raise InputError(
            f"latent is labelled {quoted(map(str, coordinate), 4)}, but the clusters are "
            f"{quoted(map(str, labels), 4)}. Give clusters the same labels, or each one's position from 0."
        )
    categories = clusters.categories if coordinate is None else None
    if categories is not None and (places := _places(labels, categories)) is not None:
        if width == len(categories):
            return places
        if width == len(labels):  # without the categories that no observation has
            return np.argsort(np.argsort(places))
    if width != len(labels):
        raise InputError(
            f"latent has {width:,} entries in each draw, but there are {len(labels):,} clusters. Give one "
            "log-density per cluster, summed over its effects."
        )
    return np.arange(width)
