"""A file that holds one label per row."""

from pathlib import Path

import numpy as np
import pandas as pd

from mixjax._errors import InputError


def read_labels(path: Path) -> np.ndarray:
    """From a ``.npy`` vector, or a CSV file with a header and one column beside any unnamed index."""
    try:
        if path.suffix.lower() == ".npy":
            return np.load(path)
        table = pd.read_csv(path, dtype=str, keep_default_na=False, encoding="utf-8-sig")
    except (OSError, ValueError) as error:
        raise InputError(
            f"{path} cannot be read ({error}). Give a CSV file with one column."
        ) from error
    table = table.drop(columns="Unnamed: 0", errors="ignore")
    if table.shape[1] != 1:
        raise InputError(
            f"{path.name} has the columns {list(table.columns)}. Keep only the labels."
        )
    return table.iloc[:, 0].str.strip().to_numpy(object)
