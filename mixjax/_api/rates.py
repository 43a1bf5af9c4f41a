"""``measure_rates``: from a family and some estimators to their learning curves."""

import dataclasses
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import jax
import numpy as np

from mixjax._api.result import Reportable
from mixjax._engine.precision import full_products, precision
from mixjax._engine.sharding import active_mesh
from mixjax._engine.types import Numbers
from mixjax._errors import InputError
from mixjax._rates.experiment import summarise
from mixjax._rates.plan import plan_experiment
from mixjax._rates.point import Known, measure_point
from mixjax._rates.simulate import Simulation
from mixjax._rates.slopes import LAST_IS_WORST
from mixjax._rates.specs import Choices, parse_estimators
from mixjax._rates.targets import Family, NamedFamily, Resolver
from mixjax._records.rates import RatesRecord, Statistic, rates_tables
from mixjax._records.settings import plain_dict

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes


@dataclass(frozen=True, kw_only=True, repr=False)
class Rates(Reportable, RatesRecord):
    """The result of ``measure_rates``. ``slopes``, ``rates`` and ``members`` are lists of dicts."""

    def __repr__(self) -> str:
        from mixjax._report.rates_page import summary_table
        from mixjax._report.terminal import table_lines

        head = f"Rates(replicates={self.replicates}, seed={self.seed})"
        return "\n".join([head, *table_lines(summary_table(self))])

    def to_frame(
        self, table: Literal["rates", "slopes", "members", "info"] = "rates"
    ) -> "pd.DataFrame":
        """One of the tables. ``rates`` has the worst member for each family, estimator and n."""
        from mixjax._records.frames import as_frame

        if table not in ("rates", "slopes", "members", "info"):
            raise InputError(f"table is {table!r}. Give rates, slopes, members or info.")
        return as_frame(rates_tables(self)[table])

    def plot(
        self,
        kind: Literal[
            "excess_risk",
            "ratio",
            "eta_star",
            "eta_n",
            "eta_local",
            "learning_rate",
            "slope",
            "regret",
        ] = "excess_risk",
        ax: "Axes | None" = None,
        *,
        family: str | None = None,
        statistic: Statistic | None = None,
    ) -> "Axes":
        """Draw the curves of one family, or of all, on ``ax`` or else in a new pyplot figure.

        ``statistic`` defaults to the first that was measured.
        """
        from mixjax._report.figures import plot
        from mixjax._report.rates_page import single_panels

        return plot(single_panels(self, family, statistic), kind, ax)


jax.tree_util.register_dataclass(Rates, [], [field.name for field in dataclasses.fields(Rates)])


def measure_rates(
    family: Family,
    estimators: Choices,
    *,
    n: Numbers,
    replicates: int = 1000,
    seed: int = 0,
    statistic: Statistic | Sequence[Statistic] = "mean",
) -> Rates:
    """Measure how fast estimators learn: the worst mean excess risk in a family, against n.

    Every member is simulated once, and the worst again on fresh draws. All estimators see the same
    samples. Inside ``jax.set_mesh``, replicates are split over the mesh's devices.

    Args:
        family: ``family(n)`` returns a list of ``Problem`` or ``SampledProblem``.
        estimators: a list of names from ``mixjax.estimators`` and of functions ``(losses, sample,
            *, key, learning_rate, prior)``. Or a mapping from a name to either, or to
            ``{"_target_": ..., "learning_rate": ..., "prior": ...}`` with any further keywords.
            A ``Learner``, or a name from ``mixjax.learners``, serves too: its excess is its mean regret
            against f*, divided by n.
        n: the sample sizes.
        replicates: samples per member.
        seed: repeats a run within one release.
        statistic: ``"mean"`` over the replicates, a quantile's level in (0, 1), or a list of these.

    Example:
        >>> import mixjax
        >>> def coins(n):  # the two sides get closer as n grows
        ...     return [mixjax.Problem([[0, 1], [1, 0]], weights=[n**0.5 + 1, n**0.5 - 1])]
        >>> result = mixjax.measure_rates(coins, ["erm"], n=[100, 1000, 10000], replicates=20000)
        >>> round(result.slopes[0]["slope"], 1)
        -0.5
    """
    simulation = Simulation.checked(replicates, seed, None, active_mesh(), statistic)
    specs = parse_estimators(estimators, Resolver())
    if not callable(family):
        raise InputError(
            "family must be a function of n. For one problem, pass lambda n: [problem]."
        )
    label = getattr(getattr(family, "func", family), "__name__", "family").strip("<>")
    # The members are small, so only the replicates are split.
    with jax.set_mesh(None), full_products():
        points, specs = plan_experiment([NamedFamily(label, family)], n, specs)
        known: Known = {}
        measured = [(point, measure_point(point, specs, simulation, known)) for point in points]
        with precision(any(p.dtype == "float64" for p in known.values())):  # to record the device
            result = summarise(measured, specs, simulation)
    for note in result.notes:
        if LAST_IS_WORST in note or any(note in rows.alarms for _, rows in measured):
            warnings.warn(note, RuntimeWarning, stacklevel=2)
    for family_name, doubt in {r["family"]: r["doubt"] for r in result.rates if r["doubt"]}.items():
        warnings.warn(f"{family_name}: {doubt}.", RuntimeWarning, stacklevel=2)
    # A report on several saved results tells them apart by these.
    keywords = {k: v for k, v in getattr(family, "keywords", {}).items() if np.isscalar(v)}
    config = {**result.config, "problem": plain_dict(keywords)} if keywords else result.config
    return Rates(**{**vars(result), "config": config})
