"""One table of forecasts gives the same losses in every layout and format."""

import itertools

import numpy as np
import pandas as pd
import pytest

from mixjax import read_table

FORMATS = {
    "csv": lambda data, path: data.to_csv(path, index=False),
    "txt": lambda data, path: data.to_csv(path, sep=";", decimal=","),
    "tsv": lambda data, path: data.to_csv(path, sep="\t", quoting=1, index=False),
    "jsonl": lambda data, path: data.to_json(path, orient="records", lines=True),
    "parquet": lambda data, path: data.to_parquet(path),
    "xlsx": lambda data, path: data.to_excel(path, startrow=2),
}


def saved(data, folder, name, suffix):
    FORMATS[suffix](data, folder / f"{name}.{suffix}")
    return folder / f"{name}.{suffix}"


@pytest.mark.parametrize("suffix", FORMATS)
@pytest.mark.parametrize("layout", ["wide", "long", "files"])
def test_the_form_does_not_matter(layout, suffix, tmp_path):
    for seed, rows in enumerate((15, 80)):
        rng, folder = np.random.default_rng(seed), tmp_path / str(seed)
        folder.mkdir()
        y, a, b = rng.normal(size=(3, rows)).round(3)
        masses = rng.random(rows).round(3)
        dates = pd.date_range("2021-03-01", periods=rows).strftime("%d.%m.%Y")
        data = pd.DataFrame({"day": dates, "w": masses, "sales": y, "a": a, "b": b})
        keys = {
            "target": "sales",
            "loss": "absolute",
            "weight": "w",
            "time": "day",
            "columns": "all",
        }
        if layout != "wide":
            data = data.melt(["day", "w", "sales"], var_name="model")
            keys |= {"value": "value"}
        data = data.sample(frac=1, random_state=seed)
        if layout == "files":
            suffixes = itertools.cycle([suffix, "csv"])
            parts = data.set_index("model").groupby("model")
            source = [
                saved(part.reset_index(drop=True), folder, name, next(suffixes))
                for name, part in parts
            ]
        else:
            source = saved(data, folder, "table", suffix)
            keys |= {"predictor": "model"} if layout == "long" else {}
        table = read_table(source, **keys)
        in_time, by_name = np.argsort(table.times), np.argsort(table.names)
        np.testing.assert_array_equal(table.losses[in_time][:, by_name].T, abs([a, b] - y))
        np.testing.assert_array_equal(table.weights[in_time], masses)
