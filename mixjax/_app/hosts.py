"""One job on several processes."""

import ipaddress
import os
import re
from collections.abc import Mapping

import jax

from mixjax._errors import InputError
from mixjax._runs.config import DistributedConfig


def own_gpus(env: Mapping[str, str]) -> list[int] | None:
    """A Slurm task's share of the GPUs that it sees. JAX would take one, and leave the rest idle."""
    visible = env.get("CUDA_VISIBLE_DEVICES") or env.get("ROCR_VISIBLE_DEVICES")
    if not visible or "SLURM_LOCALID" not in env or "JAX_LOCAL_DEVICE_IDS" in env:
        return None
    seen = len(visible.split(","))
    if "SLURM_GPUS_PER_TASK" in env or seen < int(env.get("SLURM_GPUS_ON_NODE", seen)):
        return list(range(seen))  # Slurm has divided them already
    # As in "2(x3),1": two tasks on each of three nodes, and one on the fourth.
    runs = re.findall(r"(\d+)(?:\(x(\d+)\))?", env.get("SLURM_STEP_TASKS_PER_NODE", "1"))
    per_node = [int(tasks) for tasks, nodes in runs for _ in range(int(nodes or 1))]
    tasks = per_node[min(int(env.get("SLURM_NODEID", 0)), len(per_node) - 1)]
    if seen < tasks:
        raise InputError(f"This node has {tasks} tasks for {seen} GPUs. Lower tasks_per_node.")
    return list(range(int(env["SLURM_LOCALID"]), seen, tasks))


def _bind_address(address: str) -> str | None:
    """None is every interface, since a host's own name often means 127.0.1.1 on the host itself."""
    host = address.rpartition(":")[0].strip("[]")
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return address if host == "localhost" else None
    return address


def join_hosts(options: DistributedConfig, uses_gpus: bool) -> None:
    address, count, rank = options.coordinator, options.processes, options.process_id
    is_automatic = address in (None, "auto") and count is None and rank is None
    if not (
        is_automatic or (isinstance(count, int) and rank in range(count) and ":" in str(address))
    ):
        raise InputError(
            "Give distributed.coordinator=HOST:PORT, distributed.processes=N and "
            "distributed.process_id from 0 to N-1 together, or distributed.coordinator=auto alone."
        )
    if address is None or jax.distributed.is_initialized():
        return
    if not is_automatic:
        return jax.distributed.initialize(
            address,
            count,
            rank,
            cluster_detection_method="deactivate",
            coordinator_bind_address=_bind_address(address),
        )
    devices = own_gpus(os.environ) if uses_gpus else None
    try:
        return jax.distributed.initialize(local_device_ids=devices)
    except ValueError as error:
        raise InputError(
            f"distributed.coordinator=auto found no cluster ({error}). Start the command with srun or "
            "a Slurm launcher, or give HOST:PORT."
        ) from error
