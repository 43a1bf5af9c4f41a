"""The files that come beside the log-likelihoods on the command line: labels, and further draws."""

from pathlib import Path

import numpy as np

from mixjax._errors import InputError
from mixjax._tables.keys import Keys
from mixjax._tempering.csv_draws import read_columns, read_frame
from mixjax._tempering.read import TABLE_SUFFIXES


def read_labels(path: Path, form: Keys) -> np.ndarray:
    """From a ``.npy`` array, or a table with a header. Several columns are a matrix of labels."""
    try:
        if path.suffix.lower() == ".npy":
            return np.load(path)
        labels = np.column_stack([column.text for column in read_frame(path, form)])
    except (OSError, ValueError) as error:
        raise InputError(
            f"{path} cannot be read. {error} Give one label per observation."
        ) from error
    return labels[:, 0] if labels.shape[1] == 1 else labels


def is_file_name(value: object) -> bool:
    return isinstance(value, str) and value.lower().endswith((".npy", *TABLE_SUFFIXES))


def read_side_draws(path: Path, form: Keys) -> np.ndarray | dict[str, np.ndarray]:
    """A ``.npy`` array, or a table's columns by name."""
    try:
        return np.load(path) if path.suffix.lower() == ".npy" else read_columns(path, form)
    except (OSError, ValueError) as error:
        raise InputError(f"{path} cannot be read. {error} Give one row per draw.") from error
