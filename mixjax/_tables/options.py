"""The ``table.*`` keys, checked against each other."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from mixjax import losses
from mixjax._errors import InputError
from mixjax._records.rows import TypedDict

KINDS = ("loss", "score", "log_likelihood", "likelihood")
_CHOICES = {
    "kind": (None, *KINDS),
    "repeats": ("error", "mean"),
    "missing": ("error", "drop_rows", "drop_predictors"),
    "loss": (None, *losses.__all__),
    "transpose": (False, True),
    "decimal": (None, ".", ","),
}
# These characters are awkward in a shell or in Hydra, so they also have names.
_CHARACTERS = {"comma": ",", "semicolon": ";", "tab": "\t", "\\t": "\t", "space": " ", "point": "."}
_ROLES = ("weight", "count", "cluster", "predictor", "value", "target")

Column: TypeAlias = str | bool | int | float
"""A column's name. A number stands for its text."""


class TableKeys(TypedDict, total=False):
    """The keywords of ``read_table``, for those who pass them on."""

    kind: str | None
    weight: Column | None
    count: Column | None
    id: Column | Sequence[Column] | None
    cluster: Column | None
    sep: str | None
    decimal: str | None
    encoding: str | None
    header_row: int | None
    sheet: Column | None
    predictor: Column | None
    value: Column | None
    repeats: str
    transpose: bool
    target: Column | None
    loss: str | None
    missing: str
    where: Mapping[Column, Column | Sequence[Column]] | None
    columns: Column | Sequence[Column] | None


def name_of(column: Column | None) -> str | None:
    return None if column is None else str(column)


def names_of(columns: Column | Sequence[Column] | None) -> list[str] | None:
    if isinstance(columns, list | tuple):
        return [str(column) for column in columns]
    return None if columns is None else [str(columns)]


def _refuse(*rules: tuple[bool, str]) -> None:
    for broken, message in rules:
        if broken:
            raise InputError(message)


@dataclass
class ReadOptions:
    """See ``read_table``."""

    kind: str | None
    weight: str | None
    count: str | None
    id: list[str] | None
    cluster: str | None
    sep: str | None
    decimal: str | None
    encoding: str | None
    header_row: int | None
    sheet: str | None
    predictor: str | None
    value: str | None
    repeats: str
    transpose: bool
    target: str | None
    loss: str | None
    missing: str
    where: Mapping[Column, Column | Sequence[Column]]
    columns: list[str] | None

    def __post_init__(self) -> None:
        for key in ("sep", "decimal"):
            setattr(self, key, _CHARACTERS.get(str(getattr(self, key)), getattr(self, key)))
        for key, choices in _CHOICES.items():
            if getattr(self, key) not in choices:
                listed = ", ".join(repr(c) for c in choices if c is not None)
                raise InputError(f"table.{key} is {getattr(self, key)!r}. Give one of {listed}.")
        row = self.header_row
        _refuse(
            (not isinstance(self.where, Mapping), "table.where must be {COLUMN: VALUE, ...}."),
            (self.columns == [], "table.columns is empty. Name the predictors to keep."),
            (
                self.sep is not None and not (isinstance(self.sep, str) and len(self.sep) == 1),
                "table.sep must be one character, or comma, semicolon, tab or space.",
            ),
            (
                row is not None and not (isinstance(row, int) and row >= 0),
                "table.header_row counts rows from 1; 0 means that there is no header.",
            ),
            (
                self.weight is not None and self.count is not None,
                "Give table.weight for an exact population or table.count for a sample, not both.",
            ),
            (
                self.weight is not None and self.cluster is not None,
                "table.cluster describes a sample, and table.weight an exact population. Give one.",
            ),
            (
                (self.target is None) != (self.loss is None),
                "Predictions need both table.target and table.loss.",
            ),
            (
                self.target is not None and self.kind not in (None, "loss"),
                "With table.target the cells are predictions. Remove table.kind.",
            ),
        )

    def require_a_layout(self) -> None:
        """Checked once the source has had its say: some imply a kind, a value or a predictor."""
        long = self.predictor is not None
        _refuse(
            (
                long != (self.value is not None),
                "A long table needs both table.predictor and table.value.",
            ),
            (
                long and self.kind is None and self.target is None,
                f"Say what the values are, with table.kind={'|'.join(KINDS)}.",
            ),
            (long and self.transpose, "A long table has no orientation. Remove table.transpose."),
            (
                not long and self.repeats != "error",
                "table.repeats applies to long tables. Give table.predictor and table.value too.",
            ),
        )

    @property
    def roles(self) -> dict[str, str]:
        """The column named by each key that names one."""
        return {key: getattr(self, key) for key in _ROLES if getattr(self, key) is not None}

    @property
    def named(self) -> set[str]:
        """Every column that some key names."""
        return {*self.roles.values(), *(self.id or []), *map(str, self.where)}

    @property
    def finds_predictors(self) -> bool:
        """Whether it is left to mixjax to say which columns are predictors."""
        return self.guess and not (self.columns or self.predictor or self.value)

    @property
    def guess(self) -> bool:
        """Whether to stop at columns that look like something else. ``id=[]`` says that none is."""
        return self.id != []
