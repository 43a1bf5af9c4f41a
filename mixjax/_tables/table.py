"""The result of ``read_table``."""

from dataclasses import dataclass, field

import jax
import numpy as np

from mixjax._engine.display import Readable
from mixjax._engine.inputs import HoldsLosses, LossInput
from mixjax.losses._own import OwnLoss


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Forecasts:
    """The targets and predictions behind a table's losses, as the loss took them."""

    y: np.ndarray
    values: np.ndarray
    examples: np.ndarray
    """The example that each row belongs to. One with several quantile levels has several rows."""
    levels: np.ndarray | None = None
    own_loss: OwnLoss | None = field(default=None, metadata={"static": True})


@jax.tree_util.register_dataclass
@dataclass(frozen=True, repr=False)
class LossTable(Readable, HoldsLosses):
    """The result of ``read_table``. Any function takes it in place of ``losses``."""

    losses: np.ndarray
    """``[example, predictor]``. Lower is better, whatever the entries were."""
    weights: np.ndarray | None
    counts: np.ndarray | None
    clusters: np.ndarray | None
    names: tuple[str, ...] = field(metadata={"static": True})
    notes: tuple[str, ...] = field(metadata={"static": True})
    """Everything that was skipped, dropped or named while reading."""
    source: str = field(default="table", metadata={"static": True})
    """The file's name."""
    kind: str = field(default="loss", metadata={"static": True})
    """What the entries were: their ``kind``, or the ``loss`` that scored them."""
    times: np.ndarray | None = None
    """Each row's step in time, counted from 0, if the rows have times."""
    _lead: int = field(default=1, repr=False, metadata={"static": True})
    """The most steps by which a forecast was issued ahead of its time."""
    _test_share: float | None = field(default=None, repr=False, metadata={"static": True})
    _doubt: str | None = field(default=None, repr=False, metadata={"static": True})
    """Why no interval from these rows can be trusted."""
    _forecasts: Forecasts | None = field(default=None, repr=False)
    _shared_ids: dict[str, np.ndarray] = field(default_factory=dict, repr=False)
    """Numbers for each id that several examples share, if ``cluster`` was not given."""
    _dated_ids: dict[str, np.ndarray] = field(default_factory=dict, repr=False)
    """Ranks for each id or cluster that reads as dates, if ``time`` was not given."""

    def _loss_input(self) -> LossInput:
        return LossInput(
            self.losses, self.weights, self.counts, self.clusters, self.names, times=self.times
        )
