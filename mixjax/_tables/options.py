"""The ``table.*`` keys, checked against each other."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from mixjax import losses
from mixjax._engine import checks
from mixjax._errors import InputError, unknown_key
from mixjax._records.rows import TypedDict
from mixjax.losses._functions import Loss
from mixjax.losses._own import OwnLoss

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
_ROLES = ("weight", "count", "cluster", "predictor", "value", "target", "time")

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
    loss: str | OwnLoss | None
    missing: str
    where: Mapping[Column, Column | Sequence[Column]] | None
    columns: Column | Sequence[Column] | None
    time: Column | None
    level: Column | None


def _refuse(*rules: tuple[bool, str]) -> None:
    for broken, message in rules:
        if broken:
            raise InputError(message)


@dataclass
class ReadOptions:
    """See ``read_table``."""

    kind: str | None = None
    weight: str | None = None
    count: str | None = None
    id: list[str] | None = None
    cluster: str | None = None
    sep: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    header_row: int | None = None
    sheet: str | None = None
    predictor: str | None = None
    value: str | None = None
    repeats: str = "error"
    transpose: bool = False
    target: str | None = None
    loss: str | OwnLoss | None = None
    missing: str = "error"
    where: Mapping[Column, Column | Sequence[Column]] = field(default_factory=dict)
    columns: list[str] | None = None
    time: str | None = None
    level: float | str | None = None
    guess: bool = True
    """Whether numeric columns may get other roles than predictor. ``id=[]`` says that none has."""
    may_cluster: bool = True

    @classmethod
    def of(cls, keys: Mapping[str, object]) -> "ReadOptions":
        """From the keys as a user gives them."""
        for key in keys.keys() - TableKeys.__annotations__:
            raise unknown_key(key, TableKeys.__annotations__)
        given: dict[str, Any] = {key: value for key, value in keys.items() if value is not None}
        if given.get("cluster") is False:
            given["may_cluster"] = given.pop("cluster")
        for key in given.keys() & {*_ROLES, "sheet"}:
            given[key] = str(given[key])
        for key in given.keys() & {"id", "columns"}:
            given[key] = list(
                map(str, given[key] if isinstance(given[key], list | tuple) else [given[key]])
            )
        for key in given.keys() & {"sep", "decimal"}:
            given[key] = _CHARACTERS.get(str(given[key]), given[key])
        if isinstance(loss := given.get("loss"), Loss):
            given |= {"loss": loss.__name__, "level": given.get("level", loss.level)}
        if not isinstance(given.get("level", ""), str | None):
            given["level"] = checks.between("table.level", given["level"], 0, 1)
        return cls(**given, guess=given.get("id") != [])

    def __post_init__(self) -> None:
        for key, choices in _CHOICES.items():
            if getattr(self, key) not in choices and not (key == "loss" and callable(self.loss)):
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
                self.target is None and self.loss is not None,
                "Predictions need both table.target and table.loss.",
            ),
            (
                self.level is not None and self.loss != "pinball",
                "table.level needs table.loss=pinball.",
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
        keys = (*_ROLES, "level")
        return {key: getattr(self, key) for key in keys if isinstance(getattr(self, key), str)}

    @property
    def loss_name(self) -> str:
        return "custom" if callable(self.loss) else self.loss or ""

    @property
    def named(self) -> set[str]:
        """Every column that some key names."""
        return {*self.roles.values(), *(self.id or []), *map(str, self.where)}

    @property
    def finds_predictors(self) -> bool:
        """Whether it is left to mixjax to say which columns are predictors."""
        return self.guess and not (self.columns or self.predictor or self.value)
