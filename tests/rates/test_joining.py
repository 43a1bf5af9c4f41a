"""Runs that are loaded together, paired differences, and the table for a paper."""

import functools
import itertools

import numpy as np
import pytest
from scipy import stats

import mixjax
from mixjax import families
from mixjax._rates.curves.joining import join
from mixjax._rates.report.latex import slopes_tex

CUBE = functools.partial(families.hypercube, m=2, kappa=2)


def coin(n):
    return [mixjax.Problem([[0, 1], [1, 0]], weights=[n**0.5 + 1, n**0.5 - 1])]


def measured(family=coin, estimators=("erm", "gibbs"), n=(101, 401), **options):
    return mixjax.measure_rates(family, estimators, n=n, **{"replicates": 400} | options)


def test_separate_sizes_and_estimators_join_into_the_curves_of_one_run(tmp_path):
    whole = measured(CUBE, n=[16, 64, 256])
    for name, n in itertools.product(["erm", "gibbs"], [64, 256, 16]):
        measured(CUBE, [name], n).save(tmp_path / f"{name}_{n}")
    for joined in (mixjax.load(tmp_path), mixjax.load(sorted(tmp_path.iterdir()))):
        assert (joined.rates, joined.slopes, joined.notes) == (
            whole.rates,
            whole.slopes,
            whole.notes,
        )


def test_shared_samples_count_once():
    small, large, other = measured(replicates=100), measured(), measured(seed=1, replicates=200)
    assert join([small, large, large]).rates == large.rates
    joined = join([small, other, large])
    assert join([joined, other, large]).rates == joined.rates
    for table, key in (("rates", "excess"), ("differences", "difference")):
        ours, a, b = (run.to_frame(table) for run in (joined, large, other))
        assert set(ours.replicates) == {600}
        np.testing.assert_allclose(ours[key], (2 * a[key] + b[key]) / 3)
        np.testing.assert_allclose(ours.stderr, np.hypot(2 * a.stderr, b.stderr) / 3, rtol=0.02)
    assert joined.slopes[0]["stderr"] < large.slopes[0]["stderr"]


def test_the_pooled_worst_of_equal_members_is_not_too_large():
    def equal(n):
        return coin(n) * 12

    runs = [measured(equal, ["erm"], 101, seed=seed, replicates=50) for seed in range(48)]
    rows = [join(runs[k : k + 4]).rates[0] for k in range(0, 48, 4)]
    exact = stats.binom.cdf(50, 101, 0.5 + 0.5 / 101**0.5) / 101**0.5
    assert {row["replicates"] for row in rows} <= {150, 200}
    assert abs(np.mean([(row["excess"] - exact) / row["stderr"] for row in rows])) < 0.9


def test_quantiles_and_other_settings_are_not_pooled():
    first, second = (measured(estimators=["gibbs"], seed=seed, statistic=0.9) for seed in (0, 1))
    joined = join([second, first])
    assert joined.rates == first.rates
    assert "Quantiles are not pooled" in joined.notes[-1]
    hot, cold = (measured(estimators={"gibbs": {"learning_rate": r}}, seed=r) for r in (1, 2))
    assert join([hot, cold]).to_frame().family.nunique() == 2

    def biased(chance):
        return lambda n: [mixjax.Problem([[0, 1], [1, 0]], weights=[chance, 1 - chance])]

    closures = [measured(biased(chance), seed=k) for k, chance in enumerate((0.55, 0.6))]
    assert join(closures).to_frame().family.unique().tolist() == ["lambda", "lambda (run 2)"]


def test_a_paired_difference_is_exact_on_average_and_sharper():
    result = measured(CUBE, n=64, replicates=4000)
    (row,), members = (
        result.differences,
        result.to_frame("members").set_index(["estimator", "member"]),
    )
    erm, gibbs = (members.loc[name, row["member"]] for name in ("erm", "gibbs"))
    assert (row["estimator"], row["other"], row["member"]) == (
        "erm",
        "gibbs",
        result.rates[0]["member"],
    )
    assert row["difference"] == pytest.approx(erm.exact - gibbs.exact, abs=4 * row["stderr"])
    assert row["stderr"] < 0.8 * np.hypot(erm.stderr, gibbs.stderr)
    single = measured(n=101)
    gap = single.rates[0]["excess"] - single.rates[1]["excess"]
    assert single.differences[0]["difference"] == pytest.approx(gap)


def test_names_stay_text_in_latex():
    slope = measured().slopes[0] | {"family": r"[a_b] & \input{x} 5% ^"}
    lines = slopes_tex([slope]).splitlines()
    assert (lines[1], lines[3], lines[-2]) == (r"\toprule", r"\midrule", r"\bottomrule")
    assert lines[4].startswith(
        r"{[}a\_b{]} \& \textbackslash{}input\{x\} 5\% \textasciicircum{} & erm & $n$"
    )
    assert f"${slope['slope']:.3f}$" in lines[4]
