"""From whatever a sampler left to ``Draws``."""

import math
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias, cast

import numpy as np

from mixjax._engine import checks
from mixjax._engine.types import Numbers
from mixjax._errors import InputError
from mixjax._tempering.cmdstan import read_cmdstan
from mixjax._tempering.draws import MAX_PARAMETERS, Draws, choose, reportable, require_size

if TYPE_CHECKING:
    from xarray import DataArray, DataTree

File: TypeAlias = str | os.PathLike[str]
DrawSource: TypeAlias = "Numbers | Mapping[str, Numbers] | DataTree | File | Sequence[File]"

_MOST_CHAINS = 64


def _from_array(given: Numbers) -> np.ndarray:
    values = np.asarray(checks.real_array("log_likelihood", given))
    if values.ndim not in (2, 3) or not values.size:
        raise InputError(
            f"log_likelihood has shape {values.shape}. Give one value per draw and observation, as "
            "[draw, observation] or [chain, draw, observation]."
        )
    if values.ndim == 3 and values.shape[0] > max(values.shape[1], _MOST_CHAINS):
        raise InputError(
            f"log_likelihood has shape {values.shape}, which is read as [chain, draw, observation]. If "
            "it is [draw, chain, observation], swap the first two axes. If each draw has a grid of "
            "observations, reshape it to [draw, observation]."
        )
    require_size(values.size)
    return values.reshape(-1, values.shape[-1])


def _by_draw(variable: "DataArray") -> np.ndarray:
    leading = [dim for dim in ("chain", "draw", "sample") if dim in variable.dims]
    if not leading:
        raise InputError(
            f"{variable.name!r} has the dimensions {variable.dims}. It needs chain and draw."
        )
    require_size(variable.size)
    values = variable.transpose(*leading, ...).to_numpy()
    return values.reshape(-1, *values.shape[len(leading) :])


def _from_arviz(data: "DataTree", var_name: str | None) -> Draws:
    """``InferenceData`` and ``DataTree`` are alike in all that is used here."""
    if not hasattr(data, "log_likelihood"):
        raise InputError(
            "There is no log_likelihood group. In PyMC, call pm.compute_log_likelihood(idata); with "
            "ArviZ's converters, pass log_likelihood=."
        )
    group = data.log_likelihood
    values = _by_draw(group[choose(list(map(str, group.data_vars)), var_name)])
    draws = Draws(_from_array(values.reshape(len(values), -1)))
    if len(group.data_vars) > 1:
        draws.notes.append(
            f"Only {var_name!r} is checked, and the advised power is for its likelihood."
        )
    if hasattr(data, "posterior"):
        saved = {str(name): variable for name, variable in data.posterior.data_vars.items()}
        params = {name: _by_draw(variable) for name, variable in saved.items()}
        if all(len(p) == len(values) for p in params.values()):
            draws.params = reportable(params, draws.notes)
    return draws


def _from_file(path: Path, var_name: str | None) -> Draws:
    try:
        if path.suffix.lower() == ".npy":
            return Draws(_from_array(np.load(path, mmap_mode="r")))
        import xarray

        with xarray.open_datatree(path, engine="h5netcdf") as tree:
            return _from_arviz(tree, var_name)
    except InputError:
        raise
    except ImportError as error:
        raise InputError(
            f"Reading .nc files needs mixjax's extra named bayes ({error}). Install it."
        ) from error
    except (OSError, ValueError, EOFError) as error:
        raise InputError(f"{path.name} cannot be read ({error}). Save it again.") from error


def _from_files(paths: list[Path], var_name: str | None) -> Draws:
    for path in paths:
        if not path.is_file():
            raise InputError(f"There is no file at {path}. Check the path.")
    suffixes = {path.suffix.lower() for path in paths}
    if suffixes not in ({".csv"}, {".nc"}, {".npy"}) or len({p.resolve() for p in paths}) < len(
        paths
    ):
        raise InputError("Give .nc, .npy or CmdStan's .csv files: all of one kind, and each once.")
    if suffixes == {".csv"}:
        draws = read_cmdstan(paths, var_name)
    else:
        draws, *others = (_from_file(path, var_name) for path in paths)
        if len({chain.log_likelihood.shape[1] for chain in (draws, *others)}) > 1:
            raise InputError(
                "The files have different numbers of observations. Give chains of one model."
            )
        if others:
            chains = [draws, *others]
            shared = [
                name for name in draws.params if all(name in chain.params for chain in others)
            ]
            params = {
                name: np.concatenate([chain.params[name] for chain in chains]) for name in shared
            }
            draws = Draws(
                np.concatenate([chain.log_likelihood for chain in chains]),
                params,
                notes=draws.notes,
            )
    draws.source = paths[0].name if len(paths) == 1 else f"{len(paths)} files"
    return draws


def read_draws(source: DrawSource, var_name: str | None) -> Draws:
    listed = source if isinstance(source, list | tuple) and source else [source]
    paths = [Path(path).expanduser() for path in listed if isinstance(path, str | os.PathLike)]
    if len(paths) == len(listed):
        return _from_files(paths, var_name)
    if hasattr(source, "groups"):
        return _from_arviz(cast("DataTree", source), var_name)
    if isinstance(source, Mapping):
        source, var_name = source[choose(list(source), var_name)], None
    if var_name is not None:
        raise InputError(
            "var_name chooses among named variables, but this is one array. Remove it."
        )
    if "draw" in getattr(source, "dims", ()):
        values = _by_draw(cast("DataArray", source))
        source = values.reshape(len(values), -1)
    return Draws(_from_array(cast(Numbers, source)))


def parameter_matrix(
    params: Numbers | Mapping[str, Numbers], count: int
) -> tuple[list[str], np.ndarray]:
    """Each scalar parameter's name, and their ``count`` draws as ``[draw, parameter]``."""
    named = params.items() if hasattr(params, "items") else [("theta", params)]
    names: list[str] = []
    columns = [np.empty((count, 0))]
    for name, given in named:
        values = np.asarray(checks.real_array(f"params[{name!r}]", given), float)
        leading = 1 if values.shape[:1] == (count,) else 2
        if math.prod(values.shape[:leading]) != count:
            raise InputError(
                f"params[{name!r}] has shape {values.shape}, but there are {count:,} draws. Give "
                "[draw, ...] or [chain, draw, ...], in the order of the log-likelihoods."
            )
        checks.require(f"params[{name!r}]", values, np.isfinite(values), "Draws must be finite.")
        checks.count(
            "the number of parameters", len(names) + values.size // count, 0, MAX_PARAMETERS
        )
        places = np.ndindex(values.shape[leading:])
        names += [
            f"{name}[{', '.join(map(str, place))}]" if place else str(name) for place in places
        ]
        columns.append(values.reshape(count, -1))
    return names, np.hstack(columns)
