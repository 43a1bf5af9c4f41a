"""Nested settings, as a run stores them."""

import math
from collections.abc import Container, Mapping
from typing import TYPE_CHECKING, TypeAlias, cast

if TYPE_CHECKING:
    Json: TypeAlias = bool | int | float | str | list["Json"] | dict[str, "Json"] | None
else:
    Json = object  # settings are stored as they came, so the codec has nothing to check

PLUMBING = ("wandb", "distributed", "compilation_cache")
"""Config keys that change no result, and so may differ between runs that are otherwise one."""


class Settings(dict[str, Json]):
    """A dict whose keys, at any depth, can also be read as attributes."""

    def __getattr__(self, key: str) -> Json:
        if key not in self:
            raise AttributeError(key)
        value = self[key]
        return Settings(value) if isinstance(value, dict) else value


def plain(value: object) -> Json:
    """``value`` in the types of strict JSON: infinity is "inf", and NaN is null."""
    if (
        value is None
        or type(value) in (str, int)
        or (type(value) is float and math.isfinite(value))
    ):
        return cast(Json, value)  # nearly all are, and the tests below are slower
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    return value if value is None or isinstance(value, int | float | str) else str(value)


def plain_dict(values: Mapping[str, object]) -> dict[str, Json]:
    return {key: plain(value) for key, value in values.items()}


def without(
    settings: Mapping[str, object], unused: Container[str], prefix: str = ""
) -> dict[str, object]:
    """Nested settings, less these dotted keys and whatever is empty."""
    kept = {
        key: without(value, unused, f"{prefix}{key}.") if isinstance(value, Mapping) else value
        for key, value in settings.items()
        if f"{prefix}{key}" not in unused
    }
    return {key: value for key, value in kept.items() if value not in (None, [], {})}


def flattened(settings: Mapping[str, object], prefix: str = "") -> dict[str, object]:
    """Nested settings by dotted key."""
    flat = {}
    for key, value in settings.items():
        if isinstance(value, dict) and value:
            flat.update(flattened(value, f"{prefix}{key}."))
        else:
            flat[f"{prefix}{key}"] = value
    return flat
