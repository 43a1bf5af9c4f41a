"""Everything that ``temper`` finds out about one posterior."""

import numpy as np

from mixjax._runs.runtime import describe_devices
from mixjax._tempering import screening
from mixjax._tempering.centred import Centred
from mixjax._tempering.draws import Draws
from mixjax._tempering.groups import across_groups
from mixjax._tempering.influence import TemperSettings
from mixjax._tempering.posterior import Posterior
from mixjax._tempering.power import safe_power
from mixjax._tempering.result import Tempering


def run_temper(
    draws: Draws, posterior: Posterior, settings: TemperSettings, trust: bool
) -> Tempering:
    values, power = posterior.log_likelihood, settings.power
    total_draws, observations = values.shape
    codes = np.arange(observations) if posterior.codes is None else posterior.codes
    count, unit = int(codes.max()) + 1, "observations" if posterior.codes is None else "clusters"
    screening.require_enough(count, unit, total_draws)
    centred = Centred(values)
    screening.require_usable_values(centred, posterior, draws)
    if not trust:
        screening.require_logarithms(centred, values)
    screening.require_settled(observations * centred.by_draw, posterior.chains, power)
    if posterior.codes is not None:
        centred = Centred(np.array([np.bincount(codes, row) for row in values]))
    if posterior.latent is None:
        found = safe_power(centred, posterior, unit, settings)
    else:
        found = across_groups(power * centred.values + posterior.latent, posterior, settings)

    notes = list(draws.notes)
    if found.effective_draws < screening.ENOUGH_EFFECTIVE_DRAWS:
        notes.append(
            f"With about {found.effective_draws:.0f} effective draws, more sampling would sharpen this."
        )
    influence = np.zeros(len(posterior.is_observed))
    influence[posterior.is_observed] = (found.shares / np.bincount(codes))[codes]
    is_overconfident = found.upper < power
    return Tempering(
        source=draws.source,
        power=power,
        alpha=settings.alpha,
        eta=found.eta,
        lower=found.lower,
        upper=found.upper,
        overconfident=is_overconfident,
        advised_power=found.eta if is_overconfident and posterior.latent is None else power,
        influence=influence.tolist(),
        parameters=found.parameters,
        n_observations=observations,
        n_clusters=None if posterior.codes is None else count,
        n_draws=total_draws,
        effective_draws=found.effective_draws,
        effective_parameters=found.effective_parameters,
        notes=notes,
        has_latent=posterior.latent is not None,
        config={"power": power, "alpha": settings.alpha, "seed": settings.seed},
        device=describe_devices(None),
    )
