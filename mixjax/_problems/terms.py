"""Names and limits that problems share with stored results, which open without JAX."""

from typing import Literal, TypeAlias

Form: TypeAlias = Literal["matrix", "predictions", "product", "sampled"]
NoLimit: TypeAlias = Literal["singular", "heavy_tails", "not_stationary", "too_many"]

MAX_SEARCHED = 100
"""The most parameters for whatever needs a Hessian, or goes without a gradient."""
