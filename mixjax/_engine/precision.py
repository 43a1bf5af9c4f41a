"""The precision of a call, and the device that can give it."""

import contextlib
from collections.abc import Iterator

import jax
import jax.numpy as jnp
import numpy as np

from mixjax._engine import tuning
from mixjax._engine.types import PyTree
from mixjax._errors import InputError


def wants_float64(*values: PyTree) -> bool:
    """Whether host arrays ask for float64: some are float64, or none is a float or on a device."""
    leaves = [x for x in jax.tree.leaves(values) if hasattr(x, "dtype")]
    if any(
        not isinstance(x, jax.Array) and x.dtype.itemsize >= 8 and x.dtype.kind == "f"
        for x in leaves
    ):
        return True
    return not any(
        isinstance(x, jax.Array) or jnp.issubdtype(x.dtype, jnp.floating) for x in leaves
    )


def require_supported(dtype: np.dtype, platform: str) -> None:
    """A TPU cannot compile the kernels' 64-bit bitcasts."""
    if dtype == np.float64 and platform == "tpu":
        raise InputError(
            "A TPU cannot run mixjax in float64. Give float32 arrays, or run this on the CPU: outside "
            "any mesh, and under jax.default_device(jax.devices('cpu')[0])."
        )


@contextlib.contextmanager
def full_products() -> Iterator[None]:
    """Users' own matrix products keep all their bits, unless they have asked JAX for fewer.

    A GPU would round their inputs to TF32, and a TPU to bfloat16.
    """
    with jax.default_matmul_precision(jax.default_matmul_precision.value or "highest"):
        yield


@contextlib.contextmanager
def precision_on_host(float64: bool) -> Iterator[None]:
    """Full products for a block, and float64 if asked for. This starts no device."""
    with full_products(), jax.enable_x64() if float64 else contextlib.nullcontext():
        yield


@contextlib.contextmanager
def preferring_the_cpu() -> Iterator[None]:
    """For a chain of tiny steps, each of which would take an accelerator longer to start than to do.

    A device that the caller has chosen is kept.
    """
    with contextlib.ExitStack() as stack:
        if jax.default_device.value is None:
            with contextlib.suppress(RuntimeError):  # JAX_PLATFORMS leaves the CPU out
                stack.enter_context(jax.default_device(jax.local_devices(backend="cpu")[0]))
        yield


@contextlib.contextmanager
def precision(float64: bool) -> Iterator[None]:
    """The same for work on a device. float64 moves it from a TPU to the CPU."""
    with contextlib.ExitStack() as stack:
        stack.enter_context(precision_on_host(float64))
        if float64 and tuning.platform() == "tpu":
            with contextlib.suppress(RuntimeError):  # JAX_PLATFORMS leaves the CPU out
                stack.enter_context(jax.default_device(jax.local_devices(backend="cpu")[0]))
            require_supported(np.dtype(np.float64), tuning.platform())
        yield
