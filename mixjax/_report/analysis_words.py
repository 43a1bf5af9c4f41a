"""The answers about one table, for a reader who has not read the paper."""

import math
from collections.abc import Mapping
from typing import NamedTuple

from mixjax._records.analysis import DENSITY_KINDS, AnalysisRecord
from mixjax._report.document import counted, named, show
from mixjax._report.measure import eta_star, examples_needed, measure_of, ranked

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
_UNBOUNDED = (*DENSITY_KINDS, "logistic", "hinge", "exponential")
_SMALLEST_WEIGHT = 0.0005


class Answer(NamedTuple):
    verdict: list[str]
    """A few lines for the terminal. The first stands alone at the top of the report."""
    details: list[str]


def confidence(result: AnalysisRecord) -> str:
    return f"{100 * (1 - result.alpha):g}%"


def weight_list(weights: Mapping[str, float], most: int = 5) -> str:
    ordered = sorted(weights.items(), key=lambda item: -item[1])
    shown = [f"{name} {weight:.3f}" for name, weight in ordered if weight >= _SMALLEST_WEIGHT]
    return named(shown or [f"none above {_SMALLEST_WEIGHT}"], most)


def reading(result: AnalysisRecord) -> list[str]:
    facts = result.reading
    size = f"{counted(result.n_outcomes, 'row')} and {counted(result.n_predictors, 'predictor')}"
    entries = _KINDS.get(facts.kind) or f"Predictions are scored by {facts.kind} loss."
    rows = "The rows are an exact population, so there are no sampling intervals."
    if facts.examples is not None:
        clusters = f" in {counted(facts.clusters, 'cluster')}" if facts.clusters else ""
        sample = "a series in time" if result.serial else "a random sample"
        rows = f"The rows are taken as {sample} of {counted(facts.examples, 'example')}{clusters}."
    taken = f"Taken as predictors: {named([p.name for p in result.predictors], 20)}."
    return [f"{facts.source}: {size}. {entries} {rows}", taken, *facts.notes]


def which(result: AnalysisRecord) -> Answer:
    (best, *rivals), measure = ranked(result), measure_of(result.reading)
    lead = f"{best.name} has the {measure.best}, {measure.level(best.risk)}."
    if not rivals:
        lead += " It is the only predictor."
    elif level := [p.name for p in rivals if p.difference == 0]:
        lead += f" It is level with {named(level)}."
    else:
        lead += f" Next is {rivals[0].name}, behind by {measure.distance(rivals[0].difference)}."
    return Answer([lead], [])


def how_sure(result: AnalysisRecord) -> Answer:
    if result.reading.examples is None:
        return Answer(["The rows are the whole population, so this ranking is exact."], [])
    if not result.compared:
        return Answer(
            ["There are too many predictors for intervals. Shortlist them on other data."], []
        )
    if all(p.high == math.inf for p in result.predictors):
        return Answer(
            ["One example or cluster says nothing about variation. Any predictor could be best."],
            [],
        )
    kept, sure = [p for p in ranked(result) if p.plausible], f"With {confidence(result)} confidence"
    if len(kept) == 1:
        return Answer([f"{sure}, {kept[0].name} is the best of these."], [])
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
        if level
        else []
    )
    return Answer(lines, unknown)


def _critical(result: AnalysisRecord) -> str:
    is_sample = result.reading.examples is not None
    value = f"eta* {eta_star(result, 6 if is_sample else 12)}".replace("≈", "is about")
    opening = f"On these rows (a plug-in value), {value}" if is_sample else value
    if result.status == "TIE":
        return f"{opening}: {result.binding} ties {result.best} with different losses."
    if result.status == "UNBOUNDED":
        return f"{opening}: no rival beats {result.best} on any row."
    if result.eta_is_noise:
        return f"{opening}, but that is noise: {result.binding} may be as good as {result.best}."
    return f"{opening}, set by {result.binding}."


def _certificate(result: AnalysisRecord) -> Answer:
    bound = result.eta_lower_bound
    if result.serial or result.reading.clusters:
        return Answer(["No rate is certified: that bound needs independent rows."], [])
    if bound is None and result.reading.kind in _UNBOUNDED:
        return Answer([], ["No rate can be certified, because this loss has no upper limit."])
    if bound is None:
        return Answer(
            [], ["If the cells have known limits, loss_range=[LOW,HIGH] gives a certified rate."]
        )
    if bound == 0:
        why = "That bound is conservative: it only says that these rows are too few to show one."
        return Answer(
            [f"A positive rate is not certified at {confidence(result)} confidence."], [why]
        )
    return Answer(
        [f"With {confidence(result)} confidence, every rate below {show(bound, 3)} is safe."], []
    )


def temperature(result: AnalysisRecord) -> Answer:
    meaning = (
        "A learning rate, or 1 / temperature, weights each predictor by exp(-rate x its total loss). "
        "It is safe, and learns fast, below eta*: the highest rate at which no rival's wins outweigh "
        "its losses against the best. Columns must be models or a designed grid, not posterior draws."
    )
    if result.reading.examples is None:
        half = f" Use a learning rate of {show(result.eta_star / 2, 3)}, which is half of that."
        return Answer(
            [_critical(result) + (half if 0 < result.eta_star < math.inf else "")], [meaning]
        )
    certificate, lines, details = _certificate(result), [], [meaning]
    if rate := result.rate:
        use = f"The estimated learning rate to use is {show(rate.value / 2, 2)}, which gives"
        if rate.value == math.inf:
            use = f"No rival ever beats {result.best} here, so the estimate is to choose outright, with"
        lines.append(f"{use} the weights {weight_list(rate.weights, 3)}.")
        lines.append("That rate weights these models. For a likelihood's power, use mixjax temper.")
        details.append(
            f"The estimate is half of eta_n = {show(rate.value, 2)}, the rate that a sample of this size "
            "can afford, which stays positive at a tie. The weights hedge between models that the data "
            "cannot separate. On real data, a model drawn by them did a little worse on average than "
            "the leader. To average predictions, use the weights under the next question."
        )
        if result.serial or result.reading.clusters:
            lines[0] += " They count every row as independent, so they are too decisive here."
    if result.status == "UNBOUNDED":
        details.append("A rare loss that the sample missed would make eta* finite.")
    return Answer(
        [*lines, " ".join([_critical(result), *certificate.verdict])], details + certificate.details
    )


def _why_no_ensemble(result: AnalysisRecord) -> str:
    kind = result.reading.kind
    if kind in ("loss", "score"):
        return (
            f"{'Scores' if kind == 'score' else 'Losses'} alone cannot say: predictions are needed. "
            "Give them, with table.target and table.loss."
        )
    if kind in ("zero_one", "spherical", "custom"):
        return (
            "This needs predictions under a convex loss, such as probabilities under log or brier."
        )
    return "This needs one finite prediction per example and predictor, with no repeats averaged."


def mixing(result: AnalysisRecord) -> Answer:
    found, kind = result.ensemble, result.reading.kind
    if found is None:
        return Answer(
            ["This result is from a release that did not test that. Analyse the table again."], []
        )
    if found.weights is None:
        return Answer([_why_no_ensemble(result)], [])
    measure = measure_of(result.reading)
    averaged = (
        "predictive densities" if "likelihood" in kind else _AVERAGED.get(kind, "predictions")
    )
    apply = f"To apply it, average the {averaged} with the weights {weight_list(found.weights)}."
    details = ["The weights are not a ranking: a weak predictor earns weight by being different."]
    if found.gain is None:
        why = "there are under 20 independent examples, or a model gave some example probability 0"
        return Answer([f"Unclear: the gain cannot be cross-validated, as {why}.", apply], details)
    gain = f"averaging improves the {measure.name} by {measure.distance(found.gain)}"
    if result.reading.examples is None:
        gain = f"In this population, {gain}."
    else:
        span = f"{measure.distance(found.low)} to {measure.distance(found.high)}"
        gain = f"On held-out rows, {gain} ({confidence(result)} interval {span})."
        folds = (
            "on the past alone" if result.serial else "on nine tenths of the examples or clusters"
        )
        details.append(
            f"Weights are fitted, and one model is chosen, {folds}; the gain is their difference on the "
            "rest. The answer is no when even the interval's top is under 1% of the best model's mean "
            "loss, or under 0.01 for log losses."
        )
    if found.verdict == "no":
        return Answer(
            [f"No: use one model. {gain}"],
            [f"The best weights are {weight_list(found.weights)}.", *details],
        )
    return Answer([f"{found.verdict.capitalize()}. {gain}", apply], details)


def technical(result: AnalysisRecord) -> list[str]:
    margin, gap = result.margin, result.gap
    c0 = show(margin.c0, 1 if result.eta_is_noise else 6)
    tightest = f", set by {margin.binding}" if margin.binding is not None else ""
    mix = f"no mixture beats {result.best} in mix loss"
    if gap.value > 0:
        weights = weight_list(gap.mixture, 6)
        mix = f"the weights {weights} lower the mix loss by {show(gap.value, 6)} per row"
    lines = [
        f"The margin constant at kappa={margin.kappa:g} is c0 = {c0}"
        f"{tightest}. The larger it is, the easier the best predictor is to find.",
        f"The convexity gap: at eta = {gap.eta:g}, on these rows, {mix}. The mix loss is -ln(sum of weight "
        "x exp(-eta x loss)) / eta. It is a real prediction's loss only for log loss at eta = 1; "
        "otherwise it depends on the units, and does not say whether averaging helps.",
    ]
    if gap.status != "CONVERGED":
        lines.append(f"The search stopped early: the gap may be larger by {show(gap.error_bound)}.")
    return lines
