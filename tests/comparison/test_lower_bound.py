"""``eta_lower_bound``. Run with -s to see the coverage figures."""

import math

import numpy as np
import pytest
from scipy.special import logsumexp

import mixjax

COIN = np.array([[0.0, 1.0], [1.0, 0.0]])


def plain_bound(losses, alpha=0.05):
    best, certified = np.argmin(losses.sum(axis=0)), 0
    z = np.delete(losses - losses[:, [best]], best, axis=1)
    for eta in 2 ** (np.arange(-40, 17) / 4):
        x = (1 - np.exp(-eta * z)) / (np.exp(eta) - 1)
        wealth = logsumexp([np.log1p(x / 2**k).sum(axis=0) for k in range(1, 11)], axis=0, b=0.1)
        if wealth.min() < math.log(losses.shape[1] / alpha):
            break
        certified = eta
    return certified


def test_the_lower_bound_follows_its_definition(every_backend):
    rng, found = np.random.default_rng(4), []
    for lead in np.linspace(0, 0.6, 12):
        losses = rng.random((400, 6)) * np.append(1 - lead, np.ones(5))
        found.append(mixjax.eta_lower_bound(3 * losses - 1, loss_range=(-1, 2)))
        assert 3 * found[-1] == pytest.approx(plain_bound(losses))
    assert found[0] == 0 < found[-1]


@pytest.mark.parametrize("heads", [0.5, 0.55, 0.75])
def test_the_lower_bound_covers(heads):
    rng, truth = np.random.default_rng(5), math.log(heads / (1 - heads))
    samples = rng.multinomial(2000, [heads, 1 - heads], 200)
    bounds = np.array([mixjax.eta_lower_bound(COIN, counts=c, loss_range=(0, 1)) for c in samples])
    print(
        f"\neta* {truth:.3f}: covered {np.mean(bounds <= truth):.3f}, median {np.median(bounds):.3f}"
    )
    assert np.mean(bounds <= truth) >= 0.95
    assert heads < 0.75 or np.median(bounds) > truth / 2


def test_a_range_that_is_wrong_or_infinite_is_refused():
    with pytest.raises(mixjax.InputError, match=r"losses\[0, 1\] is 2"):
        mixjax.eta_lower_bound(2 * COIN, loss_range=(0, 1))
    with pytest.raises(mixjax.InputError, match="finite"):
        mixjax.eta_lower_bound(COIN, loss_range=(0, np.inf))
