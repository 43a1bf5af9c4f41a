"""Names for the kinds of value that cross the library."""

from typing import Any, TypeAlias, TypeVar

import jax
import numpy as np
import numpy.typing as npt

AnyArray: TypeAlias = np.ndarray | jax.Array
"""An array on the host or on a device."""

Numbers: TypeAlias = npt.ArrayLike | jax.Array
"""Whatever a user may give for an array: a number, nested lists or anything with ``__array__``."""

PyTree: TypeAlias = Any
"""Arrays nested in any containers that JAX knows. Their structure is the user's to choose."""

Tree = TypeVar("Tree")
"""A pytree whose structure a function keeps."""
