"""The result of checking a posterior for overconfidence."""

from dataclasses import dataclass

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


def temper_tables(result: TemperRecord) -> Tables:
    influence = [{"observation": k, "influence": share} for k, share in enumerate(result.influence)]
    return {"influence": influence, "parameters": [vars(p) for p in result.parameters]}
