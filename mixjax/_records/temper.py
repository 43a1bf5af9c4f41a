"""The result of checking a posterior for overconfidence."""

from dataclasses import dataclass, field

from mixjax._records.run import Run, Tables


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
    """The posterior's interval, stretched about its mean to ``advised_sd``. None in format 2."""

    @property
    def is_set_elsewhere(self) -> bool:
        """Whether the rows explain so little of its spread that a prior or a latent layer may set it."""
        return self.corrected_sd < self.posterior_sd / 2


@dataclass(frozen=True, kw_only=True)
class TemperRecord(Run):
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
    """What was assumed in reading the draws, and could be wrong."""
    has_latent: bool = False
    """Whether the global parameters were judged across groups. The bounds are then for the worst of them."""


def temper_tables(result: TemperRecord) -> Tables:
    influence = [{"observation": k, "influence": share} for k, share in enumerate(result.influence)]
    return {"influence": influence, "parameters": [vars(p) for p in result.parameters]}
