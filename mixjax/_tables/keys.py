"""The ``table.*`` keys, checked against each other."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, Literal, TypeAlias

from pydantic import BeforeValidator, Field, NonNegativeInt, TypeAdapter, ValidationError
from typing_extensions import TypedDict

from mixjax import losses
from mixjax._errors import InputError, quoted, unknown_key
from mixjax.losses._functions import Loss
from mixjax.losses._own import OwnLoss
from mixjax.losses._scoring import Scoring

Name: TypeAlias = str | bool | int | float
"""A column's name. A number stands for its text."""
Names: TypeAlias = Name | Sequence[Name]
ValueKind: TypeAlias = Literal["loss", "score", "log_likelihood", "likelihood"]


# These characters are awkward in a shell or in Hydra, so they also have names.
_CHARACTERS = {"comma": ",", "semicolon": ";", "tab": "\t", "\\t": "\t", "space": " ", "point": "."}
_CONFLICTS = {
    ("weight", "count"): "Weights make the rows an exact population, and counts a sample.",
    ("weight", "cluster"): "Weights make the rows an exact population, and clusters a sample.",
    ("predictor", "transpose"): "A long table has no orientation.",
    **{
        ("test_share", other): "With test_share, the rows are the folds of one cross-validation."
        for other in ("weight", "count", "cluster", "time")
    },
}


def _as_list(given: object) -> list[object]:
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


_BY_NAME = BeforeValidator(lambda given: _CHARACTERS.get(str(given), given))
_Header: TypeAlias = Annotated[str, BeforeValidator(lambda name: str(name).strip())]
_Headers: TypeAlias = Annotated[tuple[_Header, ...], BeforeValidator(_as_list)]


class FormKeys(TypedDict, total=False):
    """The keywords that say how a file is written."""

    sep: str | None
    decimal: str | None
    encoding: str | None
    header_row: int | None
    sheet: Name | None


class TableKeys(FormKeys, total=False):
    """The keywords of ``read_table``, for those who pass them on."""

    kind: str | None
    target: Name | None
    loss: str | OwnLoss | None
    level: Name | None
    columns: Names | None
    ignore: Names | None
    id: Names | None
    time: Names | None
    time_format: str | None
    issued: Names | None
    predictor: Name | None
    value: Name | None
    transpose: bool
    weight: Name | None
    count: Name | None
    cluster: Name | None
    where: Mapping[Name, Names] | None
    repeats: str
    missing: str
    trust: Names | None
    test_share: float | None


@dataclass(frozen=True)
class Keys:
    """Those keywords, each in one form."""

    sep: Annotated[str, Field(min_length=1, max_length=1), _BY_NAME] | None = None
    decimal: Annotated[Literal[".", ","], _BY_NAME] | None = None
    encoding: str | None = None
    header_row: NonNegativeInt | None = None
    sheet: Annotated[str, BeforeValidator(str)] | None = None
    kind: ValueKind | None = None
    target: _Header | None = None
    loss: str | OwnLoss | None = None
    level: Annotated[float, Field(gt=0, lt=1)] | str | None = None
    columns: Annotated[_Headers, Field(min_length=1)] = ()
    ignore: _Headers = ()
    id: _Headers = ()
    time: _Headers = ()
    time_format: str | None = None
    issued: _Headers = ()
    predictor: _Header | None = None
    value: _Header | None = None
    transpose: bool = False
    weight: _Header | None = None
    count: _Header | None = None
    cluster: _Header | None = None
    where: dict[_Header, Annotated[list[object], BeforeValidator(_as_list)]] = field(
        default_factory=dict
    )
    repeats: Literal["error", "mean", "keep"] = "error"
    missing: Literal["error", "drop_rows", "drop_predictors"] = "error"
    trust: _Headers = ()
    test_share: Annotated[float, Field(gt=0, lt=1)] | None = None
    takes_all: bool = False
    """``columns=all``."""
    ignores_rest: bool = False
    """``ignore=rest``."""
    has_no_clusters: bool = False
    """``cluster=false``."""
    doubt: str | None = None
    """Why no interval from these rows can be trusted, as their source shows."""

    @property
    def names_by_key(self) -> dict[str, tuple[str, ...]]:
        """The columns that each key names, apart from ``columns``."""
        lists = {
            key: tuple(getattr(self, key)) for key in ("where", "id", "time", "issued", "ignore")
        }
        singles = ("target", "predictor", "value", "weight", "count", "cluster", "level")
        return lists | {k: (name,) for k in singles if isinstance(name := getattr(self, k), str)}

    @property
    def named(self) -> dict[str, str]:
        """Each of those columns, and its key."""
        return {name: key for key, names in self.names_by_key.items() for name in names}

    def renamed(self, new: Mapping[str, str]) -> "Keys":
        """With the ``new`` name for each column that ``named`` has."""
        return replace(
            self,
            where={new[name]: wanted for name, wanted in self.where.items()},
            id=tuple(new[name] for name in self.id),
            time=tuple(new[name] for name in self.time),
            issued=tuple(new[name] for name in self.issued),
            ignore=tuple(new[name] for name in self.ignore),
            target=self.target and new[self.target],
            predictor=self.predictor and new[self.predictor],
            value=self.value and new[self.value],
            weight=self.weight and new[self.weight],
            count=self.count and new[self.count],
            cluster=self.cluster and new[self.cluster],
            level=new[self.level] if isinstance(self.level, str) else self.level,
        )

    @property
    def says_what_cells_are(self) -> bool:
        return bool(self.target and self.loss if self.target or self.loss else self.kind)

    @property
    def scoring(self) -> Scoring:
        if callable(self.loss):
            return Scoring("custom", self.loss)
        return Scoring(self.loss or "", None)

    def trusts(self, *names: object) -> bool:
        """Whether ``trust`` has any of these names for a column or a row."""
        return not set(map(folded, self.trust)).isdisjoint(folded(str(name)) for name in names)


_VALIDATOR = TypeAdapter(Keys)


def _refuse_conflicts(keys: Keys) -> None:
    for (key, other), reason in _CONFLICTS.items():
        if getattr(keys, key) and getattr(keys, other):
            raise InputError(f"{reason} Give table.{key} or table.{other}, not both.")
    if keys.level is not None and keys.loss != "pinball":
        raise InputError("table.level needs table.loss=pinball.")
    if keys.level is None and keys.loss == "pinball":
        raise InputError("table.loss=pinball needs table.level: a number, or a column's name.")
    if keys.target and keys.kind not in (None, "loss"):
        raise InputError("With table.target the cells are predictions. Remove table.kind.")
    if isinstance(keys.loss, str) and keys.loss not in losses.__all__:
        raise InputError(f"table.loss is {keys.loss!r}. Give one of {losses.__all__}.")


def require_known_keys(given: Mapping[str, object], known: Iterable[str] | None = None) -> None:
    known = list(known or TableKeys.__annotations__)
    for key in given.keys() - known:
        raise unknown_key(key, known)


def keys_of(user_keys: Mapping[str, object]) -> Keys:
    """From the keywords as a user gives them. In a list, ``all`` and ``rest`` are ordinary names."""
    require_known_keys(user_keys)
    given = {key: value for key, value in user_keys.items() if value is not None}
    for key, word, flag in (("columns", "all", "takes_all"), ("ignore", "rest", "ignores_rest")):
        if isinstance(given.get(key), str) and given[key] == word:
            given[flag] = bool(given.pop(key))
    if given.get("cluster") is False:
        given["has_no_clusters"] = not given.pop("cluster")
    if isinstance(loss := given.get("loss"), Loss):
        given |= {"loss": loss.__name__, "level": given.get("level", loss.level)}
    try:
        keys = _VALIDATOR.validate_python(given)
    except ValidationError as error:
        key, reason = str(error.errors()[0]["loc"][0]), error.errors()[0]["msg"]
        raise InputError(f"table.{key} is {given[key]!r}. {reason}.") from None
    _refuse_conflicts(keys)
    return keys


def folded(name: str) -> str:
    """A name without its case and its outer spaces."""
    return unicodedata.normalize("NFC", name).strip().casefold()


def matching(key: str, names: Sequence[str], known: Iterable[str], what: str) -> dict[str, str]:
    """For each name that ``table.key`` gives, its spelling among ``known``, the table's ``what``."""
    known, found = list(known if names else []), {}
    by_folded: dict[str, list[str]] = {}
    for name in known:
        by_folded.setdefault(folded(name), []).append(name)
    for name in names:
        alike = by_folded.get(folded(name), [])
        if name not in alike and len(alike) != 1:
            shown = quoted(alike or known, 12)
            raise InputError(f"table.{key} names {name!r}, but the {what} are {shown}.")
        found[name] = name if name in alike else alike[0]
    return found


def key_text(value: str | Sequence[str]) -> str:
    """A name, or a list of them, as a key's value on the command line."""
    if not isinstance(value, str):
        return f"[{','.join(map(key_text, value))}]"
    is_plain = re.fullmatch(r"[\w./%-]+", value, re.ASCII)
    return value if is_plain else "'" + value.replace("'", "\\'").replace("${", "\\${") + "'"
