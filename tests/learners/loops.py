"""Each learner as a plain loop over its published formula, which shares no code with the package."""

import numpy as np


def weights_of(name, state, prior):
    regret, variance, boa, gaps, largest, shared = state
    if name == "follow_the_leader" or (name == "adahedge" and gaps == 0):
        masses = prior * (regret >= regret.max() - 1e-9)
    elif name in ("hedge", "adahedge"):
        rate = 0.7 if name == "hedge" else np.log(len(prior)) / gaps
        masses = prior * np.exp(rate * (regret - regret.max()))
    elif name == "squint":
        masses = prior * sum(
            e * np.exp(e * regret - e**2 * variance) for e in 0.5 ** np.arange(1, 17)
        )
    elif name == "mlpol":
        masses = prior * np.maximum(regret, 0) / (largest + variance) if regret.max() > 0 else prior
    elif name == "boa":
        masses, on = prior.copy(), variance > 0
        if on.any():
            rates = 1 / np.sqrt(2.2 * variance[on])
            scores = prior[on] * rates * np.exp(rates * boa[on])
            masses[on] = prior[on].sum() * scores / scores.sum()
    else:
        masses = shared
    return masses / masses.sum()


def loop(name, losses, prior=None, awake=None):
    """The weights in each round. Hedge and fixed share have the rate 0.7, and the share is 0.05."""
    experts = losses.shape[1]
    prior = np.full(experts, 1 / experts) if prior is None else prior
    awake = np.ones(losses.shape, bool) if awake is None else awake
    (regret, variance, boa), gaps, largest, shared, history = (
        np.zeros((3, experts)),
        0,
        0,
        prior,
        [],
    )
    for row, present in zip(losses, awake, strict=True):
        full = weights_of(name, (regret, variance, boa, gaps, largest, shared), prior)
        p = (full if full[present].any() else prior) * present
        history.append(p / p.sum())
        r = np.where(present, history[-1][present] @ row[present] - row, 0)
        r[abs(r) < 1e-14] = 0
        rate = np.log(experts) / gaps if gaps else None
        gaps += np.log(full @ np.exp(rate * r)) / rate if gaps else r.max()
        regret, variance, largest = regret + r, variance + r**2, max(largest, (r**2).max())
        boa = boa + r - r**2 / np.sqrt(2.2 * np.where(variance > 0, variance, 1))
        shared = shared * np.exp(0.7 * r)
        shared = 0.95 * shared / shared.sum() + 0.05 * prior
    return np.array(history)
