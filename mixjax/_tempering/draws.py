"""Posterior draws as matrices, with the chains one after another."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from mixjax._errors import InputError

MAX_ENTRIES = 2**31
MAX_PARAMETERS = 1000


@dataclass
class Draws:
    log_likelihood: np.ndarray
    """``[draw, observation]``."""
    params: dict[str, np.ndarray] = field(default_factory=dict)
    """``[draw, ...]`` by name."""
    source: str = "posterior"
    notes: list[str] = field(default_factory=list)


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


def reportable(params: Mapping[str, np.ndarray], notes: list[str]) -> dict[str, np.ndarray]:
    """Of all that a sampler saved, the real-valued variables that are few enough to list."""
    kept: dict[str, np.ndarray] = {}
    room = MAX_PARAMETERS
    for name, values in params.items():
        size = values[0].size
        if size <= min(100, room) and values.dtype.kind == "f" and np.isfinite(values).all():
            kept[name], room = values, room - size
    if left_out := [name for name in params if name not in kept]:
        notes.append(f"Not listed, being large, discrete or not finite: {', '.join(left_out[:8])}.")
    return kept
