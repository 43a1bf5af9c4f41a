"""Loss functions, each with its ordinary mixability constant (Definition 1).

Every loss is called as ``loss(y, action)`` and broadcasts over leading axes. ``loss.mixability`` is
the largest eta for which it is eta-mixable, in natural logarithms; 0 means that it is not mixable.

==============  ======================  ==========================  ==========
loss            y                       action                      mixability
==============  ======================  ==========================  ==========
log             class index             probabilities, last axis    1
brier           class index             probabilities, last axis    1
spherical       class index             probabilities, last axis    sqrt(2)
logistic        -1 or +1                score                       1
exponential     -1 or +1                score                       0
hinge           -1 or +1                score                       0
square          number in [0, 1]        number in [0, 1]            2
absolute        number                  number                      0
pinball(level)  number                  quantile                    0
zero_one        label                   label                       0
==============  ======================  ==========================  ==========

Square loss on [lo, hi] has the constant ``2 / (hi - lo)**2``. Exponential loss with scores confined
to [-M, M] has ``1 / cosh(M)``.
"""

from mixjax.losses._functions import (
    absolute,
    brier,
    exponential,
    hinge,
    log,
    logistic,
    pinball,
    spherical,
    square,
    zero_one,
)

__all__ = [
    "absolute",
    "brier",
    "exponential",
    "hinge",
    "log",
    "logistic",
    "pinball",
    "spherical",
    "square",
    "zero_one",
]
