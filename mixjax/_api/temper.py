"""``temper``: from a posterior's log-likelihoods to the power that it should have."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, Unpack

import numpy as np

from mixjax._api.result import Reportable
from mixjax._engine import checks
from mixjax._engine.types import Numbers
from mixjax._errors import InputError
from mixjax._records.temper import TemperRecord, temper_tables
from mixjax._tables.keys import FormKeys, keys_of, require_known_keys
from mixjax._tempering.influence import TemperSettings
from mixjax._tempering.posterior import Params, arrays_in, posterior_of
from mixjax._tempering.read import DrawSource, read_draws
from mixjax._tempering.temper import run_temper

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes


@dataclass(frozen=True, kw_only=True, repr=False)
class Tempering(Reportable, TemperRecord):
    """The result of ``temper``. Its attributes are the keys of ``result.json``."""

    def __repr__(self) -> str:
        return (
            f"Tempering(overconfident={self.overconfident}, advised_power={self.advised_power:.2g}, "
            f"eta={self.eta:.2g}, upper={self.upper:.2g}, power={self.power:g})"
        )

    def to_frame(self, table: Literal["influence", "parameters"] = "influence") -> "pd.DataFrame":
        """One row per observation, or one per parameter."""
        from mixjax._records.frames import as_frame

        if not (rows := temper_tables(self).get(table)):
            raise InputError(
                f"There is no table {table!r}. Ask for influence, or give temper params."
            )
        return as_frame(rows).set_index(next(iter(rows[0])))

    def plot(
        self, kind: Literal["influence", "parameters"] = "influence", ax: "Axes | None" = None
    ) -> "Axes":
        """Draw one of the report's figures on ``ax``, or else in a new pyplot figure."""
        from mixjax._report.figures import plot
        from mixjax._report.temper_page import temper_figures

        return plot({name: f.panels[0] for name, f in temper_figures(self).items()}, kind, ax)


def temper(
    log_likelihood: DrawSource,
    *,
    power: float = 1.0,
    params: Params | None = None,
    var_name: str | None = None,
    clusters: Numbers | None = None,
    alpha: float = 0.05,
    seed: int = 0,
    latent: Numbers | str | None = None,
    warmup: int = 0,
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
        clusters: a label per observation, flat or in the variable's own shape. Those with one label
            may depend on each other.
        alpha: the chance of calling a correct model overconfident, at most.
        seed: for splitting the observations.
        latent: for a hierarchical model, the log-density of each cluster's own effects, as
            ``[draw, cluster]`` in the order of the sorted labels, or the name of a saved variable.
            The global ``params`` are then judged across clusters, and get wider intervals in place
            of a power.
        warmup: how many draws to leave out at the start of each chain.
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
    try:
        posterior = posterior_of(draws, params, clusters, latent, warmup)
        return Tempering(**vars(run_temper(draws, posterior, settings)))
    except InputError as error:
        raise InputError(" ".join([str(error), *draws.doubts])) from None
