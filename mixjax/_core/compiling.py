"""Compiling in less time, where compiling is most of the time. It changes nothing but rounding."""

import functools
from collections.abc import Callable

import jax
import numpy as np

from mixjax._core import tuning
from mixjax._core.types import PyTree, Tree

_LIGHT = {"xla_backend_optimization_level": 1}
_LIGHTEST = {
    "xla_backend_optimization_level": 0,
    "xla_cpu_use_fusion_emitters": False,
    "xla_cpu_parallel_codegen_split_count": 1,
}


def host_jit(function: Callable[..., Tree], static: tuple[str, ...] = ()) -> Callable[..., Tree]:
    """``jax.jit`` for a long program that is called from the host, with ``static`` keywords.

    On a CPU, LLVM's lighter optimisation halves the time to compile, and the code runs as fast.
    """
    on_cpu = jax.jit(function, static_argnames=static, compiler_options=_LIGHT)
    elsewhere = jax.jit(function, static_argnames=static)
    return lambda *args, **options: (on_cpu if tuning.on_a_cpu() else elsewhere)(*args, **options)


@functools.cache
def _lightest_options() -> dict[str, int]:
    """XLA's options come and go between releases, and it rejects one that it does not know."""
    try:
        jax.jit(lambda x: x, compiler_options=_LIGHTEST)(np.int32(0))
    except jax.errors.JaxRuntimeError:
        return _LIGHT
    return _LIGHTEST


def kernel(function: Callable[..., Tree], static: tuple[str, ...] = ()) -> Callable[..., Tree]:
    """``jax.jit`` for a function of a source. A small table's program is not worth optimising."""
    optimised = jax.jit(function, static_argnames=static)
    unoptimised = functools.cache(
        lambda: jax.jit(function, static_argnames=static, compiler_options=_lightest_options())
    )

    @functools.wraps(function)
    def call(source: PyTree, *args: PyTree, **options: PyTree) -> Tree:
        return (unoptimised() if source.tuning.is_small else optimised)(source, *args, **options)

    return call
