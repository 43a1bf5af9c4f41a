"""Independent answers for the tests: mpmath, and public data kept outside the repository."""

import socket
from pathlib import Path

import mpmath
import numpy as np
import pytest

import mixjax

ROOT = Path(__file__).parents[1]
SHARED = ROOT.parent / "shared"
INPUTS = ROOT / "tests" / "inputs"
"""Made-up files, each of a form in which people really save their tables."""


def shared(name):
    path = SHARED / name
    if not path.exists():
        pytest.skip(f"{name} is public data that is kept outside the repository, in ../shared")
    return path


def words(result):
    """What it prints, on one line."""
    return " ".join(str(result).split())


def free_address():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return f"127.0.0.1:{probe.getsockname()[1]}"


def exact_etas(losses, weights):
    """The best column and every eta_f, to 40 digits, from the floats as given."""
    with mpmath.workdps(40):
        rows = [
            (mpmath.mpf(float(w)), [mpmath.mpf(float(x)) for x in row])
            for w, row in zip(weights, losses, strict=True)
            if w > 0
        ]
        columns = range(len(rows[0][1]))
        best = min(columns, key=lambda f: sum(w * row[f] for w, row in rows))
        return best, np.array([_root([(w, r[f] - r[best]) for w, r in rows]) for f in columns])


def _root(terms):
    if all(z >= 0 for _, z in terms):
        return np.inf
    low, high = mpmath.mpf(-60), mpmath.mpf(60)
    for _ in range(60):
        middle = (low + high) / 2
        above = sum(w * mpmath.expm1(-mpmath.exp(middle) * z) for w, z in terms) > 0
        low, high = (low, middle) if above else (middle, high)
    return float(mpmath.exp(low))


def pick(index, table):
    return table[:, index]


def as_grid(table, block_size=None):
    return mixjax.Grid(pick, np.arange(table.shape[1]), table, block_size=block_size)


def random_problem(seed, shape=(8, 12), dtype=np.float64):
    """Losses on a dyadic lattice, so that shifts and scalings in the tests are exact."""
    rng = np.random.default_rng(seed)
    losses = rng.integers(0, 1024, shape) / 256
    losses[:, rng.integers(shape[1])] -= 0.5
    return losses.astype(dtype), rng.uniform(0.2, 1, shape[0]).astype(dtype)


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)
