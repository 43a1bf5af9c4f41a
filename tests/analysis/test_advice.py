"""Each piece of advice, followed on new data."""

import math

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats

import mixjax
from mixjax._analysis.api import read_subject
from mixjax._analysis.ensemble import _folds, ensemble_of
from mixjax._analysis.subject import Timing
from mixjax._comparison.differences import Dependence
from tests.truth import words


def noisy_pair(rng, n=500):
    y = rng.normal(size=n)
    return {"y": y, "a": y + 0.10 * rng.normal(size=n), "b": y + 0.12 * rng.normal(size=n)}


def ensemble(source, **keys):
    """``analyze(...).ensemble``, without the rest of the analysis."""
    subject = read_subject(source, keys, None, Timing(serial=False))
    risks = np.average(subject.losses, axis=0, weights=subject.masses)
    return ensemble_of(subject, int(risks.argmin()), risks.min(), 0.05, 0)


def test_averaging_two_noisy_models_gains_what_it_says_in_any_units():
    table = noisy_pair(np.random.default_rng(0))
    result = mixjax.analyze(table, columns="all", target="y", loss="square")
    found, w = result.ensemble, result.ensemble.weights["a"]
    true_gain = 0.01 - (w**2 * 0.01 + (1 - w) ** 2 * 0.0144)
    assert (found.verdict, w) == ("yes", pytest.approx(0.0144 / 0.0244, abs=0.05))
    assert found.low < true_gain < found.high
    assert "Average the predictions with the weights a 0." in words(result)
    for loss, power in (("square", 2), ("absolute", 1)):
        plain, scaled = (
            ensemble({k: s * v for k, v in table.items()}, columns="all", target="y", loss=loss)
            for s in (1, 1e6)
        )
        assert scaled.weights == pytest.approx(plain.weights, abs=1e-4)
        assert (scaled.verdict, scaled.gain) == (
            "yes",
            pytest.approx(plain.gain * 1e6**power, rel=1e-3),
        )


@pytest.mark.parametrize(
    "loss", ["square", "absolute", "logistic", "hinge", "exponential", "brier", "log"]
)
def test_the_weights_minimise_the_real_loss(loss):
    rng = np.random.default_rng(1)
    y = rng.choice([-1, 1], 500)
    scores = 0.7 * y[:, None] + rng.normal(size=(500, 2)) * [1, 1.5]
    is_probability = loss in ("brier", "log")
    values = special.expit(scores) if is_probability else scores

    def risk(w):
        p = values @ [w, 1 - w]
        arguments = ((y + 1) // 2, np.column_stack([1 - p, p])) if is_probability else (y, p)
        return getattr(mixjax.losses, loss)(*arguments).mean()

    found = ensemble(
        {"y": y, "a": values[:, 0], "b": values[:, 1]}, columns="all", target="y", loss=loss
    )
    least = optimize.minimize_scalar(risk, bounds=(0, 1), options={"xatol": 1e-10}).fun
    assert risk(found.weights["a"]) == pytest.approx(least, rel=1e-5)


@pytest.mark.parametrize(("n", "samples"), [(100, 60), (5000, 10)])
def test_the_truth_is_not_improved_by_mixing(n, samples):
    rng, verdicts = np.random.default_rng(2), []
    for _ in range(samples):
        truth = rng.normal(size=n)
        rivals = {f"m{k}": truth + 0.3 * rng.normal(size=n) for k in range(3)}
        table = {"y": truth + rng.normal(size=n), "oracle": truth, **rivals}
        verdicts.append(ensemble(table, columns="all", target="y", loss="square").verdict)
    assert verdicts.count("yes") <= 0.1 * samples
    assert n < 5000 or verdicts.count("no") > samples / 2


def test_classes_probabilities_in_every_form():
    rng = np.random.default_rng(3)
    labels, y = np.array(["cat", "dog", "sea_lion"]), rng.integers(3, size=500)
    models = {
        m: special.softmax(np.eye(3)[y] + rng.normal(size=(500, 3)), axis=1) for m in ("a", "a_2")
    }
    wide = pd.DataFrame(
        {f"{m}_{c}": p[:, k] for m, p in models.items() for k, c in enumerate(labels)}
    )
    for loss in ("log", "brier"):
        expected = getattr(mixjax.losses, loss)(y[:, None], np.stack(list(models.values()), axis=1))
        for source in (
            {"y": y, **models},
            {"y": labels[y], **models},
            wide.iloc[:, [2, 0, 1, 3, 4, 5]].assign(y=labels[y]),
        ):
            table = mixjax.read_table(source, columns="all", target="y", loss=loss)
            assert table.names == ("a", "a_2")
            np.testing.assert_allclose(table.losses, expected, rtol=1e-12)
        assert ensemble(table).verdict == "yes"


def test_what_cannot_be_averaged_says_so():
    table = pd.DataFrame(np.random.default_rng(4).random((500, 2)) < [0.8, 0.6], columns=["a", "b"])
    result = mixjax.analyze(table, columns="all", kind="score")
    text = words(result)
    assert (result.ensemble.verdict, result.ensemble.weights) == ("needs_predictions", None)
    assert f"highest accuracy, {100 * table.a.mean():.4g}%" in text
    assert result.reading.is_accuracy
    assert (
        ensemble(table.assign(y=True), columns="all", target="y", loss="zero_one").verdict
        == "needs_predictions"
    )
    assert (
        ensemble(
            noisy_pair(np.random.default_rng(0), 12), columns="all", target="y", loss="square"
        ).verdict
        == "unclear"
    )


def test_folds_respect_clusters_counts_and_time():
    rng, codes, ones = np.random.default_rng(0), np.arange(600) // 3, np.ones(600)
    for train, test in _folds(ones, Dependence(codes), rng):
        assert not set(codes[train > 0]) & set(codes[test > 0])
    for train, test in _folds(ones, Dependence(codes, serial=True), rng):
        assert codes[train > 0].max() + 1 < codes[test > 0].min()
    counts = np.array([700.0, 0, 300])
    np.testing.assert_array_equal(
        sum(test for _, test in _folds(counts, Dependence(), rng)), counts
    )
    table = noisy_pair(rng, 100)
    repeated = {
        name: np.repeat(values, 5) for name, values in {**table, "site": np.arange(100)}.items()
    }
    once, clustered = (
        ensemble(table, columns="all", target="y", loss="square"),
        ensemble(repeated, columns="all", target="y", loss="square", cluster="site"),
    )
    assert (clustered.low, clustered.high) == pytest.approx((once.low, once.high), rel=1e-6)


def test_a_tie_gets_a_rate_and_noise_gets_one_digit():
    tied = mixjax.analyze(np.tile([[0, 1], [1, 0]], (250, 1)), kind="loss", serial=False)
    assert (tied.eta_star, tied.rate.value) == (0, pytest.approx(math.acosh(2 ** (1 / 500))))
    assert list(tied.rate.weights.values()) == [0.5, 0.5]
    close = mixjax.analyze(np.random.default_rng(8).normal(size=(500, 2)), kind="log_likelihood")
    totals = 500 * close.to_frame().risk
    assert list(close.rate.weights.values()) == pytest.approx(
        special.softmax(-close.rate.value / 2 * totals).tolist()
    )
    assert close.eta_is_noise
    assert f"eta_star={close.eta_star:.1g} (noise)" in repr(close)
    assert f"is about {close.eta_star:.1g}, but" in words(close)
    assert (close.eta_lower_bound, "no upper limit" in str(close._document())) == (None, True)


def test_an_infinite_eta_is_noise_in_a_sample_alone():
    table = pd.DataFrame({"a": np.zeros(50), "b": np.arange(50) % 2, "w": 1})
    keys = {"kind": "loss", "columns": ["a", "b"]}
    sample = mixjax.analyze(table, ignore="w", **keys)
    assert (sample.eta_star, sample.eta_is_noise) == (math.inf, True)
    assert "but that is noise: no rival beats a" in words(sample)
    assert "inf (noise)" in repr(sample)
    population = mixjax.analyze(table, weight="w", **keys)
    for exact in (population, mixjax.analyze(table[["b"]], kind="loss", columns="all")):
        assert (exact.eta_star, exact.eta_is_noise) == (math.inf, False)
        assert "noise" not in words(exact)


def test_a_model_that_is_ruled_out_is_seen_to_be_behind():
    rng = np.random.default_rng(9)
    noise = rng.permutation(np.outer([1, -1], rng.normal(size=250)).ravel())  # with no skewness
    z = (noise - noise.mean()) / noise.std(ddof=1) + 2 / 500**0.5  # t = 2
    result = mixjax.analyze({"a": np.zeros(500), "b": z}, kind="loss", columns="all")
    loser = result.predictors[1]
    assert (loser.plausible, loser.low) == (False, 0)
    assert loser.at_least == pytest.approx((2 - stats.t.ppf(0.955, 499)) / 500**0.5)
    assert f"{loser.at_least:.3g}" in str(result)
    (bar,) = result.plot().collections[1].get_segments()
    assert bar[0, 0] == loser.at_least
