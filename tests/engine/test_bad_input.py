import itertools
import subprocess
import sys

import jax.numpy as jnp
import numpy as np
import pytest

import mixjax
from tests.truth import as_grid, pick, slow

COIN = np.array([[0.0, 1.0], [1.0, 0.0]])
CALLS = {
    "critical_eta": mixjax.critical_eta,
    "predictor_etas": mixjax.predictor_etas,
    "margin": mixjax.margin,
    "psi": lambda x, **options: mixjax.psi(x, 1.0, **options),
    "gap": lambda x, **options: mixjax.convexity_gap(x, 1.0, **options),
    "gibbs": lambda x, weights=None: mixjax.gibbs(x, 1.0, counts=weights),
}


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize(
    ("losses", "weights", "message"),
    [
        ([[0, 1], [np.nan, 0]], None, r"losses\[1, 0\] is NaN"),
        ([[0, 1], [1, np.nan]], [1, 0], r"losses\[1, 1\] is NaN"),
        ([[0, -np.inf], [1, 0]], None, r"losses\[0, 1\] is -inf"),
        ([[0, 1], [np.inf, np.inf]], None, "row 1 is infinite for every predictor"),
        ([[0, np.inf], [np.inf, 0]], None, "No predictor has a finite risk"),
        (COIN, [1, -1], r"\[1\] is -1"),
        (COIN, [1, np.nan], r"\[1\] is NaN"),
        (COIN, [1, 1, 1], "one entry per outcome"),
        (COIN.astype("f4"), [1, 1e-60], "vanishes in float32"),
        ([0, 1], None, "2-D array"),
        (np.zeros((0, 2)), None, "2-D array"),
        ([[0, 1], [1]], None, "ragged"),
        ([["a", "b"]], None, "real numbers"),
        (np.ma.masked_equal(COIN, 0), None, "masked"),
        ([[2**60, 2**60 + 1]], None, "beyond 2"),
    ],
)
def test_bad_tables(call, losses, weights, message, every_backend):
    with pytest.raises(mixjax.InputError, match=message):
        CALLS[call](losses, weights=weights)


SOURCES = {
    "float64": np.asarray,
    "float32": np.float32,
    "on the device": jnp.asarray,
    "grid": as_grid,
}


SHAPES = dict(zip(SOURCES, [(5000, 300), (263, 4099), (3701, 301), (1031, 1033)], strict=True))
QUICK = {
    ("critical_eta", "float64"),
    ("psi", "float32"),
    ("margin", "on the device"),
    ("gibbs", "grid"),
}


@pytest.mark.parametrize(
    ("call", "source"),
    [pair if pair in QUICK else slow(*pair) for pair in itertools.product(CALLS, SOURCES)],
)
@pytest.mark.slow
def test_one_bad_cell_anywhere_in_a_large_table(call, source):
    shape = SHAPES[source]
    rng = np.random.default_rng(0)
    clean = rng.random(shape)
    clean[:, 7] -= 0.1
    # The last rows and columns lie beyond the last whole tile and block.
    cells = [(shape[0] - 1, 7), (shape[0] - 2, shape[1] - 1), *rng.integers(shape, size=(1, 2))]
    cases = itertools.product(cells, {"NaN": np.nan, "-inf": -np.inf}.items())
    for turn, ((row, column), (shown, value)) in enumerate(cases):
        losses, weights = clean.copy(), np.ones(shape[0])
        losses[row, column], weights[row] = value, turn % 3 != 2
        with pytest.raises(mixjax.InputError, match=rf"losses\[{row}, {column}\] is {shown}"):
            CALLS[call](SOURCES[source](losses), weights=weights)


@pytest.mark.parametrize("call", ["critical_eta", "predictor_etas", "margin", "psi"])
def test_differences_that_overflow(call, every_backend):
    with pytest.raises(mixjax.InputError, match="rescale"):
        CALLS[call]([[-1e308, 1e308], [1e308, -1e308]], weights=[3, 1])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: mixjax.critical_eta(COIN, weights=[0, 0]), "all zero"),
        (lambda: mixjax.critical_eta(COIN, reference=2), "from 0 to 1"),
        (lambda: mixjax.critical_eta(COIN, reference=0.5), "column index"),
        (lambda: mixjax.critical_eta(COIN, epsilon=-1), "epsilon is -1"),
        (lambda: mixjax.critical_eta(as_grid(COIN * np.nan)), r"losses\[0, 0\] is NaN"),
        (lambda: mixjax.critical_eta(as_grid(COIN, 0)), "block_size"),
        (lambda: mixjax.critical_eta(mixjax.Grid(pick, (np.ones(2), np.ones(3)), COIN)), "leading"),
        (lambda: mixjax.critical_eta(mixjax.Grid(lambda t, x: x, np.ones(2), COIN)), "1-D"),
        (lambda: mixjax.psi(COIN, [1, np.inf]), r"eta\[1\] is inf"),
        (lambda: mixjax.psi([[0, np.inf], [1, 0]], 1, reference=1), "reference=1"),
        (lambda: mixjax.margin(COIN, kappa=0.5), "at least 1"),
        (lambda: mixjax.gibbs(COIN, -1), "learning_rate is -1"),
        (lambda: mixjax.gibbs(COIN, 1, prior=[1]), "one entry per predictor"),
        (lambda: mixjax.convexity_gap(COIN, 0), "positive eta"),
    ],
)
def test_bad_options(call, message):
    with pytest.raises(mixjax.InputError, match=message):
        call()


def test_importing_loads_nothing_heavy_and_changes_no_setting():
    code = (
        "import sys, mixjax; from mixjax import *; import mixjax.losses, jax\n"
        "assert not {'hydra', 'wandb', 'pandas', 'matplotlib'} & set(sys.modules)\n"
        "assert not jax.config.jax_enable_x64"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
