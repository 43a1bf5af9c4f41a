"""The two ways in which tempered SMC moves its particles, with and without a gradient."""

from typing import NamedTuple, Protocol, Self

import jax
import jax.numpy as jnp
from jax import Array

from mixjax._engine.numerics import matmul
from mixjax._engine.types import PyTree
from mixjax.estimators._normal import Normal, fit_normal
from mixjax.estimators._posterior import Posterior

_LONGEST = 24
_LARGEST_STEP, _ACCEPTANCE = 0.85, 0.85
_FULL_LENGTH, _MOST_LOST = 1.5, 0.25


class Particle(NamedTuple):
    """It keeps what it has cost. BlackJAX's own loop would compute that again at every temperature."""

    x: Array
    log_likelihood: Array
    gradient: Array | None
    """Of the log-likelihood."""


class Moved(NamedTuple):
    particle: Particle
    chance: Array
    """That the move had of being accepted."""
    is_lost: Array
    """Whether it left the class, or diverged."""


class Moves(Protocol):
    """A kind of move, as it is tuned at present."""

    @property
    def whiten(self) -> Array:
        """To coordinates in which the posterior is about standard normal."""

    @classmethod
    def untuned(cls, x: Array) -> Self: ...

    @staticmethod
    def particle(posterior: Posterior, x: Array) -> Particle: ...

    def fitted(
        self, posterior: Posterior, particles: Particle, weights: Array, power: Array
    ) -> Self: ...

    def move(self, posterior: Posterior, power: Array, key: Array, old: Particle) -> Moved: ...

    def after(self, moved: Moved) -> Self:
        """Tuned by how all the particles' moves went."""


def _if_accepted(is_accepted: Array, new: Particle, old: Particle) -> Particle:
    return jax.tree.map(lambda a, b: jnp.where(is_accepted, a, b), new, old)


class HamiltonianMoves(NamedTuple):
    """The particles' spread says how far to go, and their gradients how finely."""

    factor: Array
    whiten: Array
    stiffness: Array
    """1 for a normal posterior. One that is thin, curved or in pieces has more, and needs more steps."""
    step_size: Array
    length: Array
    """Of a trajectory, in standard deviations. Near an edge of the class only short ones succeed."""

    @classmethod
    def untuned(cls, x: Array) -> "HamiltonianMoves":
        identity, one = jnp.eye(len(x), dtype=x.dtype), jnp.ones((), x.dtype)
        return cls(identity, identity, one, _LARGEST_STEP * one, _FULL_LENGTH * one)

    @staticmethod
    def particle(posterior: Posterior, x: Array) -> Particle:
        return Particle(x, *jax.value_and_grad(posterior.log_likelihood)(x))

    def fitted(
        self, posterior: Posterior, particles: Particle, weights: Array, power: Array
    ) -> "HamiltonianMoves":
        assert particles.gradient is not None
        fit = fit_normal(particles.x, weights)
        pulls = jax.vmap(posterior.prior_and_gradient)(particles.x)[1] + power * particles.gradient
        stiffness = jnp.sqrt((1 + matmul(weights, matmul(pulls, fit.factor) ** 2)) / 2)
        return self._replace(
            factor=fit.factor / stiffness[None],
            whiten=fit.whiten * stiffness[:, None],
            stiffness=stiffness.mean(),
        )

    def move(self, posterior: Posterior, power: Array, key: Array, old: Particle) -> Moved:
        from blackjax.mcmc import hmc

        assert old.gradient is not None
        size_key, move_key = jax.random.split(key)
        log_prior, pull = posterior.prior_and_gradient(old.x)
        gradient = matmul(pull + power * old.gradient, self.factor)
        reach = self.length * self.stiffness
        step_size = jnp.minimum(self.step_size, reach)
        state, info = hmc.build_kernel()(
            move_key,
            hmc.HMCState(jnp.zeros_like(old.x), log_prior + power * old.log_likelihood, gradient),
            lambda y: posterior.log_density(old.x + matmul(self.factor, y), power),
            step_size * jax.random.uniform(size_key, (), old.x.dtype, 0.6, 1.2),
            jnp.ones_like(old.x),
            jnp.clip(jnp.round(reach / step_size), 2, _LONGEST).astype(jnp.int32),
        )
        x = old.x + matmul(self.factor, state.position)
        log_prior, pull = posterior.prior_and_gradient(x)
        new = Particle(
            x,
            (state.logdensity - log_prior) / power,
            (matmul(state.logdensity_grad, self.whiten) - pull) / power,
        )
        particle = _if_accepted(info.is_accepted, new, old)
        return Moved(particle, info.acceptance_rate, info.is_divergent)

    def after(self, moved: Moved) -> "HamiltonianMoves":
        lost = moved.is_lost.mean(dtype=self.length.dtype)
        chance = moved.chance.mean() + lost / 2  # a smaller step would not keep a move in the class
        step_size = self.step_size * jnp.exp(2 * (chance - _ACCEPTANCE))
        length = self.length * jnp.exp(2 * (_MOST_LOST - lost))
        return self._replace(
            step_size=jnp.minimum(step_size, _LARGEST_STEP),
            length=jnp.minimum(length, _FULL_LENGTH),
        )


class MetropolisMoves(NamedTuple):
    """Steps that are reversible for the fitted normal, and so need no gradient.

    Half of the proposals are independent draws, which suit a posterior that is nearly normal in any
    dimension. The others are shorter, down to a local random walk, for one that is not.
    """

    fit: Normal

    @property
    def whiten(self) -> Array:
        return self.fit.whiten

    @classmethod
    def untuned(cls, x: Array) -> "MetropolisMoves":
        return cls(Normal.standard(x))

    @staticmethod
    def particle(posterior: Posterior, x: Array) -> Particle:
        return Particle(x, posterior.log_likelihood(x), None)

    def fitted(
        self, posterior: Posterior, particles: Particle, weights: Array, power: Array
    ) -> "MetropolisMoves":
        return MetropolisMoves(fit_normal(particles.x, weights))

    def move(self, posterior: Posterior, power: Array, key: Array, old: Particle) -> Moved:
        from blackjax.mcmc import random_walk

        fit, log_prior = self.fit, posterior.objective.log_prior

        def propose(key: Array, x: Array) -> Array:
            noise = jax.random.normal(key, (len(x) + 1,), x.dtype)
            size = jnp.exp(-2 * jnp.abs(noise[0]) * (noise[0] > 0))
            return jnp.sqrt(1 - size**2) * (x - fit.mean) + fit.from_noise(size * noise[1:])

        def log_proposal(_: PyTree, to: PyTree) -> Array:
            return fit.log_density(to.position)

        state, info = random_walk.build_rmh()(
            key,
            random_walk.RWState(old.x, log_prior(old.x) + power * old.log_likelihood),
            lambda x: posterior.log_density(x, power),
            propose,
            log_proposal,
        )
        new = Particle(state.position, (state.logdensity - log_prior(state.position)) / power, None)
        particle = _if_accepted(info.is_accepted, new, old)
        return Moved(particle, info.acceptance_rate, jnp.array(False))

    def after(self, moved: Moved) -> "MetropolisMoves":
        return self
