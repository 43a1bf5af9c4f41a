"""All that the Monte Carlo loop asks of a problem: to draw a sample, and to score an output."""

import abc
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Literal, NamedTuple, Protocol

import jax
import numpy as np
from jax import Array

from mixjax._core import checks
from mixjax._core.display import Readable
from mixjax._core.sources import static
from mixjax._core.types import Numbers, PyTree
from mixjax._errors import InputError


@jax.tree_util.register_dataclass
@dataclass(frozen=True, repr=False)
class Sample(Readable):
    """One replicate, as an estimator sees it."""

    counts: Array
    """How often each outcome was drawn, as integers."""
    rows: Array | None
    """The outcomes in the order drawn, if the estimator is ``ordered``."""
    loss_range: tuple[float, float] = static()


class Score(NamedTuple):
    """How one output did."""

    excess: Array
    fault: Array
    """0, or one more than an index into the scorer's ``faults``."""


class Scorer(Protocol):
    """A problem on the device, as a pytree. Its methods are traced for one replicate."""

    faults: ClassVar[tuple[str, ...]]
    """What can be wrong with an output, as in "the estimator returned ..."."""

    @property
    def losses(self) -> PyTree:
        """The estimator's first argument."""

    @property
    def prior(self) -> PyTree: ...

    def sample(self, drawn: PyTree) -> Sample:
        """One replicate of what ``Population.draw`` gave."""

    def score(self, output: PyTree) -> Score: ...


class Needs(NamedTuple):
    """What an estimator asks of a problem."""

    ordered: bool
    ignores_offsets: bool
    """Whether adding a constant to a row of losses leaves its output unchanged."""


class Population(abc.ABC):
    """A problem made ready for an experiment, in one precision."""

    dtype: np.dtype
    stream: int
    """Part of the seed, so that problems of different forms get independent draws."""
    log_size: float
    eta_star: float
    loss_range: tuple[float, float]
    """As it was stated, or else the extremes of the losses."""

    @abc.abstractmethod
    def cells(self, n: int, ordered: bool) -> int:
        """About how many numbers one replicate keeps in memory."""

    @abc.abstractmethod
    def draw(
        self, n: int, size: int, seeds: Sequence[np.random.SeedSequence], ordered: bool
    ) -> Iterator[PyTree]:
        """Endless batches of ``size`` replicates. Replicate k must not depend on ``size``."""

    @abc.abstractmethod
    def prior(self, name: str, given: Numbers | None) -> PyTree:
        """A user's prior, checked and normalised."""

    @abc.abstractmethod
    def scorer(self, needs: Needs, prior: PyTree, loss_range: tuple[float, float]) -> Scorer: ...


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class AnyProblem(Readable, abc.ABC):
    """What is known of a problem is reported beside the simulation, and never used by it."""

    loss_range: tuple[float, float] | None = None
    theory_slope: float | None = None
    theory_axis: Literal["n", "n/log_size"] = field(default="n", repr=False)

    def __post_init__(self) -> None:
        if self.theory_slope is not None:
            checks.between("theory_slope", self.theory_slope, -np.inf, np.inf)
        if self.theory_axis not in ("n", "n/log_size"):
            raise InputError(f"theory_axis is {self.theory_axis!r}. Give 'n' or 'n/log_size'.")

    @abc.abstractmethod
    def _population(self, dtype: np.dtype | None) -> Population:
        """``dtype`` overrides the precision that the problem comes in."""

    def _exact_excess(self, rule: str, rate: float, prior: PyTree, n: int) -> float | None:
        """The mean excess risk of a built-in estimator, where it has a closed form."""
        return None

    @property
    def _ends_ladder(self) -> bool:
        """Whether its family stops here only to be finite, so that it should not be the worst."""
        return False
