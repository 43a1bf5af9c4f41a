"""Several runs as one result.

Those that differ only in n, estimators, metrics, seed or replicates share their curves, if they are known to
be one experiment.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import TYPE_CHECKING, TypeAlias, TypeVar

from mixjax._rates.curves.coefficients import with_coefficients
from mixjax._rates.curves.fitting import fit_curves
from mixjax._rates.curves.multiples import with_multiples
from mixjax._rates.curves.pooling import Measurement, OnMember, pooled, pooled_on_one_member
from mixjax._rates.curves.sameness import are_known_to_be_one, difference
from mixjax._rates.rows import (
    FLOOR,
    AtomRow,
    DifferenceRow,
    Expectation,
    FingerprintRow,
    InfoRow,
    MemberRow,
    MetricRow,
    RateRow,
    Statistic,
)
from mixjax._runs.labels import differences, label_of
from mixjax._runs.settings import Json, flattened, plain_dict

if TYPE_CHECKING:
    from mixjax._rates.result import Rates

Key: TypeAlias = tuple[str, str, Statistic, int, float | None]
"""The family, estimator, statistic, n and, for a curve that runs along that, ln|F|."""
Row = TypeVar(
    "Row",
    RateRow,
    MemberRow,
    InfoRow,
    MetricRow,
    DifferenceRow,
    AtomRow,
    Expectation,
    FingerprintRow,
)
Part = TypeVar("Part")

_JOINED = (
    "seed",
    "replicates",
    "n",
    "estimators",
    "metrics",
    "statistic",
    "device",
    "problem._target_",
    "problem.vary",
)
_UNKNOWN = (
    "nothing shows that they are of the same experiment as the first run. To join them, measure them again "
    "with an n in common"
)


def _size(
    run: Rates, row: RateRow | MemberRow | InfoRow | MetricRow | DifferenceRow
) -> float | None:
    """ln|F|, where that tells the points of a curve apart."""
    return row["log_size"] if _is_along_the_class(run) else None


def _place(run: Rates, row: RateRow | MetricRow | DifferenceRow) -> Hashable:
    return row["family"], row["estimator"], row["n"], _size(run, row)


def _key(run: Rates, row: RateRow | MemberRow | InfoRow) -> Key:
    return row["family"], row["estimator"], row["statistic"], row["n"], _size(run, row)


def _is_along_the_class(run: Rates) -> bool:
    return run.config.get("along", "n") != "n"


def _settings(run: Rates) -> dict[str, object]:
    """Those that would make it another experiment."""
    used = tuple(f"estimator.{estimator['group']}." for estimator in run.estimators)
    settings = {
        key: value
        for key, value in flattened(run.config).items()
        if key not in _JOINED and (not key.startswith("estimator.") or key.startswith(used))
    }
    if _is_along_the_class(run):  # its curves are at one n
        settings["n"] = run.rates[0]["n"]
    return settings


def _groups(run: Rates) -> set[str]:
    return {estimator["group"] for estimator in run.estimators}


def _could_have(run: Rates, key: str, other: Rates) -> bool:
    """Whether ``run`` has the family or the estimator to which ``other`` gives this key."""
    owner, _, rest = key.partition(".")
    if owner == "problem":
        return any(row["family"] == other.rates[0]["family"] for row in run.rates)
    is_of_one_origin = ("estimators" in run.config) == ("estimators" in other.config)
    return owner == "estimator" and is_of_one_origin and rest.partition(".")[0] in _groups(run)


def _coverage(run: Rates) -> Hashable:
    """In a large sweep most runs differ only in their seed, and one of them can stand for the others."""
    points = frozenset((row["family"], row["estimator"], row["n"]) for row in run.rates)
    return points, bool(run.fingerprints), frozenset(row["metric"] for row in run.metrics)


def _distinguishing_settings(runs: Sequence[Rates]) -> list[dict[str, object]]:
    """Of each run: those that have another value in some other run, or that one leaves out."""
    settings = list(map(_settings, runs))
    swept, pairs = differences(settings), list(zip(runs, settings, strict=True))
    kinds = {(frozenset(own), _coverage(run)): (run, own) for run, own in pairs}.values()
    left_out = {key for own in settings for key in own} - set(settings[0]).intersection(*settings)
    for (run, own), found in zip(pairs, swept, strict=True):
        for key in (key for key, value in own.items() if key in left_out and value is not None):
            if any(key not in theirs and _could_have(other, key, run) for other, theirs in kinds):
                found[key] = own[key]
    return swept


def _place_among(
    experiments: list[dict[Hashable, Rates]], run: Rates, family: str
) -> tuple[int, str | None]:
    """Adds it to the first experiment that it is known to belong to, or else says why it starts one."""
    reasons = []
    for number, experiment in enumerate(experiments):
        earlier = experiment.values()
        reason = next(filter(None, (difference(other, run, family) for other in earlier)), None)
        if reason is None and any(are_known_to_be_one(other, run, family) for other in earlier):
            experiment.setdefault(_coverage(run), run)
            return number, None
        reasons.append(reason or _UNKNOWN)
    experiments.append({_coverage(run): run})
    return len(experiments) - 1, next(iter(reasons), None)


def _renamed(rows: Iterable[Row], names: dict[str, str]) -> list[Row]:
    copies = [row.copy() for row in rows]
    for row in copies:
        row["family"] = names[row["family"]]
    return copies


def _with_families_named(runs: Sequence[Rates]) -> list[Rates]:
    """Each family is named by the settings that set it apart."""
    named = []
    experiments: dict[str, list[dict[Hashable, Rates]]] = {}
    for run, swept in zip(runs, _distinguishing_settings(runs), strict=True):
        names: dict[str, str] = {}
        apart = []
        for family in dict.fromkeys(row["family"] for row in run.rates):
            name = f"{family} {label_of(swept)}".strip()
            version, reason = _place_among(experiments.setdefault(name, []), run, family)
            names[family] = f"{name} (run {version + 1})" if version else name
            if reason:
                apart.append(f"The curves of {names[family]} are kept apart, since {reason}.")
        keys = {k.removeprefix("problem."): v for k, v in swept.items() if k.startswith("problem.")}
        of_run = plain_dict(
            {key: value for key, value in keys.items() if not isinstance(value, list)}
        )
        kept_notes = [n for n in run.notes if n in run.warnings or not n.startswith(tuple(names))]
        named.append(
            dataclasses.replace(
                run,
                rates=_renamed(run.rates, names),
                members=_renamed(run.members, names),
                info=_renamed(run.info, names),
                metrics=_renamed(run.metrics, names),
                differences=_renamed(run.differences, names),
                atoms=_renamed(run.atoms, names),
                expectations=_renamed(run.expectations, names),
                parameters={
                    name: of_run | run.parameters.get(old, {}) for old, name in names.items()
                },
                notes=[*apart, *kept_notes],
                fingerprints=_renamed(run.fingerprints, names),
            )
        )
    return named


def _without_shared_samples(parts: Sequence[tuple[Rates, Part]]) -> list[tuple[Rates, Part]]:
    """Of two runs with one seed, the larger has all the other's samples. The largest comes first."""
    kept, seen = [], set[int]()
    for run, part in sorted(parts, key=lambda p: (-len(p[0]._seeds), -p[0].replicates, p[0].seed)):
        if seen.isdisjoint(run._seeds):
            kept.append((run, part))
            seen.update(run._seeds)
    return kept


def _measurements(runs: Sequence[Rates]) -> dict[Key, list[tuple[Rates, Measurement]]]:
    """In the order of a single run's rows."""
    found: dict[Key, list[tuple[Rates, Measurement]]] = {}
    for run in runs:
        own = {_key(run, row): Measurement(row, [], [], []) for row in run.rates}
        floors = [e["name"] for e in run.estimators if e["kind"] == FLOOR]
        for key in (key for key in own if key[1] in floors[:1]):
            own[key].atoms.extend(a for a in run.atoms if (a["family"], a["n"]) == (key[0], key[3]))
        for row in run.members:
            own[_key(run, row)].members.append(row)
        for entry in run.info:
            own[_key(run, entry)].info.append(entry)
        for key, measurement in own.items():
            found.setdefault(key, []).append((run, measurement))
    ranks = [
        {value: k for k, value in enumerate(dict.fromkeys(column))}
        for column in zip(*found, strict=True)
    ]
    order = sorted(found, key=lambda key: (*(ranks[k][key[k]] for k in range(3)), key[3]))
    return {key: _without_shared_samples(found[key]) for key in order}


def _pooled_table(
    runs: Sequence[Rates], table: Callable[[Rates], list[OnMember]], rates: Sequence[RateRow]
) -> list[OnMember]:
    """The metrics or the differences. Each stays with its estimator's row of ``rates``, if it can."""
    worst = {_place(runs[0], row): row["member"] for row in reversed(rates)}
    found: dict[tuple[Hashable, ...], list[tuple[Rates, OnMember]]] = {}
    for run in runs:
        for row in table(run):
            key = _place(run, row), row["metric"], row.get("other")
            found.setdefault(key, []).append((run, row))
    rows = [
        pooled_on_one_member([row for _, row in _without_shared_samples(own)], worst.get(key[0]))
        for key, own in found.items()
    ]
    families = list(dict.fromkeys(row["family"] for row in rates))
    return sorted(rows, key=lambda row: (families.index(row["family"]), row["n"]))


def _common_config(runs: Sequence[Rates]) -> dict[str, Json]:
    return {k: v for k, v in runs[0].config.items() if all(run.config.get(k) == v for run in runs)}


def join(given: Sequence[Rates]) -> Rates:
    runs = _with_families_named(given)
    by_point = _measurements(runs)
    points = {key: pooled([part for _, part in parts]) for key, parts in by_point.items()}
    estimators = list({e["name"]: e for run in runs for e in run.estimators}.values())
    declared: dict[tuple[str, str], Expectation] = {}
    for expected in (e for run in runs for e in run.expectations):
        declared.setdefault((expected["family"], expected["estimator"]), expected)
    rates, withheld = with_coefficients(
        with_multiples([p.worst for p in points.values()], estimators)
    )
    curves = fit_curves(rates, list(declared.values()), estimators)
    notes = [*curves.notes, *withheld, *(note for run in runs for note in run.notes)]
    if any(key[2] != "mean" and len(parts) > 1 for key, parts in by_point.items()):
        notes.append("Quantiles are not pooled: each is from the run with the most replicates.")
    seeds = sorted({seed for run in runs for seed in run._seeds})
    return dataclasses.replace(
        runs[0],
        slopes=curves.slopes,
        rates=rates,
        members=[row for point in points.values() for row in point.members],
        info=[row for point in points.values() for row in point.info],
        metrics=_pooled_table(runs, lambda run: run.metrics, rates),
        differences=_pooled_table(runs, lambda run: run.differences, rates),
        atoms=[atom for point in points.values() for atom in point.atoms],
        estimators=estimators,
        expectations=list(declared.values()),
        notes=list(dict.fromkeys(notes)),
        warnings=list(
            dict.fromkeys([*(w for run in runs for w in run.warnings), *curves.warnings])
        ),
        replicates=min(row["replicates"] for row in rates),
        seed=seeds[0],
        seeds=seeds,
        parameters={name: own for run in runs for name, own in run.parameters.items() if own},
        config=_common_config(runs),
        job=None,
        fingerprints=list({repr(row): row for run in runs for row in run.fingerprints}.values()),
    )
