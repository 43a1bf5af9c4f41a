"""What an analysis is about, and how it is to be done. Both are checked before any computing."""

import dataclasses
from dataclasses import dataclass

import numpy as np

from mixjax import losses as loss_functions
from mixjax._comparison.anytime import Arrival, arrival_of, require_a_single_look
from mixjax._comparison.differences import Dependence, dependence_of, require_usable_scale
from mixjax._comparison.serial import is_autocorrelated
from mixjax._engine import checks
from mixjax._engine.call import in_precision, prepare_call
from mixjax._engine.inputs import LossInput, LossMatrix, unpack
from mixjax._errors import InputError
from mixjax._problems.problem import Problem
from mixjax._records.analysis import Reading
from mixjax._tables.table import Forecasts, LossTable

MAX_PREDICTORS = 2**17


@dataclass(frozen=True)
class Subject:
    """A loss matrix, and how its rows arose."""

    losses: LossMatrix
    names: tuple[str, ...]
    masses: np.ndarray | None
    """Counts for a sample, and otherwise a population's weights."""
    dependence: Dependence
    forecasts: Forecasts | None
    """The targets and predictions behind the losses, which ``reading.kind`` scored."""
    loss_range: tuple[float, float] | None
    reading: Reading
    groups: dict[str, np.ndarray]
    """Labels that rows share, and that nothing has used."""
    arrival: Arrival | None = None
    """How the rows arrive, if the verdict must hold at every look."""

    @property
    def row_masses(self) -> np.ndarray:
        """``masses`` as floats, for a stored table."""
        return (
            np.ones(len(np.asarray(self.losses)))
            if self.masses is None
            else self.masses.astype(float)
        )

    @property
    def is_sample(self) -> bool:
        return self.reading.examples is not None


@dataclass(frozen=True)
class Timing:
    """What the user says of the rows' order in time. ``subject_of`` checks it against the table."""

    serial: object
    anytime: bool = False
    horizon: int = 1


@dataclass(frozen=True)
class AnalysisSettings:
    gap_eta: float
    alpha: float
    kappa: float
    seed: int

    @classmethod
    def checked(cls, gap_eta: float, alpha: float, kappa: float, seed: int) -> "AnalysisSettings":
        return cls(
            checks.between("gap.eta", gap_eta, 0, np.inf),
            checks.alpha(alpha),
            checks.between("kappa", kappa, 1, 1000, closed=True),
            checks.seed(seed),
        )


def _range_of_losses(given: object, losses: np.ndarray, kind: str) -> tuple[float, float]:
    """Scores may be bounded as they are written, though the losses are their negatives."""
    low, high = checks.loss_range(given)
    if kind in ("score", "log_likelihood") and not low <= losses.min() <= losses.max() <= high:
        low, high = -high, -low
    return checks.loss_range((low, high), losses)


def _dependence(contents: LossInput, reading: Reading, serial: object) -> Dependence:
    """Settle ``serial``, and add to the reading's notes whatever the user did not ask for."""
    if not (isinstance(serial, bool | np.bool_) or serial == "auto"):
        raise InputError(f"serial is {serial!r}. Give auto, true or false.")
    if reading.examples is None:
        if serial != "auto" and serial:
            raise InputError(
                "serial describes a sample, but these rows are an exact population. Remove it."
            )
        return Dependence()
    table = np.asarray(contents.losses)
    if serial != "auto" and serial:
        return dependence_of(contents, len(table), None, serial=True)
    why = None
    if contents.counts is None and contents.clusters is None:
        if contents.times is not None and serial == "auto":
            why = "A column holds times"
        elif is_autocorrelated(table):
            why = "The differences between predictors are clearly autocorrelated"
    if why and serial == "auto":
        reading.notes.append(
            f"{why}, so the intervals allow for dependence in time. serial=false turns that off."
        )
    elif why:
        reading.notes.append(f"{why}, so with serial=false the intervals are probably too narrow.")
    return dependence_of(contents, len(table), None, serial=bool(why) and serial == "auto")


def subject_of(
    source: LossTable | Problem,
    loss_range: object,
    timing: Timing,
    dtype: np.dtype | None,
    label: str = "problem",
) -> Subject:
    """A table's rows are a sample unless it has weights. A problem's are its population."""
    listed = source._for_matrix_users(required=True) if isinstance(source, Problem) else source
    assert isinstance(listed, Problem | LossTable)
    contents = unpack(listed)
    if isinstance(contents.losses, np.ndarray):
        checks.require_size(*contents.losses.shape)
    losses = in_precision(contents.losses, dtype)
    with prepare_call(losses) as call:
        rows, width = call.source.shape
    checks.count("the number of predictors", width, 1, MAX_PREDICTORS)
    names = contents.names or tuple(f"column_{k}" for k in range(width))
    if len(set(names)) < width:
        raise InputError("Two predictors have the same name. Give each column its own.")
    reading, forecasts, groups = Reading(label, "loss", None, None, []), None, {}
    if isinstance(source, Problem) and (made := source._predictions):
        kinds = [
            name for name in loss_functions.__all__ if getattr(loss_functions, name) is made.loss
        ]
        reading = dataclasses.replace(reading, kind=kinds[0] if kinds else "custom")
        forecasts = Forecasts(np.asarray(made.y), np.asarray(made.values, float), np.arange(rows))
    if isinstance(source, LossTable):
        require_usable_scale(source.losses)
        forecasts, groups = source._forecasts, source._groups if source.clusters is None else {}
        examples = rows if source.counts is None else int(source.counts.sum())
        clusters = None if source.clusters is None else len(set(source.clusters))
        is_sample = source.weights is None
        reading = Reading(
            source.source,
            source.kind,
            examples if is_sample else None,
            clusters,
            list(source.notes),
            source.kind == "zero_one"
            or (source.kind == "score" and bool(np.isin(source.losses, (0, -1)).all())),
        )
    extent = None if loss_range is None else checks.loss_range(loss_range)
    if extent and reading.examples is not None:
        extent = _range_of_losses(extent, np.asarray(losses), reading.kind)
    masses = contents.counts if contents.weights is None else contents.weights
    if checks.flag("anytime", timing.anytime):
        if reading.examples is None:
            raise InputError(
                "anytime describes rows that arrive, but these are an exact population."
            )
        clusters_in_order = dependence_of(contents, rows, None, serial=False).codes
        arrival = arrival_of(source, clusters_in_order, timing.horizon, extent)
        dependence = dependence_of(contents._replace(times=arrival.codes), rows, None, serial=True)
        return Subject(
            losses, names, masses, dependence, forecasts, extent, reading, groups, arrival
        )
    require_a_single_look(timing.horizon)
    dependence = _dependence(contents._replace(losses=losses), reading, timing.serial)
    return Subject(losses, names, masses, dependence, forecasts, extent, reading, groups)
