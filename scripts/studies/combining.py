"""Every learner of ``combine`` on public forecasts, which lie in ../shared/data, and on a simulation."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from benchmarks.harness import Verdict, show

import mixjax
from mixjax import learners

DATA = Path(__file__).parents[3] / "shared" / "data"
NEXT_DATE = {"columns": "all", "horizon": 1}


def _change_of_leader() -> pd.DataFrame:
    rng = np.random.default_rng(0)
    y, first_half = rng.normal(size=1000), np.arange(1000) < 500
    spreads = {"a": np.where(first_half, 0.5, 2), "b": np.where(first_half, 2, 0.5), "c": 1.5}
    return pd.DataFrame({"y": y} | {k: y + s * rng.normal(size=1000) for k, s in spreads.items()})


def _tables() -> Iterator[tuple[str, object, dict]]:
    yield "load", DATA / "weekly_load.csv", NEXT_DATE | {"target": "load", "loss": "square"}
    yield (
        "NBA",
        DATA / "nba_games.csv",
        NEXT_DATE | {"target": "team1_won", "loss": "brier", "time": "date", "id": "game"},
    )
    for kind in ("Cases", "Deaths"):
        for weeks in (1, 2, 3):
            keys = {
                "target": "observed",
                "loss": "absolute",
                "predictor": "model",
                "value": "predicted",
                "id": "location",
                "ignore": "rest",
                "time": "target_end_date",
                "where": {"target_type": kind, "horizon": weeks},
                "horizon": weeks,
            }
            yield f"{kind.lower()} {weeks}", DATA / "covid_forecasts.csv", keys
    yield "change", _change_of_leader(), NEXT_DATE | {"target": "y", "loss": "square"}


def _rules(average: mixjax.Combination) -> dict[str, dict]:
    """Those that need a rate or a range get it from the whole table, which flatters them."""
    dates, experts = average.step.max() + 1, len(average.experts)
    rows_per_date = len(average.step) / dates
    rate = np.sqrt(8 * np.log(experts) / dates) / (average.baselines["average"] * rows_per_date)
    rules: dict[str, dict] = {
        f"`{name}`": {"learner": name}
        for name in ("mlpol", "boa", "adahedge", "squint", "follow_the_leader")
    }
    rules["`hedge`"] = {"learner": learners.hedge(rate)}
    rules["`fixed_share`"] = {"learner": learners.fixed_share(rate, 0.01)}
    if average.loss == "brier":
        rules["`aggregating`"] = {"learner": "aggregating"}
    if average.loss == "square":
        low, high = np.nanmin(average.outcome), np.nanmax(average.outcome)
        rules["`aggregating`"] = {"learner": "aggregating", "outcome_range": (low, high)}
    for name in ("mlpol", "boa", "squint"):
        for forget in (0.99, 0.9):
            rules[f"`{name}`, `forget={forget}`"] = {"learner": name, "forget": forget}
    return rules


def run(verdict: Verdict) -> None:
    columns = {}
    for title, source, keys in _tables():
        default = mixjax.combine(source, **keys)
        losses = {
            "best expert, in hindsight": default.baselines["best"],
            "best mix, in hindsight": default.baselines["best_mix"],
        }
        for name, rule in _rules(default).items():
            losses[name] = mixjax.combine(source, **keys, **rule).mean_loss
        columns[title] = {
            name: loss / default.baselines["average"] for name, loss in losses.items()
        }
        if title == "load":
            verdict.expect(round(default.mean_loss**0.5, 3) == 1457.476, "opera's published RMSE")
    table = pd.DataFrame(columns).map(lambda x: "" if np.isnan(x) else f"{x:.3f}")
    rows = [[name, *row] for name, row in table.iterrows()]
    show("Mean loss, as a multiple of the plain average's", ["", *columns], rows)
