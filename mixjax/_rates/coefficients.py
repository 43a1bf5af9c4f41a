"""Which measured learning coefficients stand, and why a sampled problem has none, or no limit."""

import math
from collections.abc import Sequence

from mixjax._problems.terms import MAX_SEARCHED, NoLimit
from mixjax._rates.rows import RateRow
from mixjax._rates.slopes import fit_slope

_GROWING = -0.9
"""A learning coefficient is approached like 1 / ln n, so a slope a little above -1 is to be expected."""

_NO_LIMIT: dict[NoLimit, str] = {
    "singular": "the Hessian at f* is singular, or nearly so",
    "heavy_tails": "a few examples carry the variance of the gradient, which may be infinite",
    "not_stationary": "f* is at the edge of the class, or the risk is not level there",
    "too_many": f"the Hessian is found only for up to {MAX_SEARCHED} parameters",
}


def _why_none(curve: Sequence[RateRow]) -> str | None:
    """For the rows of one curve that are not in doubt."""
    has_slope = len({row["n"] for row in curve}) > 1 and all(
        0 < row["excess"] < math.inf for row in curve
    )
    if has_slope and (fit := fit_slope(curve, "n", None))["low"] > _GROWING:
        return f"n x excess is still growing, like n^{fit['slope'] + 1:.2f}"
    if any((row["coefficient"] or 0) < -3 * (row["coefficient_stderr"] or 0) for row in curve):
        return "its estimate is clearly negative, as it is where the rate is slower than 1/n"
    return None


def with_coefficients(rates: Sequence[RateRow]) -> tuple[list[RateRow], list[str]]:
    """The rows, and the notes."""
    rows = [row.copy() for row in rates]
    notes = [
        f"{row['family']}: there is no limit or eta_local, because {_NO_LIMIT[why]}."
        for row in rows
        if (why := row["why_no_limit"])
    ]
    curves: dict[tuple[str, str], list[RateRow]] = {}
    for row in rows:
        row["learning_coefficient"] = row["learning_coefficient_stderr"] = None
        if row["coefficient"] is not None and not row["doubt"]:
            curves.setdefault((row["family"], row["estimator"]), []).append(row)
    for (family, estimator), curve in curves.items():
        if reason := _why_none(curve):
            notes.append(
                f"{family}, {estimator}: there is no learning coefficient, because {reason}."
            )
            continue
        for row in curve:
            row["learning_coefficient"] = row["coefficient"]
            row["learning_coefficient_stderr"] = row["coefficient_stderr"]
    return rows, notes
