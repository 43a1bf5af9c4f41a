"""Simulating members one after another, with the host and the device both at work."""

import dataclasses
import functools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

from mixjax._montecarlo.simulate import Pending, Replicates, Trial
from mixjax._problems.base import Rerun
from mixjax._rates.measuring.member import Member, Setting
from mixjax._rates.measuring.settling import may_miss_best
from mixjax._rates.measuring.specs import EstimatorSpec

Task: TypeAlias = tuple[Member, Sequence[EstimatorSpec]]


class Simulated(NamedTuple):
    """What one estimator did on one member."""

    member: Member
    setting: Setting
    found: Replicates
    again: Callable[[Setting, int | None], Replicates]
    """Another setting on the same replicates, or on that many of the first."""


def _again(
    member: Member,
    family_range: tuple[float, float],
    stage: int,
    setting: Setting,
    first: int | None,
) -> Replicates:
    return member.trials([setting], family_range, stage, first)[0].run()()[0]


def _thorough(outcome: Simulated) -> Simulated:
    """Simulates again until nothing that was left out can matter: predictors, or a mode at f*."""
    member, setting, found, again = outcome
    for thoroughness in (1e12, math.inf):
        if setting.leaves_out_too_much(found):
            setting = member.setting(setting.spec, thoroughness)
            found = again(setting, None)
    if may_miss_best(found, member.point.n * setting.rate, setting.population):
        setting = dataclasses.replace(setting, rerun=Rerun(starts_at_best=True))
        found = again(setting, None)
    return Simulated(member, setting, found, again)


def _started(
    trials: list[Trial], advance: Callable[[float], object]
) -> list[tuple[Trial, Pending]]:
    return [(trial, trial.run(lambda share: advance(share / len(trials)))) for trial in trials]


def simulate(
    tasks: Sequence[Task],
    family_range: tuple[float, float],
    stage: int,
    advance: Callable[[float], object] = lambda members: None,
) -> Iterator[Simulated]:
    """Each member with its estimators, in turn.

    Three tasks are under way at once. While one's results are used, the device works on the next, and
    the host draws samples for the one after that.
    """
    settings: dict[int, list[Setting]] = {}
    drawing: dict[int, list[Trial]] = {}
    running: dict[int, list[tuple[Trial, Pending]]] = {}
    for newest in range(len(tasks) + 2):
        middle, oldest = newest - 1, newest - 2
        if newest < len(tasks):
            member, specs = tasks[newest]
            settings[newest] = [member.setting(spec) for spec in specs]
            drawing[newest] = member.trials(settings[newest], family_range, stage)
        if middle in drawing:
            running[middle] = _started(drawing.pop(middle), advance)
        if oldest in running:
            by_name = {
                call.name: found
                for trial, results in running.pop(oldest)
                for call, found in zip(trial.calls, results(), strict=True)
            }
            member = tasks[oldest][0]
            again = functools.partial(_again, member, family_range, stage)
            for setting in settings.pop(oldest):
                yield _thorough(Simulated(member, setting, by_name[setting.spec.name], again))
