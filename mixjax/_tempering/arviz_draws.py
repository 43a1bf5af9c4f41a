"""Draws as xarray holds them: ArviZ's whole data, one of its groups, or what ``az.extract`` returns."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from mixjax._engine import checks
from mixjax._errors import InputError
from mixjax._tempering.draws import Draws, choose

if TYPE_CHECKING:
    from xarray import DataArray, Dataset, DataTree

_LEADING = ("chain", "draw", "sample")


class Labelled(NamedTuple):
    values: np.ndarray
    """``[draw, ...]``."""
    chains: np.ndarray
    steps: np.ndarray


def has_draws(value: object) -> bool:
    return hasattr(value, "coords") and bool({"draw", "sample"} & set(getattr(value, "dims", ())))


def own_dims(variable: "DataArray") -> tuple[str, ...]:
    return tuple(str(dim) for dim in variable.dims if dim not in _LEADING)


def coordinate_of(variable: "DataArray") -> np.ndarray | None:
    """The labels along its only axis beside the draws, unless they just count from 0."""
    dims = own_dims(variable)
    if len(dims) != 1 or dims[0] not in variable.coords:
        return None
    labels = np.asarray(variable[dims[0]])
    return None if labels.tolist() == list(range(len(labels))) else labels


def by_draw(variable: "DataArray") -> Labelled:
    leading = [dim for dim in _LEADING if dim in variable.dims]
    if not leading:
        raise InputError(
            f"{variable.name!r} has the dimensions {variable.dims}. It needs chain and draw."
        )
    values = np.asarray(variable.transpose(*leading, ...))
    one_entry = variable.isel({dim: 0 for dim in variable.dims if dim not in leading})

    def label(name: str) -> np.ndarray:
        if name not in one_entry.dims and name not in one_entry.coords:
            return np.zeros(one_entry.size, int)
        return np.ravel(one_entry[name].broadcast_like(one_entry).transpose(*leading))

    return Labelled(
        values.reshape(-1, *values.shape[len(leading) :]), label("chain"), label("draw")
    )


def from_variable(variable: "DataArray") -> Draws:
    values, chains, steps = by_draw(variable)
    if values.ndim < 2:
        raise InputError(
            f"{variable.name!r} has one value per draw. Give one value per draw and observation."
        )
    draws = Draws.of(np.asarray(checks.real_array("log_likelihood", values)))
    draws.chains, draws.steps, draws.dims = chains, steps, own_dims(variable)
    return draws


def from_arviz(data: "DataTree | Dataset", var_name: str | None) -> Draws:
    group = getattr(data, "log_likelihood", data)
    if not hasattr(group, "data_vars") and has_draws(group):  # a variable of that name
        group = data
    if not getattr(group, "data_vars", None):
        raise InputError(
            "There is no log_likelihood group. In PyMC, call pm.compute_log_likelihood(idata); with "
            "ArviZ's converters, pass log_likelihood=."
        )
    draws = from_variable(group.data_vars[choose(list(map(str, group.data_vars)), var_name)])
    if len(group.data_vars) > 1:
        draws.notes.append(
            f"Only {var_name!r} is checked, and the advised power is for its likelihood."
        )
    if hasattr(data, "posterior"):
        saved = {str(name): by_draw(v).values for name, v in data.posterior.data_vars.items()}
        if all(len(values) == len(draws.chains) for values in saved.values()):
            draws.variables = saved
            labelled = {str(name): coordinate_of(v) for name, v in data.posterior.data_vars.items()}
            draws.coordinates = {name: own for name, own in labelled.items() if own is not None}
    return draws
