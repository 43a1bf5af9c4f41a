"""How much memory a device has, and how much a program would ask of it."""

import math
from collections.abc import Iterator

import jax
from jax.extend.core import Jaxpr, subjaxprs


def device_bytes(device: jax.Device) -> int:
    """What JAX may use of an accelerator, or else the machine's memory."""
    if limit := (device.memory_stats() or {}).get("bytes_limit"):
        return limit
    import psutil  # a machine with a card may have nothing but JAX

    return psutil.virtual_memory().total


def _array_bytes(jaxpr: Jaxpr) -> Iterator[int]:
    for equation in jaxpr.eqns:
        for array in (variable.aval for variable in equation.outvars):
            if isinstance(array, jax.core.ShapedArray):
                yield math.prod(array.shape) * array.dtype.itemsize
    for inner in subjaxprs(jaxpr):
        yield from _array_bytes(inner)


def compiled_bytes(program: jax.stages.Traced) -> int:
    """The compiler's own count, for each device. Nothing is allocated."""
    needs = program.lower().compile().memory_analysis()
    assert needs is not None
    return needs.temp_size_in_bytes + needs.argument_size_in_bytes + needs.output_size_in_bytes


def estimated_bytes(program: jax.stages.Traced, room: int) -> int:
    """Enough to tell whether the program fits in ``room``, and if not, by about how much it is over.

    It is compiled only if its arrays leave that in doubt. A GPU's compiler tries out large products,
    and so could itself run out of memory.
    """
    sizes = list(_array_bytes(program.jaxpr.jaxpr))
    if sum(sizes) <= room:
        return sum(sizes)
    return max(sizes) if max(sizes) > room else compiled_bytes(program)
