"""The curves ``psi_f(eta) = E exp(-eta Z_f)``."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from mixjax._core.call import enter
from mixjax._core.cells import cells_of
from mixjax._core.compiling import kernel
from mixjax._core.excess import differentiable_excess, locate
from mixjax._core.inputs import Losses
from mixjax._core.numerics import fill, without_overflow
from mixjax._core.sources import Source
from mixjax._core.types import Numbers


def _block_log_psi(block: Array, base: Array, weights: Array, etas: Array) -> Array:
    """``[eta, column]``: log1p of a sum of expm1 near psi = 1, and a shifted sum elsewhere."""
    w = weights[:, None]
    z = differentiable_excess(block, base[:, None], w)
    finite = jnp.isfinite(z)
    lost = jnp.sum(fill(~finite, w, 0), axis=0)
    z = fill(finite, z, 0)
    lowest = lax.stop_gradient(fill(finite & (w > 0), z, np.inf).min(axis=0))
    lowest = fill(lowest < np.inf, lowest, 0)
    above = fill(finite, z - lowest[None], 0)

    def at(eta: Array) -> Array:
        terms = fill(finite, jnp.exp(without_overflow(-eta * above)), 0)
        shifted = jnp.sum(w * terms, axis=0)
        far = fill(shifted > 0, jnp.log(fill(shifted > 0, shifted, 1)) - eta * lowest, -np.inf)
        near = jnp.abs(far) < 0.5
        terms = jnp.expm1(without_overflow(-fill(near, eta, 0)[None] * z))
        close = jnp.sum(w * terms, axis=0) - fill(near & (eta > 0), lost, 0)
        # At eta = 0 an infinite loss counts like any other, so psi is 1.
        return fill((eta != 0) | (lost == 0), jnp.where(near, jnp.log1p(close), far), 0)

    return lax.map(jax.checkpoint(at), etas)


@kernel
def log_psi_kernel(
    source: Source, weights: Array, eta: Array, reference: Array | None = None
) -> tuple[Array, Array]:
    """``log_psi`` on checked input, with its validity."""
    best, valid = locate(source, weights, reference)
    base, etas = source.column(best), eta.reshape(-1)
    values = source.map_blocks(lambda block: _block_log_psi(block, base, weights, etas))
    values = fill(valid & (etas >= 0)[:, None], values, np.nan)
    return values.reshape(*eta.shape, source.shape[1]), valid


def log_psi(
    losses: Losses,
    eta: Numbers,
    *,
    weights: Numbers | None = None,
    reference: Numbers | None = None,
) -> Array:
    """``ln E exp(-eta Z_f)``, accurate near 0 and free of overflow. Arguments as for ``psi``."""
    with enter(losses, eta, weights, reference, products=True) as call:
        masses, etas = call.weights(weights), call.number("eta", eta, scalar=False)
        if cells := cells_of(call):
            own = {"reference": cells.reference(reference)}
            each = cells.run(log_psi_kernel, masses, own, with_the_rest=True, eta=etas)
            return call.deliver(cells.xp.moveaxis(each, 0, -2))
        return call.run(log_psi_kernel, masses, eta=etas, reference=call.reference(reference))


def psi(
    losses: Losses,
    eta: Numbers,
    *,
    weights: Numbers | None = None,
    reference: Numbers | None = None,
) -> Array:
    """``E exp(-eta Z_f)`` for every predictor f, where ``Z_f`` is its loss minus that of f*.

    The problem is eta-stochastically mixable when no value exceeds 1 (Definition 2). An infinite
    loss adds nothing for ``eta > 0``, and ``psi(0)`` is 1.

    Args:
        losses: a matrix ``[outcome, predictor]``, a ``Grid``, a ``Problem`` or a read table.
        eta: a finite non-negative number, or an array of them.
        weights: one per outcome, normalised here. Uniform by default.
        reference: a column with finite risk to use in place of f*.

    Returns:
        An array of shape ``eta.shape + (predictors,)``. Bad input under a trace gives NaN.

    Example:
        >>> import mixjax
        >>> mixjax.psi([[0, 1], [1, 0]], [0.5, 2.0], weights=[3, 1]).round(3).tolist()
        [[1.0, 0.867], [1.0, 1.949]]
    """
    logs = log_psi(losses, eta, weights=weights, reference=reference)
    with np.errstate(over="ignore"):
        return (np if isinstance(logs, np.ndarray) else jnp).exp(logs)
