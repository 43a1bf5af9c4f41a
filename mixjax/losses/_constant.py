"""The mixability constant of a smooth proper loss, from the curvature of its Bayes risk."""

import functools
import itertools
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from scipy.special import softmax

from mixjax._engine.compiling import host_jit
from mixjax._engine.pinning import Moment, Pinned
from mixjax._engine.precision import precision
from mixjax._engine.tracing import Function
from mixjax._engine.types import Numbers
from mixjax._errors import InputError, naming

MAX_CLASSES = 8

_DEPTHS = 10.0 ** -np.array([3, 4.5, 6, 7.5, 9])
_SCOUTS, _KEPT, _ROUNDS = 4096, 16, 36


def _class_losses(loss: Function, p: jax.Array) -> jax.Array:
    values = [jnp.asarray(loss(y, p), p.dtype) for y in np.arange(len(p))]
    if any(value.ndim for value in values):
        raise InputError("loss(y, probabilities) must return one number for a class index y.")
    return jnp.stack(values)


@host_jit
def _losses_and_slopes(losses: Pinned, points: jax.Array) -> tuple[jax.Array, jax.Array]:
    return jax.vmap(lambda p: (losses(p), jax.jacfwd(losses)(p)))(points)


def _curvature(
    loss: Callable[[np.integer, jax.Array], Numbers], n_classes: int
) -> Callable[[np.ndarray], np.ndarray]:
    """The Bayes risk's largest curvature relative to the entropy's, at each row of ``points``."""
    with precision(float64=True), naming("The loss"):
        losses = Moment().pin(
            functools.partial(_class_losses, loss), np.zeros(n_classes), derivative=True
        )

    def curvature(points: np.ndarray) -> np.ndarray:
        with precision(float64=True):
            values, slopes = jax.device_get(_losses_and_slopes(losses, points))
        # For a proper loss the Hessian of the Bayes risk is the loss's Jacobian, within the simplex.
        # The columns of `basis` span the simplex and whiten the entropy's Hessian, diag(1 / p).
        root = np.sqrt(points)
        basis = root[:, :, None] * np.eye(n_classes) - points[:, :, None] * root[:, None, :]
        moved = slopes @ basis
        finite = np.isfinite(values).all(axis=1) & np.isfinite(moved).all(axis=(1, 2))
        _require(finite, points, "it or its derivative is not finite")
        size = np.abs(slopes) @ np.abs(basis)
        drift = np.abs(np.einsum("bk,bkj->bj", points, moved)).max(axis=1)
        scale = np.einsum("bk,bkj->bj", points, size).max(axis=1)
        interior = points.min(axis=1) > 1e-6
        _require(
            ~interior | (drift <= 1e-7 * scale), points, "honest probabilities are not optimal"
        )
        hessian = -basis.transpose(0, 2, 1) @ moved
        spectrum = np.linalg.eigvalsh((hessian + hessian.transpose(0, 2, 1)) / 2)
        concave = spectrum[:, 0] >= -1e-7 * np.abs(spectrum).max()
        _require(~interior | concave, points, "honest probabilities are the worst, not the best")
        return spectrum[:, -1]

    return curvature


def _require(good: np.ndarray, points: np.ndarray, fault: str) -> None:
    if not good.all():
        at = np.array2string(points[np.argmin(good)], precision=4)
        raise InputError(
            f"The loss is not smooth and proper: {fault} at p = {at}. Pass loss(y, probabilities) "
            "whose expected value is smallest at the true probabilities, with any link included."
        )


def _largest(curvature: Callable, n_classes: int, depth: float) -> float:
    """The largest curvature where no probability is below about ``depth``, by shrinking search."""
    rng, floor = np.random.default_rng(0), np.log(depth)
    corners = np.array(list(itertools.product([0.0, floor], repeat=n_classes)))
    logits = np.log(rng.dirichlet(np.ones(n_classes), _SCOUTS))
    logits[: _SCOUTS // 2] *= rng.uniform(1, -floor / 2, (_SCOUTS // 2, 1))
    logits[: len(corners)] = corners
    for width in 0.75 ** np.arange(_ROUNDS):
        logits = np.maximum(logits - logits.max(axis=1, keepdims=True), floor)
        values = curvature(softmax(logits, axis=1))
        leaders = logits[np.argsort(-values)[:_KEPT]]
        logits = np.tile(leaders, (_SCOUTS // _KEPT, 1))
        logits[_KEPT:] += width * rng.normal(size=logits[_KEPT:].shape)
    return float(values.max())


def mixability_constant(
    loss: Callable[[np.integer, jax.Array], Numbers], *, n_classes: int = 2
) -> float:
    """The largest eta for which a smooth, strictly proper loss is eta-mixable (Definition 1).

    It is the smallest ratio, over the simplex, of the entropy's curvature to that of the loss's
    Bayes risk (van Erven, Reid and Williamson, 2011). The search goes to within 1e-9 of the
    boundary and extrapolates from there, so an infimum on the boundary is found, 0 included.

    Args:
        loss: ``loss(y, probabilities)`` for a class index ``y``, written with ``jax.numpy``.
        n_classes: from 2 to 8.

    Raises:
        InputError: if the loss is not proper, or not smooth.

    Example:
        >>> import mixjax
        >>> round(mixjax.mixability_constant(mixjax.losses.spherical), 4)
        1.4142
    """
    if not isinstance(n_classes, int | np.integer) or not 2 <= n_classes <= MAX_CLASSES:
        raise InputError(f"n_classes is {n_classes!r}. Give an integer from 2 to {MAX_CLASSES}.")
    curvature = _curvature(loss, n_classes)
    largest = np.array([_largest(curvature, n_classes, depth) for depth in _DEPTHS])
    if largest.min() <= 0:
        raise InputError(
            "The loss is flat wherever it is differentiable, so it is not smooth and strictly "
            "proper. Use a loss that changes with the probabilities; 0/1 loss is not mixable."
        )
    # Towards the boundary the curvature changes like a power of the distance, so its steps form a
    # geometric series. Steps that do not shrink mean that it is unbounded.
    first, second = np.diff(largest[-3:])
    if second <= 1e-6 * largest[-1]:
        return float(1 / largest[-1])
    if second >= 0.98 * first:
        return 0.0
    return float(1 / (largest[-1] + second**2 / (first - second)))
