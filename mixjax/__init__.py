"""Stochastic mixability (van Erven, Grünwald, Reid and Williamson, 2012) in JAX.

Everything is a function of a loss matrix ``losses[outcome, predictor]`` and outcome ``weights``.
Only the names in ``__all__`` and the modules ``estimators``, ``families``, ``learners`` and ``losses``
are public.
"""

import importlib
from typing import TYPE_CHECKING

__version__ = "0.3.0"

__all__ = [
    "Analysis",
    "Combination",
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
    "Play",
    "Problem",
    "Product",
    "Rates",
    "Refinement",
    "Sample",
    "SampledProblem",
    "Status",
    "Tempering",
    "affordable_eta",
    "analyze",
    "check_refinement",
    "combine",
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
    "play",
    "predictor_etas",
    "psi",
    "read_table",
    "temper",
    "two_part",
]

_MODULES = ("estimators", "families", "learners", "losses")
_HOMES = {
    "_api.analysis": ["Analysis", "analyze"],
    "_api.combine": ["Combination", "combine"],
    "_api.load": ["load"],
    "_api.paper": ["PaperChecks"],
    "_api.rates": ["Rates", "measure_rates"],
    "_api.temper": ["Tempering", "temper"],
    "_kernels.affordable": ["affordable_eta"],
    "_kernels.critical": ["CriticalEta", "critical_eta", "predictor_etas"],
    "_kernels.gap": ["ConvexityGap", "convexity_gap"],
    "_engine.grid": ["Grid"],
    "_kernels.margin": ["Margin", "margin"],
    "_kernels.posterior": ["gibbs", "two_part"],
    "_kernels.psi": ["log_psi", "psi"],
    "_engine.status": ["Status"],
    "_errors": ["InputError"],
    "_comparison.compare": ["Comparison", "compare"],
    "_problems.continuous": ["ContinuousEta", "continuous_eta"],
    "_analysis.lower_bound": ["eta_lower_bound"],
    "_problems.refinement": ["Refinement", "check_refinement"],
    "_problems.sample": ["Estimate", "Sample"],
    "_problems.sampled": ["SampledProblem"],
    "_engine.product": ["Product"],
    "_problems.problem": ["Problem"],
    "_sequential.play": ["Play", "play"],
    "_tables.read": ["read_table"],
    "_tables.table": ["LossTable"],
    "losses._constant": ["mixability_constant"],
}

# Names load on first use, so that `mixjax --help` and a sweep's parent never wait for JAX.
if TYPE_CHECKING:
    from mixjax import estimators as estimators
    from mixjax import families as families
    from mixjax import learners as learners
    from mixjax import losses as losses
    from mixjax._analysis.lower_bound import eta_lower_bound
    from mixjax._api.analysis import Analysis, analyze
    from mixjax._api.combine import Combination, combine
    from mixjax._api.load import load
    from mixjax._api.paper import PaperChecks
    from mixjax._api.rates import Rates, measure_rates
    from mixjax._api.temper import Tempering, temper
    from mixjax._comparison.compare import Comparison, compare
    from mixjax._engine.grid import Grid
    from mixjax._engine.product import Product
    from mixjax._engine.status import Status
    from mixjax._errors import InputError
    from mixjax._kernels.affordable import affordable_eta
    from mixjax._kernels.critical import CriticalEta, critical_eta, predictor_etas
    from mixjax._kernels.gap import ConvexityGap, convexity_gap
    from mixjax._kernels.margin import Margin, margin
    from mixjax._kernels.posterior import gibbs, two_part
    from mixjax._kernels.psi import log_psi, psi
    from mixjax._problems.continuous import ContinuousEta, continuous_eta
    from mixjax._problems.problem import Problem
    from mixjax._problems.refinement import Refinement, check_refinement
    from mixjax._problems.sample import Estimate, Sample
    from mixjax._problems.sampled import SampledProblem
    from mixjax._sequential.play import Play, play
    from mixjax._tables.read import read_table
    from mixjax._tables.table import LossTable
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
