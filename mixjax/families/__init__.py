"""The built-in families. Each is a function of the sample size n that returns a list of problems.

Fix the other arguments with ``functools.partial``:

>>> import functools, mixjax
>>> family = functools.partial(mixjax.families.hypercube, kappa=2, m=4)
>>> family(128)[0].losses.shape
(9, 16)
"""

from mixjax.families._cube import cube, hypercube, label_prior
from mixjax.families._grids import bernoulli, diabetes, gaussian

__all__ = ["bernoulli", "cube", "diabetes", "gaussian", "hypercube", "label_prior"]
