"""Short, readable reprs."""

import dataclasses
import enum
import reprlib
import sys

import jax
import numpy as np


def _brief(value: object) -> str:
    if isinstance(value, enum.Enum):
        return value.name
    if callable(value) and hasattr(value, "__name__"):
        return value.__name__
    if not isinstance(value, np.ndarray | np.generic | jax.Array):
        return reprlib.repr(value)
    if isinstance(value, jax.core.Tracer) or value.ndim > 1:
        return f"{value.dtype}{list(value.shape)}"
    with np.printoptions(
        threshold=8, linewidth=sys.maxsize, formatter={"float_kind": "{:.6g}".format}
    ):
        return np.array2string(np.asarray(value), separator=", ")


class Readable:
    """For a dataclass with ``repr=False``: plain numbers, tables by shape, and no empty fields."""

    def __repr__(self) -> str:
        assert dataclasses.is_dataclass(self)
        values = {f.name: getattr(self, f.name) for f in dataclasses.fields(self) if f.repr}
        shown = [f"{name}={_brief(value)}" for name, value in values.items() if value is not None]
        return f"{type(self).__name__}({', '.join(shown)})"
