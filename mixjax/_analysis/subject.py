"""What an analysis is about, and how it is to be done. Both are checked before any computing."""

import dataclasses
from dataclasses import dataclass

import numpy as np

from mixjax import losses as loss_functions
from mixjax._analysis.result import Reading
from mixjax._comparison.dependence import Dependence, Timing, dependence_of
from mixjax._comparison.differences import require_usable_scale
from mixjax._engine import checks
from mixjax._engine.call import in_precision, prepare_call
from mixjax._engine.inputs import LossMatrix, unpack
from mixjax._errors import InputError
from mixjax._problems.problem import Problem
from mixjax._tables.table import Forecasts, LossTable

MAX_PREDICTORS = 2**17


@dataclass(frozen=True)
class Subject:
    """A loss matrix, and how its rows arose."""

    losses: LossMatrix
    names: tuple[str, ...]
    masses: np.ndarray | None
    """A sample's counts, or the weights that make its dates count equally; or a population's weights."""
    dependence: Dependence
    forecasts: Forecasts | None
    """The targets and predictions behind the losses, which ``reading.kind`` scored."""
    loss_range: tuple[float, float] | None
    reading: Reading
    shared_ids: dict[str, np.ndarray] = dataclasses.field(default_factory=dict)
    """Ids that could be clusters, where the user has said nothing of those."""
    has_times: bool = False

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
    """``given`` is the range of the cells as they were written, which need not have been losses."""
    low, high = checks.loss_range(given)
    if kind == "likelihood" and low <= 0:
        raise InputError(
            f"loss_range starts at {low:g}, but a likelihood near 0 has no bounded loss. Give the least "
            "likelihood that can occur, or remove loss_range."
        )
    limits = (low, high)
    if kind in ("score", "log_likelihood", "likelihood"):
        limits = (-np.log(high), -np.log(low)) if kind == "likelihood" else (0 - high, 0 - low)
    if not limits[0] <= losses.min() <= losses.max() <= limits[1]:
        cells = {"score": -losses, "log_likelihood": -losses, "likelihood": np.exp(-losses)}
        name = f"{kind}s" if kind in cells else "losses"
        remedy = (
            f"That is outside loss_range=({low:g}, {high:g}). Give the true range of the {name}."
        )
        is_inside = (losses >= limits[0]) & (losses <= limits[1])
        checks.require(name, cells.get(kind, losses), is_inside, remedy)
    return float(limits[0]), float(limits[1])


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
    reading, forecasts = Reading(label, "loss", None, None, []), None
    if isinstance(source, Problem) and (made := source._predictions):
        kinds = [
            name for name in loss_functions.__all__ if getattr(loss_functions, name) is made.loss
        ]
        reading = dataclasses.replace(reading, kind=kinds[0] if kinds else "custom")
        forecasts = Forecasts(np.asarray(made.y), np.asarray(made.values, float), np.arange(rows))
    if isinstance(source, LossTable):
        require_usable_scale(source.losses)
        forecasts = source._forecasts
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
    masses = contents.counts if contents.weights is None else contents.weights
    if not isinstance(source, LossTable) or reading.examples is None:
        if timing.anytime or timing.serial is True:
            raise InputError(
                "serial and anytime describe a sample, but these rows are an exact population. Remove them."
            )
        extent = None if loss_range is None else checks.loss_range(loss_range)
        return Subject(losses, names, masses, Dependence(), forecasts, extent, reading)
    table = np.asarray(losses)
    extent = None if loss_range is None else _range_of_losses(loss_range, table, reading.kind)
    dependence = dependence_of(source, contents._replace(losses=table), timing, loss_range=extent)
    reading.notes.extend(filter(None, [dependence.remark]))
    masses = masses if dependence.row_weights is None else dependence.row_weights
    ids, has_times = source._shared_ids, dependence.serial and source.times is not None
    return Subject(losses, names, masses, dependence, forecasts, extent, reading, ids, has_times)
