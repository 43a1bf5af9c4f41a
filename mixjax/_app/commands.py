"""The commands. Each one's result class leads to everything else about it."""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import mixjax

if TYPE_CHECKING:
    from mixjax._runs.result import Result


class Command(NamedTuple):
    """Its defaults are in ``conf/NAME.yaml``."""

    result_type: "Callable[[], type[Result]]"
    """A function, so that ``mixjax --help`` imports no command."""
    summary: str
    takes_files: bool = False
    suits_a_cpu: bool = False
    """Whether its steps are so small that ``device=auto`` should start no accelerator."""


COMMANDS = {
    "rates": Command(lambda: mixjax.Rates, "how fast estimators learn, with slopes and bounds"),
    "paper": Command(lambda: mixjax.PaperChecks, "every statement of the paper, checked and drawn"),
    "analyze": Command(lambda: mixjax.Analysis, "which model is best, and what to deploy", True),
    "combine": Command(
        lambda: mixjax.Combination, "the next forecast, from several experts", True, True
    ),
    "temper": Command(lambda: mixjax.Tempering, "the power that a likelihood should have", True),
}
