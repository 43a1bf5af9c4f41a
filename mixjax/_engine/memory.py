"""How much memory a device has, and how much a program would ask of it."""

import contextlib
import functools
import math
import os
from collections.abc import Hashable, Iterator, Sequence
from pathlib import Path

import jax
from jax.extend.core import Jaxpr, subjaxprs

from mixjax._engine.compiling import MAX_PROGRAMS, HostProgram
from mixjax._engine.types import PyTree

_OWN_GROUPS, _CONTROL_GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")

_sharing_jobs = [1]


def _slurm_limits() -> list[int]:
    """Slurm gives them in MiB, with 0 for all of the node."""
    node, cpu, cpus = (
        int(os.environ.get(f"SLURM_{name}") or 0)
        for name in ("MEM_PER_NODE", "MEM_PER_CPU", "CPUS_ON_NODE")
    )
    return [mib * 2**20 for mib in (node, cpu * cpus) if mib]


def _container_limits() -> Iterator[int]:
    """Of this process's control group on Linux, and of each group above it, in both versions."""
    for line in _OWN_GROUPS.read_text().splitlines() if _OWN_GROUPS.exists() else []:
        _, controllers, place = line.split(":", 2)
        name, group = (
            "memory.limit_in_bytes" if controllers else "memory.max",
            Path(place.lstrip("/")),
        )
        for folder in (group, *group.parents):
            with contextlib.suppress(OSError, ValueError):  # it has no such limit, or that is "max"
                yield int((_CONTROL_GROUPS / controllers / folder / name).read_text())


@functools.cache
def _host_bytes() -> int:
    import psutil  # a machine with a card may have nothing but JAX

    return min([psutil.virtual_memory().total, *_slurm_limits(), *_container_limits()])


def device_bytes(device: jax.Device) -> int:
    """What JAX may use of an accelerator, or else what this process may use of the machine."""
    return (device.memory_stats() or {}).get("bytes_limit") or _host_bytes()


@contextlib.contextmanager
def shared_between(jobs: int) -> Iterator[None]:
    """Say that so many jobs, this one among them, use the same devices. It holds on every thread."""
    _sharing_jobs.append(jobs)
    try:
        yield
    finally:
        _sharing_jobs.pop()


def own_bytes(devices: Sequence[jax.Device]) -> int:
    """What this job should plan for on each of its ``devices``. Those of a CPU have one memory."""
    sharing_devices = len(devices) if devices[0].platform == "cpu" else 1
    return device_bytes(devices[0]) // (_sharing_jobs[-1] * sharing_devices)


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


def estimated_bytes(program: HostProgram[PyTree], arguments: Sequence[PyTree], room: int) -> int:
    """Enough to tell whether the program fits in ``room``, and if not, by about how much it is over.

    It is compiled only if its arrays leave that in doubt. A GPU's compiler tries out large products,
    and so could itself run out of memory.
    """
    known = _estimates(program.identity(*arguments))
    if room not in known:
        traced = program.trace(*arguments)
        sizes = list(_array_bytes(traced.jaxpr.jaxpr))
        if sum(sizes) <= room:
            known[room] = sum(sizes)
        else:
            known[room] = max(sizes) if max(sizes) > room else compiled_bytes(traced)
    return known[room]


@functools.lru_cache(MAX_PROGRAMS)
def _estimates(program: Hashable) -> dict[int, int]:
    """Those made so far, by the room that there was."""
    return {}
