"""The files that come beside the log-likelihoods on the command line: labels, and further draws."""

from pathlib import Path

import numpy as np
import pandas as pd

from mixjax._errors import InputError
from mixjax._tempering.csv_draws import read_columns


def read_labels(path: Path) -> np.ndarray:
    """From a ``.npy`` array, or a CSV file with a header. Several columns are a matrix of labels."""
    try:
        if path.suffix.lower() == ".npy":
            return np.load(path)
        table = pd.read_csv(path, dtype=str, keep_default_na=False, encoding="utf-8-sig")
    except (OSError, ValueError) as error:
        raise InputError(
            f"{path} cannot be read ({error}). Give a CSV file with one column."
        ) from error
    table = table.drop(columns="Unnamed: 0", errors="ignore")
    labels = table.map(str.strip).to_numpy(object)
    return labels[:, 0] if table.shape[1] == 1 else labels


def is_file_name(value: object) -> bool:
    return isinstance(value, str) and value.lower().endswith((".npy", ".csv"))


def read_side_draws(path: Path) -> np.ndarray | dict[str, np.ndarray]:
    """A ``.npy`` array, or a CSV file's columns by name."""
    try:
        return np.load(path) if path.suffix.lower() == ".npy" else read_columns(path)
    except (OSError, ValueError) as error:
        raise InputError(f"{path} cannot be read ({error}). Give one row per draw.") from error
