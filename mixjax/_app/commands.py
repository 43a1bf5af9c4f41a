"""The commands. Each has a package, in which ``command.py`` makes a result that leads to everything else."""

import importlib
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, NamedTuple

import mixjax

if TYPE_CHECKING:
    from mixjax._runs.result import Result
    from mixjax._runs.runtime import Runtime
    from mixjax._runs.work import Work


class Command(NamedTuple):
    """Its defaults are in ``conf/NAME.yaml``."""

    result_type: "Callable[[], type[Result]]"
    """A function, so that ``mixjax --help`` imports no command."""
    summary: str
    takes_files: bool = False
    suits_a_cpu: bool = False
    """Whether its steps are so small that ``device=auto`` should start no accelerator."""

    def prepare(self, settings: Mapping[str, object], runtime: "Runtime") -> "Work":
        """Check the config and the input, and return the work that gives the result."""
        package = self.result_type().__module__.rpartition(".")[0]
        return importlib.import_module(f"{package}.command").prepare(settings, runtime)


COMMANDS = {
    "rates": Command(lambda: mixjax.Rates, "how fast estimators learn, with slopes and bounds"),
    "paper": Command(lambda: mixjax.PaperChecks, "every statement of the paper, checked and drawn"),
    "analyze": Command(lambda: mixjax.Analysis, "which model is best, and what to deploy", True),
    "combine": Command(
        lambda: mixjax.Combination, "the next forecast, from several experts", True, True
    ),
    "temper": Command(lambda: mixjax.Tempering, "the power that a likelihood should have", True),
}
