"""Spread a matrix's predictors over the devices of JAX's mesh."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.sharding import AbstractMesh, Mesh, NamedSharding
from jax.sharding import PartitionSpec as P

from mixjax._engine.numerics import argmin, where_or
from mixjax._engine.sources import DeviceTable, GridSource, Source, static_field
from mixjax._engine.tiles import Terms
from mixjax._engine.tuning import Tuning
from mixjax._engine.types import AnyArray, PyTree, Tree

AXIS = "devices"


def active_mesh(*arrays: AnyArray) -> Mesh | None:
    """The devices of ``jax.set_mesh``, or else of a sharded input, as one axis. None if only one."""
    meshes: list[object] = [jax.sharding.get_mesh()]
    meshes += [getattr(getattr(x, "sharding", None), "mesh", None) for x in arrays]
    for mesh in meshes:
        if isinstance(mesh, Mesh) and mesh.size > 1:
            return Mesh(mesh.devices.reshape(-1), (AXIS,))
    return None


def default_device() -> jax.Device:
    """Where JAX will place new work."""
    chosen = jax.default_device.value
    return chosen if isinstance(chosen, jax.Device) else jax.local_devices(backend=chosen)[0]


def place(array: AnyArray, mesh: Mesh, spec: P) -> Array:
    """Put an array that every process holds whole on the mesh, one part per device."""
    sharding = NamedSharding(mesh, spec)
    if isinstance(array, jax.Array) and not array.is_fully_addressable:
        return jax.device_put(array, sharding)
    return jax.make_array_from_callback(np.shape(array), sharding, np.asarray(array).__getitem__)


def _pad(x: AnyArray, axis: int, multiple: int) -> AnyArray:
    """Repeat the last predictor up to a multiple. Copies change no result, and are cut off."""
    widths = [(0, -x.shape[axis] % multiple if k == axis else 0) for k in range(x.ndim)]
    if not widths[axis][1]:
        return x
    return (np if isinstance(x, np.ndarray) else jnp).pad(x, widths, mode="edge")


def _map_predictors(
    source: Source, split: Callable[[AnyArray, int], PyTree], whole: Callable[[Array], PyTree]
) -> Source:
    """Apply ``split(array, predictor axis)`` or ``whole(array)`` to each array of a source."""
    if isinstance(source, GridSource):
        grid = dataclasses.replace(
            source.grid,
            params=jax.tree.map(lambda x: split(x, 0), source.grid.params),
            data=jax.tree.map(whole, source.grid.data),
        )
        return dataclasses.replace(source, grid=grid)
    assert isinstance(source, DeviceTable)
    return dataclasses.replace(source, values=split(source.values, 1))


def _spec(axis: int, mesh: Mesh | AbstractMesh) -> P:
    return P(*[None] * axis, mesh.axis_names)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Sharded(Source):
    """A source of which each device reads its own predictors. Per-predictor results are small, so
    they are gathered everywhere and the kernels' control flow needs no change."""

    padded: Source
    predictors: int = static_field()
    mesh: Mesh | AbstractMesh = static_field()
    tuning: Tuning = static_field()

    @classmethod
    def of(cls, source: Source, mesh: Mesh | AbstractMesh) -> "Sharded":
        """Split ``source``. A concrete mesh also moves the data; under a trace, XLA does."""
        padded = _map_predictors(source, lambda x, axis: _pad(x, axis, mesh.size), lambda x: x)
        if isinstance(mesh, Mesh):
            padded = _map_predictors(
                padded,
                lambda x, axis: place(x, mesh, _spec(axis, mesh)),
                lambda x: place(x, mesh, P()),
            )
        return cls(padded, source.shape[1], mesh, source.tuning)

    @property
    def shape(self) -> tuple[int, int]:
        return self.padded.shape[0], self.predictors

    @property
    def dtype(self) -> np.dtype:
        return self.padded.dtype

    @property
    def chunk_size(self) -> int:
        return min(self.padded.chunk_size, self.padded.shape[1] // self.mesh.size)

    def _on_each_device(self, fn: Callable[[Source, Array], Tree]) -> Tree:
        """Run ``fn(local source, index of its first predictor)``, which ends in a collective."""

        def run(local: Source) -> Tree:
            return fn(local, lax.axis_index(self.mesh.axis_names) * local.shape[1])

        specs = _map_predictors(self.padded, lambda _, axis: _spec(axis, self.mesh), lambda _: P())
        mapped = jax.shard_map(
            run, mesh=self.mesh, in_specs=(specs,), out_specs=P(), check_vma=False
        )
        return mapped(self.padded)

    def _from_owner(self, indices: Array, read: Callable[[Source, Array], Array]) -> Array:
        def owned(local: Source, first: Array) -> Array:
            inside = jnp.clip(indices - first, 0, local.shape[1] - 1)
            values = read(local, inside)
            mine = jnp.broadcast_to(inside == indices - first, values.shape)
            return lax.psum(where_or(mine, values, 0), self.mesh.axis_names)

        return self._on_each_device(owned)

    def _gathered(self, fn: Callable[[Source], Tree]) -> Tree:
        def gather(x: Array) -> Array:
            whole = lax.all_gather(x, self.mesh.axis_names, axis=x.ndim - 1, tiled=True)
            return whole[..., : self.predictors]

        return self._on_each_device(lambda local, _: jax.tree.map(gather, fn(local)))

    def columns(self, indices: Array) -> Array:
        return self._from_owner(indices, lambda local, inside: local.columns(inside))

    def column(self, index: Array) -> Array:
        return self._from_owner(index, lambda local, inside: local.column(inside))

    def map_blocks(self, fn: Callable[[Array], Tree]) -> Tree:
        return self._gathered(lambda local: local.map_blocks(fn))

    def unsplit(self) -> Source:
        return dataclasses.replace(self, padded=self.padded.unsplit())

    def column_sums(self, terms: Terms, weights: Array, *rows: Array) -> tuple[Array, ...]:
        return self._gathered(lambda local: local.column_sums(terms, weights, *rows))

    def row_minimum(self) -> tuple[Array, Array]:
        def lowest(local: Source, first: Array) -> tuple[Array, Array]:
            value, index = local.row_minimum()
            values, indices = lax.all_gather((value, first + index), self.mesh.axis_names)
            return values.min(axis=0), jnp.take_along_axis(indices, argmin(values)[None], 0)[0]

        return self._on_each_device(lowest)
