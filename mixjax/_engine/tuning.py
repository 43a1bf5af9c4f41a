"""How work is cut up on each kind of device. It changes speed, never results beyond rounding."""

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar
from dataclasses import dataclass

import jax


@dataclass(frozen=True)
class Tuning:
    """Sizes in matrix entries."""

    tile: int | None
    """Entries per row tile when a stored table is streamed; None sums it in one fused reduction."""
    block: int
    """Entries per block of a stored table's columns."""
    grid_block: int
    """Entries per block of a ``Grid``."""
    chunk: int
    """Entries that the root search gathers at a time."""
    replicates: int
    """Entries of ``[replicate, predictor]`` in one Monte Carlo batch."""
    stream: int
    """Columns per block, where a batch of replicates is scored as the blocks go by."""
    drawn: int
    """Numbers that are drawn for one batch."""
    slow_replicates: int
    """The most replicates of a sampled problem in one batch."""
    part: int = 2**22
    """Predictors of a ``Grid`` for which a kernel keeps sums at one time."""

    @property
    def is_fused(self) -> bool:
        """Whether each pass is one reduction that stores nothing, as suits an accelerator."""
        return self.tile is None


CPU = Tuning(
    tile=2**17,
    block=2**21,
    grid_block=2**18,
    chunk=2**17,
    replicates=2**19,
    stream=2**10,
    drawn=2**22,
    slow_replicates=1024,
)
ACCELERATOR = Tuning(
    tile=None,
    block=2**26,
    grid_block=2**24,
    chunk=2**19,
    replicates=2**26,
    stream=2**15,
    drawn=2**25,
    slow_replicates=256,
)

SMALL = 2**17
"""Up to this many entries, NumPy solves a table in the host's memory, and nothing is compiled."""
SMALL_IF_ONCE = 2**24
"""The same for a table that each kernel meets once, where compiling could never pay."""

_is_once = ContextVar("once", default=False)


@contextlib.contextmanager
def only_once() -> Iterator[None]:
    """Say that the kernels in this block will not meet tables of these shapes again."""
    token = _is_once.set(True)
    try:
        yield
    finally:
        _is_once.reset(token)


def is_once() -> bool:
    return _is_once.get()


def suits_numpy(entries: int) -> bool:
    return entries <= (SMALL_IF_ONCE if is_once() else SMALL)


def platform() -> str:
    """Where JAX will place new work."""
    device = jax.default_device.value or jax.default_backend()
    return getattr(device, "platform", device)


def on_a_cpu() -> bool:
    return platform() == "cpu"


def draws_on_device() -> bool:
    """An exact draw needs float64, which a TPU lacks. A CPU draws faster in NumPy."""
    return current().is_fused and platform() != "tpu"


def current() -> Tuning:
    return CPU if on_a_cpu() else ACCELERATOR
