"""The answers about one table, for a reader who has not read the paper."""

import math

from mixjax._records.analysis import AnalysisRecord, Predictor
from mixjax._report.document import counted, named, show

_KINDS = {
    "loss": "The cells are losses: lower is better.",
    "score": "The cells are scores: higher is better. The loss is minus the score.",
    "log_likelihood": "The cells are log-likelihoods: higher is better. The loss is their negative.",
    "likelihood": "The cells are likelihoods: higher is better. The loss is minus their logarithm.",
}


def _confidence(result: AnalysisRecord) -> str:
    return f"{100 * (1 - result.alpha):g}%"


def ranked(result: AnalysisRecord) -> list[Predictor]:
    """The predictors from best to worst."""
    return sorted(result.predictors, key=lambda p: (p.difference, p.name != result.best))


def examples_needed(predictor: Predictor) -> str:
    """Rounded to two digits; empty where no sample size would separate it from the best."""
    if predictor.examples_needed in (None, math.inf):
        return ""
    return f"{float(show(predictor.examples_needed, 2)):,.0f}"


def reading(result: AnalysisRecord) -> list[str]:
    facts = result.reading
    size = f"{counted(result.n_outcomes, 'row')} and {counted(result.n_predictors, 'predictor')}"
    cells = (
        _KINDS.get(facts.kind) or f"Predictions are scored by {facts.kind} loss: lower is better."
    )
    rows = "The rows are an exact population, so there are no sampling intervals."
    if facts.examples is not None:
        clusters = f" in {counted(facts.clusters, 'cluster')}" if facts.clusters else ""
        rows = f"The rows are taken as a random sample of {counted(facts.examples, 'example')}{clusters}."
    return [f"{facts.source}: {size}. {cells}", rows, *facts.notes]


def which(result: AnalysisRecord) -> list[str]:
    best, *rivals = ranked(result)
    if not rivals:
        return [f"{best.name} is the only predictor. Its mean loss is {show(best.risk)}."]
    lead = f"{best.name} has the smallest mean loss, {show(best.risk)}."
    if level := [p.name for p in rivals if p.difference == 0]:
        return [f"{lead} It is level with {named(level)}."]
    return [f"{lead} Next is {rivals[0].name}, behind by {show(rivals[0].difference)}."]


def how_sure(result: AnalysisRecord) -> list[str]:
    if not result.compared:
        sample = result.reading.examples is not None
        return [
            "There are too many predictors to compare with intervals. Shortlist them on other data."
            if sample
            else "The rows are the whole population, so this ranking is exact."
        ]
    kept = [p for p in ranked(result) if p.plausible]
    if all(p.high == math.inf for p in result.predictors):
        return ["One example or cluster says nothing about variation. Any predictor could be best."]
    if len(kept) == 1:
        return [f"With {_confidence(result)} confidence, {kept[0].name} is the best of these."]
    lines = [
        f"With {_confidence(result)} confidence, the best is one of these {len(kept):,}: "
        f"{named([p.name for p in kept])}. These data cannot tell which."
    ]
    rivals = [p for p in kept if examples_needed(p)]
    if rivals:
        each = [f"{examples_needed(p)} for {p.name}" for p in rivals]
        lines.append(
            f"If the observed differences are real, separating a rival from {result.best} would "
            f"take about this many examples in all: {named(each, 3)}."
        )
    if level := [p.name for p in kept if not examples_needed(p) and p.name != result.best]:
        lines.append(
            f"With no observed difference, no sample size can be given for {named(level)}."
        )
    return lines


def _critical(result: AnalysisRecord) -> str:
    sample = result.reading.examples is not None
    opening = "For the table itself (a plug-in value), eta* =" if sample else "eta* ="
    if result.status == "TIE":
        return (
            f"{opening} 0: {result.binding} ties {result.best} with different losses, so no "
            "learning rate has the fast-rate guarantee."
        )
    if result.status == "UNBOUNDED":
        caution = " A rare loss that the sample missed would make it finite." if sample else ""
        return f"{opening} inf: no rival beats {result.best} on any row.{caution}"
    return (
        f"{opening} {show(result.eta_star, 6 if sample else 12)}. That is the highest learning "
        f"rate (1 / temperature) at which no rival's wins outweigh its losses against "
        f"{result.best}. The binding rival, which sets the limit, is {result.binding}."
    )


def _advice(eta: float) -> str:
    return (
        f"Weighting predictors by exp(-rate x total loss) has the fast-rate guarantee at any rate "
        f"below {show(eta)}, that is, at any temperature above {show(1 / eta)}. Half of that rate "
        "is a good choice."
    )


def temperature(result: AnalysisRecord) -> list[str]:
    lines, eta, bound = [_critical(result)], result.eta_star, result.eta_lower_bound
    facts = result.reading
    if result.eta_is_noise:
        lines.append(
            f"This value is noise: the data cannot separate {result.best} from "
            f"{result.binding}, and the population's eta* could be 0."
        )
    if facts.examples is None:
        lines += [_advice(eta)] if 0 < eta < math.inf else []
    elif facts.clusters:
        lines.append(
            "There is no confidence bound: it needs independent rows, and these are clustered."
        )
    elif bound is None:
        lines.append("For a confidence bound on the population's eta*, give loss_range=[LOW,HIGH].")
    elif bound == 0:
        lines.append(
            f"A positive eta* is not certified at {_confidence(result)} confidence. The bound is "
            "conservative: this only says that these rows are too few to show one."
        )
    else:
        sure = f"With {_confidence(result)} confidence, the population's eta* is at least {show(bound)}."
        lines.append(f"{sure} {_advice(bound)}")
    margin = result.margin
    tightest = f", set by {margin.binding}" if margin.binding is not None else ""
    return [
        *lines,
        f"The margin constant at kappa={margin.kappa:g} is c0 = {show(margin.c0, 6)}"
        f"{tightest}. The larger it is, the easier the best predictor is to find.",
        "eta* means something only if the columns are models or a designed grid, not posterior draws.",
    ]


def mixing(result: AnalysisRecord) -> list[str]:
    gap = result.gap
    at = f"At eta = {gap.eta:g}"
    lines = []
    if gap.status != "CONVERGED":
        lines.append(
            f"The search stopped early: the gain may be larger by {show(gap.error_bound)}."
        )
    if gap.value == 0:
        return [
            f"{'Not as far as found' if lines else 'No'}. {at}, no mixture beats {result.best}.",
            *lines,
        ]
    weights = sorted(gap.mixture.items(), key=lambda item: -item[1])
    shown = [f"{name} {weight:.3f}" for name, weight in weights if weight > 0 or len(weights) <= 6]
    stacking = gap.eta == 1 and result.reading.kind in (
        "log_likelihood",
        "likelihood",
        "log",
    )
    if not stacking:
        lines.append(
            "That is the mix loss, -ln(sum of weight x exp(-eta x loss)) / eta. One real prediction "
            "can match it only if the loss is mixable at this eta, which 0/1 and absolute loss are not."
        )
    return [
        f"On these rows, yes. {at}, the best mixture gains {show(gap.value, 6)} per row over "
        f"{result.best}. {'Stacking weights' if stacking else 'Weights'}: {named(shown, 6)}.",
        *lines,
        "The weights are not a ranking: a weak predictor earns weight by being different. The gain "
        "is measured on the rows that it was fitted to, so expect less on new data.",
    ]
