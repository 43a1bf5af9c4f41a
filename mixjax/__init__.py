"""Stochastic mixability (van Erven, Grünwald, Reid and Williamson, 2012) in JAX.

Everything is a function of a loss matrix ``losses[outcome, predictor]`` and outcome ``weights``.
Only the names in ``__all__`` and the module ``mixjax.losses`` are public.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mixjax import losses as losses
    from mixjax._core.critical import critical_eta, predictor_etas
    from mixjax._core.gap import convexity_gap
    from mixjax._core.grid import Grid
    from mixjax._core.margin import margin
    from mixjax._core.posterior import gibbs, two_part
    from mixjax._core.psi import log_psi, psi
    from mixjax._core.status import Status
    from mixjax._learn.compare import compare
    from mixjax._learn.continuous import continuous_eta
    from mixjax._learn.lower_bound import eta_lower_bound
    from mixjax._learn.problem import Problem
    from mixjax._learn.rates import measure_rates
    from mixjax._learn.refinement import check_refinement
    from mixjax._tables.read import read_table
    from mixjax.losses._constant import mixability_constant

__version__ = "0.1.0"

__all__ = [
    "Grid",
    "Problem",
    "Status",
    "check_refinement",
    "compare",
    "continuous_eta",
    "convexity_gap",
    "critical_eta",
    "eta_lower_bound",
    "gibbs",
    "log_psi",
    "margin",
    "measure_rates",
    "mixability_constant",
    "predictor_etas",
    "psi",
    "read_table",
    "two_part",
]

# Names load on first use, so that `mixjax --help` and a sweep's parent never wait for JAX.
_HOMES = {
    "Grid": "_core.grid",
    "Problem": "_learn.problem",
    "Status": "_core.status",
    "check_refinement": "_learn.refinement",
    "compare": "_learn.compare",
    "continuous_eta": "_learn.continuous",
    "convexity_gap": "_core.gap",
    "critical_eta": "_core.critical",
    "eta_lower_bound": "_learn.lower_bound",
    "gibbs": "_core.posterior",
    "log_psi": "_core.psi",
    "margin": "_core.margin",
    "measure_rates": "_learn.rates",
    "mixability_constant": "losses._constant",
    "predictor_etas": "_core.critical",
    "psi": "_core.psi",
    "read_table": "_tables.read",
    "two_part": "_core.posterior",
}


def __getattr__(name: str) -> Any:
    if name == "losses":
        return importlib.import_module("mixjax.losses")
    if name not in _HOMES:
        raise AttributeError(f"module 'mixjax' has no attribute {name!r}")
    globals()[name] = getattr(importlib.import_module(f"mixjax.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return [*__all__, "losses", "__version__"]
