"""Strict JAX settings, and an environment in which nothing reaches the network."""

import os

import jax
import pytest

os.environ.update(WANDB_MODE="offline", WANDB_ERROR_REPORTING="false")
os.environ.pop("WANDB_API_KEY", None)

jax.config.update("jax_enable_x64", True)
jax.config.update("jax_numpy_rank_promotion", "raise")


@pytest.fixture
def without_x64():
    """JAX as a new user has it."""
    with jax.enable_x64(False):
        yield
