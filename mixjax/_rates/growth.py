"""How the config of a rate experiment may change, while its folder stays the same."""

from collections.abc import Mapping


def _members(value: object) -> set[str]:
    return set(map(str, value if isinstance(value, list) else [value]))


def may_differ(key: str, old: Mapping[str, object], new: Mapping[str, object]) -> bool:
    """It may gain sample sizes and estimators, and redefine an estimator that it has not run."""
    if key in ("n", "estimators"):
        return _members(old.get(key)) <= _members(new.get(key))
    group, _, rest = key.partition(".")
    return group == "estimator" and rest.partition(".")[0] not in _members(old.get("estimators"))
