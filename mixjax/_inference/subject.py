"""What an analysis is about, and how it is to be done. Both are checked before any computing."""

from dataclasses import dataclass

import numpy as np

from mixjax._core import checks
from mixjax._core.call import enter, in_precision
from mixjax._core.inputs import Matrix, unpack
from mixjax._errors import InputError
from mixjax._problems.problem import Problem
from mixjax._records.analysis import Reading
from mixjax._tables.read import LossTable

MAX_PREDICTORS = 2**17


@dataclass(frozen=True)
class Subject:
    """A loss matrix, and how its rows arose."""

    losses: Matrix
    names: tuple[str, ...]
    masses: np.ndarray | None
    """Counts for a sample, and otherwise a population's weights."""
    clusters: np.ndarray | None
    loss_range: tuple[float, float] | None
    reading: Reading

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
    """Scores may be bounded as they are written, though the losses are their negatives."""
    low, high = checks.loss_range(given)
    if kind in ("score", "log_likelihood") and not low <= losses.min() <= losses.max() <= high:
        low, high = -high, -low
    return checks.loss_range((low, high), losses)


def subject_of(
    source: LossTable | Problem, loss_range: object, dtype: np.dtype | None, label: str = "problem"
) -> Subject:
    """A table's rows are a sample unless it has weights. A problem's are its population."""
    listed = source._for_matrix_users(required=True) if isinstance(source, Problem) else source
    assert isinstance(listed, Problem | LossTable)
    contents = unpack(listed)
    losses = in_precision(contents.losses, dtype)
    with enter(losses) as call:
        rows, width = call.source.shape
    checks.count("the number of predictors", width, 1, MAX_PREDICTORS)
    names = contents.names or tuple(f"column_{k}" for k in range(width))
    if len(set(names)) < width:
        raise InputError("Two predictors have the same name. Give each column its own.")
    reading = Reading(label, "loss", None, None, [])
    if isinstance(source, LossTable):
        examples = rows if source.counts is None else int(source.counts.sum())
        clusters = None if source.clusters is None else len(set(source.clusters))
        is_sample = source.weights is None
        reading = Reading(
            source.source,
            source.kind,
            examples if is_sample else None,
            clusters,
            list(source.notes),
        )
    extent = None if loss_range is None else checks.loss_range(loss_range)
    if extent and reading.examples is not None:
        extent = _range_of_losses(extent, np.asarray(losses), reading.kind)
    masses = contents.counts if contents.weights is None else contents.weights
    return Subject(losses, names, masses, contents.clusters, extent, reading)
