"""The precision and the devices of a job."""

from dataclasses import dataclass

import jax
import numpy as np
from jax.experimental import multihost_utils
from jax.sharding import Mesh

from mixjax._engine.sharding import default_device
from mixjax._runs.result import Device


@dataclass(frozen=True)
class Runtime:
    dtype: np.dtype
    mesh: Mesh | None
    """Every device of the chosen kind, on every host; None if there is only one."""

    @property
    def is_main(self) -> bool:
        """Whether this is the one process of the job that writes files."""
        return jax.process_index() == 0

    def broadcast(self, content: bytes) -> bytes:
        """The main process's ``content``, on every process."""
        if jax.process_count() == 1:
            return content
        size = int(multihost_utils.broadcast_one_to_all(np.int32(len(content))))
        room = np.frombuffer(
            content.ljust(1 << size.bit_length()), np.uint8
        )  # few sizes to compile
        return np.asarray(multihost_utils.broadcast_one_to_all(room), np.uint8).tobytes()[:size]


def describe_devices(mesh: Mesh | None, on_host: bool = False) -> Device:
    """What a result records about the hardware that it ran on."""
    if on_host:
        return {"platform": "cpu", "kind": "cpu", "count": 1}
    device = mesh.devices.flat[0] if mesh else default_device()
    return {
        "platform": device.platform,
        "kind": device.device_kind,
        "count": mesh.size if mesh else 1,
    }
