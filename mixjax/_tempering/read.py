"""From whatever a sampler left to ``Draws``."""

import dataclasses
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias, cast

import numpy as np

from mixjax._engine import checks
from mixjax._engine.types import Numbers
from mixjax._errors import InputError
from mixjax._tables.keys import Keys
from mixjax._tempering.arviz_draws import from_arviz, from_variable, has_draws
from mixjax._tempering.draws import FEWEST_DRAWS, Draws, choose, require_size

if TYPE_CHECKING:
    from xarray import DataArray, DataTree

File: TypeAlias = str | os.PathLike[str]
DrawSource: TypeAlias = "Numbers | Mapping[str, Numbers] | DataTree | File | Sequence[File]"
Shape: TypeAlias = tuple[int, ...]

TABLE_SUFFIXES = (".csv", ".tsv", ".tab", ".txt", ".xlsx")


def _starts_with_chains(shape: Shape, others: Sequence[Shape]) -> bool | None:
    """What the shapes of other arrays of draws say of a first axis, if they fit only one reading."""
    as_chains = all(o[:2] == shape[:2] or o[:1] == (shape[0] * shape[1],) for o in others)
    as_draws = all(o[:1] == shape[:1] for o in others)
    return None if as_chains == as_draws else as_chains


def _from_array(given: Numbers, others: Sequence[Shape], from_numpyro: bool = False) -> Draws:
    values = np.asarray(checks.real_array("log_likelihood", given))
    shape = values.shape
    if values.ndim < 2 or not values.size:
        raise InputError(
            f"log_likelihood has shape {shape}. Give one value per draw and observation, as "
            "[draw, observation] or [chain, draw, observation]."
        )
    require_size(values.size)
    has_chains = False if values.ndim == 2 else _starts_with_chains(shape, others)
    if has_chains is None and shape[0] < FEWEST_DRAWS:  # too few to be the draws
        has_chains = True
    if has_chains is None and from_numpyro and shape[1] < FEWEST_DRAWS:  # too few to be a chain's
        has_chains = False
    if has_chains is None:
        raise InputError(
            f"The shape {shape} could be [chain, draw, observation], [draw, chain, observation] or "
            "[draw, a, b], as for two plates. Give params, whose shapes say which; or name the axes chain "
            "and draw, with xarray; or reshape it to [draw, observation], one chain after another."
        )
    return Draws.of(values.reshape(-1, *shape[2:]), shape[0]) if has_chains else Draws.of(values)


def _from_file(path: Path, var_name: str | None, others: Sequence[Shape], form: Keys) -> Draws:
    try:
        if path.suffix.lower() in TABLE_SUFFIXES:
            from mixjax._tempering.csv_draws import read_csv  # brings pandas

            return read_csv(path, var_name, form)
        if path.suffix.lower() == ".npy":
            return _from_array(np.load(path, mmap_mode="r"), others)
        import xarray

        with xarray.open_datatree(path, engine="h5netcdf") as tree:
            return from_arviz(tree, var_name)
    except InputError as error:
        raise InputError(f"{path.name} cannot be read. {error}") from error
    except ImportError as error:
        raise InputError(
            f"Reading .nc files needs mixjax's extra named bayes ({error}). Install it."
        ) from error
    except (OSError, ValueError, EOFError) as error:
        raise InputError(f"{path.name} cannot be read ({error}). Save it again.") from error


def _joined(files: list[Draws]) -> Draws:
    first = files[0]
    if any(not np.array_equal(file.places, first.places) for file in files):
        raise InputError(
            "The files have different numbers of observations. Give chains of one model."
        )
    if any(file.column_names != first.column_names for file in files):
        raise InputError("The files have different columns. Give chains of one model.")
    shared = [name for name in first.variables if all(name in file.variables for file in files)]
    chains = [np.unique(file.chains, return_inverse=True)[1] for file in files]
    offsets = np.cumsum([0, *(numbers.max() + 1 for numbers in chains[:-1])])
    return dataclasses.replace(
        first,
        log_likelihood=np.concatenate([file.log_likelihood for file in files]),
        chains=np.concatenate([own + offset for own, offset in zip(chains, offsets, strict=True)]),
        steps=np.concatenate([file.steps for file in files]),
        variables={name: np.concatenate([f.variables[name] for f in files]) for name in shared},
        source=f"{len(files)} files",
    )


def _from_files(
    paths: list[Path], var_name: str | None, others: Sequence[Shape], form: Keys
) -> Draws:
    for path in paths:
        if not path.is_file():
            raise InputError(f"There is no file at {path}. Check the path.")
    is_repeated = len({path.resolve() for path in paths}) < len(paths)
    kinds = {path.suffix.lower() for path in paths}
    if is_repeated or len(kinds) > 1 or not kinds <= {".nc", ".npy", *TABLE_SUFFIXES}:
        raise InputError(
            f"Give files of one kind, and each once: .nc, .npy, {', '.join(TABLE_SUFFIXES)}."
        )
    if len(paths) == 1:
        return dataclasses.replace(
            _from_file(paths[0], var_name, others, form), source=paths[0].name
        )
    return _joined([_from_file(path, var_name, [], form) for path in paths])


def read_draws(
    source: DrawSource, var_name: str | None, others: Sequence[Shape], form: Keys
) -> Draws:
    """``others`` are the shapes of the parameters' draws, which settle what an array's axes are."""
    listed = source if isinstance(source, list | tuple) and source else [source]
    paths = [Path(path).expanduser() for path in listed if isinstance(path, str | os.PathLike)]
    if len(paths) == len(listed):
        return _from_files(paths, var_name, others, form)
    if hasattr(source, "groups") or hasattr(source, "data_vars"):
        return from_arviz(cast("DataTree", source), var_name)
    is_named = isinstance(source, Mapping)
    if isinstance(source, Mapping):
        source = source[choose(list(source), var_name)]
    elif var_name is not None:
        raise InputError(
            "var_name chooses among named variables, but this is one array. Remove it."
        )
    if has_draws(source):
        return from_variable(cast("DataArray", source))
    return _from_array(cast(Numbers, source), others, from_numpyro=is_named)
