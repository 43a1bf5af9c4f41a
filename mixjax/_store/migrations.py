"""Results of older formats, rewritten in memory as the present one. The files never change."""

import csv
from pathlib import Path
from typing import Any, TypeAlias

from mixjax._rates.verdicts import judge
from mixjax._store.files import inert

Unchecked: TypeAlias = dict[str, Any]
"""JSON as it was read. The codec checks it after the migration."""


def _members(result: Unchecked, path: Path) -> list[Unchecked]:
    """Format 1 kept these rows in ``members.csv`` alone."""
    if not path.exists():
        result["notes"].append(f"{path.name} is missing, so only the worst members are known.")
        return []
    texts = ("family", "estimator")
    given = [row[key] for row in result["rates"] for key in texts]
    names = {written: name for name in given for written in (name, inert(name))}
    with path.open(encoding="utf-8", newline="") as file:
        return [
            {key: names[entry] if key in texts else entry or None for key, entry in row.items()}
            for row in csv.DictReader(file)
        ]


def _dataset(panel: Unchecked, statement: str) -> Unchecked:
    """Format 1 kept the paper's data inside drawing instructions."""
    # Here the style alone said what a curve was.
    meanings = {"thin": "exact", "dotted": "bound"} if statement == "Equation 9" else {}
    curves = [
        {**series, "name": series["label"] or meanings.get(series["style"], "")}
        for series in panel["series"]
        if series["x"]
    ]
    return {
        "x": panel["xlabel"],
        "y": panel["ylabel"],
        "curves": curves,
        "levels": [{"of": of, "value": value, "name": name} for of, value, name in panel["marks"]],
        "subject": panel["title"],
    }


def from_format_1(result: Unchecked, folder: Path) -> Unchecked:
    if result["command"] == "rates":
        result["members"] = _members(result, folder / "members.csv")
        for row in result["rates"] + result["members"]:
            row.update(statistic="mean", eta_local=None, evaluation_error=None)
        for row in result["slopes"]:
            row.update(statistic="mean")
        result["info"] = []
    for statement in result.get("statements", []):
        statement["data"] = [_dataset(p, statement["name"]) for p in statement.pop("panels")]
    return {**result, "format": 2}


def from_format_2(result: Unchecked) -> Unchecked:
    """Format 2 predicted nothing. Its slopes are judged here, from their stored intervals."""
    if result["command"] == "rates":
        for row in result["rates"]:
            row.update(dict.fromkeys(("eta_n", "guarantee", "least_eta_star", "limit", "doubt")))
        for row in result["estimators"]:
            row["is_learner"] = False
        for row in result["slopes"]:
            row.update({end: float(row[end]) for end in ("low", "high")})  # "inf" is text in JSON
            row.update(dict.fromkeys(("predicted", "learning_rate", "eta_trend", "doubt")))
            row.update(judge(row))
    for row in result.get("parameters", []):
        row["advised_sd"] = max(float(row["posterior_sd"]), float(row["corrected_sd"]))
    return {**result, "format": 3}
