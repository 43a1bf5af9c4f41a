"""From scores, likelihoods and predictions to losses."""

from collections.abc import Callable

import numpy as np

from mixjax import losses
from mixjax._errors import InputError
from mixjax._tables.entries import MISSING, Frame, Parsed, as_text
from mixjax._tables.options import ReadOptions
from mixjax._tables.times import find_times

Where = Callable[[int, int], str]

ON_PROBABILITIES = ("log", "brier", "spherical")
_CLASSES = "For other classes, give each model one column of probabilities per class: MODEL_CLASS."
_ON_SIGNS = ("logistic", "exponential", "hinge")


def require(values: np.ndarray, bad: np.ndarray, where: Where, remedy: str) -> None:
    """Raise for the first ``bad`` entry of a matrix."""
    if bad.any():
        row, column = np.unravel_index(np.argmax(bad), bad.shape)
        shown = "missing" if np.isnan(values[row, column]) else f"{values[row, column]:g}"
        raise InputError(f"{where(int(row), int(column))} is {shown}. {remedy}")


class Converter:
    """Reads a frame's value columns as the options describe them."""

    def __init__(self, frame: Frame, options: ReadOptions) -> None:
        self.frame, self.options = frame, options
        self.scored: tuple[np.ndarray, np.ndarray] | None = None
        """After ``to_losses``: the targets and predictions, in the form that the loss took them."""
        self.classes: dict[str, int] | None = None
        if options.target is not None:
            self.at = frame.position("target", options.target)
            parsed = frame.parse(self.at)
            if options.loss in ON_PROBABILITIES and parsed.text.all():
                raise InputError(f"Column {options.target!r} holds named classes. {_CLASSES}")
            if options.loss == "zero_one" and parsed.text.any():
                labels = as_text(frame.columns[self.at])
                self.classes = {name: k for k, name in enumerate(labels[labels != ""].unique())}
                parsed = self.parse(self.at)
            self.target = frame.numbers(self.at, parsed)[:, None]

    def parse(self, position: int) -> Parsed:
        """Numbers or, where the target is text, class codes with -1 for any other label."""
        if self.classes is None:
            return self.frame.parse(position)
        entries = as_text(self.frame.columns[position])
        codes = entries.map(self.classes).to_numpy(float, copy=True)
        if np.isnan(codes).all():  # none of the target's classes, so these are not predictions
            return Parsed(codes, (entries != "").to_numpy())
        codes[np.isnan(codes) & ~entries.str.lower().isin(MISSING).to_numpy()] = -1
        return Parsed(codes, np.zeros(len(codes), bool))

    def to_losses(self, values: np.ndarray, where: Where) -> np.ndarray:
        """Losses for ``values[row, column]``, which may be overwritten. Missing entries stay NaN."""
        if self.options.target is None:
            return from_kind(values, self.options.kind, where)
        name, y = str(self.options.loss), self.target
        absent = np.isnan(values) | np.isnan(y)

        def check_target(bad: np.ndarray, remedy: str) -> None:
            require(y, bad & ~np.isnan(y), lambda row, _: self.frame.where(row, self.at), remedy)

        check_target(np.isinf(y), "A target must be finite.")
        action = np.where(absent, 0, values)
        if name in ON_PROBABILITIES + _ON_SIGNS:
            other = -1 if np.nanmin(y, initial=0) < 0 else 0
            check_target(
                (y != 1) & (y != other), f"table.loss={name} needs targets 0/1 or -1/+1. {_CLASSES}"
            )
            y = np.where(y == 1, 1, -1 if name in _ON_SIGNS else 0)
        if name in ON_PROBABILITIES:
            remedy = f"table.loss={name} needs the probability that the target is 1."
            require(values, (action < 0) | (action > 1), where, remedy)
            action = np.stack([1 - action, action], axis=-1)
        if name == "zero_one" and np.all(np.isnan(y) | (y == np.round(y))):
            remedy = "table.loss=zero_one needs labels. For probabilities, use log or brier."
            require(values, action != np.round(action), where, remedy)
        self.scored = (
            y[:, 0],
            np.where(absent[..., None] if action.ndim == 3 else absent, np.nan, action),
        )
        with np.errstate(over="ignore", invalid="ignore"):
            return np.where(absent, np.nan, getattr(losses, name)(y, action))


def from_kind(values: np.ndarray, kind: str | None, where: Where) -> np.ndarray:
    """Losses from entries of a ``table.kind``, in place."""
    if kind == "likelihood":
        remedy = "A likelihood is at least 0. For logarithms, set table.kind=log_likelihood."
        require(values, values < 0, where, remedy)
        with np.errstate(divide="ignore"):
            np.log(values, out=values)
    remedy = f"That is infinitely good for table.kind={kind or 'loss'}. Correct it, or table.kind."
    require(values, values == (-np.inf if kind in (None, "loss") else np.inf), where, remedy)
    return values if kind in (None, "loss") else np.subtract(0, values, out=values)


def read_extras(frame: Frame, options: ReadOptions, labels: list[int]) -> dict[str, np.ndarray]:
    """Every row's weight, count and cluster, and its time if some id or label is one."""
    extras, keys = {}, [*(options.id or []), *([options.cluster] if options.cluster else [])]
    if times := find_times(frame, [*labels, *(frame.position("id", name) for name in keys)]):
        frame.notes.append(f"Read as times: {times[0]!r}.")
        extras["time"] = times[1]
    for key in options.roles.keys() & {"weight", "count", "cluster"}:
        at = frame.position(key, options.roles[key])
        extras[key] = frame.labels(at) if key == "cluster" else _masses(frame, key, at)
    return extras


def _masses(frame: Frame, key: str, at: int) -> np.ndarray:
    values = frame.numbers(at)[:, None]
    good = (values >= 0) & (values < np.inf) & ((values == np.round(values)) | (key == "weight"))
    remedy = f"A {key} must be a {'whole number' if key == 'count' else 'number'}, at least 0."
    require(values, ~good, lambda row, _: frame.where(row, at), remedy)
    return values[:, 0]
