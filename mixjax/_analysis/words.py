"""The answers about one table, for a reader who has not read the paper."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, NamedTuple

from mixjax._analysis.measure import examples_needed, measure_of, ranked
from mixjax._runs.document import counted, named, weight_list

if TYPE_CHECKING:
    from mixjax._analysis.result import Analysis, Monitoring

_KINDS = {
    "loss": "The cells are losses: lower is better.",
    "custom": "Predictions are scored by your loss: lower is better.",
    "score": "The cells are scores: higher is better.",
    "log_likelihood": "The cells are log-likelihoods: higher is better.",
    "likelihood": "The cells are likelihoods: higher is better.",
}
_AVERAGED = {
    "logistic": "scores",
    "hinge": "scores",
    "exponential": "scores",
    "log": "probabilities",
    "brier": "probabilities",
}


class Answer(NamedTuple):
    verdict: list[str]
    """A few lines for the terminal. The first stands alone at the top of the report."""
    details: list[str]


def confidence(result: Analysis) -> str:
    return f"{100 * (1 - result.alpha):g}%"


def has_error_rate(result: Analysis) -> bool:
    """Whether the intervals may be given a level of confidence."""
    is_unbounded = result.anytime is not None and not result.anytime.has_range
    is_dependent = result.ignores_autocorrelation or result.is_too_persistent
    return not (is_unbounded or result.doubt or is_dependent)


def reading(result: Analysis) -> list[str]:
    facts = result.reading
    size = f"{counted(result.n_outcomes, 'row')} and {counted(result.n_predictors, 'predictor')}"
    entries = _KINDS.get(facts.kind) or f"Predictions are scored by {facts.kind} loss."
    rows = "The rows are an exact population, so there are no sampling intervals."
    if facts.examples is not None:
        clusters = f" in {counted(facts.clusters, 'cluster')}" if facts.clusters else ""
        sample = "a series in time" if result.serial else "a random sample"
        rows = f"The rows are taken as {sample} of {counted(facts.examples, 'example')}{clusters}."
    if result.test_share:
        rows = f"The rows are folds, and each tests on {100 * result.test_share:.3g}% of the data."
    taken = f"Taken as predictors: {named([p.name for p in result.predictors], 20)}."
    return [f"{facts.source}: {size}. {entries} {rows}", taken, *facts.notes]


def which(result: Analysis) -> Answer:
    (best, *rivals), measure = ranked(result), measure_of(result.reading)
    lead = f"{best.name} has the {measure.best}, {measure.level(best.risk)}."
    if result.anytime and result.anytime.has_unequal_dates:
        lead = f"Counting each date or cluster equally, whatever its number of rows, {lead}"
    if not rivals:
        lead += " It is the only predictor."
    elif level := [p.name for p in rivals if p.difference == 0]:
        lead += f" It is level with {named(level)}."
    else:
        lead += f" Next is {rivals[0].name}, behind by {measure.distance(rivals[0].difference)}."
    return Answer([lead], [])


def _cautions(result: Analysis) -> list[str]:
    lines = []
    if found := result.grouping:
        lines.append(
            f"But those rows are clearly alike. Counted as {counted(found.groups, 'group')}, they leave "
            f"{named(found.restored)} in the running too. Unless only these groups matter to you, set "
            f"table.cluster={found.column}."
        )
    if result.kept_for_skewness:
        lines.append(
            f"A t test would rule out {named(result.kept_for_skewness)}. But a few examples on which a "
            "leading predictor did badly carry most of the variance, and a few more could close the gap."
        )
    if result.drift:
        lines.append(
            f"But {result.best} has clearly been worse of late: over the last {result.drift.dates:,} dates, "
            f"{result.drift.leader} leads. mixjax combine follows a change of leader."
        )
    if result.anytime:
        lines += _validity(result.anytime)
    elif result.is_too_persistent:
        lines.append(
            "No level of confidence can be given: the differences drift too slowly for this many dates "
            "to show how far they can go."
        )
    elif result.serial:
        lines.append(
            "This holds for a single look. If you will look again as rows arrive, set anytime=true."
        )
    return lines


def _validity(monitoring: Monitoring) -> list[str]:
    if not monitoring.has_range:
        return [
            "No error rate can be promised: a loss far larger than any seen yet could show that a "
            "predictor was ruled out wrongly. If the loss has known limits, give loss_range."
        ]
    line = (
        "This holds however often you look, for the expected loss given the past, averaged so far."
    )
    if monitoring.is_exact:
        return [f"{line} It is exact, as the loss is bounded."]
    return [f"{line} It assumes no dependence that lasts for more than {monitoring.horizon} dates."]


def _how_sure(result: Analysis) -> str:
    """The opening of a claim, with what it rests on."""
    sure = f"With {confidence(result)} confidence"
    if result.anytime and not result.anytime.has_range:
        sure = "If no far larger loss is yet to come"
    elif result.ignores_autocorrelation:
        sure = "If the rows were independent, which they do not seem to be"
    elif result.is_too_persistent:
        sure = "If these dates are typical"
    elif result.grouping:
        sure = f"If the rows with one value of {result.grouping.column} are independent, then {sure.lower()}"
    return f"{sure}, over all dates together" if result.drift else sure


def _withheld(monitoring: Monitoring | None) -> str | None:
    if monitoring and monitoring.waits_for:
        return f"It is too early to rule any out: that needs {counted(monitoring.waits_for, 'date')} or rows."
    if monitoring and monitoring.is_autocorrelated:
        return (
            "No winner can be named: the differences are still clearly autocorrelated. Give a longer "
            f"horizon, such as horizon={4 * monitoring.horizon}. If the leader changes over time, see "
            "mixjax combine."
        )
    return None


def how_sure(result: Analysis) -> Answer:
    if result.reading.examples is None:
        return Answer(["The rows are the whole population, so this ranking is exact."], [])
    if not result.compared:
        return Answer(
            ["There are too many predictors for intervals. Shortlist them on other data."], []
        )
    if result.doubt:
        return Answer([f"No predictor can be ruled out. {result.doubt}"], [])
    if why := _withheld(result.anytime):
        return Answer([why], [])
    if all(p.high == math.inf for p in result.predictors):
        return Answer(
            ["One example or cluster says nothing about variation. Any predictor could be best."],
            [],
        )
    kept, sure = [p for p in ranked(result) if p.plausible], _how_sure(result)
    if len(kept) == 1:
        return Answer([f"{sure}, {kept[0].name} is the best of these.", *_cautions(result)], [])
    lines = [
        f"{sure}, the best is one of {named([p.name for p in kept])}. These data cannot tell which."
    ]
    if each := [f"{examples_needed(p)} for {p.name}" for p in kept if examples_needed(p)]:
        lines.append(
            f"If the differences are real, separating a rival from {result.best} takes about this many "
            f"examples in all: {named(each, 3)}."
        )
    level = [p.name for p in kept if not examples_needed(p) and p.name != result.best]
    unknown = (
        [f"With no observed difference, no sample size can be given for {named(level)}."]
        if level and not (result.anytime or result.test_share)
        else []
    )
    return Answer(lines + _cautions(result), unknown)


def _why_no_ensemble(kind: str) -> str:
    if kind in ("loss", "score"):
        return (
            f"{'Scores' if kind == 'score' else 'Losses'} alone cannot say whether an average would do "
            "better: predictions are needed. Give them, with table.target and table.loss."
        )
    if kind in ("zero_one", "spherical", "custom"):
        return "To test an average, give predictions under a convex loss, such as square, log or brier."
    return (
        "To test an average, give one finite prediction per example and predictor, with no repeats."
    )


def _gain(result: Analysis, gain: float, low: float | None, high: float | None) -> str:
    measure = measure_of(result.reading)
    size = f"{'better' if gain > 0 else 'worse'} by {measure.distance(abs(gain))}"
    change = f"the average's {measure.name} is {size if gain else 'no different'}"
    if result.reading.examples is None:
        return f"In this population, against {result.best} alone, {change}."
    held_out = (
        f"On held-out rows, against the one model that the other rows would choose, {change}."
    )
    ends = f"{measure.distance(low)} to {measure.distance(high)}"
    if result.anytime or not has_error_rate(result):
        return f"{held_out} At this one look, its gain seems to be {ends}."
    return f"{held_out} The {confidence(result)} interval for its gain is {ends}."


def deploy(result: Analysis) -> Answer:
    """At most one set of weights, and only where they are advised."""
    found, kind, alone = result.ensemble, result.reading.kind, f"Use {result.best} alone."
    if result.drift:
        alone = f"If you must choose one, use {result.drift.leader}, which leads of late."
    if result.doubt and found and found.weights:
        return Answer(["No advice can be given until those values are mended."], [])
    if found is None:
        return Answer([alone], [])
    if found.weights is None:
        return Answer([alone, _why_no_ensemble(kind)], [])
    if found.gain is None:
        why = "there are under 20 independent examples, or a model gave some example probability 0"
        why = "the rows are folds" if result.test_share else why
        return Answer([alone, f"It is unclear whether an average would do better, as {why}."], [])
    averaged = (
        "predictive densities" if "likelihood" in kind else _AVERAGED.get(kind, "predictions")
    )
    action, details = alone, []
    if found.is_advised:
        action = f"Average the {averaged} with the weights {weight_list(found.weights)}."
        details.append(
            "The weights are not a ranking: a weak predictor earns weight by being different."
        )
    judgement = {
        "yes": "Averaging clearly helps.",
        "no": "Averaging would gain next to nothing.",
        "unclear": "It is unclear whether averaging helps, so this default follows the held-out result.",
    }[found.verdict]
    if result.reading.examples is not None:
        folds = (
            "on the past alone" if result.serial else "on nine tenths of the examples or clusters"
        )
        details.append(
            f"Weights are fitted, and one model is chosen, {folds}; the gain is their difference on the "
            "rest. It is next to nothing when even the interval's top is under 1% of the best model's "
            "mean loss, or under 0.01 for log losses."
        )
    return Answer(
        [action, f"{judgement} {_gain(result, found.gain, found.low, found.high)}"], details
    )
