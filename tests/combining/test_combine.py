"""``combine`` against opera's published result and a plain loop, and what it must never look at."""

import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy.optimize import minimize_scalar

import mixjax
from tests.truth import INPUTS, shared, words

UNDATED = {"target": "y", "loss": "square", "columns": "all", "horizon": 1}
SQUARE = UNDATED | {"time": "date", "repeats": "keep"}


def forecasts(seed=0, dates=40, each=3):
    rng = np.random.default_rng(seed)
    y = rng.normal(size=dates * each)
    days = pd.date_range("2030-01-01", periods=dates).strftime("%Y-%m-%d").repeat(each)
    advice = {
        name: y + noise * rng.normal(size=len(y))
        for name, noise in zip("abc", (0.5, 1, 2), strict=True)
    }
    return pd.DataFrame({"date": days, "y": y, **advice})


@pytest.mark.parametrize("unit", [1, 1e-9, 1e9])
def test_operas_published_result_in_any_units(unit):
    table = unit * pd.read_csv(shared("data/weekly_load.csv"))
    result = mixjax.combine(table, **UNDATED | {"target": "load"})
    assert result.mean_loss**0.5 / unit == pytest.approx(1457.476, abs=5e-4)
    np.testing.assert_allclose(list(result.next_weights.values()), [0.577, 0.423, 0], atol=5e-4)
    roots = np.sqrt([result.baselines[key] for key in ("average", "best", "best_mix")]) / unit
    np.testing.assert_allclose(roots, [1560.17, 1479.80, 1442.43], atol=5e-3)
    forgetful = mixjax.combine(table, **UNDATED | {"target": "load"}, forget=0.99)
    assert forgetful.mean_loss**0.5 / unit == pytest.approx(1441.8, abs=0.05)


@pytest.mark.parametrize("horizon", [1, 4])
def test_against_a_plain_loop_in_any_order_of_rows(horizon):
    table = forecasts()
    x, y = table[["a", "b", "c"]].to_numpy().reshape(40, 3, 3), table.y.to_numpy().reshape(40, 3)
    totals, issued, linear = np.zeros(3), [], []
    for date in range(40):
        totals = totals + (linear[date - horizon] if date >= horizon else 0)
        issued.append(x[date] @ np.exp(-0.1 * totals) / np.exp(-0.1 * totals).sum())
        linear.append(2 * (issued[-1] - y[date]) @ x[date])
    order = np.random.default_rng(1).permutation(120)
    result = mixjax.combine(
        table.iloc[order], learner=mixjax.learners.hedge(0.1), **SQUARE | {"horizon": horizon}
    )
    np.testing.assert_allclose(result.forecast, np.ravel(issued)[order], atol=1e-12)


@pytest.mark.parametrize(
    "learner", ["mlpol", "boa", "adahedge", "squint", "follow_the_leader", "aggregating"]
)
@pytest.mark.slow
def test_no_forecast_uses_an_outcome_that_was_not_yet_known(learner):
    table, options = forecasts(), SQUARE | {"learner": learner, "horizon": 3}
    options |= {"outcome_range": (-9, 9)} if learner == "aggregating" else {}
    table.loc[:20, "c"] = np.nan
    whole = mixjax.combine(table, **options).forecast
    changed = mixjax.combine(
        table.assign(y=np.where(table.index >= 60, 8, table.y)), **options
    ).forecast
    np.testing.assert_array_equal(changed[:69], whole[:69])
    assert np.any(changed[69:] != whole[69:])
    np.testing.assert_allclose(
        mixjax.combine(table[:50], **options).forecast, whole[:50], atol=1e-13
    )


@pytest.mark.parametrize("learner", ["mlpol", "boa"])
def test_gaps_cost_no_row(learner):
    table = forecasts()
    without = mixjax.combine(table.drop(columns="a"), learner=learner, **SQUARE)
    table.loc[:89, "a"], table.loc[117:, "y"], table.loc[100, ["a", "b", "c"]] = (
        np.nan,
        np.nan,
        np.nan,
    )
    result = mixjax.combine(table, learner=learner, **SQUARE)
    np.testing.assert_allclose(result.forecast[:90], without.forecast[:90], atol=1e-12)
    assert np.flatnonzero(np.isnan(result.forecast)).tolist() == [100]
    assert result.mean_loss == pytest.approx(((result.forecast - table.y) ** 2).mean())
    assert result.baselines["best"] == pytest.approx(((table.a - table.y) ** 2).mean())
    assert result.baselines["average"] == pytest.approx(
        ((table[["a", "b", "c"]].mean(axis=1) - table.y) ** 2).mean()
    )
    np.testing.assert_allclose(list(result.next_weights.values()), result.weights[-1])
    for said in (
        "any expert: 1 row",
        "no outcome: 3 rows",
        "on the 26 rows that it forecast",
        "2030-02-09",
    ):
        assert said in words(result)


def test_the_best_mix_is_renormalised_over_those_present():
    table = forecasts().drop(columns="c")
    table.loc[:50, "a"] = np.nan

    def risk(w):
        return (((w * table.a + (1 - w) * table.b).fillna(table.b) - table.y) ** 2).mean()

    best = minimize_scalar(risk, bounds=(0, 1), options={"xatol": 1e-9}).fun
    assert mixjax.combine(table, **SQUARE).baselines["best_mix"] == pytest.approx(best, rel=1e-8)


def test_each_quantile_level_has_its_own_weights_and_none_cross():
    rng, z = np.random.default_rng(0), np.tile([-1.28, 0, 1.28], 300)
    table = pd.DataFrame({"week": np.arange(300).repeat(3), "q": np.tile([0.1, 0.5, 0.9], 300)})
    table = table.assign(
        y=rng.normal(size=300).repeat(3), low=np.where(z < 0, z, 4), high=np.where(z > 0, z, 1)
    )
    table.loc[897:, "y"] = np.nan
    result = mixjax.combine(table, **UNDATED | {"loss": "pinball"}, level="q", time="week")
    assert np.all(np.diff(result.forecast.reshape(300, 3)) >= 0)
    assert result.weights[-3, 0] > 0.8 > 0.2 > result.weights[-1, 0]


def test_under_log_loss_the_aggregating_algorithm_is_bayes():
    rng = np.random.default_rng(0)
    p, y = rng.dirichlet(np.ones(3), (2, 50)), rng.integers(3, size=50)
    result = mixjax.combine(
        {"y": y, "a": p[0], "b": p[1]}, **UNDATED | {"loss": "log"}, learner="aggregating"
    )
    assert result.forecast.shape == (50, 3)
    assert 50 * result.mean_loss == pytest.approx(
        -np.log(p[:, np.arange(50), y].prod(axis=1).mean())
    )


def test_a_loss_of_ones_own():
    own = mixjax.combine(forecasts(), **SQUARE | {"loss": lambda y, p: jnp.square(y - p)})
    np.testing.assert_allclose(
        own.forecast, mixjax.combine(forecasts(), **SQUARE).forecast, atol=1e-12
    )


def test_the_verdict_says_when_combining_lost():
    rng = np.random.default_rng(0)
    y, error = rng.normal(size=(2, 200))
    lost = mixjax.combine(
        {"y": y, "a": y + error, "b": y - error}, learner="follow_the_leader", **UNDATED
    )
    assert (lost.versus_average, lost.is_clear) == ("worse", True)
    assert "No: combining lost" in words(lost)
    assert mixjax.combine(forecasts(), **SQUARE).versus_average == "better"


def test_a_large_series_does_not_hide_a_loss_on_a_small_one():
    table = pd.read_csv(INPUTS / "two_scales.csv")
    result = mixjax.combine(table, time="date", id="store", **UNDATED)
    (lost,), small = result.series_lost, table[table.store == "small"]
    assert (result.versus_average, lost.name) == ("better", "small")
    assert lost.average_loss == pytest.approx((((small.a + small.b) / 2 - small.y) ** 2).mean())
    assert lost.mean_loss > 3 * lost.average_loss
    assert "But it clearly lost on small" in words(result)
    alike = forecasts().assign(store=list("uvw") * 40)
    assert mixjax.combine(alike, id="store", **SQUARE).series_lost == []


def issued_forecasts(seed):
    """Each row was issued up to five days ahead, at any time of day, and the rows are in no order."""
    rng, table = np.random.default_rng(seed), forecasts(seed, dates=20)
    hours = pd.to_timedelta(rng.choice([5, 24, 40, 72, 120], len(table)), "h")
    table["date"] = pd.to_datetime(table.date)
    return table.assign(made=table.date - hours).sample(frac=1, random_state=seed)


ISSUED = SQUARE | {"horizon": None, "issued": "made"}


@pytest.mark.parametrize("seed", range(3))
def test_with_issue_dates_against_a_plain_loop(seed):
    table, forecast, charges = issued_forecasts(seed), {}, {}
    for row in table.sort_values("made").itertuples():
        advice = np.array([row.a, row.b, row.c])
        totals = sum((charges[k] for k in charges if table.date[k] <= row.made), np.zeros(3))
        forecast[row.Index] = advice @ np.exp(-0.1 * totals) / np.exp(-0.1 * totals).sum()
        charges[row.Index] = 2 * (forecast[row.Index] - row.y) * advice
    result = mixjax.combine(table, learner=mixjax.learners.hedge(0.1), **ISSUED)
    np.testing.assert_allclose(result.forecast, [forecast[k] for k in table.index], atol=1e-12)


@pytest.mark.parametrize(
    "learner", ["mlpol", "squint", pytest.param("adahedge", marks=pytest.mark.slow)]
)
def test_no_outcome_after_a_rows_issue_changes_its_forecast(learner):
    table = issued_forecasts(0)
    whole = mixjax.combine(table, learner=learner, **ISSUED).forecast
    for day in table.date.sort_values()[10:50:10]:
        changed = table.assign(y=table.y.where(table.date < day, 8))
        after = mixjax.combine(changed, learner=learner, **ISSUED).forecast
        np.testing.assert_array_equal(after[table.made < day], whole[table.made < day])
        assert np.any(after != whole)


def test_issue_dates_at_a_steady_lead_are_that_horizon():
    table = forecasts()
    made = (pd.to_datetime(table.date) - pd.Timedelta(days=4)).dt.strftime("%Y-%m-%d")
    np.testing.assert_array_equal(
        mixjax.combine(table.assign(made=made), **ISSUED).forecast,
        mixjax.combine(table, **SQUARE | {"horizon": 4}).forecast,
    )


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (
            lambda t: t.drop(columns="y"),
            {"target": None, "loss": None, "kind": "loss"},
            "needs the forecasts",
        ),
        (lambda t: t.round(), {"loss": "zero_one"}, "not convex"),
        (lambda t: t, {"loss": lambda y, p: jnp.minimum(abs(y - p), 1)}, "not convex"),
        (lambda t: t.assign(a=np.nan, b=np.nan, c=np.nan), {}, "no forecasts"),
        (lambda t: t, {"horizon": None}, "Give horizon.*table.issued"),
        (lambda t: t.assign(made=t.date), {"issued": "made"}, "row 1 was issued.*not before"),
        (lambda t: t[::-3], {"time": None, "id": "date"}, "Name it in table.time"),
        (lambda t: t, {"missing": "drop_rows"}, "Remove table.missing"),
        (lambda t: t.assign(k=1), {"cluster": "k"}, "no use for table.cluster"),
        (lambda t: t, {"learner": "adahedge", "forget": 0.9}, "forget serves only"),
        (lambda t: t, {"learner": "aggregating"}, "outcome_range"),
        (lambda t: t, {"learner": "aggregating", "outcome_range": (0, 1)}, "outside outcome_range"),
        (lambda t: t, {"learner": mixjax.learners.squint((0, 0.1))}, "loss_range"),
        (
            lambda t: t.assign(y=[0, 1] * 60, a=0.0, b=0.0, c=0.0)[:8],
            {"loss": "log"},
            "row 2, .* probability 0",
        ),
    ],
)
def test_what_cannot_be_combined_is_named(change, options, message):
    with pytest.raises(mixjax.InputError, match=message):
        mixjax.combine(change(forecasts()), **SQUARE | options)


def test_the_command_writes_forecasts_that_load_and_plot(mixjax_cli, tmp_path):
    table = forecasts().rename(columns={"a": "=cmd()"})
    table.loc[117:, "y"] = np.nan
    table.to_csv("t.csv", index=False)
    learner = "learner={_target_:fixed_share,learning_rate:0.1,share:0.01}"
    done = mixjax_cli(
        "combine",
        "t.csv",
        *(f"{'table.' * (k != 'horizon')}{k}={v}" for k, v in SQUARE.items()),
        learner,
        "hydra.run.dir=run",
    )
    assert done.code == 0, done.err
    result = mixjax.combine("t.csv", learner=mixjax.learners.fixed_share(0.1, 0.01), **SQUARE)
    np.testing.assert_allclose(pd.read_csv("run/forecasts.csv").forecast, result.forecast)
    assert "'=cmd()" in (tmp_path / "run/experts.csv").read_text()
    np.testing.assert_array_equal(mixjax.load("run").weights, result.weights)
    assert mixjax.load(result.save(tmp_path / "saved")) == result
    last = result.plot("loss", Figure().subplots()).lines[0].get_ydata()[-1]
    assert last == pytest.approx(117 * (result.mean_loss - result.baselines["average"]))


@pytest.mark.parametrize("unit", [1e-80, 1e80])
def test_extreme_units_change_nothing(unit):
    table = forecasts().drop(columns="date")
    table.loc[3, "a"] = np.nan
    plain, scaled = (mixjax.combine(k * table, **UNDATED) for k in (1, unit))
    np.testing.assert_allclose(scaled.weights, plain.weights, atol=1e-10)
    assert scaled.baselines == pytest.approx(
        {k: unit**2 * v for k, v in plain.baselines.items()}, abs=0, rel=1e-6
    )
    assert (scaled.is_clear, scaled.best) == (plain.is_clear, plain.best)


@pytest.mark.parametrize("unit", [1e-170, 1e160])
def test_losses_that_no_float_holds_are_refused(unit):
    with pytest.raises(mixjax.InputError, match="Rescale"):
        mixjax.combine(unit * forecasts().drop(columns="date"), **UNDATED)


def test_one_lucky_row_makes_no_best_expert():
    table = forecasts()
    assert "luck" not in words(mixjax.combine(table, **SQUARE))
    row = (table.b - table.y).abs().idxmax()
    table.loc[row, "visitor"] = table.y[row]
    result = mixjax.combine(table, **SQUARE)
    assert (result.best, result.lucky) == ("a", ["visitor"])
    assert "too few rows to rule out luck: visitor" in words(result)


@pytest.mark.parametrize("horizon", [1, 2, 3])
def test_the_aggregating_algorithm_keeps_its_bound_at_any_horizon(horizon):
    """The outcome changes just as the learner hears of it."""
    y = np.arange(1200) // horizon % 2
    table = pd.DataFrame(
        {"date": pd.date_range("2030-01-01", periods=1200), "y": y, "a": 0, "b": 1}
    )
    options = SQUARE | {"learner": "aggregating", "outcome_range": (0, 1), "horizon": horizon}
    result = mixjax.combine(table, **options)
    assert result.regret_bound == pytest.approx(horizon * np.log(2) / 2)
    regrets = np.cumsum(result.row_loss[:, None] - (y[:, None] - [0, 1]) ** 2, axis=0)
    assert regrets.max() <= result.regret_bound + 1e-9
    assert f"at most {result.regret_bound:.3g} above" in words(result)
    issued = table.assign(made=table.date - pd.Timedelta(days=horizon))
    same = mixjax.combine(issued, **options | {"horizon": None, "issued": "made"})
    np.testing.assert_array_equal(same.forecast, result.forecast)


def test_the_best_mix_with_one_gap_is_nearly_that_without():
    rng = np.random.default_rng(0)
    y = rng.normal(size=200)
    table = pd.DataFrame(y[:, None] + rng.normal(size=(200, 150))).add_prefix("e").assign(y=y)
    whole = mixjax.combine(table, **UNDATED)
    table.iloc[0, 0] = np.nan
    gappy = mixjax.combine(table, **UNDATED)
    assert gappy.baselines["best_mix"] == pytest.approx(whole.baselines["best_mix"], rel=0.01)
    assert ("mix found" in words(whole), "mix found" in words(gappy)) == (False, True)
