"""How small eta_n can be on the distributions that meet a condition."""

import math


def _largest_log_psi(eta: float, spread: float, kappa: float, c0: float) -> float:
    """An upper bound, by Bernstein's inequality: ``ln psi <= -eta d + V (exp(eta B) - 1 - eta B) / B**2``.

    The margin condition limits V to ``(d / c0)**(1 / kappa)``, and this is the bound at the worst d.
    """
    curvature = (math.expm1(eta * spread) - eta * spread) / spread**2
    most_variance = min(spread**2, (spread / c0) ** (1 / kappa))
    # As a function of V the bound is concave, and its slope is curvature - eta c0 kappa V**(kappa - 1).
    if curvature >= eta * c0 * kappa * most_variance ** (kappa - 1):
        variance = most_variance
    elif kappa == 1:
        variance = 0
    else:
        variance = (curvature / (eta * c0 * kappa)) ** (1 / (kappa - 1))
    return curvature * variance - eta * c0 * variance**kappa


def least_eta_n(
    allowance: float, spread: float, eta: float, margin: tuple[float, float] | None
) -> float:
    """A lower bound, for ``allowance = ln|F| / n`` and excess losses of at most ``spread`` in size.

    With no condition it comes from Hoeffding's lemma, ``ln psi <= (eta B)**2 / 2``.
    """
    least = max(eta, math.sqrt(2 * allowance) / spread)
    if margin is None:
        return least
    from scipy.optimize import brentq  # it is slow to import

    def surplus(eta: float) -> float:
        return _largest_log_psi(eta, spread, *margin) - allowance

    if surplus(least) >= 0:
        return least
    while surplus(2 * least) < 0:
        least *= 2
    return brentq(surplus, least, 2 * least, xtol=1e-12 * least)
