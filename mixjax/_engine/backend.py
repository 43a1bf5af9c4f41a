"""What lets one kernel run in two ways: traced by JAX, or at once in NumPy on a small table.

A kernel takes its array library from its input, as ``xp``, and its control flow from here.
"""

from collections.abc import Callable
from types import ModuleType

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.custom_batching import custom_vmap

from mixjax._engine.types import AnyArray, Tree


def library(*arrays: AnyArray) -> ModuleType:
    """NumPy, unless one of ``arrays`` is JAX's."""
    for x in arrays:
        if not isinstance(x, np.ndarray | np.generic | int | float):
            return jnp
    return np


def loop(
    xp: ModuleType,
    going: Callable[[Tree], Array | np.bool_],
    step: Callable[[Tree], Tree],
    state: Tree,
) -> Tree:
    """``lax.while_loop``."""
    if xp is jnp:
        return lax.while_loop(going, step, state)
    while going(state):
        state = step(state)
    return state


def each(xp: ModuleType, function: Callable[[Array], Array], values: Array) -> Array:
    """``lax.map``, which keeps no intermediate values for a gradient."""
    if xp is jnp:
        return lax.map(jax.checkpoint(function), values)
    return xp.stack([function(value) for value in values])


@custom_vmap
def in_any_member(condition: Array) -> Array:
    """Under ``vmap``, one answer for the whole batch."""
    return condition.any()


in_any_member.def_vmap(lambda size, batched, condition: (in_any_member(condition), False))


def when(condition: Array, compute: Callable[[], Tree], otherwise: Tree) -> Tree:
    """``compute()`` if ``condition``. It is free when no member of a ``vmap`` needs it.

    A plain ``lax.cond`` would then always run, and copy shared tables for each member.
    """
    if library(condition) is np:
        return compute() if condition else otherwise
    return lax.cond(
        in_any_member(condition),
        lambda: jax.tree.map(lambda a, b: jnp.where(condition, a, b), compute(), otherwise),
        lambda: otherwise,
    )


def detached(values: Tree) -> Tree:
    """``values`` without gradients, for searches that only choose an index."""
    leaves, structure = jax.tree.flatten(values)
    if library(*leaves) is np:
        return values
    return jax.tree.unflatten(structure, [lax.stop_gradient(x) for x in leaves])
