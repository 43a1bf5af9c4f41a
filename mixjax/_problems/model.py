"""A sampled problem's functions, and what trying them out reveals."""

import contextlib
import functools
import re
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field, replace
from typing import TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from mixjax._engine.compiling import host_jit
from mixjax._engine.fingerprint import fingerprint
from mixjax._engine.numerics import eps
from mixjax._engine.pinning import HoldsUsersCode, Moment, Observed
from mixjax._engine.tracing import AsIs, abstract, any_key
from mixjax._engine.types import PyTree
from mixjax._errors import InputError, naming
from mixjax._problems.blame import blaming
from mixjax._problems.objective import LossFunction, Prior, density_and_support
from mixjax._problems.sample import Smoothness

_TRIAL_EXAMPLES, _TRIAL_SEGMENTS, _NODES = 64, 16, 65

Draw: TypeAlias = Callable[[Array, int], PyTree]


def _examples(draw: Draw, key: Array, n: int) -> PyTree:
    data = draw(key, n)
    shapes = [np.shape(leaf) for leaf in jax.tree.leaves(data)]
    if not shapes or any(shape[:1] != (n,) for shape in shapes):
        raise InputError(
            f"For n={n}, draw returned shapes {shapes}. Each needs a leading axis of n examples."
        )
    return data


def _draw_of(prior: Prior, key: Array) -> PyTree:
    return prior.sample(key)


def observe_prior(prior: Prior, moment: Moment) -> Observed:
    """Its draws and its density together, with the shape of a draw."""
    drawn = moment.observe_if_possible(_draw_of, AsIs(prior), any_key())
    density = moment.observe_if_possible(
        density_and_support, AsIs(prior), drawn.shapes, derivative=True
    )
    both = fingerprint(drawn.fingerprint, density.fingerprint)
    return Observed(both, (drawn.key, density.key), drawn.shapes)


@jax.tree_util.register_static
@dataclass(frozen=True, eq=False)
class Model(HoldsUsersCode):
    """Two are equal, and share compiled programs, if they were ``pinned`` and computed the same."""

    draw: Draw
    loss: LossFunction | None
    prior: Prior | None
    excess_risk: Callable[[PyTree], Array] | None
    moment: Moment = field(default_factory=Moment)
    key: Hashable = field(default_factory=object, init=False)

    def __hash__(self) -> int:
        return hash(self.key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Model) and self.key == other.key

    def examples(self, key: Array, n: int) -> PyTree:
        return _examples(self.draw, key, n)

    def observed(self, n: int, like: PyTree) -> dict[str, Observed]:
        """Each function on n examples. ``like`` gives the parameters' shapes, where no prior does.

        If nothing gives them, the loss and the excess risk are traced with the estimator, which does.
        """
        observe, found = self.moment.observe_if_possible, {}
        with naming("The problem's draw"):
            found["draw"] = observe(_examples, AsIs(self.draw), any_key(), n)
        theta = abstract(like)
        if self.prior is not None:
            with naming("The prior"):
                found["prior"] = observe_prior(self.prior, self.moment)
            theta = found["prior"].shapes
        if theta is not None and self.loss is not None:
            with naming("The problem's loss"):
                found["loss"] = observe(self.loss, theta, found["draw"].shapes, derivative=True)
        if theta is not None and self.excess_risk is not None:
            with naming("The problem's excess_risk"):
                found["excess_risk"] = observe(self.excess_risk, theta, derivative=True)
        return found

    def pinned(self, n: int, like: PyTree) -> "Model":
        """For programs that work on n examples."""
        keys = tuple((name, found.key) for name, found in self.observed(n, like).items())
        same = replace(self)
        object.__setattr__(same, "key", (keys, self.loss is None, self.excess_risk is None))
        return same


def has_nan(values: PyTree) -> Array:
    return jnp.array([jnp.isnan(leaf).any() for leaf in jax.tree.leaves(values)]).any()


def check_shapes(model: Model, n: int, best: PyTree) -> tuple[PyTree, PyTree]:
    """Trace each function. Returns the shapes of the data, and of the parameters if anything gives them."""
    observe = model.moment.observe
    with blaming("The problem's draw"):
        data = observe(_examples, AsIs(model.draw), any_key(), n).shapes
        if _ignores_key(model, n):
            raise InputError(
                "It ignores its key, so every replicate would get the same examples. Draw with "
                "jax.random from that key, and not from a fixed key or from NumPy."
            )
    theta = abstract(best)
    if model.prior is not None:
        with blaming("The prior"):
            drawn = observe(_draw_of, AsIs(model.prior), any_key()).shapes
            observe(density_and_support, AsIs(model.prior), drawn, derivative=True)
        if theta is not None and shapes_of(theta) != shapes_of(drawn):
            raise InputError(
                f"best has shape {shapes_of(theta)}, but the prior draws {shapes_of(drawn)}."
            )
        theta = drawn
    origin = "best" if model.prior is None else "a draw of the prior"
    given = f"given {origin}, of shape {shapes_of(theta)},"
    if theta is not None and model.loss is not None:
        with blaming(f"The problem's loss, {given}"), _shapes_must_fit():
            losses = observe(model.loss, theta, data, derivative=True).shapes
            require_shape(losses, (n,), "one loss per example")
    if theta is not None and model.excess_risk is not None:
        with blaming(f"The problem's excess_risk, {given}"), _shapes_must_fit():
            excess = observe(model.excess_risk, theta, derivative=True).shapes
            require_shape(abstract(excess), (), "one number")
    return data, theta


def _ignores_key(model: Model, n: int) -> bool:
    """``vmap`` allows ``out_axes=None`` only for an output that does not depend on its input."""
    keys = jax.random.split(jax.random.key(0))
    try:
        jax.eval_shape(jax.vmap(lambda key: model.draw(key, n), out_axes=None), keys)
    except ValueError:
        return False
    return True


@contextlib.contextmanager
def _shapes_must_fit() -> Iterator[None]:
    """JAX has no error of its own for shapes that do not fit. Either side could be at fault."""
    try:
        yield
    except (InputError, jax.errors.JAXTypeError, jax.errors.JAXIndexError):
        raise
    except (TypeError, ValueError, IndexError) as error:
        if not re.search("shape|dimension|0-d", str(error)):
            raise
        raise InputError(f"{str(error).rstrip('.')}. Make the shapes agree.") from error


def shapes_of(values: PyTree) -> PyTree:
    return jax.tree.map(np.shape, values)


def require_shape(value: PyTree, shape: tuple[int, ...], wanted: str) -> None:
    if getattr(value, "shape", None) != shape:
        raise InputError(f"It returned shape {shapes_of(value)}, not {wanted} {shape}.")


def _jumps(f: Callable[[Array], Array], dtype: np.dtype) -> Array:
    """Whether ``f`` jumps on [0, 1]: its change that the derivative misses survives zooming in."""

    def zoom(interval: Array, _: None) -> tuple[Array, tuple[Array, Array]]:
        t = jnp.linspace(interval[0], interval[1], _NODES, dtype=dtype)
        values, slopes = jax.jvp(jax.vmap(f), (t,), (jnp.ones_like(t),))
        missed = jnp.abs(jnp.diff(values) - jnp.diff(t) * (slopes[1:] + slopes[:-1]) / 2)
        missed = jnp.nan_to_num(missed, posinf=0)
        size = jnp.abs(jnp.nan_to_num(values, posinf=0, neginf=0)).max()
        return lax.dynamic_slice_in_dim(t, missed.argmax(), 2), (missed.max(), size)

    _, (missed, size) = lax.scan(zoom, jnp.array([0, 1], dtype), length=5 if dtype == "f8" else 3)
    return (missed[-1] > missed[-2] / 2) & (missed[-1] > 1024 * eps(size) * size.max())


@host_jit
def _trial(model: Model) -> tuple[Array, Array, Array, Array]:
    """Between pairs of the prior's draws: NaN in the data, NaN in the loss, a jump, and a kink."""
    assert model.loss is not None
    assert model.prior is not None
    loss, keys = model.loss, jax.random.split(jax.random.key(0), 2 * _TRIAL_SEGMENTS + 1)
    data, thetas = model.examples(keys[0], _TRIAL_EXAMPLES), jax.vmap(model.prior.sample)(keys[1:])
    dtype = jnp.result_type(float)

    def segment(a: PyTree, b: PyTree) -> tuple[Array, Array]:
        def risk(t: Array) -> Array:
            theta = jax.tree.map(lambda u, v: u + t * (v - u), a, b)
            return loss(theta, data).astype(dtype).mean()

        return _jumps(risk, dtype), _jumps(jax.jacfwd(risk), dtype)

    ends = (jax.tree.map(lambda x, k=k: x[k::2], thetas) for k in (0, 1))
    jumps, kinks = jax.vmap(segment)(*ends)
    return has_nan(data), has_nan(jax.vmap(loss, (0, None))(thetas, data)), jumps.any(), kinks.any()


@host_jit
def _gradients_are_numbers(model: Model) -> Array:
    """At draws of the prior whose loss is finite."""
    assert model.loss is not None
    assert model.prior is not None
    loss, keys = model.loss, jax.random.split(jax.random.key(0), 2 * _TRIAL_SEGMENTS + 1)
    data, thetas = model.examples(keys[0], _TRIAL_EXAMPLES), jax.vmap(model.prior.sample)(keys[1:])
    risks, gradients = jax.vmap(
        jax.value_and_grad(lambda theta: loss(theta, data).astype(float).mean())
    )(thetas)
    return ~jnp.any(jax.vmap(has_nan)(gradients) & jnp.isfinite(risks))


def _has_gradient(model: Model) -> bool:
    try:
        return bool(_gradients_are_numbers(model))
    except ValueError:  # JAX cannot differentiate a loop of unknown length backwards
        return False


def smoothness_of(model: Model, dtype: np.dtype, prior_is_the_users: bool) -> Smoothness:
    return _smoothness(model.pinned(_TRIAL_EXAMPLES, None), dtype, prior_is_the_users)


@functools.lru_cache(maxsize=16)
def _smoothness(model: Model, dtype: np.dtype, prior_is_the_users: bool) -> Smoothness:
    """Automatic differentiation gives 0/1 loss a gradient of 0, so only its values can tell.

    A loss with no usable gradient is treated as one that jumps.
    """
    bad_data, bad_loss, jumps, kinks = _trial(model)
    if bad_data:
        raise InputError("The problem's draw returned NaN. Every example must be a number.")
    if bad_loss and prior_is_the_users:
        raise InputError(
            "The problem's loss returned NaN for parameters drawn from the prior. Give a prior on "
            "whose support the loss is a number or +inf."
        )
    return "discontinuous" if jumps or not _has_gradient(model) else "kinked" if kinks else "smooth"
