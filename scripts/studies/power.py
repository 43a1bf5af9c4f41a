"""``temper``'s false alarms, its power, and the coverage of a refit at the advised power."""

import numpy as np
from benchmarks.harness import Verdict, show

import mixjax
from tests.simulations import glm_posterior, glm_sample

SAMPLES = 100
CORRECT = [
    *((model, 500, 5, 0.0) for model in ("normal", "poisson", "logistic")),
    *((model, 200, 20, 0.0) for model in ("normal", "poisson", "logistic")),
    ("poisson", 500, 5, 0.9),
]


def _covers(theta: np.ndarray, truth: np.ndarray) -> float:
    low, high = np.quantile(theta, [0.025, 0.975], axis=0)
    return np.mean((low < truth) & (truth < high))


def run(verdict: Verdict) -> None:
    rows, rng = [], np.random.default_rng(0)
    for model, n, size, memory in CORRECT:
        results = []
        for _ in range(SAMPLES):
            x, y, _ = glm_sample(rng, model, n, size)
            try:
                results.append(mixjax.temper(glm_posterior(rng, model, x, y, memory=memory)[0]))
            except mixjax.InputError as error:
                print(f"Refused: {str(error)[:80]}")
        alarms = np.mean([result.overconfident for result in results])
        verdict.expect(alarms <= 0.07, f"a correct {model} model is rarely flagged")
        etas = np.median([result.eta for result in results])
        rows.append(
            [
                model,
                f"{n}",
                f"{size}",
                f"{memory}",
                f"{alarms:.0%}",
                f"{etas:.2f}",
                f"{SAMPLES - len(results)}",
            ]
        )
    header = [
        "correct model",
        "observations",
        "coefficients",
        "autocorrelation",
        "flagged",
        "median eta",
        "refused",
    ]
    show(f"False alarms in {SAMPLES} samples", header, rows)

    found = []
    for _ in range(SAMPLES):
        x, y, truth = glm_sample(rng, "overdispersed")
        log_likelihood, before = glm_posterior(rng, "poisson", x, y)
        first = mixjax.temper(log_likelihood)
        log_likelihood, after = glm_posterior(rng, "poisson", x, y, first.advised_power)
        again = mixjax.temper(log_likelihood, power=first.advised_power)
        found.append(
            (
                first.overconfident,
                _covers(before, truth),
                _covers(after, truth),
                again.overconfident,
                first.eta,
                again.eta,
            )
        )
    shares, etas = np.mean(found, axis=0)[:4], np.median(found, axis=0)[4:]
    verdict.expect(shares[0] >= 0.95 and 0.17 <= etas[0] <= 0.3, "overdispersion is caught")
    verdict.expect(shares[2] >= 0.93 and shares[3] <= 0.07, "a refit covers, and is not flagged")
    header = [
        "caught",
        "covered before",
        "covered after",
        "flagged again",
        "median eta",
        "from the refit",
    ]
    show(
        "Poisson counts with four times the variance",
        header,
        [[*(f"{s:.1%}" for s in shares), *(f"{e:.3f}" for e in etas)]],
    )
