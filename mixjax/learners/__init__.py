"""Learners for prediction with expert advice. ``mixjax.play`` runs one.

In each round a learner announces weights p over K experts, sees their losses l, and suffers ``p . l``.
Its regret in that round against expert k is ``r_k = p . l - l_k``, with running sum R_k and running
sum of squares V_k. The guarantees are for n rounds of losses in [0, 1] and a uniform prior.
"""

from mixjax.learners._adaptive import adahedge, boa, mlpol, squint
from mixjax.learners._classic import fixed_share, follow_the_leader, hedge
from mixjax.learners._learner import Learner

__all__ = [
    "Learner",
    "adahedge",
    "boa",
    "fixed_share",
    "follow_the_leader",
    "hedge",
    "mlpol",
    "squint",
]
