"""Names for the kinds of value that cross the library.

``Float[Array, "outcome predictor"]`` is jaxtyping's notation for an array with those two axes. The
axis names are listed in docs/architecture.md. Only the tests check them.
"""

from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

import jax
import numpy as np
import numpy.typing as npt

try:
    from jaxtyping import Bool, Float, Int, Shaped
except ImportError:  # scripts/gpu.sh runs the kernels on machines that have JAX and no network
    from typing import Annotated

    Bool = Float = Int = Shaped = Annotated

__all__ = ["AnyArray", "Array", "Bool", "Float", "Int", "Numbers", "PyTree", "Shaped", "Tree"]

if TYPE_CHECKING:
    Array: TypeAlias = jax.Array
    """An array inside a kernel. It is NumPy's on a small table, but is used only as JAX's can be."""
    AnyArray: TypeAlias = np.ndarray | jax.Array
    """An array on the host or on a device."""
else:
    Array = AnyArray = np.ndarray | np.generic | jax.Array

Numbers: TypeAlias = npt.ArrayLike | jax.Array
"""Whatever a user may give for an array: a number, nested lists or anything with ``__array__``."""

PyTree: TypeAlias = Any
"""Arrays nested in any containers that JAX knows. Their structure is the user's to choose."""

Tree = TypeVar("Tree")
"""A pytree whose structure a function keeps."""
