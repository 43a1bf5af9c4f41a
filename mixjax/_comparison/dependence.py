"""How a sample's rows depend on each other. ``compare`` and ``analyze`` both settle that here."""

from typing import Literal, NamedTuple

import numpy as np

from mixjax._comparison.serial import is_autocorrelated
from mixjax._engine import checks
from mixjax._engine.inputs import LossInput
from mixjax._engine.types import Numbers
from mixjax._errors import InputError
from mixjax._tables.keys import key_text
from mixjax._tables.table import LossTable

_WIDTHS = {"zero_one": 1.0, "spherical": 1.0, "brier": 2.0}
"""Of the ranges of the bounded losses."""
_LEAST_LOG_RATIO = 4.0
"""Log-likelihoods are often those of leave-one-out fits, whose rows share their training data. For
similar models the standard error then misses most of the variance, so a smaller difference in
total log-likelihood is no evidence. The value is the usual rule of thumb for R's loo."""


class Timing(NamedTuple):
    """What the user says of the rows' order in time."""

    serial: bool | Literal["auto"] = "auto"
    anytime: bool = False
    horizon: int = 1

    @classmethod
    def checked(cls, serial: object, anytime: object, horizon: object) -> "Timing":
        if not (isinstance(serial, bool | np.bool_) or serial == "auto"):
            raise InputError(f"serial is {serial!r}. Give auto, true or false.")
        timing = cls(
            "auto" if serial == "auto" else bool(serial),
            checks.flag("anytime", anytime),
            checks.count("horizon", horizon, 1, 2**31),
        )
        if timing.anytime and timing.serial != "auto":
            raise InputError(
                "With anytime, the rows are always in order of arrival. Remove serial."
            )
        if not timing.anytime and timing.horizon != 1:
            raise InputError("horizon serves only anytime=True here. Set that, or remove it.")
        return timing


class Arrival(NamedTuple):
    """What a verdict that must hold at every look needs to know."""

    horizon: int
    width: float
    """Of the loss's range."""


class Dependence(NamedTuple):
    codes: np.ndarray | None = None
    """Rows with one code may depend on each other in any way. By default each stands alone."""
    serial: bool = False
    """Whether the codes count steps in time, of which neighbours may depend on each other too."""
    arrival: Arrival | None = None
    """Set if the steps arrive one by one, and the verdict must hold after each."""
    is_autocorrelated: bool = False
    """Whether the rows or clusters were found to be so, though nothing declared them to be in time."""
    test_share: float | None = None
    """Set if the rows are folds, which share their training data."""
    doubt: str | None = None
    """Why no interval can be trusted, so that nothing may be ruled out."""
    clusters: np.ndarray | None = None
    """Where the codes count steps in time: numbers for rows that depend on each other at any distance."""
    least_total: float = 0
    """The difference in total loss below which nothing is ruled out, however small its standard error."""

    def of_rows(self, rows: np.ndarray) -> "Dependence":
        """For a part of the table."""
        codes, clusters = (None if x is None else x[rows] for x in (self.codes, self.clusters))
        return self._replace(codes=codes, clusters=clusters)

    @property
    def is_independent(self) -> bool:
        return self.codes is None and self.test_share is None and self.doubt is None

    def variance_factor(self, rows: float) -> float:
        """For the mean of folds, that of Nadeau and Bengio (2003)."""
        return 1 + rows * self.test_share / (1 - self.test_share) if self.test_share else 1

    @property
    def row_weights(self) -> np.ndarray | None:
        """Steps that arrive count equally, whatever their size. None if that makes all rows equal too."""
        if (
            self.arrival is None
            or self.codes is None
            or not np.ptp(sizes := np.bincount(self.codes))
        ):
            return None
        return sizes.mean() / sizes[self.codes]

    @property
    def remark(self) -> str | None:
        """What the user should hear of an autocorrelation that they did not declare."""
        found = "The differences between predictors are clearly autocorrelated"
        if not self.is_autocorrelated:
            return None
        if self.serial:
            return f"{found}, so the intervals allow for dependence in time. serial=false turns that off."
        return f"{found}, so with serial=false the intervals are too narrow. Remove it."


def cluster_codes(clusters: Numbers, rows: int) -> np.ndarray:
    """Each label's number, in order of first appearance."""
    labels = np.asarray(clusters)
    checks.require_length("clusters", labels, rows, "outcome")
    codes: dict[object, int] = {}
    listed = labels.tolist()
    known = np.array([x is not None and (x == x) is True for x in listed])
    checks.require("clusters", labels, known, "Give every row a cluster.")
    return np.array([codes.setdefault(label, len(codes)) for label in listed])


def require_rows_in_order(dated_ids: dict[str, np.ndarray]) -> None:
    """Without a time, each row comes after the one before. Refuse if an id's dates say otherwise."""
    for name, ranks in dated_ids.items():
        if np.any(np.diff(ranks) <= 0):
            raise InputError(
                f"Without table.time, each row or cluster counts as later than the one before it. But "
                f"{name!r} reads as dates that say otherwise. Name it in table.time or, if the rows' "
                "order is right, in table.trust."
            )


def require_no_dates(source: object) -> None:
    """Refuse to take rows as independent by default, where their labels say that they are in time."""
    for name in source._dated_ids if isinstance(source, LossTable) else ():
        raise InputError(
            f"The column {name!r} reads as dates, and rows that are close in time are seldom independent. "
            f"Set table.time={key_text(name)} to allow for that. If the dates have no bearing on the "
            f"losses, set table.trust={key_text(name)}."
        )


def _arrival(source: object, timing: Timing, loss_range: tuple[float, float] | None) -> Arrival:
    width = _WIDTHS.get(source.kind) if isinstance(source, LossTable) else None
    width = width if loss_range is None else loss_range[1] - loss_range[0]
    if width is None:
        raise InputError(
            "anytime needs loss_range=[LOW,HIGH], the limits of the loss as known beforehand. Without "
            "them, one large loss that is yet to come could overturn any verdict. If the loss has no "
            "limits, cap it, or remove anytime and look only once."
        )
    return Arrival(max(timing.horizon, source._lead if isinstance(source, LossTable) else 1), width)


def _in_order_given(source: object, codes: np.ndarray | None, rows: int) -> np.ndarray:
    """Each row's step in a table without times: that of its cluster, or else its own."""
    steps = np.arange(rows) if codes is None else codes
    if isinstance(source, LossTable) and source._dated_ids:
        firsts = np.unique(steps, return_index=True)[1]
        require_rows_in_order({name: ranks[firsts] for name, ranks in source._dated_ids.items()})
    return steps


def _undeclared(table: np.ndarray, codes: np.ndarray | None, timing: Timing) -> Dependence:
    """For rows or clusters that nothing puts in time. They may still be autocorrelated as they stand."""
    if not is_autocorrelated(table, codes):
        return Dependence(codes)
    if timing.serial == "auto":
        return Dependence(
            np.arange(len(table)) if codes is None else codes, True, is_autocorrelated=True
        )
    return Dependence(codes, is_autocorrelated=True)


def dependence_of(
    source: object,
    contents: LossInput,
    timing: Timing,
    clusters: Numbers | None = None,
    loss_range: tuple[float, float] | None = None,
) -> Dependence:
    """``contents`` are those of ``source``, with the losses on the host. ``clusters`` replace its own.

    Whatever is declared is allowed for, or else refused. Only ``serial=False`` sets the times aside.
    """
    table = np.asarray(contents.losses)
    times = None if timing.serial is False else contents.times
    clusters = contents.clusters if clusters is None else clusters
    codes = None if clusters is None else cluster_codes(clusters, len(table))
    is_in_order = timing.anytime or timing.serial is True
    if contents.counts is not None and (timing.anytime or (is_in_order and times is None)):
        raise InputError(
            "Counts have no order in time. With serial or anytime, give one row per observation."
        )

    if isinstance(source, LossTable) and (source._test_share or source._doubt):
        if is_in_order or (source._test_share and (codes is not None or times is not None)):
            raise InputError(
                "These rows come from cross-validation, so they have no order in time, and folds have no "
                "clusters. Remove serial, anytime or clusters, and move any time to table.ignore."
            )
        return Dependence(codes, test_share=source._test_share, doubt=source._doubt)

    arrival = _arrival(source, timing, loss_range) if timing.anytime else None
    if times is not None:
        if arrival and codes is not None:
            raise InputError(
                "With anytime, either dates or clusters arrive one by one, but this table has both. "
                "Remove the cluster for a verdict on these same groups as the dates go by, or move the "
                "time to table.ignore if whole clusters arrive in the order of the rows."
            )
        return Dependence(times, True, arrival, clusters=codes)
    if is_in_order:
        return Dependence(_in_order_given(source, codes, len(table)), True, arrival)
    if timing.serial == "auto":
        require_no_dates(source)
    found = Dependence(codes) if contents.counts is not None else _undeclared(table, codes, timing)
    is_likelihood = isinstance(source, LossTable) and source.kind in (
        "log_likelihood",
        "likelihood",
    )
    return found._replace(least_total=_LEAST_LOG_RATIO) if is_likelihood else found
