"""The door from a user's arguments to a kernel: precision, devices, checks and return types."""

import contextlib
import dataclasses
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.extend.core import ClosedJaxpr
from jax.sharding import AbstractMesh, AxisType, Mesh
from jax.sharding import PartitionSpec as P

from mixjax._engine import checks, tuning
from mixjax._engine.checks import MAX_ENTRIES
from mixjax._engine.compiling import is_traced, is_tracing, kernel
from mixjax._engine.grid import Grid
from mixjax._engine.inputs import Losses, LossInput, LossMatrix, unpack
from mixjax._engine.precision import precision, precision_on_host, require_supported, wants_float64
from mixjax._engine.product import Product
from mixjax._engine.sharding import Sharded, active_mesh
from mixjax._engine.sources import DeviceTable, GridSource, InPlaceTable, NumPyTable, Source
from mixjax._engine.status import Status
from mixjax._engine.types import AnyArray, Numbers, PyTree, Tree
from mixjax._errors import InputError

_IN_PLACE_FROM = 2**20
_MAX_INDEX = 2**31 - 64


_whole = kernel(lambda source: source.map_blocks(lambda block: block))


def in_precision(losses: LossMatrix, dtype: np.dtype | None) -> LossMatrix:
    """A matrix on the host, in ``dtype`` or else in the precision that it has."""

    def convert(leaf: Numbers) -> np.ndarray:
        values = np.asarray(leaf)
        return values.astype(dtype) if dtype is not None and values.dtype.kind == "f" else values

    if isinstance(losses, Grid):
        return jax.tree.map(convert, losses)
    if isinstance(losses, Product):
        return jax.tree.map(lambda table: in_precision(table, dtype), losses)
    table = np.asarray(losses)
    try:
        with np.errstate(over="raise"):
            return table.astype(
                dtype or (table.dtype if table.dtype == "f4" else float), copy=False
            )
    except FloatingPointError:
        raise InputError("The table overflows float32. Use precision=float64.") from None


def _compute_dtype(dtype: np.dtype) -> np.dtype:
    narrow = jnp.issubdtype(dtype, jnp.floating) and dtype.itemsize <= 4
    return np.dtype(np.float32) if narrow else jax.dtypes.canonicalize_dtype(np.float64)


def _is_solved_in_numpy(values: AnyArray) -> bool:
    """Small work stays on the host, whatever devices there are."""
    is_on_host = isinstance(values, np.ndarray) or (
        values.is_fully_addressable and [device.platform for device in values.devices()] == ["cpu"]
    )
    return is_on_host and tuning.suits_numpy(values.size)


def _require_exact_integers(values: AnyArray) -> None:
    if not isinstance(values, np.ndarray) or values.dtype.kind not in "iu":
        return
    if max(-int(values.min()), int(values.max())) > 2**53:
        raise InputError("losses has integers beyond 2**53. Subtract each row's minimum first.")


def _table(values: AnyArray, plain_call: bool) -> Source:
    """``plain_call`` says that there is neither a trace nor a mesh."""
    plan, dtype = tuning.current(), _compute_dtype(values.dtype)
    is_shareable = isinstance(values, np.ndarray) and plain_call and not plan.is_fused
    if is_shareable and _IN_PLACE_FROM <= values.size < _MAX_INDEX:
        return InPlaceTable.of(np.require(values, dtype, ["C", "A"]), plan)
    return DeviceTable(values.astype(dtype, copy=False), plan)


def _checked_grid(grid: Grid) -> Grid:
    def as_array(value: PyTree) -> PyTree:
        numbers = isinstance(value, list | range) and all(np.isscalar(x) for x in value)
        return np.asarray(value) if numbers and len(value) else value

    params = jax.tree.map(lambda x: checks.real_array("Grid params", x), as_array(grid.params))
    lengths = {x.shape[0] if x.ndim else 0 for x in jax.tree.leaves(params)}
    if len(lengths) != 1 or not 0 < min(lengths) < _MAX_INDEX:
        raise InputError(
            "Every array in a Grid's params needs the same leading axis, with one entry per "
            f"predictor and fewer than 2**31. Found lengths {sorted(lengths)}."
        )
    size = grid.block_size
    if size is not None and not (isinstance(size, int | np.integer) and size >= 1):
        raise InputError(f"block_size is {size!r}. Give a positive integer, or None.")
    return dataclasses.replace(grid, params=params, data=as_array(grid.data))


def _trace_column(grid: Grid) -> ClosedJaxpr:
    usable = jax.dtypes.canonicalize_dtype
    one = jax.tree.map(lambda x: jax.ShapeDtypeStruct(x.shape[1:], usable(x.dtype)), grid.params)
    traced = jax.make_jaxpr(grid.column_fn)(one, grid.data)
    shapes = [out.shape for out in traced.out_avals]
    if len(shapes) != 1 or len(shapes[0]) != 1 or not shapes[0][0]:
        raise InputError(
            f"A Grid's column_fn must return one loss per outcome as a 1-D array, not {shapes}."
        )
    return traced


def _grid(grid: Grid, traced: bool, may_list: bool) -> Source:
    column = _trace_column(grid).out_avals[0]
    plan = dataclasses.replace(tuning.current(), is_nested=traced)
    source = GridSource(grid, column.shape[0], _compute_dtype(column.dtype), plan)
    if may_list and tuning.suits_numpy(math.prod(source.shape)):
        return NumPyTable.of(np.asarray(_whole(source)), source.dtype)
    return source


@dataclass(frozen=True)
class Call:
    """One call's loss matrix, with converters for its other arguments."""

    source: Source
    contents: LossInput
    traced: bool
    on_host: bool

    def _cast(self, values: AnyArray) -> AnyArray:
        return values.astype(self.source.dtype, copy=False)

    def number(
        self, name: str, value: Numbers, *, scalar: bool = True, finite: bool = True
    ) -> AnyArray:
        """A non-negative number, or an array of them. A bad traced value becomes NaN."""
        value = checks.real_array(name, value)
        if scalar and value.ndim:
            raise InputError(f"{name} has shape {value.shape}. Give one number, or use jax.vmap.")
        limit = np.finfo(self.source.dtype).max if finite else np.inf
        if is_traced(value):
            value = self._cast(value)
            return jnp.where((value >= 0) & (value <= limit), value, self._cast(np.array(np.nan)))
        value = np.asarray(value, np.float64)
        remedy = f"It must be {'finite and ' if finite else ''}at least 0."
        checks.require(name, value, (value >= 0) & (value <= limit), remedy)
        return self._cast(value)

    def masses(
        self, name: str, values: Numbers | None, *, axis: int = 0, normalise: bool = True
    ) -> AnyArray:
        """Weights, counts or a prior; None is uniform. Bad traced values make all of them NaN."""
        length = self.source.shape[axis]
        if values is None:
            return np.full(length, 1 / length if normalise else 1, self.source.dtype)
        values = checks.real_array(name, values)
        checks.require_length(name, values, length, ("outcome", "predictor")[axis])
        if is_traced(values):
            values = self._cast(values)
            good = jnp.all((values >= 0) & (values < np.inf))
            values = jnp.where(good, values, self._cast(np.array(np.nan)))
            return values / values.sum() if normalise else values
        given = np.asarray(values, np.float64)
        checks.require_masses(name, given, allow_empty=not normalise)
        scaled = np.ldexp(given, -np.frexp(given.max())[1])  # exact, and the sum cannot overflow
        values = scaled / scaled.sum() if normalise else given
        kept = (given == 0) | (values >= np.finfo(self.source.dtype).tiny)
        remedy = f"That vanishes in {self.source.dtype}. Set it to 0 if it does not matter."
        checks.require(name, given, kept, remedy)
        return self._cast(values)

    def weights(self, given: Numbers | None = None) -> AnyArray:
        """The distribution over outcomes: as given, or as it came with the losses, or uniform."""
        return self.masses("weights", self.contents.weights_or(given))

    def matrix(self) -> AnyArray:
        """Every entry at once. A ``Grid`` is computed only if it fits."""
        losses = self.contents.losses
        if not isinstance(losses, Grid):
            return losses.losses if isinstance(losses, Product) else losses
        rows, columns = self.source.shape
        if rows * columns > MAX_ENTRIES:
            raise InputError(
                f"This needs the whole Grid in memory, but it has {rows:,} x {columns:,} entries and "
                f"the limit is {MAX_ENTRIES:,}. Use fewer predictors or outcomes."
            )
        return _whole(self.source)

    def reference(self, index: Numbers | None) -> AnyArray | None:
        """A predictor's index, or None. Kernels mark a traced index out of range as invalid."""
        if index is None:
            return None
        index = checks.real_array("reference", index)
        predictors = self.source.shape[1]
        if (
            index.ndim
            or index.dtype.kind not in "iu"
            or not (is_traced(index) or 0 <= index < predictors)
        ):
            raise InputError(
                f"reference is {index}. Give a column index from 0 to {predictors - 1}."
            )
        return index.astype(np.int32) if is_traced(index) else np.asarray(index, np.int32)

    def run(
        self,
        function: Callable[..., tuple[Tree, Array]],
        weights: AnyArray,
        **options: AnyArray | None,
    ) -> Tree:
        """Run ``function(source, weights, **options)``, a kernel that returns a result and its validity."""
        if self.traced:
            return _without_sharding_types(lambda s, w, o: function(s, w, **o)[0])(
                self.source, weights, options
            )
        result, valid = function(self.source, weights, **options)
        if not valid:
            raise checks.explain_losses(self.source, weights, options.get("reference"))
        return self.to_user(result)

    def to_user(self, result: Tree) -> Tree:
        """NumPy in gives NumPy out."""
        if self.traced or not self.on_host:
            return jax.tree.map(jnp.asarray, result)
        result = jax.tree.map(lambda x: np.array(x)[()], result)
        if hasattr(result, "status"):
            object.__setattr__(result, "status", Status(result.status))  # on the copy just made
        return result


def _without_sharding_types(fn: Callable) -> Callable:
    """On a mesh with explicit axes, let the compiler place the kernel's intermediate values."""
    explicit = AxisType.Explicit in jax.sharding.get_abstract_mesh().axis_types
    return jax.sharding.auto_axes(fn, out_sharding=P()) if explicit else fn


def _traced_mesh() -> AbstractMesh | None:
    mesh = jax.sharding.get_abstract_mesh()
    if mesh.size <= 1 or AxisType.Manual in mesh.axis_types:
        return None
    return mesh.update_axis_types(dict.fromkeys(mesh.axis_names, AxisType.Auto))


@contextlib.contextmanager
def prepare_call(given: Losses, *others: PyTree, products: bool = False) -> Iterator[Call]:
    """Prepare a loss matrix for a kernel. ``others`` are the call's remaining arguments.

    A kernel that can work cell by cell says so with ``products``. Its source is then the table of
    outcomes and actions.
    """
    contents = unpack(given)
    losses = (
        _checked_grid(contents.losses) if isinstance(contents.losses, Grid) else contents.losses
    )
    if isinstance(losses, Product) and not products:
        raise InputError("This does not factorise over a Product's cells. Pass product.listed().")
    leaves = jax.tree.leaves(losses)
    # Inside jit even a constant is abstract, and switching precision there is unsafe.
    traced = is_traced(leaves, others) or is_tracing()
    float64 = not traced and wants_float64(leaves)
    if isinstance(losses, Grid) and not traced:
        with precision(float64):
            traced = is_traced(_trace_column(losses).consts)
    on_host = float64 or not any(isinstance(x, jax.Array) for x in leaves)
    mesh = _traced_mesh() if traced else active_mesh(*leaves)
    if isinstance(losses, Product):
        losses, mesh = losses.losses, None  # a few actions are not worth splitting
    if not isinstance(losses, Grid):
        _require_exact_integers(losses)
        if not traced and _is_solved_in_numpy(losses):
            # A Product of many kinds of cell may still compile a program.
            scope = precision if isinstance(contents.losses, Product) else precision_on_host
            with scope(float64):
                table = NumPyTable.of(np.asarray(losses), _compute_dtype(losses.dtype))
                yield Call(table, contents, traced, on_host)
            return
    with contextlib.ExitStack() as stack:
        stack.enter_context(precision(float64 and not traced))
        if isinstance(losses, Grid):
            source = _grid(losses, traced, may_list=not traced and mesh is None)
        else:
            source = _table(losses, plain_call=not traced and mesh is None)
        if not isinstance(source, NumPyTable):
            where = mesh.devices.flat[0].platform if isinstance(mesh, Mesh) else tuning.platform()
            require_supported(source.dtype, where)
        if isinstance(mesh, Mesh):
            stack.enter_context(jax.set_mesh(mesh))
        yield Call(source if mesh is None else Sharded.of(source, mesh), contents, traced, on_host)
