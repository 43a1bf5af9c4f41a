"""Stored checks of older formats, rewritten in memory as the present one."""

from mixjax._runs.result import Unchecked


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


def migrate(result: Unchecked) -> None:
    for statement in result["statements"] if result["format"] < 2 else []:
        statement["data"] = [_dataset(p, statement["name"]) for p in statement.pop("panels")]
