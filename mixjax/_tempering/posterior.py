"""Draws lined up with their parameters, clusters and latent densities, and put in their true order."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeAlias, cast

import numpy as np

from mixjax._engine import checks
from mixjax._engine.types import Numbers
from mixjax._errors import InputError
from mixjax._tempering.arviz_draws import by_draw, coordinate_of, has_draws
from mixjax._tempering.clusters import Clusters, clusters_of, latent_columns
from mixjax._tempering.draws import Draws

if TYPE_CHECKING:
    from xarray import DataArray

Params: TypeAlias = Numbers | Mapping[str, Numbers] | Sequence[str]
Latent: TypeAlias = Numbers | Mapping[str, Numbers] | str

MAX_PARAMETERS = 1000
_LARGEST_LISTED = 100


@dataclass(frozen=True)
class Posterior:
    log_likelihood: np.ndarray
    """``[draw, observation]``, one chain after another, without warm-up or padding."""
    chains: np.ndarray
    is_observed: np.ndarray
    """For each of the source's observations: False if it is padding."""
    codes: np.ndarray | None
    """Each observation's cluster."""
    names: list[str]
    params: np.ndarray
    """``[draw, parameter]``."""
    latent: np.ndarray | None
    """``[draw, cluster]``."""


def names_in(params: Params | None) -> list[str] | None:
    """``params``, if it only names variables of the source."""
    listed = [params] if isinstance(params, str) else params
    if isinstance(listed, list | tuple) and listed and all(isinstance(x, str) for x in listed):
        return list(map(str, listed))
    return None


def arrays_in(params: Params | None) -> dict[str, Numbers]:
    if params is None or names_in(params):
        return {}
    if hasattr(params, "data_vars"):
        params = params.data_vars
    named = params.items() if hasattr(params, "items") else [("theta", params)]
    return {str(name): cast(Numbers, values) for name, values in named}


def _lined_up(label: str, given: Numbers, draws: Draws) -> np.ndarray:
    """``[draw, ...]``, in the order of the log-likelihoods as they were given."""
    count = len(draws.chains)
    if has_draws(given) and len((own := by_draw(cast("DataArray", given))).values) == count:
        theirs, ours = np.lexsort((own.steps, own.chains)), np.lexsort((draws.steps, draws.chains))
        is_labelled = np.ptp(draws.chains) > 0 and np.ptp(own.chains) > 0
        if is_labelled and np.bincount(own.chains).tolist() != np.bincount(draws.chains).tolist():
            raise InputError(
                f"{label} has other draws than the log-likelihoods. Extract them together."
            )
        given = own.values[theirs][np.argsort(ours)] if is_labelled else own.values
    values = np.asarray(checks.real_array(label, given), float)
    leading = 1 if values.shape[:1] == (count,) else 2
    if math.prod(values.shape[:leading]) != count:
        raise InputError(
            f"{label} has shape {values.shape}, but there are {count:,} draws. Give [draw, ...] or "
            "[chain, draw, ...], in the order of the log-likelihoods."
        )
    checks.require(label, values, np.isfinite(values), "Draws must be finite.")
    return values.reshape(count, *values.shape[leading:])


def _saved(draws: Draws, key: str, name: str) -> np.ndarray:
    if name not in draws.variables:
        raise InputError(
            f"{key} names {name!r}, but the saved variables are {list(draws.variables)[:20]}. Give one "
            "of those, or the draws themselves."
        )
    return draws.variables[name]


def _listable(variables: dict[str, np.ndarray], notes: list[str]) -> dict[str, np.ndarray]:
    """Of all that a sampler saved, the real-valued variables that are few enough to list."""
    kept, room = {}, MAX_PARAMETERS
    for name, values in variables.items():
        is_real = values.dtype.kind == "f" and np.isfinite(values).all()
        if is_real and values[0].size <= min(_LARGEST_LISTED, room):
            kept[name], room = values, room - values[0].size
    if left_out := [name for name in variables if name not in kept]:
        notes.append(f"Not listed, being large, discrete or not finite: {', '.join(left_out[:8])}.")
    return kept


def _parameters(
    draws: Draws, params: Params | None, groups: int | None
) -> tuple[list[str], np.ndarray]:
    """Each scalar's name and draws. With ``groups``, only the global ones."""
    variables = {k: _lined_up(f"params[{k!r}]", v, draws) for k, v in arrays_in(params).items()}
    column_names = {} if variables else draws.column_names
    if chosen := names_in(params):
        variables = {
            n: _lined_up(f"params[{n!r}]", _saved(draws, "params", n), draws) for n in chosen
        }
    elif params is None:
        variables = draws.variables
    if groups and (local := [name for name, v in variables.items() if v[0].size % groups == 0]):
        draws.notes.append(f"Not global, having entries for each cluster: {', '.join(local[:8])}.")
        variables = {name: values for name, values in variables.items() if name not in local}
    if params is None:
        variables = _listable(variables, draws.notes)
    size = sum(values[0].size for values in variables.values())
    checks.count("the number of parameters", size, 0, MAX_PARAMETERS)
    names, count = [], len(draws.chains)
    for name, values in variables.items():
        places = np.ndindex(values.shape[1:])
        numbered = [f"{name}[{', '.join(map(str, place))}]" if place else name for place in places]
        names += column_names.get(name, numbered)
    return names, np.hstack(
        [np.empty((count, 0)), *(v.reshape(count, -1) for v in variables.values())]
    )


def _latent(draws: Draws, latent: Latent, clusters: Clusters) -> np.ndarray:
    """``[draw, cluster]``, in the order of the clusters' codes."""
    coordinate = header = None
    if isinstance(latent, str):
        coordinate, latent = draws.coordinates.get(latent), _saved(draws, "latent", latent)
    elif isinstance(latent, Mapping):
        latent, header = (
            np.stack([np.asarray(v) for v in latent.values()], -1),
            np.array(list(latent)),
        )
    elif has_draws(latent):
        coordinate = coordinate_of(cast("DataArray", latent))
    elif hasattr(latent, "columns") and list(latent.columns) != list(range(len(latent.columns))):
        header = np.asarray(latent.columns)
    values = _lined_up("latent", latent, draws)
    if values.ndim != 2:
        raise InputError(
            f"latent has the shape {values.shape[1:]} in each draw, but there are "
            f"{len(clusters.labels):,} clusters. Give one log-density per cluster, summed over its effects."
        )
    return values[:, latent_columns(clusters, values.shape[1], coordinate, header)]


def _kept_draws(draws: Draws, warmup: int) -> np.ndarray | slice:
    """In their true order. A slice, where it serves, saves a copy."""
    order = np.lexsort((draws.steps, draws.chains))
    chains = draws.chains[order]
    order = order[np.arange(len(order)) - np.searchsorted(chains, chains) >= warmup]
    if not len(order):
        raise InputError(f"warmup={warmup} leaves no draws. Give fewer than each chain has.")
    return slice(order[0], order[-1] + 1) if np.all(np.diff(order) == 1) else order


def posterior_of(
    draws: Draws,
    params: Params | None,
    clusters: Numbers | None,
    latent: Latent | None,
    warmup: int,
) -> Posterior:
    """Adds to the notes of ``draws``."""
    kept = _kept_draws(draws, warmup)
    values = draws.log_likelihood[kept]
    is_observed = ~np.isnan(values[0])
    is_observed[~is_observed] = ~np.isnan(values[:, ~is_observed]).all(axis=0)
    if not is_observed.any():
        raise InputError("Every log-likelihood is NaN. Look for missing data in the model.")
    if not is_observed.all():
        values = values[:, is_observed]
        draws.notes.append(
            f"Left out as padding: {np.sum(~is_observed):,} observations that are NaN in every draw."
        )
    found = None if clusters is None else clusters_of(draws, clusters, is_observed)
    codes = None if found is None else found.codes
    densities, groups = None, None
    if latent is not None:
        if found is None:
            raise InputError(
                "latent needs clusters, which say to which group each observation belongs."
            )
        densities, groups = _latent(draws, latent, found)[kept], len(found.labels)
    names, scalars = _parameters(draws, params, groups)
    if groups and not names:
        raise InputError("latent needs the draws of the global parameters. Give them as params.")
    return Posterior(
        values, draws.chains[kept], is_observed, codes, names, scalars[kept], densities
    )
