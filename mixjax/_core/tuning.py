"""Block sizes for each kind of device. They change speed, never results beyond rounding."""

from collections.abc import Callable
from dataclasses import dataclass

import jax

from mixjax._core.types import Tree


@dataclass(frozen=True)
class Tuning:
    """Sizes in matrix cells, except ``probes``."""

    tile: int | None
    """Cells per row tile when a stored table is streamed; None sums it in one fused reduction."""
    block: int
    """Cells per block of a stored table's columns."""
    grid_block: int
    """Cells per block of a ``Grid``."""
    chunk: int
    """Cells that the root search gathers at a time."""
    replicates: int
    """Cells of ``[replicate, predictor]`` in one Monte Carlo batch."""
    probes: int
    """Points tried per bisection step. More points make the chain of dependent steps shorter."""


CPU = Tuning(tile=2**17, block=2**21, grid_block=2**18, chunk=2**17, replicates=2**19, probes=1)
ACCELERATOR = Tuning(
    tile=None, block=2**26, grid_block=2**26, chunk=2**22, replicates=2**26, probes=255
)


def on_a_cpu() -> bool:
    """Whether that is where JAX will place new work."""
    device = jax.default_device.value or jax.default_backend()
    return getattr(device, "platform", device) == "cpu"


def current() -> Tuning:
    return CPU if on_a_cpu() else ACCELERATOR


def quick_jit(function: Callable[..., Tree], static: tuple[str, ...] = ()) -> Callable[..., Tree]:
    """``jax.jit`` for a large program that is called from the host, with ``static`` keywords.

    On a CPU, LLVM's lighter optimisation halves the time to compile, and the code runs as fast.
    """
    on_cpu = jax.jit(
        function, static_argnames=static, compiler_options={"xla_backend_optimization_level": 1}
    )
    elsewhere = jax.jit(function, static_argnames=static)
    return lambda *args, **options: (on_cpu if on_a_cpu() else elsewhere)(*args, **options)
