"""A file's entries as numbers, strictly: what is not clearly a number, or missing, is text."""

import contextlib
import re

import numpy as np
import pandas as pd
import pyarrow as pa

from mixjax._tables.vocabulary import SUMMARY

MISSING = ("", "na", "n/a", "#n/a", "nan", "null", "none", "<na>", "-", "?")
UNCOMPUTED = "#FORMULA?"
"""Stands for a workbook's formula that has no stored value."""
_NUMBER = r"[-+]?(?:(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[-+]?[0-9]+)?|inf|infinity)"
_TRUTH = {"true": "1", "false": "0"}
_NUMERIC_TYPES = ("floating", "integer", "mixed-integer-float", "boolean")
# A number with a unit, separators or an error bar, or a spreadsheet's error value.
_DECORATED = (
    r"[-+(<>$]*[\d ,']*\.?[\d ,']*\d\s*([%$)*]+|(±|\+/?-|\\pm).*)?|[\d.]+,\d+|#.*[!?]"
    r"|[-+]?\d*[.,]\d+%?\s*[(\[][^a-zA-Z]*[)\]]\**"
)
_PLAIN_MARKS = str.maketrans("\u00a0\u202f\u2009\u2019\u2212€£¥₹", "   '-$$$$")
"""Spaces between thousands, the Swiss apostrophe, the long minus sign and currencies."""
_REMEDIES = {
    re.escape(UNCOMPUTED): "That formula has no stored value. Save the file in a spreadsheet.",
    r"#[A-Z/0_]+[!?]": "That is a spreadsheet's error. Correct its formula, or delete the row.",
    r"[-+]?[\d., ']*\d": "Set table.decimal=comma or point, and remove any thousands separators.",
    _DECORATED: "Keep the number alone, with no unit or error bar.",
    f"(?i){SUMMARY.pattern}": "That row looks like a summary of the others. Delete it.",
}


def remedy_for(entry: str) -> str | None:
    """For text that stands where a number must, if its form shows the cause."""
    entry = entry.translate(_PLAIN_MARKS)
    return next((text for form, text in _REMEDIES.items() if re.fullmatch(form, entry)), None)


def is_whole(values: np.ndarray) -> bool:
    return bool(np.all(np.isfinite(values) & (values == np.round(values))))


def is_number(entry: str) -> bool:
    """Whether an entry of text is a number, with either decimal mark."""
    entry = entry.lower().replace("\N{MINUS SIGN}", "-")
    return entry in _TRUTH or bool(re.fullmatch(_NUMBER, entry.replace(",", ".")))


def is_decorated(entry: str) -> bool:
    """Whether an entry that is no number was meant as one."""
    return len(entry) < 100 and bool(re.fullmatch(_DECORATED, entry.translate(_PLAIN_MARKS)))


def without_point_zero(label: str) -> str:
    """A whole number as it was before a column of floats held it."""
    return re.sub(r"^(-?\d+)\.0+$", r"\1", label)


def as_text(entries: pd.Series) -> pd.Series:
    """Stripped, with "" for an empty entry. Bytes, such as a hash, are a label like any other."""
    if pd.api.types.infer_dtype(entries) == "bytes":
        entries = entries.str.decode("utf-8", errors="backslashreplace")
    return entries.astype("str").fillna("").str.strip()


def parse(entries: pd.Series, decimal: str | None) -> tuple[np.ndarray, np.ndarray]:
    """The numbers, NaN where an entry is missing or is text; and which entries are text."""
    with contextlib.suppress(ValueError, OverflowError):  # the common cases, at a tenth of the cost
        if pd.api.types.infer_dtype(entries) in _NUMERIC_TYPES:
            return entries.to_numpy(float, na_value=np.nan), np.zeros(len(entries), bool)
        if entries.dtype == "str" and decimal != ",":
            return _cast(entries), np.zeros(len(entries), bool)
    codes, distinct = pd.factorize(as_text(entries))
    text = pd.Series(distinct).str.lower().str.replace("\N{MINUS SIGN}", "-").replace(_TRUTH)
    if decimal == ",":
        text = text.str.replace(".", "!").str.replace(",", ".")
    are_numbers = text.str.fullmatch(_NUMBER)
    is_text = ~(are_numbers | text.isin(MISSING)).to_numpy()
    return _cast(text.where(are_numbers))[codes], is_text[codes]


def _cast(text: pd.Series) -> np.ndarray:
    return np.asarray(pa.array(text).cast(pa.float64()))


def has_decimal_commas(entries: np.ndarray) -> bool:
    """Whether some entry can only be read that way, and none has a decimal point."""
    text = pd.Series(entries.reshape(-1), dtype="str").str.strip()
    commas = text.str.fullmatch(r"[-+]?[0-9]*,[0-9]+(?:[eE][-+]?[0-9]+)?")
    thousands = text.str.fullmatch(r"[-+]?[1-9][0-9]{0,2},[0-9]{3}")
    return (commas & ~thousands).any() and not text.str.fullmatch(r"[-+]?[0-9]*\.[0-9]+").any()
