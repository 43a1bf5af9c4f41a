"""One job on several processes."""

import ipaddress
import os
import re
import socket
import sys
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import jax

from mixjax._errors import InputError
from mixjax._runs.config import DistributedConfig

_OWN_DEVICES = "JAX_LOCAL_DEVICE_IDS"
_SECONDS_TO_DETECT = 300


def own_gpus(env: Mapping[str, str]) -> list[int] | None:
    """A Slurm task's share of the GPUs that it sees. JAX would take one, and leave the rest idle."""
    visible = env.get("CUDA_VISIBLE_DEVICES") or env.get("ROCR_VISIBLE_DEVICES")
    if not visible or "SLURM_LOCALID" not in env or _OWN_DEVICES in env:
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


def _is_only_local(address: str) -> bool:
    """Whether a name means loopback here, as many Linux systems have it for their own."""
    host = address.rpartition(":")[0].strip("[]")
    try:
        found = socket.getaddrinfo(host, None)
    except OSError:  # JAX will say so
        return False
    return all(ipaddress.ip_address(entry[4][0]).is_loopback for entry in found)


def _bind_address(address: str, hosts: int | None) -> str:
    """Where process 0 listens: only where the others call, since it asks them for no password.

    ``hosts`` is their number, if that is known.
    """
    if chosen := os.environ.get("JAX_COORDINATOR_BIND_ADDRESS"):
        return chosen
    host, _, port = address.rpartition(":")
    is_name = host != "localhost" and not re.fullmatch(r"[\d.]+|\[.*\]", host)
    if hosts != 1 and is_name and _is_only_local(address):
        message = (
            f"On this host {host} is a loopback address, where no other host can reach process 0. "
            "Correct /etc/hosts, give distributed.coordinator an IP address, or listen on every "
            f"interface with JAX_COORDINATOR_BIND_ADDRESS=[::]:{port} and JAX_COORDINATOR_PORT={port}."
        )
        if hosts:
            raise InputError(message)
        print(f"Warning: {message}", file=sys.stderr)
    return address


class _Place(NamedTuple):
    """A process's place in its job."""

    address: str
    processes: int
    rank: int
    devices: Sequence[int] | None = None
    hosts: int | None = None


def _detected_place(uses_gpus: bool) -> _Place:
    # JAX has no public way to learn the address that it would choose, before it listens everywhere.
    from jax._src.clusters import ClusterEnv

    env = os.environ
    devices = own_gpus(env) if uses_gpus else None
    address, count, rank, devices_found = ClusterEnv.auto_detect_unset_distributed_params(
        env.get("JAX_COORDINATOR_ADDRESS"), None, None, devices, None, _SECONDS_TO_DETECT
    )
    if address is None or count is None or rank is None:
        raise InputError(
            "distributed.coordinator=auto found no cluster. Start the command with srun or a Slurm "
            "launcher, or give HOST:PORT."
        )
    hosts = int(env["SLURM_STEP_NUM_NODES"]) if "SLURM_STEP_NUM_NODES" in env else None
    return _Place(address, count, rank, None if env.get(_OWN_DEVICES) else devices_found, hosts)


def _given_place(options: DistributedConfig) -> _Place | None:
    address, count, rank = options.coordinator, options.processes, options.process_id
    if address in (None, "auto") and count is None and rank is None:
        return None
    if not (address and ":" in address and count and rank is not None and 0 <= rank < count):
        raise InputError(
            "Give distributed.coordinator=HOST:PORT, distributed.processes=N and "
            "distributed.process_id from 0 to N-1 together, or distributed.coordinator=auto alone."
        )
    return _Place(address, count, rank)


def join_hosts(options: DistributedConfig, uses_gpus: bool) -> None:
    place = _given_place(options)
    if options.coordinator is None or jax.distributed.is_initialized():
        return
    place = place or _detected_place(uses_gpus)
    bound = _bind_address(place.address, place.hosts) if place.rank == 0 else place.address
    try:
        jax.distributed.initialize(
            place.address,
            place.processes,
            place.rank,
            local_device_ids=place.devices,
            cluster_detection_method="deactivate",
            coordinator_bind_address=bound,
        )
    except jax.errors.JaxRuntimeError as error:
        raise InputError(
            f"Process {place.rank} could not join the job at {place.address} ({error}). Check that the port "
            "is free, and that the address is that of process 0's host. If that host knows itself by "
            "another address, give it in JAX_COORDINATOR_BIND_ADDRESS."
        ) from error
