"""The result of checking a posterior for overconfidence."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Self

from mixjax._errors import InputError
from mixjax._runs.document import Tables
from mixjax._runs.result import Result, Unchecked

if TYPE_CHECKING:
    import pandas as pd
    import wandb
    from matplotlib.axes import Axes

    from mixjax._runs.document import Document, Overview
    from mixjax._runs.panels import Sections


@dataclass(frozen=True)
class Parameter:
    """A row of ``parameters.csv``."""

    name: str
    mean: float
    posterior_sd: float
    corrected_sd: float
    """How much the posterior mean would vary between data sets: the infinitesimal jackknife."""
    affected: bool
    """Whether there is evidence that it exceeds ``posterior_sd``."""
    advised_sd: float
    """The larger of the two."""
    low: float | None = None
    high: float | None = None
    """The posterior's interval, stretched about its mean to ``advised_sd``."""

    @property
    def is_set_elsewhere(self) -> bool:
        """Whether the rows explain so little of its spread that a prior or a latent layer may set it."""
        return self.corrected_sd < self.posterior_sd / 2


@dataclass(frozen=True, kw_only=True, repr=False)
class Tempering(Result):
    """The result of ``temper``. Its attributes are the keys of ``result.json``."""

    command: str = "temper"
    source: str
    power: float
    """The one that the draws were made at."""
    alpha: float
    eta: float
    """The plug-in estimate of eta_local, which tends to be too low."""
    lower: float
    upper: float
    """Each is a one-sided confidence bound on eta_local."""
    overconfident: bool
    advised_power: float
    influence: list[float]
    """Each observation's share of the variance in the worst direction."""
    parameters: list[Parameter]
    n_observations: int
    n_clusters: int | None
    n_draws: int
    effective_draws: float
    effective_parameters: float
    notes: list[str]
    doubts: list[str] = field(default_factory=list)
    """What a stored result assumed in reading its draws. ``temper`` itself refuses to assume."""
    has_latent: bool = False
    """Whether the global parameters were judged across groups. The bounds are then for the worst of them."""

    @property
    def unjudged(self) -> list[str]:
        """The parameters that a latent layer may set, where none was given."""
        return [] if self.has_latent else [p.name for p in self.parameters if p.is_set_elsewhere]

    def __repr__(self) -> str:
        return (
            f"Tempering(overconfident={self.overconfident}, advised_power={self.advised_power:.2g}, "
            f"eta={self.eta:.2g}, upper={self.upper:.2g}, power={self.power:g})"
        )

    def to_frame(self, table: Literal["influence", "parameters"] = "influence") -> "pd.DataFrame":
        """One row per observation, or one per parameter."""
        from mixjax._runs.frames import as_frame

        if not (rows := self._tables().get(table)):
            raise InputError(
                f"There is no table {table!r}. Ask for influence, or give temper params."
            )
        return as_frame(rows).set_index(next(iter(rows[0])))

    def plot(
        self, kind: Literal["influence", "parameters"] = "influence", ax: "Axes | None" = None
    ) -> "Axes":
        """Draw one of the report's figures on ``ax``, or else in a new pyplot figure."""
        from mixjax._runs.figures import plot
        from mixjax._tempering.page import temper_figures

        return plot({name: f.panels[0] for name, f in temper_figures(self).items()}, kind, ax)

    def _tables(self) -> Tables:
        influence = [
            {"observation": k, "influence": share} for k, share in enumerate(self.influence)
        ]
        return {"influence": influence, "parameters": [vars(p) for p in self.parameters]}

    def _document(self) -> "Document":
        from mixjax._tempering.page import temper_document

        return temper_document(self)

    def _log(self, run: "wandb.Run") -> None:
        from mixjax._tempering.metrics import log_temper

        log_temper(run, self)

    @classmethod
    def _overview(cls, runs: Sequence[Self]) -> "Overview":
        from mixjax._tempering.page import temper_overview

        return temper_overview(runs)

    @classmethod
    def _dashboard(cls) -> "Sections":
        from mixjax._tempering.dashboard import sections

        return sections()

    @classmethod
    def _migrate(cls, stored: Unchecked, folder: Path) -> None:
        from mixjax._tempering.migrations import migrate

        migrate(stored)
