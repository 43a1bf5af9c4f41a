"""``play``: a learner against a sequence of losses, in one scan."""

from dataclasses import dataclass, field
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from mixjax._engine import checks
from mixjax._engine.compiling import is_traced, is_tracing, jit_or_inline
from mixjax._engine.display import Readable
from mixjax._engine.inputs import Losses, unpack
from mixjax._engine.precision import precision, wants_float64
from mixjax._engine.types import AnyArray, Numbers, PyTree
from mixjax._errors import InputError
from mixjax._sequential.rounds import RunningSum, announced, as_learner, charged, in_dtype
from mixjax.learners._learner import Learner, expected


@jax.tree_util.register_dataclass
@dataclass(frozen=True, repr=False)
class Play(Readable):
    """The result of ``play``."""

    weights: AnyArray
    """``[round, expert]``, as announced before that round."""
    loss: AnyArray
    """The learner's, in each round."""
    regret: AnyArray
    """After each round, against the best expert so far. Each counts only on its own rounds."""
    state: PyTree = field(repr=False)
    """The learner's last. Give it to ``play`` to go on."""


class _Carry(NamedTuple):
    state: PyTree
    regrets: RunningSum
    is_out: Array
    """Whether each expert has had an infinite loss."""


def _is_allowed(learner: Learner, losses: AnyArray) -> AnyArray:
    low, high = learner._traits.loss_range or (-np.inf, np.inf)
    is_inside = (losses >= low) & (losses <= high) & (losses > -np.inf)
    return is_inside if learner._traits.takes_infinity else is_inside & (losses < np.inf)


def _scan(
    learner: Learner, losses: Array, prior: Array, awake: Array | None, state: PyTree
) -> tuple[Play, Array]:
    """Also says which rounds were sound. Every result from the first unsound one on is NaN."""
    learner, takes_infinity = in_dtype(learner, losses.dtype), learner._traits.takes_infinity

    def one_round(
        carry: _Carry, given: tuple[Array, Array | None]
    ) -> tuple[_Carry, tuple[Array, ...]]:
        raw, present = given
        usable = jnp.where(_is_allowed(learner, raw), raw, jnp.nan)
        usable = usable if present is None else jnp.where(present, usable, jnp.inf)
        least = lax.stop_gradient(usable.min())  # NaN if any is
        above = usable - least
        weights = announced(learner, carry.state, prior, present)
        seen = charged(weights, above, present)
        own = expected(weights, seen) if takes_infinity else jnp.sum(weights * seen)
        shown = seen if learner._traits.ignores_shifts else charged(weights, usable, present)
        state = learner.update(carry.state, shown)
        if learner._traits.name is None:  # a user's weights are checked
            own = jnp.where((abs(weights.sum() - 1) < 1e-3) & (weights.min() >= 0), own, jnp.nan)
        r, is_out = own - seen, carry.is_out
        if takes_infinity:
            r, is_out = jnp.where(jnp.isfinite(r), r, 0), is_out | (seen == jnp.inf)
        regrets = carry.regrets.add(r)
        regret = jnp.where(is_out, -jnp.inf, regrets.total).max()
        return _Carry(in_dtype(state, losses.dtype), regrets, is_out), (
            weights,
            least + own,
            regret,
        )

    first = in_dtype(learner.init(prior) if state is None else state, losses.dtype)
    start = _Carry(first, RunningSum.like(prior), jnp.zeros(prior.shape, bool))
    last, (weights, loss, regret) = lax.scan(one_round, start, (losses, awake))
    rounds = jnp.arange(len(loss))
    is_sound = rounds < jnp.where(jnp.isnan(loss), rounds, len(loss)).min()
    regret = jnp.where(
        rounds < jnp.where(loss == jnp.inf, rounds, len(loss)).min(), regret, jnp.inf
    )
    loss, regret = (jnp.where(is_sound, values, jnp.nan) for values in (loss, regret))
    return Play(weights, loss, regret, last.state), is_sound


def _explain(learner: Learner, losses: np.ndarray, awake: np.ndarray, at: int) -> InputError:
    name, traits = learner.__name__, learner._traits
    if not awake[at].any():
        return InputError(f"Nobody is awake in round {at}. Remove that round.")
    for expert in np.flatnonzero(awake[at] & ~_is_allowed(learner, losses[at])):
        value, remedy = losses[at, expert], "Correct it, or mark that expert absent with awake."
        if value == np.inf:
            remedy = f"{name} cannot take an infinite loss. Use hedge, or a bounded loss."
        elif np.isfinite(value):
            remedy = f"That is outside loss_range={traits.loss_range}. Give the loss's true range."
        shown = "NaN" if np.isnan(value) else value
        return InputError(f"The loss of expert {expert} in round {at} is {shown}. {remedy}")
    if np.all(np.any(awake[: at + 1] & (losses[: at + 1] == np.inf), axis=0)[awake[at]]):
        return InputError(
            f"By round {at}, every expert has had an infinite loss. Add one whose losses are finite."
        )
    if traits.name is None:
        return InputError(
            f"In round {at}, the learner's weights are not probabilities that sum to 1."
        )
    return InputError(
        f"In round {at}, {name} has no weights. Check that the prior gives mass to an expert that is "
        f"awake, and rescale losses whose squares are too large or small for {losses.dtype}."
    )


def _prior(given: Numbers | None, experts: int, dtype: np.dtype) -> AnyArray:
    if not is_traced(given):
        return checks.prior("prior", given, (experts,)).astype(dtype)
    masses = jnp.asarray(given, dtype)
    checks.require_length("prior", masses, experts, "predictor")
    return jnp.where((masses >= 0).all(), masses / masses.sum(), jnp.nan)


def play(
    learner: Learner | str,
    losses: Losses,
    *,
    prior: Numbers | None = None,
    awake: Numbers | None = None,
    state: PyTree = None,
) -> Play:
    """Run a learner on a sequence of losses. It works under ``jit``, ``vmap`` and ``grad``.

    Args:
        learner: a ``Learner``, or the name of a built-in one that needs no arguments.
        losses: ``[round, expert]``.
        prior: one mass per expert. Uniform by default.
        awake: ``[round, expert]``, false where an expert is absent. Its loss there is never read.
        state: that of an earlier ``Play``, from which the weights go on. The regret starts afresh.

    Raises:
        InputError: naming the round, counted from 0, for NaN, a loss that the learner cannot take, or
            nobody awake. Under a trace, ``loss`` and ``regret`` are NaN from that round on.

    Example:
        >>> import mixjax
        >>> mixjax.play("follow_the_leader", [[0.5, 0], [0, 1], [1, 0]]).regret.tolist()
        [0.25, 0.75, 1.25]
    """
    learner = as_learner(learner)
    table = losses.to_numpy() if hasattr(losses, "to_numpy") else unpack(losses).losses
    table = checks.real_array("losses", table)
    checks.require_matrix(table)
    present = None if awake is None else checks.real_array("awake", awake)
    if present is not None and present.shape != table.shape:
        raise InputError(f"awake has shape {present.shape}. Give it that of losses, {table.shape}.")
    present = None if present is None else present.astype(bool)
    traced = is_traced(learner, table, prior, present, state) or is_tracing()
    float64 = not traced and wants_float64(table)
    with precision(float64):
        is_narrow = jnp.issubdtype(table.dtype, jnp.floating) and table.dtype.itemsize <= 4
        dtype = np.dtype(np.float32) if is_narrow else jax.dtypes.canonicalize_dtype(np.float64)
        masses = _prior(prior, table.shape[1], dtype)
        result, is_sound = jit_or_inline(
            _scan, learner, table.astype(dtype, copy=False), masses, present, state
        )
    if traced:
        return result
    if not (sound := np.asarray(is_sound)).all():
        everyone = np.ones(table.shape, bool) if present is None else np.asarray(present)
        raise _explain(learner, np.asarray(table, dtype), everyone, int(sound.argmin()))
    return result if isinstance(table, jax.Array) else jax.tree.map(np.asarray, result)
