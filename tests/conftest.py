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


@pytest.fixture(autouse=True, scope="session")
def private_cache(tmp_path_factory):
    """Commands that the tests start share compiled programs, and never see the user's caches or keys."""
    root = tmp_path_factory.getbasetemp()
    shared = root.parent if "PYTEST_XDIST_WORKER" in os.environ else root
    os.environ["JAX_COMPILATION_CACHE_DIR"] = str(shared / "jit")
    for name in ("WANDB_DATA_DIR", "WANDB_CACHE_DIR", "WANDB_CONFIG_DIR", "NETRC"):
        os.environ[name] = str(root / name)
