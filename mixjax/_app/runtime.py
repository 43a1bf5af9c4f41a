"""Setting up JAX inside a job. A launcher's workers inherit none of their parent's settings."""

import os
import warnings
from pathlib import Path

import jax
import numpy as np
from jax.extend.backend import clear_backends
from jax.sharding import Mesh

from mixjax._app.hosts import join_hosts
from mixjax._engine.sharding import AXIS
from mixjax._errors import InputError
from mixjax._runs.config import CommonConfig
from mixjax._runs.runtime import Runtime

_replaced_platforms: list[str | None] = []
"""JAX's setting before a job confined it to the CPU. On a TPU, it makes a failure to start an error."""


def _private_cache() -> str | None:
    """Whoever can write to a cache can run code as its reader. None if it cannot be made private."""
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "mixjax")
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)
        folder.chmod(0o700)
    except OSError:
        return None
    return str(folder)


def _use_cache(setting: str | None) -> None:
    if setting == "auto":
        setting = os.environ.get("JAX_COMPILATION_CACHE_DIR") or _private_cache()
    if setting is None:
        jax.config.update("jax_enable_compilation_cache", False)
        return
    jax.config.update("jax_compilation_cache_dir", setting)
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    # XLA would keep its autotuning there too, and end the job if it could not write it.
    jax.config.update("jax_persistent_cache_enable_xla_caches", "none")
    # A cache that cannot be read or written only costs time.
    warnings.filterwarnings("ignore", "Error (reading|writing) persistent compilation cache")


def _choose_platforms(device: str) -> None:
    """With ``device=cpu`` JAX must not start a GPU, which takes its memory from other jobs."""
    before = own = jax.config.values["jax_platforms"]
    if _replaced_platforms and before == "cpu":
        own = _replaced_platforms[0]
    _replaced_platforms[:] = [own] if device == "cpu" else []
    # A launcher may have set the variable after JAX read it.
    wanted = "cpu" if device == "cpu" else os.environ.get("JAX_PLATFORMS", own)
    jax.config.update("jax_platforms", wanted)
    if before == "cpu" != wanted:  # an earlier job of this sweep ran on the CPU alone
        jax.config.update("jax_default_device", None)
        clear_backends()
    if os.environ.get("XLA_CLIENT_MEM_FRACTION"):
        # JAX refuses a value under its former name too, which a cluster may set for everyone.
        os.environ["XLA_PYTHON_CLIENT_MEM_FRACTION"] = ""


def _devices(backend: str | None) -> list[jax.Device]:
    try:
        return jax.devices(backend)
    except (RuntimeError, AssertionError) as error:
        raise InputError(
            f"device={backend or 'auto'} is not available here. JAX says: {str(error).rstrip('.')}. Install "
            "mixjax with its cuda or tpu extra on a machine that has one, or use device=cpu; and check "
            "JAX_PLATFORMS if it is set."
        ) from error


def configure(config: CommonConfig, suits_a_cpu: bool = False) -> Runtime:
    """Apply ``device``, ``precision``, ``compilation_cache`` and ``distributed``."""
    is_unchosen = config.device == "auto" and not os.environ.get("JAX_PLATFORMS")
    device = "cpu" if suits_a_cpu and is_unchosen else config.device
    precision = config.precision
    _choose_platforms(device)
    join_hosts(config.distributed, uses_gpus=device in ("auto", "gpu"))
    backend = None if device == "auto" else device
    devices = _devices(backend)
    # Hosts share out XLA's autotuning. One that found its program in a cache would leave the others waiting.
    _use_cache(config.compilation_cache if jax.process_count() == 1 else None)
    if precision == "float64" and devices[0].platform == "tpu":
        raise InputError("A TPU cannot run precision=float64. Use float32, or device=cpu.")
    if precision == "auto":
        precision = "float32" if devices[0].platform == "tpu" else "float64"
    jax.config.update("jax_enable_x64", precision == "float64")
    jax.config.update("jax_default_device", jax.local_devices(backend=backend)[0])
    return Runtime(
        np.dtype(precision), Mesh(np.array(devices), (AXIS,)) if len(devices) > 1 else None
    )
