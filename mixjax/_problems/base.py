"""All that the Monte Carlo loop asks of a problem: to draw a sample, and to score an output."""

import abc
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Protocol, TypeAlias

import numpy as np

from mixjax._engine import checks
from mixjax._engine.display import Readable
from mixjax._engine.types import PyTree
from mixjax._errors import InputError
from mixjax._problems.sample import Sample
from mixjax._problems.scoring import Score

Form: TypeAlias = Literal["matrix", "predictions", "product", "sampled"]


class Scorer(Protocol):
    """A problem on the device, as a pytree. Its methods are traced for one replicate."""

    @property
    def losses(self) -> PyTree:
        """The estimator's first argument."""

    @property
    def prior(self) -> PyTree: ...

    def sample(self, drawn: PyTree) -> Sample:
        """One replicate of what ``Population.draw`` gave."""

    def score(self, output: PyTree, sample: Sample) -> Score: ...


class Needs(NamedTuple):
    """What an estimator asks of a problem."""

    ordered: bool
    rule: str | None
    """The built-in estimator that it is. Those ignore a constant added to a row of losses."""
    reads_every_cell: bool
    """Whether each replicate works through the whole loss matrix, not only its totals."""


class Population(abc.ABC):
    """A problem made ready for an experiment at one n. A fact that it lacks is None."""

    dtype: np.dtype
    stream: int
    """Part of the seed, so that problems of different forms get independent draws."""
    loss_range: tuple[float, float]
    """As it was stated, or else the extremes of the losses."""
    log_size: float | None = None
    eta_local: float | None = None
    is_quick: bool = False
    """Whether a built-in estimator takes less time to run on it than to compile."""
    drawn_cells: int = 1
    """How many numbers the host draws for one replicate."""

    @property
    def eta_star(self) -> float | None:
        return None

    @abc.abstractmethod
    def cells(self, needs: Needs) -> int:
        """About how many numbers one replicate keeps in memory."""

    @abc.abstractmethod
    def draw(
        self, size: int, seeds: Sequence[np.random.SeedSequence], ordered: bool
    ) -> Iterator[PyTree]:
        """Endless batches of ``size`` replicates. Replicate k must not depend on ``size``."""

    @abc.abstractmethod
    def prior(self, name: str, given: PyTree) -> PyTree:
        """A user's prior, checked; or for None, the default."""

    @abc.abstractmethod
    def scorer(self, needs: Needs, prior: PyTree, loss_range: tuple[float, float]) -> Scorer: ...

    def at(self, n: int) -> "Population | None":
        """The same at another n, if that takes no work."""
        return None

    def evaluation_error(self, by_block: np.ndarray | None) -> float | None:
        """How far a mean score may be from the true risk, however many replicates it has."""
        return None


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class AnyProblem(Readable, abc.ABC):
    """What is known of a problem is reported beside the simulation, and never used by it."""

    loss_range: tuple[float, float] | None = None
    label: str | None = None
    theory_slope: float | Mapping[str, float] | None = None
    theory_axis: Literal["n", "n/log_size"] = field(default="n", repr=False)
    exact: Mapping[str, float] | None = None

    def __post_init__(self) -> None:
        if self.label is not None and not (isinstance(self.label, str) and self.label):
            raise InputError(f"label is {self.label!r}. Give the family's name as text.")
        if self.exact is not None and not isinstance(self.exact, Mapping):
            raise InputError("exact must map each estimator's name to its exact mean excess risk.")
        slopes = self.theory_slope
        for name, value in (self.exact or {}).items():
            checks.between(f"exact[{name!r}]", np.asarray(value)[()], -np.inf, np.inf, closed=True)
        for slope in slopes.values() if isinstance(slopes, Mapping) else [slopes or 0]:
            checks.between("theory_slope", slope, -np.inf, np.inf)
        if self.theory_axis not in ("n", "n/log_size"):
            raise InputError(f"theory_axis is {self.theory_axis!r}. Give 'n' or 'n/log_size'.")

    @property
    @abc.abstractmethod
    def _form(self) -> Form: ...

    @abc.abstractmethod
    def _population(self, n: int, seed: int, dtype: np.dtype | None) -> Population:
        """``dtype`` overrides the precision that the problem comes in."""

    @abc.abstractmethod
    def _is_same_as(self, other: "AnyProblem") -> bool:
        """Whether ``other`` visibly has the same loss, class and distribution."""

    @property
    def _identity(self) -> Hashable:
        """While both exist, two problems with the same identity have the same population."""
        return self

    def _check(self, n: int, needs: Needs, has_prior: bool) -> None:
        """Refuse, before any simulation, what cannot be run."""
        return None

    def _for_matrix_users(self, required: bool) -> "AnyProblem":
        """The same outcomes with the class listed, for a user's function that expects a matrix."""
        return self

    def _exact_excess(self, rule: str, rate: float, prior: PyTree, n: int) -> float | None:
        """The mean excess risk of a built-in estimator, where it has a closed form."""
        return None

    @property
    def _ends_ladder(self) -> bool:
        """Whether its family stops here only to be finite, so that it should not be the worst."""
        return False
