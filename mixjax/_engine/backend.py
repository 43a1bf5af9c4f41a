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


def array_namespace(*arrays: AnyArray) -> ModuleType:
    """NumPy, unless one of ``arrays`` is JAX's."""
    for x in arrays:
        if not isinstance(x, np.ndarray | np.generic | int | float):
            return jnp
    return np


def while_loop(
    xp: ModuleType,
    should_continue: Callable[[Tree], Array | np.bool_],
    step: Callable[[Tree], Tree],
    state: Tree,
) -> Tree:
    """``lax.while_loop``."""
    if xp is jnp:
        return lax.while_loop(should_continue, step, state)
    while should_continue(state):
        state = step(state)
    return state


def map_in_turn(xp: ModuleType, function: Callable[[Array], Array], values: Array) -> Array:
    """``lax.map``, which keeps no intermediate values for a gradient."""
    if xp is jnp:
        return lax.map(jax.checkpoint(function), values)
    return xp.stack([function(value) for value in values])


@custom_vmap
def any_in_batch(condition: Array) -> Array:
    """Under ``vmap``, one answer for the whole batch, so that a ``lax.cond`` on it stays a branch."""
    return condition.any()


any_in_batch.def_vmap(lambda size, batched, condition: (any_in_batch(condition), False))


def compute_if(condition: Array, compute: Callable[[], Tree], *, otherwise: Tree) -> Tree:
    """``compute() if condition else otherwise``. It is free when no member of a ``vmap`` needs it.

    A plain ``lax.cond`` would then always run, and copy shared tables for each member.
    """
    if array_namespace(condition) is np:
        return compute() if condition else otherwise
    return lax.cond(
        any_in_batch(condition),
        lambda: jax.tree.map(lambda a, b: jnp.where(condition, a, b), compute(), otherwise),
        lambda: otherwise,
    )


def stop_gradient(values: Tree) -> Tree:
    """``lax.stop_gradient``, which leaves NumPy's arrays on the host."""
    leaves, structure = jax.tree.flatten(values)
    if array_namespace(*leaves) is np:
        return values
    return jax.tree.unflatten(structure, [lax.stop_gradient(x) for x in leaves])
