"""The ensemble's weights and the rate's, against choosing the best model, on held-out rows."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
import pandas as pd
import statsmodels.api as sm
from benchmarks.harness import Verdict, show
from sklearn import datasets, ensemble, linear_model, naive_bayes, neighbors, tree
from sklearn.base import ClassifierMixin
from sklearn.preprocessing import scale

import mixjax

SPLITS = 30
Predictions = dict[str, np.ndarray]


def _fitted(
    models: list, x: np.ndarray, y: np.ndarray, train: np.ndarray, rest: np.ndarray
) -> Predictions:
    """Probabilities are moved 1% towards uniform, so that no log loss is infinite."""
    found = {"y": y[rest]}
    for model in models:
        model.fit(x[train], y[train])
        if isinstance(model, ClassifierMixin):
            p = model.predict_proba(x[rest])
            found[type(model).__name__] = 0.99 * p + 0.01 / p.shape[1]
        else:
            found[type(model).__name__] = model.predict(x[rest])
    return found


def _random_splits(name: str) -> Iterator[Predictions]:
    """A third of the rows trains the models. The rest are returned in random order."""
    x, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    models = [
        linear_model.LogisticRegression(max_iter=500),
        ensemble.RandomForestClassifier(30, random_state=0),
        neighbors.KNeighborsClassifier(),
        naive_bayes.GaussianNB(),
    ]
    if name == "diabetes":
        models = [
            linear_model.Ridge(),
            ensemble.RandomForestRegressor(30, random_state=0),
            neighbors.KNeighborsRegressor(),
            tree.DecisionTreeRegressor(random_state=0),
        ]
    for seed in range(SPLITS):
        order = np.random.default_rng(seed).permutation(len(y))
        yield _fitted(models, scale(x), y, order[: len(y) // 3], order[len(y) // 3 :])


def _forecast_windows() -> Iterator[Predictions]:
    """Four-week forecasts of CO2 at Mauna Loa, in overlapping windows of 800 weeks."""
    level = sm.datasets.co2.load_pandas().data.co2.ffill()
    now = level.shift(4)
    table = pd.DataFrame(
        {
            "y": level,
            "last": now,
            "trend": now + (now - now.shift(8)) / 2,
            "last year's change": now + level.shift(52) - now.shift(52),
            "last year's level": level.shift(52) + (now - now.shift(52)).rolling(8).mean(),
        }
    ).dropna()
    for start in np.linspace(0, len(table) - 800, SPLITS).astype(int):
        yield {name: column.to_numpy()[start : start + 800] for name, column in table.items()}


def _follow(table: Predictions, loss: str, serial: bool) -> dict[str, object]:
    """Take the advice on the first half, and apply it to the second."""
    half, score = len(table["y"]) // 2, getattr(mixjax.losses, loss)
    advice = mixjax.analyze(
        {k: v[:half] for k, v in table.items()}, columns="all", target="y", loss=loss, serial=serial
    )
    new = {name: values[half:] for name, values in table.items()}
    risks = {name: score(new["y"], new[name]).mean() for name in advice.rate.weights}

    def averaged(weights: dict[str, float]) -> float:
        return score(new["y"], sum(w * new[name] for name, w in weights.items())).mean()

    best = risks[advice.best]
    return {
        "verdict": advice.ensemble.verdict,
        "said": advice.ensemble.gain / advice.to_frame().risk.min(),
        "ensemble": 1 - averaged(advice.ensemble.weights) / best,
        "advised": 1 - averaged(advice.ensemble.weights) / best
        if advice.ensemble.is_advised
        else 0,
        "drawn": 1 - sum(w * risks[name] for name, w in advice.rate.weights.items()) / best,
        "averaged": 1 - averaged(advice.rate.weights) / best,
    }


def run(verdict: Verdict) -> None:
    cases = [
        ("diabetes, square", _random_splits("diabetes"), "square", False),
        ("breast cancer, Brier", _random_splits("breast_cancer"), "brier", False),
        ("digits, log", _random_splits("digits"), "log", False),
        ("CO2 forecasts, square", _forecast_windows(), "square", True),
    ]
    rows = []
    for name, tables, loss, serial in cases:
        found = pd.DataFrame([_follow(table, loss, serial) for table in tables])
        said, told_to = Counter(found.verdict), found[found.verdict == "yes"]
        verdict.expect(told_to.empty or told_to.ensemble.mean() > 0, f"a yes pays on {name}")
        gains = [
            f"{found[k].mean():+.1%} ({(found[k] > 0).sum()})"
            for k in ("advised", "ensemble", "drawn", "averaged")
        ]
        counts = f"{said['yes']} / {said['unclear']} / {said['no']}"
        rows.append(
            [
                name,
                counts,
                f"{(told_to.ensemble > 0).sum()} of {len(told_to)}",
                f"{found.said.mean():+.1%}",
                *gains,
            ]
        )
    header = [
        "data",
        "yes / unclear / no",
        "a yes paid",
        "stated gain",
        "as advised",
        "always the ensemble",
        "rate, drawn",
        "rate, averaged",
    ]
    show(f"Gain over the chosen model on new rows (splits won of {SPLITS})", header, rows)

    rows, rng = [], np.random.default_rng(0)
    for n in (100, 500, 5000):
        said = Counter()
        for _ in range(100):
            truth = rng.normal(size=n)
            table = {"y": truth + rng.normal(size=n), "oracle": truth}
            table |= {name: truth + 0.3 * rng.normal(size=n) for name in "abc"}
            said[
                mixjax.analyze(table, columns="all", target="y", loss="square").ensemble.verdict
            ] += 1
        verdict.expect(
            said["yes"] <= 10 and (n < 5000 or said["no"] > 50), f"the truth is kept at n={n}"
        )
        rows.append([f"{n:,}", *(str(said[k]) for k in ("yes", "unclear", "no"))])
    show(
        "Where the best model is the truth, of 100 samples", ["rows", "yes", "unclear", "no"], rows
    )
