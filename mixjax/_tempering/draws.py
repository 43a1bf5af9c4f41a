"""Posterior draws as a sampler left them."""

from dataclasses import dataclass, field

import numpy as np

from mixjax._errors import InputError

MAX_ENTRIES = 2**31
FEWEST_DRAWS = 100


@dataclass
class Draws:
    log_likelihood: np.ndarray
    """``[draw, observation]``, each axis in the source's own order."""
    places: np.ndarray
    """``[observation, axis]``: each one's index in the variable's own shape, from 0."""
    chains: np.ndarray
    steps: np.ndarray
    """Each draw's chain, and its number within that."""
    variables: dict[str, np.ndarray] = field(default_factory=dict)
    """Whatever else was saved, as ``[draw, ...]``."""
    column_names: dict[str, list[str]] = field(default_factory=dict)
    """A file's own name for each entry of those variables."""
    source: str = "posterior"
    notes: list[str] = field(default_factory=list)
    dims: tuple[str, ...] = ()
    """The names of the axes of ``places``, if they have any."""
    coordinates: dict[str, np.ndarray] = field(default_factory=dict)
    """For each saved variable that has one axis of its own, the labels along that."""

    @classmethod
    def of(cls, values: np.ndarray, chains: int = 1) -> "Draws":
        """From ``[draw, ...]``, with chains of one length one after another."""
        require_size(values.size)
        places = np.indices(values.shape[1:]).reshape(values.ndim - 1, -1).T
        chain, step = np.divmod(np.arange(len(values)), len(values) // chains)
        return cls(values.reshape(len(values), -1), places, chain, step)


def require_size(entries: int) -> None:
    if entries > MAX_ENTRIES:
        raise InputError(
            f"There are {entries:,} log-likelihoods, and the limit is {MAX_ENTRIES:,}. Thin the draws: "
            "a thousand effective ones are plenty."
        )


def choose(names: list[str], var_name: str | None, default: str | None = None) -> str:
    """The observed variable to use."""
    chosen = var_name or (names[0] if len(names) == 1 else default)
    if chosen not in names:
        problem = (
            "Which variable holds the log-likelihoods?"
            if var_name is None
            else f"There is no {var_name!r}."
        )
        raise InputError(f"{problem} Set var_name to one of {names[:20]}.")
    return str(chosen)
