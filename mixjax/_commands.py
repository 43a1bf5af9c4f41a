"""One description of each command, which the command line, the store, the report and wandb look up.

Its parts are given by name and imported on first use, as entry points are. So ``mixjax --help`` loads
no JAX, and printing a result loads no wandb. ``tests/test_commands.py`` checks that the parts fit.
"""

import pkgutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Generic, TypeVar

if TYPE_CHECKING:
    import wandb

    from mixjax._app.config import CommonConfig
    from mixjax._app.work import Work
    from mixjax._records.run import Run, Tables
    from mixjax._report.document import Document, Overview

Part = TypeVar("Part")


@dataclass(frozen=True)
class Lazy(Generic[Part]):
    """Something inside mixjax, as ``module:name``."""

    path: str

    def load(self) -> Part:
        return pkgutil.resolve_name(f"mixjax.{self.path}")


@dataclass(frozen=True, kw_only=True)
class Command:
    """Its defaults are in ``conf/NAME.yaml``."""

    summary: str
    """For ``mixjax --help``."""
    takes_files: bool
    config: "Lazy[type[CommonConfig]]"
    prepare: "Lazy[Callable[..., Work]]"
    """From the config and the runtime: checks the input, and returns the work to do."""
    record: "Lazy[type[Run]]"
    """What ``result.json`` holds."""
    result: "Lazy[type[Run]]"
    """The record's public subclass."""
    tables: "Lazy[Callable[[Run], Tables]]"
    page: "Lazy[Callable[[Run], Document]]"
    overview: "Lazy[Callable[[Sequence[Run]], Overview]]"
    """Its part of the report on a sweep."""
    metrics: "Lazy[Callable[[wandb.Run, Run], None]]"


COMMANDS = {
    "rates": Command(
        summary="excess risk against n, with slopes and bounds",
        takes_files=False,
        config=Lazy("_app.rates:RatesConfig"),
        prepare=Lazy("_app.rates:prepare"),
        record=Lazy("_records.rates:RatesRecord"),
        result=Lazy("_api.rates:Rates"),
        tables=Lazy("_records.rates:rates_tables"),
        page=Lazy("_report.rates_page:rates_document"),
        overview=Lazy("_report.rates_overview:rates_overview"),
        metrics=Lazy("_tracking.metrics:log_rates"),
    ),
    "analyze": Command(
        summary="which predictor, how sure, what to deploy",
        takes_files=True,
        config=Lazy("_app.analyze:AnalyzeConfig"),
        prepare=Lazy("_app.analyze:prepare"),
        record=Lazy("_records.analysis:AnalysisRecord"),
        result=Lazy("_api.analysis:Analysis"),
        tables=Lazy("_records.analysis:analysis_tables"),
        page=Lazy("_report.analysis_page:analysis_document"),
        overview=Lazy("_report.analysis_page:analysis_overview"),
        metrics=Lazy("_tracking.metrics:log_analysis"),
    ),
    "combine": Command(
        summary="the forecast to make next, from several forecasters",
        takes_files=True,
        config=Lazy("_app.combine:CombineConfig"),
        prepare=Lazy("_app.combine:prepare"),
        record=Lazy("_records.combination:CombinationRecord"),
        result=Lazy("_api.combine:Combination"),
        tables=Lazy("_records.combination:combination_tables"),
        page=Lazy("_report.combination_page:combination_document"),
        overview=Lazy("_report.combination_page:combination_overview"),
        metrics=Lazy("_tracking.metrics:log_combination"),
    ),
    "temper": Command(
        summary="is a posterior overconfident, and what power to refit at",
        takes_files=True,
        config=Lazy("_app.temper:TemperConfig"),
        prepare=Lazy("_app.temper:prepare"),
        record=Lazy("_records.temper:TemperRecord"),
        result=Lazy("_api.temper:Tempering"),
        tables=Lazy("_records.temper:temper_tables"),
        page=Lazy("_report.temper_page:temper_document"),
        overview=Lazy("_report.temper_page:temper_overview"),
        metrics=Lazy("_tracking.metrics:log_temper"),
    ),
    "paper": Command(
        summary="every statement of the paper, checked and drawn",
        takes_files=False,
        config=Lazy("_app.paper:PaperConfig"),
        prepare=Lazy("_app.paper:prepare"),
        record=Lazy("_records.paper:PaperRecord"),
        result=Lazy("_api.paper:PaperChecks"),
        tables=Lazy("_records.paper:paper_tables"),
        page=Lazy("_report.paper_page:paper_document"),
        overview=Lazy("_report.paper_page:paper_overview"),
        metrics=Lazy("_tracking.metrics:log_paper"),
    ),
}
