"""Stored results of older formats, rewritten in memory as the present one."""

from mixjax._runs.result import Unchecked


def migrate(result: Unchecked) -> None:
    for row in result["parameters"] if result["format"] < 3 else []:
        row["advised_sd"] = max(float(row["posterior_sd"]), float(row["corrected_sd"]))
