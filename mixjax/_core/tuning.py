"""Block sizes for each kind of device. They change speed, never results beyond rounding."""

from dataclasses import dataclass

import jax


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
    small: int = 0
    """Up to this many cells, a table on the host takes far longer to compile for than to solve."""
    is_small: bool = False
    """Set for a call on such a table."""


CPU = Tuning(
    tile=2**17, block=2**21, grid_block=2**18, chunk=2**17, replicates=2**19, probes=1, small=2**13
)
ACCELERATOR = Tuning(
    tile=None, block=2**26, grid_block=2**26, chunk=2**22, replicates=2**26, probes=255
)


def on_a_cpu() -> bool:
    """Whether that is where JAX will place new work."""
    device = jax.default_device.value or jax.default_backend()
    return getattr(device, "platform", device) == "cpu"


def current() -> Tuning:
    return CPU if on_a_cpu() else ACCELERATOR
