"""Drawing from a sampled problem, and scoring parameters on it."""

import dataclasses
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.flatten_util import ravel_pytree

from mixjax._engine.numerics import where_or
from mixjax._engine.precision import precision
from mixjax._engine.sources import static_field
from mixjax._engine.types import PyTree
from mixjax._errors import InputError
from mixjax._problems import curvature, evaluation, probes
from mixjax._problems.base import ClosedForm, Needs, Population
from mixjax._problems.blame import blaming
from mixjax._problems.evaluation import Evaluation
from mixjax._problems.model import (
    Model,
    check_shapes,
    has_nan,
    require_shape,
    shapes_of,
    smoothness_of,
)
from mixjax._problems.objective import (
    FEW_PARAMETERS,
    MAX_PARAMETERS,
    LossFunction,
    NormalPrior,
    Objective,
    Prior,
    is_prior,
)
from mixjax._problems.sample import Estimate, Sample, Smoothness
from mixjax._problems.scoring import NO_PREDICTIONS, Fault, Score, checked_weights
from mixjax._problems.terms import MAX_SEARCHED

_WORK_PER_EXAMPLE = 64
_FEWEST_FOR_CHAINS = 1024
"""A chain is slow even on few examples, and a large batch would mostly be padding."""


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class SampledScorer:
    """Scores one predictor, or a draw from weighted particles."""

    model: Model
    like: PyTree
    """Zeros in the shape of the parameters, if that is known."""
    stand_in: Evaluation | None
    best: PyTree
    """Only for an estimator that samples the posterior."""
    n: int = static_field()
    loss_range: tuple[float, float] = static_field()
    smoothness: Smoothness = static_field()

    @property
    def losses(self) -> LossFunction | None:
        return self.model.loss

    @property
    def prior(self) -> Prior | None:
        return self.model.prior

    def sample(self, drawn: Array) -> Sample:
        data = self.model.examples(jax.random.wrap_key_data(drawn, impl="threefry2x32"), self.n)
        return Sample(None, None, self.loss_range, data, _smoothness=self.smoothness)

    def _particles(self, output: PyTree) -> tuple[PyTree, int]:
        is_bare = not isinstance(output, Estimate)
        params = jax.tree.map(lambda x: jnp.asarray(x)[None], output) if is_bare else output.params
        lengths = {np.shape(leaf)[:1] for leaf in jax.tree.leaves(params)}
        if len(lengths) != 1 or lengths <= {(), (0,)}:
            raise InputError(
                f"It returned params of shape {shapes_of(params)}. Return one predictor, or "
                "Estimate(params=...) with a leading axis of particles."
            )
        found = shapes_of(jax.tree.map(lambda x: x[0], params))
        if self.like is not None and found != shapes_of(self.like):
            raise InputError(
                f"It returned a predictor of shape {found}, not {shapes_of(self.like)} as the problem's "
                "best or prior has. Particles go in Estimate(params=...), with a leading axis."
            )
        return params, lengths.pop()[0]

    def users_score(self, output: PyTree) -> PyTree:
        if self.like is not None or self.model.excess_risk is None:
            return None
        return jax.vmap(self.model.excess_risk)(self._particles(output)[0])

    def _against_best(self, estimate: Estimate, sample: Sample) -> dict[str, Array]:
        """The training excess, and by how much f* has a higher log prior than the particles."""
        assert estimate.info is not None
        assert self.model.loss is not None
        assert self.model.prior is not None
        objective = Objective(self.model.loss, self.model.prior, sample.data)
        best = ravel_pytree(self.best)[0].astype(objective.dtype)
        priors = jax.vmap(lambda theta: objective.log_prior(ravel_pytree(theta)[0]))(
            estimate.params
        )
        return {
            "training_excess": jnp.asarray(estimate.info["training_loss"]) - objective.risk(best),
            "prior_lead_of_best": objective.log_prior(best) - priors.mean(),
        }

    def score(self, output: PyTree, sample: Sample) -> Score:
        estimate = output if isinstance(output, Estimate) else Estimate()
        if estimate.combine == "average":
            raise InputError(NO_PREDICTIONS)
        (params, count), dtype = self._particles(output), jnp.result_type(float)
        given = jnp.full(count, 1 / count, dtype) if estimate.weights is None else estimate.weights
        weights, faults = checked_weights(given, (count,), dtype)
        faults |= {Fault.DRAW: has_nan(sample.data), Fault.PARAMS: has_nan(params)}
        info = {} if self.best is None else self._against_best(estimate, sample)
        if self.model.excess_risk is not None:
            with blaming("The problem's excess_risk"):
                values = jax.vmap(lambda theta: _scalar(self.model, theta))(params).astype(dtype)
            value = jnp.sum(weights * where_or(weights > 0, values, 0))
            return Score(value, {**faults, Fault.EXCESS_RISK: jnp.isnan(value)}, None, info)
        assert self.stand_in is not None
        assert self.model.loss is not None
        by_block = self.stand_in.excess(self.model.loss, params, weights)
        return Score(
            by_block.mean(), {**faults, Fault.LOSS: jnp.isnan(by_block).any()}, by_block, info
        )


def _scalar(model: Model, theta: PyTree) -> Array:
    assert model.excess_risk is not None
    value = jnp.asarray(model.excess_risk(theta))
    require_shape(value, (), "one number")
    return value


class SampledPopulation(Population):
    """A sampled problem that has been tried out, with the large sample that it may need."""

    stream = 0
    has_slow_replicates = True

    def __init__(
        self,
        model: Model,
        best: PyTree,
        loss_range: tuple[float, float] | None,
        n: int,
        seed: int,
        dtype: np.dtype | None,
        is_trusted: bool,
    ) -> None:
        """``is_trusted`` spares a built-in problem the checks of its ``best`` and ``excess_risk``."""
        self.model, self.n, self.dtype = model, n, np.dtype(dtype or float)
        self.local: curvature.Local | None = None
        self.best = best
        self.beaten: str | None = None
        self.excess_at_best, self.least_excess = 0.0, 0.0
        self.loss_range = loss_range or (-math.inf, math.inf)
        self.stand_in: Evaluation | None = None
        self.smoothness: Smoothness = "discontinuous"
        self.best_error = 0.0
        with precision(self.dtype == np.float64):
            data, shapes = check_shapes(model, n, best)
            self.like = jax.tree.map(lambda x: np.zeros(x.shape, x.dtype), shapes)
            self.dim = sum(x.size for x in jax.tree.leaves(self.like)) or None
            self.width = max(1, sum(x.size for x in jax.tree.leaves(data)) // n)
            # With no prior to start a search from, the parameters' shape is all that is known.
            self.searchable = model
            if model.prior is None and best is not None:
                self.searchable = dataclasses.replace(model, prior=NormalPrior(self.like))
            if model.excess_risk is not None and best is not None and not is_trusted:
                self.excess_at_best = float(model.excess_risk(jax.tree.map(jnp.asarray, best)))
                if self._can_search:
                    pinned = self.searchable.pinned(evaluation.evaluation_size(n, self.width), best)
                    self.least_excess = float(probes.least_excess_risk(pinned, best))
            if model.loss is not None and shapes is not None:
                self._evaluate(best, seed, best is not None and self._can_search and not is_trusted)

    @property
    def _can_search(self) -> bool:
        is_real = all(x.dtype.kind == "f" for x in jax.tree.leaves(self.like))
        return is_real and (self.dim or 0) <= MAX_PARAMETERS

    def _evaluate(self, best: PyTree, seed: int, check_best: bool) -> None:
        """Find out what the loss allows: a stand-in for the risk, and the curvature at f*."""
        model = self.model
        if self._can_search:
            self.smoothness = smoothness_of(self.searchable, self.dtype, model.prior is not None)
        is_small = (self.dim or 0) <= MAX_SEARCHED
        has_curvature = self.smoothness == "smooth" and is_small
        self.why_no_limit = "too_many" if self.smoothness == "smooth" and not is_small else None
        if model.excess_risk is not None and not has_curvature and not check_best:
            return
        if best is None and not is_small:
            raise InputError(
                f"The class has {self.dim:,} parameters, and f* can be fitted for at most {MAX_SEARCHED}. "
                "Give the problem its best."
            )
        state = jnp.asarray(np.random.SeedSequence([seed, self.stream]).generate_state(2))
        data_key, fit_key = jax.random.split(jax.random.wrap_key_data(state, impl="threefry2x32"))
        size = evaluation.evaluation_size(self.n, self.width)
        model = model.pinned(size, self.like)
        data = evaluation.examples(model, data_key, n=size)
        if has_nan(data):
            raise Fault.DRAW.error("", size)
        if check_best:
            self._challenge(best, data, size)
        if best is None:
            best, converged, error = evaluation.fit_best(model, data, fit_key, self.smoothness)
            self.best_error = float(error)
            if not converged and model.excess_risk is not None:
                return
            if not converged:
                raise InputError(
                    "The fit of f* on a large sample did not converge, so there is no excess risk to "
                    "measure. Give the problem its best or its excess_risk, or check the loss for NaN."
                )
        self.best = best
        if model.excess_risk is None:
            self.stand_in = evaluation.evaluation_of(model, data, best)
            if not np.isfinite(self.stand_in.best_risks).all():
                raise InputError(
                    "The problem's loss returned NaN or infinity at best. Correct one."
                )
        if has_curvature:
            found = curvature.local_theory(model, data, best)
            if isinstance(found, str):
                self.why_no_limit = found
            else:
                self.local = found
                self.eta_local, self.eta_local_stderr = curvature.with_error(found.eta)

    def _challenge(self, best: PyTree, data: PyTree, size: int) -> None:
        """Without a prior the class is unknown, and a rival that wins may lie outside it."""
        has_gradient = self.smoothness != "discontinuous"
        model = self.searchable.pinned(size, best)
        rival = probes.challenge(model, data, best, has_gradient=has_gradient)
        if not rival.wins:
            return
        params = jax.tree.map(lambda x: np.asarray(x, float).round(4).tolist(), rival.params)
        params = params if (self.dim or 0) <= MAX_SEARCHED else "another point"
        self.beaten = (
            f"best is not the best predictor: the risk at {params} is lower by {rival.lead:.3g} "
            f"(standard error {rival.stderr:.1g})"
        )
        if self.model.prior is not None:
            raise InputError(
                f"The problem's {self.beaten}. Correct best, or leave it out to be fitted."
            )

    def doubt(self, excess: np.ndarray) -> str | None:
        """An error in ``excess_risk`` counts once it is a hundredth of what is being measured."""
        if self.beaten:
            return f"{self.beaten}. Correct best, or give a prior that leaves such rivals out"
        if self.model.excess_risk is None:
            return None
        negligible = np.abs(excess[np.isfinite(excess)]).sum() / len(excess) / 100
        if not abs(self.excess_at_best) <= negligible:
            return f"excess_risk is {self.excess_at_best:.3g} at best, and should be 0. Correct one"
        if (least := min(self.least_excess, excess.min())) < -negligible:
            return f"excess_risk is negative, down to {least:.3g}. Subtract the least risk in the class"
        return None

    def limit(
        self, form: ClosedForm, learning_rate: float, prior: Prior | None
    ) -> tuple[float, float] | None:
        rate = form.rate(learning_rate)
        if self.local is None or rate == 0 or prior is not self.model.prior:
            return None
        limit, error = curvature.with_error(self.local.erm_limit + self.local.spread_limit / rate)
        return (limit, error) if 0 < limit < math.inf else None

    def numbers_in_memory(self, needs: Needs) -> int:
        is_long = needs.samples_posterior and (self.dim or 0) > FEW_PARAMETERS
        examples = max(self.n, _FEWEST_FOR_CHAINS) if is_long else self.n
        return examples * max(self.width, _WORK_PER_EXAMPLE, 4 * math.isqrt(self.dim or 0))

    def draw(
        self, size: int, seeds: Sequence[np.random.SeedSequence], ordered: bool
    ) -> Iterator[np.ndarray]:
        """Only keys: the examples themselves are drawn on the device."""
        bits = np.random.PCG64(seeds[0])
        while True:
            yield bits.random_raw(size).view(np.uint32).reshape(size, 2)

    def prior(self, name: str, given: Prior | None) -> Prior | None:
        if given is not None and not is_prior(given):
            raise InputError(f"On a sampled problem, {name} needs sample(key) and log_prob(theta).")
        return self.model.prior if given is None else given

    def scorer(
        self, needs: Needs, prior: Prior | None, loss_range: tuple[float, float]
    ) -> SampledScorer:
        model, smoothness = dataclasses.replace(self.model, prior=prior), self.smoothness
        if needs.searches and prior is None:
            model = self.searchable
        elif (needs.searches or needs.samples_posterior) and prior is not self.model.prior:
            with precision(self.dtype == np.float64):
                smoothness = smoothness_of(model, self.dtype, True)
        best = self.best if needs.samples_posterior else None
        with precision(self.dtype == np.float64):
            model = model.pinned(self.n, self.like)
        return SampledScorer(model, self.like, self.stand_in, best, self.n, loss_range, smoothness)

    def evaluation_error(self, by_block: np.ndarray | None) -> float | None:
        """The large sample's standard error, with the excess risk of an f* that was fitted on it."""
        if by_block is None:
            return None
        if not np.isfinite(by_block).all():
            return math.inf
        return math.hypot(by_block.std(ddof=1) / math.sqrt(len(by_block)), self.best_error)
