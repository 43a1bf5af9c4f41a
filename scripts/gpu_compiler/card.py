"""An H100 that exists only for the compiler, and what can be read off a program compiled for it."""

import re
from collections.abc import Callable
from typing import NamedTuple

import jax
from jax.experimental import topologies

# The 80 GB card's figures, as XLA's specification of it gives them. Sizes are in bytes.
H100 = {
    "core_count": 132,
    "fpus_per_core": 128,
    "clock_rate_ghz": 1.98,
    "device_memory_size": 84_942_979_072,
    "memory_bandwidth": 3_352_320_000_000,
    "l2_cache_size": 50 * 2**20,
    "shared_memory_per_core": 228 * 2**10,
    "shared_memory_per_block": 48 * 2**10,
    "shared_memory_per_block_optin": 227 * 2**10,
    "registers_per_core_limit": 2**16,
    "registers_per_block_limit": 2**16,
    "threads_per_core_limit": 2048,
    "threads_per_block_limit": 1024,
    "threads_per_warp": 32,
    "block_dim_limit_x": 2**31 - 1,
    "block_dim_limit_y": 2**16 - 1,
    "block_dim_limit_z": 2**16 - 1,
    "cuda_compute_capability": "{ major: 9 feature_extension: ACCELERATED_FEATURES }",
}


def cards(count: int) -> list[jax.Device]:
    figures = " ".join(f"{name}: {value}" for name, value in H100.items())
    description = (
        f"gpu_device_info {{ {figures} }} platform_name: 'CUDA' device_description_str: 'H100' "
        "runtime_version { major: 12 minor: 8 } dnn_version_info { major: 9 minor: 10 }"
    )
    topology = topologies.get_topology_desc(
        platform="cuda", target_config=description, topology=f"1x1x{count}"
    )
    return topology.devices


class Needs(NamedTuple):
    scratch_mib: float
    """On each card, beside the arguments and the results."""
    fusions: int
    """Generated kernels in the program's text, however often each one runs."""
    open_loops: int
    """Loops of unknown length. The host waits for the card before each of their iterations."""


def needs_of(program: jax.stages.Compiled) -> Needs:
    text = program.as_text()
    loops = re.findall(r" while\(.*", text)
    return Needs(
        program.memory_analysis().temp_size_in_bytes / 2**20,
        len(re.findall(r" fusion\(", text)),
        sum("known_trip_count" not in loop for loop in loops),
    )


def compile_on(card: jax.Device, function: Callable, *shapes: jax.ShapeDtypeStruct) -> Needs:
    """Shapes that name no sharding of their own go on ``card``."""
    here = jax.sharding.SingleDeviceSharding(card)
    placed = jax.tree.map(
        lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=x.sharding or here), shapes
    )
    with jax.default_device(card):  # so that mixjax traces what it would on a GPU
        traced = jax.jit(function).trace(*placed)
    return needs_of(traced.lower().compile())
