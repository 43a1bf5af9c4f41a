"""What in a program makes it unsafe to run several replicates together.

On a CPU, a batched LAPACK call holds a thread while it waits for others to do its parts. Two that start
together can hang jaxlib 0.10 for good, whether they come from the estimator or from the problem.
"""

from collections.abc import Iterator

from jax.core import ShapedArray
from jax.extend.core import Jaxpr, JaxprEqn, subjaxprs

from mixjax._engine import tuning

_FACTORISATIONS = {
    "cholesky",
    "eig",
    "eigh",
    "geqp3",
    "geqrf",
    "hessenberg",
    "householder_product",
    "lu",
    "ormqr",
    "qr",
    "schur",
    "svd",
    "triangular_solve",
    "tridiagonal",
    "tridiagonal_solve",
}
"""JAX's primitives that a CPU hands to LAPACK."""


def _equations(jaxpr: Jaxpr) -> Iterator[JaxprEqn]:
    yield from jaxpr.eqns
    for inner in subjaxprs(jaxpr):
        yield from _equations(inner)


def _is_batched_factorisation(equation: JaxprEqn) -> bool:
    return equation.primitive.name in _FACTORISATIONS and any(
        isinstance(operand.aval, ShapedArray) and operand.aval.ndim > 2
        for operand in equation.invars
    )


def _is_callback_for_one(equation: JaxprEqn) -> bool:
    return equation.primitive.name == "pure_callback" and equation.params["vmap_method"] is None


def must_take_turns(replicate: Jaxpr) -> bool:
    """Whether a batch of it could hang, or would hand a batch to Python that expects one replicate."""
    factorisations = sum(e.primitive.name in _FACTORISATIONS for e in _equations(replicate))
    could_hang = tuning.on_a_cpu() and factorisations > 1
    return could_hang or any(map(_is_callback_for_one, _equations(replicate)))


def must_run_alone(program: Jaxpr) -> bool:
    """Whether copies of it could hang, or would call a user's Python from several threads."""
    return bool(program.effects) or any(
        "callback" in equation.primitive.name or _is_batched_factorisation(equation)
        for equation in _equations(program)
    )
