"""The ``table.*`` keys, checked against each other."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Annotated, Literal, TypeAlias, get_args

from pydantic import BeforeValidator, Field, NonNegativeInt, TypeAdapter, ValidationError

from mixjax import losses
from mixjax._errors import InputError, quoted, unknown_key
from mixjax._records.rows import TypedDict
from mixjax.losses._functions import Loss
from mixjax.losses._own import OwnLoss
from mixjax.losses._scoring import Scoring

# These characters are awkward in a shell or in Hydra, so they also have names.
_CHARACTERS = {"comma": ",", "semicolon": ";", "tab": "\t", "\\t": "\t", "space": " ", "point": "."}
_BY_NAME = BeforeValidator(lambda given: _CHARACTERS.get(str(given), given))
_AS_LIST = BeforeValidator(lambda given: given if isinstance(given, list | tuple) else [given])
ValueKind: TypeAlias = Literal["loss", "score", "log_likelihood", "likelihood"]
_Header: TypeAlias = Annotated[str, BeforeValidator(lambda name: str(name).strip())]

_COLUMN_KEYS = ("weight", "count", "cluster", "predictor", "value", "target", "time")
_NEEDS = {"loss": "target", "predictor": "value", "value": "predictor", "repeats": "predictor"}
_CONFLICTS = {
    ("weight", "count"): "Weights make the rows an exact population, and counts a sample.",
    ("weight", "cluster"): "Weights make the rows an exact population, and clusters a sample.",
    ("predictor", "transpose"): "A long table has no orientation.",
}

Name: TypeAlias = str | bool | int | float
"""A column's name. A number stands for its text."""


class TableKeys(TypedDict, total=False):
    """The keywords of ``read_table``, for those who pass them on."""

    kind: str | None
    weight: Name | None
    count: Name | None
    id: Name | Sequence[Name] | None
    cluster: Name | None
    sep: str | None
    decimal: str | None
    encoding: str | None
    header_row: int | None
    sheet: Name | None
    predictor: Name | None
    value: Name | None
    repeats: str
    transpose: bool
    target: Name | None
    loss: str | OwnLoss | None
    missing: str
    where: Mapping[Name, Name | Sequence[Name]] | None
    columns: Name | Sequence[Name] | None
    time: Name | None
    level: Name | None


@dataclass(frozen=True)
class ReadOptions:
    """Those keys, each in one form."""

    kind: ValueKind | None = None
    weight: _Header | None = None
    count: _Header | None = None
    id: Annotated[tuple[_Header, ...], _AS_LIST] = ()
    cluster: _Header | None = None
    sep: Annotated[str, Field(min_length=1, max_length=1), _BY_NAME] | None = None
    decimal: Annotated[Literal[".", ","], _BY_NAME] | None = None
    encoding: str | None = None
    header_row: NonNegativeInt | None = None
    sheet: Annotated[str, BeforeValidator(str)] | None = None
    predictor: _Header | None = None
    value: _Header | None = None
    repeats: Literal["error", "mean"] = "error"
    transpose: bool = False
    target: _Header | None = None
    loss: str | OwnLoss | None = None
    missing: Literal["error", "drop_rows", "drop_predictors"] = "error"
    where: dict[_Header, Annotated[list[object], _AS_LIST]] = field(default_factory=dict)
    columns: Annotated[tuple[_Header, ...], Field(min_length=1), _AS_LIST] = ()
    time: _Header | None = None
    level: Annotated[float, Field(gt=0, lt=1)] | str | None = None
    guess: bool = True
    """Whether numeric columns may get other roles than predictor. ``id=[]`` says that none has."""
    may_cluster: bool = True
    """Whether rows may be clustered by event. ``cluster=False`` says no."""
    may_have_totals: bool = True
    """False for a source that has nothing but examples, such as an array."""

    def check(self) -> None:
        """Call once the source has had its say, since some imply a kind, a value or a predictor."""
        given = {key.name for key in fields(self) if getattr(self, key.name) != key.default}
        for key, other in _NEEDS.items():
            if key in given and other not in given:
                raise InputError(f"table.{key} needs table.{other} too. Give both, or neither.")
        for (key, other), reason in _CONFLICTS.items():
            if key in given and other in given:
                raise InputError(f"{reason} Give table.{key} or table.{other}, not both.")
        if "level" in given and self.loss != "pinball":
            raise InputError("table.level needs table.loss=pinball.")
        if "target" in given and self.kind not in (None, "loss"):
            raise InputError("With table.target the cells are predictions. Remove table.kind.")
        if "predictor" in given and not given & {"kind", "target"}:
            raise InputError(
                f"Say what the values are, with table.kind={'|'.join(get_args(ValueKind))}."
            )
        if isinstance(self.loss, str) and self.loss not in losses.__all__:
            raise InputError(f"table.loss is {self.loss!r}. Give one of {losses.__all__}.")

    def require_predictors(self, known: Collection[str]) -> None:
        for name in self.columns:
            if name not in known:
                shown = quoted(known, 12)
                raise InputError(f"table.columns names {name!r}, but the predictors are {shown}.")

    @property
    def keyed(self) -> dict[str, str]:
        """The column named by each key that names just one."""
        found = {key: getattr(self, key) for key in (*_COLUMN_KEYS, "level")}
        return {key: name for key, name in found.items() if isinstance(name, str)}

    @property
    def named(self) -> dict[str, str]:
        """Every column that a key names, and that key."""
        listed = dict.fromkeys(self.where, "where") | dict.fromkeys(self.id, "id")
        return listed | {name: key for key, name in self.keyed.items()}

    @property
    def scoring(self) -> Scoring:
        if callable(self.loss):
            return Scoring("custom", self.loss)
        return Scoring(self.loss or "", None)

    @property
    def finds_predictors(self) -> bool:
        """Whether it is left to mixjax to say which columns are predictors."""
        return self.guess and not (self.columns or self.predictor or self.value)


_VALIDATOR = TypeAdapter(ReadOptions)


def require_known_keys(keys: Mapping[str, object]) -> None:
    for key in keys.keys() - TableKeys.__annotations__:
        raise unknown_key(key, TableKeys.__annotations__)


def options_of(keys: Mapping[str, object]) -> ReadOptions:
    """From the keys as a user gives them."""
    require_known_keys(keys)
    given = {key: value for key, value in keys.items() if value is not None}
    if given.get("cluster") is False:
        given["may_cluster"] = given.pop("cluster")
    if isinstance(loss := given.get("loss"), Loss):
        given |= {"loss": loss.__name__, "level": given.get("level", loss.level)}
    try:
        return _VALIDATOR.validate_python(given | {"guess": given.get("id") not in ([], ())})
    except ValidationError as error:
        key, reason = str(error.errors()[0]["loc"][0]), error.errors()[0]["msg"]
        raise InputError(f"table.{key} is {given[key]!r}. {reason}.") from None


def key_text(value: str | list[str]) -> str:
    """A column's name, or a list of them, as a key's value on the command line."""
    if isinstance(value, list):
        return f"[{','.join(map(key_text, value))}]"
    is_plain = re.fullmatch(r"[\w./-]+", value, re.ASCII)
    return value if is_plain else "'" + value.replace("'", "\\'") + "'"
