"""``temper``: from a posterior's log-likelihoods to the power that it should have."""

from typing import Unpack

import numpy as np

from mixjax._engine import checks
from mixjax._engine.types import Numbers
from mixjax._tables.keys import FormKeys, keys_of, require_known_keys
from mixjax._tempering.influence import TemperSettings
from mixjax._tempering.posterior import Latent, Params, arrays_in, posterior_of
from mixjax._tempering.read import DrawSource, read_draws
from mixjax._tempering.result import Tempering
from mixjax._tempering.tempering import run_temper


def temper(
    log_likelihood: DrawSource,
    *,
    power: float = 1.0,
    params: Params | None = None,
    var_name: str | None = None,
    clusters: Numbers | None = None,
    alpha: float = 0.05,
    seed: int = 0,
    latent: Latent | None = None,
    warmup: int = 0,
    trust: bool = False,
    **form_keys: Unpack[FormKeys],
) -> Tempering:
    """Is this posterior overconfident, and at what power of the likelihood would it not be?

    At a power up to ``eta_local``, every credible interval covers in large samples; a correct model
    has 1. This estimates it with no refit. It is asymptotic and local, so the eta* of the whole class
    may be lower.

    Args:
        log_likelihood: pointwise, as ``[draw, observation]`` or ``[chain, draw, observation]``; the
            dict of NumPyro's ``log_likelihood``; ArviZ's ``InferenceData`` or ``DataTree``, or its
            ``log_likelihood`` group; or the paths of ``.nc``, ``.npy``, CSV or xlsx files.
        power: the one that the draws were made at. The log-likelihoods are not multiplied by it.
        params: parameter draws, as an array or by name, to get corrected standard errors. ArviZ's
            data and CmdStan's files bring their own, and a list of names chooses among those.
        var_name: the observed variable, if there are several.
        clusters: a label per observation, in the variable's own shape. Those with one label
            may depend on each other.
        alpha: the chance of calling a correct model overconfident, at most.
        seed: for splitting the observations.
        latent: for a hierarchical model, the log-density of each cluster's own effects, as
            ``[draw, cluster]`` or the name of a saved variable. Its coordinate or column names say which
            cluster is which; without those, a categorical's order, or else that of the sorted labels.
            The global ``params`` are then judged across clusters, and get wider intervals in place
            of a power.
        warmup: how many draws to leave out at the start of each chain.
        trust: whether values that are all at least 0 really are log-densities.
        form_keys: how a file is written, as for ``read_table``: ``sep``, ``decimal``, ``encoding``,
            ``header_row`` and ``sheet``.

    Raises:
        InputError: for a transposed matrix, too few effective draws or observations, a value that is
            not finite, draws that have not settled, or many latent parameters without ``latent``.
    """
    settings = TemperSettings.checked(power, alpha, seed)
    warmup = checks.count("warmup", warmup, 0, 2**31)
    shapes = [np.shape(values) for values in arrays_in(params).values()]
    require_known_keys(form_keys, FormKeys.__annotations__)
    draws = read_draws(log_likelihood, var_name, shapes, keys_of(form_keys))
    posterior = posterior_of(draws, params, clusters, latent, warmup)
    return run_temper(draws, posterior, settings, checks.flag("trust", trust))
