"""The ``TypedDict`` that the codec needs, without making ``measure_rates`` need more than JAX does."""

try:
    from typing_extensions import TypedDict  # before Python 3.12, pydantic takes no other
except ImportError:
    from typing import TypedDict

__all__ = ["TypedDict"]
