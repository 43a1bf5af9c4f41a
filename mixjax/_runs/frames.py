"""Rows as a data frame."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd


def as_frame(rows: Sequence[Mapping[str, object]]) -> pd.DataFrame:
    """An absent number is NaN, even in a column that has no other."""
    return pd.DataFrame(rows).fillna(np.nan).infer_objects()


def as_rows(frame: pd.DataFrame) -> list[Any]:
    """The reverse of ``as_frame``. The caller knows which kind of row these are."""
    return frame.astype(object).where(frame.notna(), None).to_dict("records")
