"""Stochastic mixability (van Erven, Grünwald, Reid and Williamson, 2012) in JAX.

Everything is a function of a loss matrix ``losses[outcome, predictor]`` and outcome ``weights``.
Only the names in ``__all__`` and the modules ``estimators``, ``families`` and ``losses`` are public.
"""

import importlib
from typing import TYPE_CHECKING

__version__ = "0.2.0"

__all__ = [
    "Analysis",
    "Comparison",
    "ContinuousEta",
    "ConvexityGap",
    "CriticalEta",
    "Estimate",
    "Grid",
    "InputError",
    "LossTable",
    "Margin",
    "PaperChecks",
    "Problem",
    "Product",
    "Rates",
    "Refinement",
    "Sample",
    "SampledProblem",
    "Status",
    "Tempering",
    "analyze",
    "check_refinement",
    "compare",
    "continuous_eta",
    "convexity_gap",
    "critical_eta",
    "eta_lower_bound",
    "gibbs",
    "load",
    "log_psi",
    "margin",
    "measure_rates",
    "mixability_constant",
    "predictor_etas",
    "psi",
    "read_table",
    "temper",
    "two_part",
]

_MODULES = ("estimators", "families", "losses")
_HOMES = {
    "_api.analysis": ["Analysis", "analyze"],
    "_api.load": ["PaperChecks", "load"],
    "_api.rates": ["Rates", "measure_rates"],
    "_api.temper": ["Tempering", "temper"],
    "_core.critical": ["CriticalEta", "critical_eta", "predictor_etas"],
    "_core.gap": ["ConvexityGap", "convexity_gap"],
    "_core.grid": ["Grid"],
    "_core.margin": ["Margin", "margin"],
    "_core.posterior": ["gibbs", "two_part"],
    "_core.psi": ["log_psi", "psi"],
    "_core.status": ["Status"],
    "_errors": ["InputError"],
    "_inference.compare": ["Comparison", "compare"],
    "_inference.continuous": ["ContinuousEta", "continuous_eta"],
    "_inference.lower_bound": ["eta_lower_bound"],
    "_inference.refinement": ["Refinement", "check_refinement"],
    "_problems.sample": ["Estimate", "Sample"],
    "_problems.sampled": ["SampledProblem"],
    "_core.product": ["Product"],
    "_problems.problem": ["Problem"],
    "_tables.read": ["LossTable", "read_table"],
    "losses._constant": ["mixability_constant"],
}

# Names load on first use, so that `mixjax --help` and a sweep's parent never wait for JAX.
if TYPE_CHECKING:
    from mixjax import estimators as estimators
    from mixjax import families as families
    from mixjax import losses as losses
    from mixjax._api.analysis import Analysis, analyze
    from mixjax._api.load import PaperChecks, load
    from mixjax._api.rates import Rates, measure_rates
    from mixjax._api.temper import Tempering, temper
    from mixjax._core.critical import CriticalEta, critical_eta, predictor_etas
    from mixjax._core.gap import ConvexityGap, convexity_gap
    from mixjax._core.grid import Grid
    from mixjax._core.margin import Margin, margin
    from mixjax._core.posterior import gibbs, two_part
    from mixjax._core.product import Product
    from mixjax._core.psi import log_psi, psi
    from mixjax._core.status import Status
    from mixjax._errors import InputError
    from mixjax._inference.compare import Comparison, compare
    from mixjax._inference.continuous import ContinuousEta, continuous_eta
    from mixjax._inference.lower_bound import eta_lower_bound
    from mixjax._inference.refinement import Refinement, check_refinement
    from mixjax._problems.problem import Problem
    from mixjax._problems.sample import Estimate, Sample
    from mixjax._problems.sampled import SampledProblem
    from mixjax._tables.read import LossTable, read_table
    from mixjax.losses._constant import mixability_constant
else:

    def __getattr__(name: str) -> object:
        if name in _MODULES:
            return importlib.import_module(f"mixjax.{name}")
        for home, names in _HOMES.items():
            if name in names:
                globals()[name] = getattr(importlib.import_module(f"mixjax.{home}"), name)
                return globals()[name]
        raise AttributeError(f"module 'mixjax' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, *_MODULES, "__version__"]
