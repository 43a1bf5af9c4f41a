"""The ``table.*`` keys, checked against each other."""

from dataclasses import dataclass
from typing import Any

from mixjax import losses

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


@dataclass
class Options:
    """See ``read_table``."""

    kind: str | None
    weight: Any
    count: Any
    id: Any
    cluster: Any
    sep: str | None
    decimal: str | None
    encoding: str | None
    header_row: int | None
    sheet: str | int | None
    predictor: Any
    value: Any
    repeats: str
    transpose: bool
    target: Any
    loss: str | None
    missing: str

    def __post_init__(self) -> None:
        for key in ("sep", "decimal"):
            setattr(self, key, _CHARACTERS.get(str(getattr(self, key)), getattr(self, key)))
        for key, choices in _CHOICES.items():
            if getattr(self, key) not in choices:
                listed = ", ".join(repr(c) for c in choices if c is not None)
                raise ValueError(f"table.{key} is {getattr(self, key)!r}. Give one of {listed}.")
        for key, name in self.roles.items():
            setattr(self, key, str(name))
        if self.id is not None:
            self.id = [
                str(c) for c in (self.id if isinstance(self.id, list | tuple) else [self.id])
            ]
        row, long = self.header_row, self.predictor is not None
        for broken, message in [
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
                long != (self.value is not None),
                "A long table needs both table.predictor and table.value.",
            ),
            (
                (self.target is None) != (self.loss is None),
                "Predictions need both table.target and table.loss.",
            ),
            (
                self.target is not None and self.kind not in (None, "loss"),
                "With table.target the cells are predictions. Remove table.kind.",
            ),
            (
                long and self.kind is None and self.target is None,
                f"Say what the long table's values are, with table.kind={'|'.join(KINDS)}.",
            ),
            (long and self.transpose, "A long table has no orientation. Remove table.transpose."),
            (
                not long and self.repeats != "error",
                "table.repeats applies to long tables. Give table.predictor and table.value too.",
            ),
        ]:
            if broken:
                raise ValueError(message)

    @property
    def roles(self) -> dict[str, str]:
        """The column named by each key that names one."""
        return {key: getattr(self, key) for key in _ROLES if getattr(self, key) is not None}

    @property
    def named(self) -> set[str]:
        """Every column that some key names."""
        return {*self.roles.values(), *(self.id or [])}

    @property
    def guess(self) -> bool:
        """Whether to stop at columns that look like something else. ``id=[]`` says that none is."""
        return self.id != []
