"""Products with the centred log-likelihoods C, block by block. Neither C nor ``C'C`` is ever built."""

from collections.abc import Iterator
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from mixjax._engine import tuning
from mixjax._engine.numerics import matmul
from mixjax._engine.precision import precision

_WIDTH, _MOST_PASSES, _SETTLED = 16, 12, 2e-3


@jax.jit
def _centre(block: Array, by_draw: Array, by_observation: Array, scale: Array) -> Array:
    """float32 is ample once the means are gone, and twice as fast."""
    return ((block - by_observation[None] - by_draw[:, None]) / scale).astype(np.float32)


@jax.jit
def _gram_step(total: Array, block: Array, vectors: Array, masks: Array) -> Array:
    return total + matmul(block, matmul(block.T, vectors) * masks)


_project = jax.jit(
    lambda block, vectors: (matmul(block.T, vectors), jnp.sum(block * block, axis=0))
)


class Centred:
    """``log_likelihood[draw, observation]`` less each observation's mean and each draw's mean."""

    def __init__(self, log_likelihood: np.ndarray) -> None:
        self.values = log_likelihood
        self.draws, self.observations = log_likelihood.shape
        self.dtype = np.dtype(np.float32 if log_likelihood.dtype == np.float32 else float)
        self.width = min(self.observations, max(1, tuning.current().block // self.draws))
        with np.errstate(invalid="ignore", over="ignore"):
            self.by_observation = log_likelihood.mean(axis=0, dtype=float)
            self.by_draw = log_likelihood.mean(axis=1, dtype=float) - self.by_observation.mean()
            # Products are taken in this unit, so that float32 holds them whatever the model's scale.
            self.scale = float(np.ptp(log_likelihood[:: -(-self.draws // 16)], axis=0).max()) or 1.0

    def _blocks(self) -> Iterator[tuple[slice, Array]]:
        for start in range(0, self.observations, self.width):
            part = slice(start, start + self.width)
            means = (self.by_draw.astype(self.dtype), self.by_observation[part].astype(self.dtype))
            with precision(self.dtype == np.float64):
                block = _centre(self.values[:, part], *means, self.dtype.type(self.scale))
            yield part, block

    def gram(self, vectors: np.ndarray, masks: np.ndarray) -> np.ndarray:
        """``C diag(mask) C' vector`` for each column of ``vectors``, and the same column of ``masks``."""
        given = jnp.asarray(vectors, np.float32)
        total = jnp.zeros_like(given)
        for part, block in self._blocks():
            # Waiting keeps the host from queueing a copy of every block.
            total = _gram_step(
                total.block_until_ready(), block, given, masks[part].astype(np.float32)
            )
        return np.asarray(total, float) * self.scale**2

    def project(self, vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """``C' vectors``, and each observation's variance over the draws."""
        given = jnp.asarray(vectors, np.float32)
        products, squares = (
            np.empty((self.observations, vectors.shape[1])),
            np.empty(self.observations),
        )
        for part, block in self._blocks():
            products[part], squares[part] = _project(block, given)
        return products * self.scale, squares * self.scale**2 / (self.draws - 1)


class Direction(NamedTuple):
    """The leading eigenvector of one part of the covariance W between observations."""

    value: float
    scores: np.ndarray
    """Where every draw lies along it, the ones that played no part in finding it included."""
    squared_norm: float
    """An estimate of the sum of all squared eigenvalues."""


def leading_directions(
    centred: Centred, parts: list[tuple[np.ndarray, np.ndarray]], rng: np.random.Generator
) -> list[Direction]:
    """For each pair of masks on draws and observations. Block Lanczos; all share each pass."""
    masks = np.repeat(np.column_stack([observations for _, observations in parts]), _WIDTH, axis=1)
    bases = [np.empty((centred.draws, 0)) for _ in parts]
    images = list(bases)
    fresh = [rng.standard_normal((centred.draws, _WIDTH)) for _ in parts]
    found = [Direction(0.0, np.zeros(centred.draws), 0.0) for _ in parts]
    for _ in range(min(_MOST_PASSES, centred.draws // (2 * _WIDTH) - 1)):
        for k, (draws, _) in enumerate(parts):
            # The constant comes first, so that the basis is centred on this part's own draws.
            spanning = np.column_stack([np.ones(centred.draws), bases[k], fresh[k]])[draws]
            fresh[k] = np.zeros((centred.draws, _WIDTH))
            fresh[k][draws] = np.linalg.qr(spanning)[0][:, -_WIDTH:]
        products, before = np.hsplit(centred.gram(np.hstack(fresh), masks), len(parts)), list(found)
        for k, (draws, _) in enumerate(parts):
            bases[k], images[k] = (
                np.hstack([bases[k], fresh[k]]),
                np.hstack([images[k], products[k]]),
            )
            values, vectors = np.linalg.eigh(bases[k].T @ images[k])
            count, first = draws.sum() - 1, images[k][draws, :_WIDTH]  # from random unit vectors
            found[k] = Direction(
                values[-1] / count, images[k] @ vectors[:, -1], np.sum(first**2) / (_WIDTH * count)
            )
        fresh = products
        if all(
            new.value <= old.value * (1 + _SETTLED) for old, new in zip(before, found, strict=True)
        ):
            break
    return found
