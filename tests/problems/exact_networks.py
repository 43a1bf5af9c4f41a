"""An exact sampler for linear networks of two layers, which alternates between their normal conditionals."""

import jax
import jax.numpy as jnp

import mixjax


def _layer(key, left, right, target):
    """A draw of W, where the log-density is <W, target> - tr(W' left W right) / 2 - |W|^2 / 2."""
    (a, u), (b, v) = jnp.linalg.eigh(left), jnp.linalg.eigh(right)
    precision = 1 + jnp.outer(a, b)
    noise = jax.random.normal(key, target.shape)
    return u @ (u.T @ target @ v / precision + noise / jnp.sqrt(precision)) @ v.T


def alternating(losses, sample, *, key, learning_rate, prior, sweeps=4000):
    x, y = sample.data
    gram, moment = learning_rate * x.T @ x, learning_rate * x.T @ y

    def sweep(layers, key):
        keys, second = jax.random.split(key), layers[1]
        first = _layer(keys[0], gram, second @ second.T, moment @ second.T)
        second = _layer(keys[1], first.T @ gram @ first, jnp.eye(y.shape[1]), first.T @ moment)
        return (first, second), (first, second)

    start_key, run_key = jax.random.split(key)
    _, draws = jax.lax.scan(sweep, prior.sample(start_key), jax.random.split(run_key, sweeps))
    kept = jax.tree.map(lambda layer: layer[sweeps // 2 :: 4], draws)
    training = jax.vmap(losses, (0, None))(kept, sample.data).mean()
    return mixjax.Estimate(params=kept, info={"training_loss": training})
