"""Setting up JAX inside a job. A launcher's workers inherit none of their parent's settings."""

import os
import warnings
from dataclasses import dataclass
from pathlib import Path

import jax
import numpy as np
from jax.experimental import multihost_utils
from jax.sharding import Mesh

from mixjax._app.config import CommonConfig, DistributedConfig
from mixjax._core.sharding import AXIS
from mixjax._errors import InputError


@dataclass(frozen=True)
class Runtime:
    dtype: np.dtype
    mesh: Mesh | None
    """Every device of the chosen kind, on every host; None if there is only one."""

    @property
    def is_main(self) -> bool:
        """Whether this is the one process of the job that writes files."""
        return jax.process_index() == 0

    def broadcast(self, flag: bool) -> bool:
        """The main process's value of ``flag``, on every process."""
        if jax.process_count() == 1:
            return flag
        return bool(multihost_utils.broadcast_one_to_all(np.int32(flag)))


def _use_cache(setting: str | None) -> None:
    if setting is None:
        jax.config.update("jax_enable_compilation_cache", False)
        return
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    default = os.environ.get("JAX_COMPILATION_CACHE_DIR") or home / "mixjax"
    jax.config.update("jax_compilation_cache_dir", str(default if setting == "auto" else setting))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    # A cache that cannot be read or written only costs time.
    warnings.filterwarnings("ignore", "Error (reading|writing) persistent compilation cache")


def _join_hosts(options: DistributedConfig) -> None:
    address, count, rank = options.coordinator, options.processes, options.process_id
    if address in (None, "auto") and count is None and rank is None:
        if address and not jax.distributed.is_initialized():
            jax.distributed.initialize()
        return
    if not (isinstance(count, int) and rank in range(count) and ":" in str(address)):
        raise InputError(
            "Give distributed.coordinator=HOST:PORT, distributed.processes=N and "
            "distributed.process_id from 0 to N-1 together, or distributed.coordinator=auto alone."
        )
    if not jax.distributed.is_initialized():
        jax.distributed.initialize(
            address,
            count,
            rank,
            cluster_detection_method="deactivate",
            coordinator_bind_address=address,
        )


def configure(config: CommonConfig) -> Runtime:
    """Apply ``device``, ``precision``, ``compilation_cache`` and ``distributed``."""
    device, precision = config.device, config.precision
    _use_cache(config.compilation_cache)
    _join_hosts(config.distributed)
    backend = None if device == "auto" else device
    try:
        devices = jax.devices(backend)
    except (RuntimeError, AssertionError) as error:
        raise InputError(
            f"device={device} is not available here. Install mixjax with its cuda or tpu extra on a "
            "machine that has one, or use device=cpu; and check JAX_PLATFORMS if it is set."
        ) from error
    if precision == "auto":
        precision = "float32" if devices[0].platform == "tpu" else "float64"
    jax.config.update("jax_enable_x64", precision == "float64")
    jax.config.update("jax_default_device", jax.local_devices(backend=backend)[0])
    return Runtime(
        np.dtype(precision), Mesh(np.array(devices), (AXIS,)) if len(devices) > 1 else None
    )
