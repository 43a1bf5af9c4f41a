"""The combined forecast that could have been made at each date, in one scan over the outcomes.

The aim is to do as well as the best fixed mix of experts, and not only as the best expert. So the learner
is not given each expert's own loss. It is given that expert's forecast times the gradient of the loss at
the combined forecast. For a convex loss, small regret on those means small regret against every mix.

A date's losses wait in a ring of slots until a forecast is made
that may know its outcomes. Each quantile level has a learner of its own.

The aggregating algorithm's bound needs each outcome before the next forecast. So the dates are dealt out
to several copies of it, and a copy gets no new date until it has learnt from its last.
"""

import heapq
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from mixjax import losses
from mixjax._combining.stream import Stream
from mixjax._engine.compiling import jit_or_inline
from mixjax._engine.precision import precision
from mixjax._engine.types import AnyArray, PyTree, Tree
from mixjax.learners._aggregating import aggregate
from mixjax.learners._learner import Learner
from mixjax.learners._rounds import announced, charged, in_dtype, pinned_learner
from mixjax.losses._scoring import Scoring


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Rule:
    """How forecasts are combined."""

    learner: Learner
    forget: float
    slots: int = field(metadata={"static": True})
    """The most dates that wait at one time."""
    aggregates_on: tuple[float, float] | None = field(default=None, metadata={"static": True})
    """The outcomes' range, for Vovk's algorithm. Its learner sees the experts' own losses."""
    copies: int = field(default=1, metadata={"static": True})
    finds_its_unit: bool = field(default=False, metadata={"static": True})
    """Whether losses are divided by their widest spread so far, for a learner that needs a range."""


class _Outcome(NamedTuple):
    y: AnyArray
    advice: AnyArray
    """``[level, expert, class]``."""
    step: AnyArray
    known_before: AnyArray
    known: AnyArray
    """How many dates the forecast before this one could learn from, and how many this one can."""


class _Date(NamedTuple):
    """What one level's rows of one date have to teach."""

    losses: Array
    rows: Array
    was_present: Array


class _Learned(NamedTuple):
    state: PyTree
    unit: Array


def _learn(rule: Rule, learned: _Learned, date: _Date, prior: Array) -> _Learned:
    learner, (state, unit) = rule.learner, learned
    seen = date.losses / date.rows if rule.aggregates_on else date.losses
    if not rule.aggregates_on:
        seen = charged(announced(learner, state, prior, date.was_present), seen, date.was_present)
    spread = seen.max() - seen.min()
    if rule.finds_its_unit:
        unit = jnp.maximum(unit, spread)
        seen /= jnp.where(unit > 0, unit, 1)
    elif limits := learner._traits.loss_range:
        seen = jnp.where(spread <= limits[1] - limits[0], seen, jnp.nan)
    if learner._traits.forget:
        state = learner._traits.forget(state, jnp.asarray(rule.forget))
    after = _Learned(in_dtype(learner.update(state, seen), prior.dtype), unit)
    return jax.tree.map(lambda new, old: jnp.where(date.rows > 0, new, old), after, learned)


def _without_crossing(forecasts: Array, is_made: Array) -> Array:
    """The quantiles that were forecast, sorted among their own places."""
    rising = jnp.sort(jnp.where(is_made[:, None], forecasts, jnp.inf), axis=0)
    return jnp.where(is_made[:, None], rising[jnp.cumsum(is_made) - 1], forecasts)


def _forecast_and_losses(
    rule: Rule, scoring: Scoring, levels: Array, outcome: _Outcome, weights: Array, awake: Array
) -> tuple[Array, Array]:
    """``[level, class]``, and what the learner is to see, ``[level, expert]``."""
    y = jnp.full(len(levels), outcome.y)
    first = jnp.take_along_axis(outcome.advice, awake.argmax(axis=1)[:, None, None], axis=1)
    advice = jnp.where(awake[..., None], outcome.advice, first)
    if rule.aggregates_on:
        loss = getattr(losses, scoring.name)
        given = advice[..., 0] if loss is losses.square else advice
        forecast = aggregate(loss, weights, given, rule.aggregates_on).reshape(len(levels), -1)
        own = scoring(y, forecast, levels)[:, None]
        return forecast, jnp.where(awake, loss(y[:, None], given), own)
    # Measured from one of the forecasts, equal ones differ by exactly 0 in any units.
    offsets = advice - first
    mixed = jnp.sum(weights[..., None] * offsets, axis=1)
    forecast = first[:, 0] + mixed
    if len(levels) > 1:
        forecast = _without_crossing(forecast, awake.any(axis=1))
    slope = jax.grad(lambda f: scoring(y, f, levels).sum())(forecast)
    linear = jnp.sum(slope[:, None] * (offsets - mixed[:, None]), axis=2)
    return forecast, jnp.where(awake, linear, 0)


def copies_by_date(stream: Stream) -> np.ndarray:
    """Which copy takes each date, and the one after the last: the first that waits for no outcome."""
    known = np.full(stream.steps.max() + 2, stream.known_next)
    np.minimum.at(known, stream.steps, stream.known)
    copies: list[int] = []
    free: list[int] = []
    count = released = 0
    # A later date may have been forecast first, so a copy is free only if that holds from now on.
    for passed in np.minimum.accumulate(known[::-1])[::-1].tolist():
        for copy in copies[released:passed]:
            heapq.heappush(free, copy)
        released = passed
        copies.append(heapq.heappop(free) if free else count)
        count = max(count, copies[-1] + 1)
    return np.array(copies)


def _in_slot(ring: Tree, step: AnyArray) -> Tree:
    return jax.tree.map(lambda slots: slots[step % len(slots)], ring)


def _with_slot(ring: Tree, step: AnyArray, entry: Tree) -> Tree:
    return jax.tree.map(
        lambda slots, x: lax.dynamic_update_index_in_dim(slots, x, step % len(slots), 0),
        ring,
        entry,
    )


def _scan(
    rule: Rule, scoring: Scoring, levels: Array, outcomes: _Outcome, copy_of: Array
) -> tuple[Array, Array]:
    experts = outcomes.advice.shape[2]
    prior, learner = jnp.full(experts, 1 / experts), rule.learner

    def learn_date(step: Array, carry: tuple[_Learned, _Date]) -> tuple[_Learned, _Date]:
        learned, ring = carry
        date, copy = _in_slot(ring, step), _in_slot(learned, copy_of[step])
        copy = jax.vmap(lambda own, taught: _learn(rule, own, taught, prior))(copy, date)
        return _with_slot(learned, copy_of[step], copy), _with_slot(
            ring, step, jax.tree.map(jnp.zeros_like, date)
        )

    def one_outcome(
        carry: tuple[_Learned, _Date], outcome: _Outcome
    ) -> tuple[PyTree, tuple[Array, Array]]:
        learned, ring = lax.fori_loop(outcome.known_before, outcome.known, learn_date, carry)
        awake = ~jnp.isnan(outcome.advice).any(axis=2)
        weights = jax.vmap(lambda state, a: announced(learner, state, prior, a))(
            _in_slot(learned, copy_of[outcome.step]).state, awake
        )
        forecast, seen = _forecast_and_losses(rule, scoring, levels, outcome, weights, awake)
        teaches = awake.any(axis=1) & ~jnp.isnan(outcome.y)
        so_far = _in_slot(ring, outcome.step)
        date = _Date(
            so_far.losses + jnp.where(teaches[:, None], seen, 0),
            so_far.rows + teaches,
            so_far.was_present | (awake & teaches[:, None]),
        )
        return (learned, _with_slot(ring, outcome.step, date)), (forecast, weights)

    first = jax.vmap(lambda _: _Learned(in_dtype(learner.init(prior), prior.dtype), prior[0] * 0))(
        levels
    )
    first = jax.tree.map(lambda x: jnp.broadcast_to(x, (rule.copies, *x.shape)), first)
    shape = (rule.slots, len(levels), experts)
    empty = _Date(jnp.zeros(shape), jnp.zeros(shape[:2]), jnp.zeros(shape, bool))
    return lax.scan(one_outcome, (first, empty), outcomes)[1]


class Issued(NamedTuple):
    forecast: np.ndarray
    """``[row, class]``. NaN where no expert had one."""
    weights: np.ndarray
    next_weights: np.ndarray
    """``[level, expert]``."""


def issue_forecasts(stream: Stream, rule: Rule) -> Issued:
    """One more outcome, on a new date and with every expert present, gives the next weights."""
    levels, level_of = np.unique(stream.levels, return_inverse=True)
    count = stream.outcomes.max() + 2
    advice = np.full((count, len(levels), *stream.advice.shape[1:]), np.nan)
    y, steps = np.full(count, np.nan), np.full(count, stream.steps.max() + 1)
    advice[stream.outcomes, level_of], advice[-1] = stream.advice, 1 / stream.advice.shape[2]
    y[stream.outcomes], steps[stream.outcomes] = stream.y, stream.steps
    known = np.full(count, stream.known_next)
    known[stream.outcomes] = stream.known
    outcomes = _Outcome(y, advice, steps, np.append(0, known[:-1]), known)
    copy_of = copies_by_date(stream) if rule.copies > 1 else np.zeros(steps.max() + 1, int)
    with precision(True):
        experts, scoring = advice.shape[2], stream.scoring.pinned()
        learner = pinned_learner(rule.learner, experts, advice.dtype)
        forecast, weights = map(
            np.asarray,
            jit_or_inline(
                _scan, replace(rule, learner=learner), scoring, levels, outcomes, copy_of
            ),
        )
    return Issued(
        forecast[stream.outcomes, level_of], weights[stream.outcomes, level_of], weights[-1]
    )
