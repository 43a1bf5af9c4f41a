import jax
import numpy as np
import pytest

from mixjax._engine.marked import Marked


@pytest.mark.parametrize("length", [1, 16, 1001])
def test_it_finds_every_true_entry_in_order(length):
    @jax.jit
    def find(mask):
        marked = Marked.of(mask)
        return marked.total, marked.indices(np.arange(length + 3, dtype=np.int32))

    rng = np.random.default_rng(length)
    for share in (0, 0.01, 0.5, 0.99, 1):
        mask = rng.random(length) < share
        total, found = find(mask)
        assert total == mask.sum()
        assert found.tolist() == [*np.flatnonzero(mask), *[0] * (length + 3 - mask.sum())]
