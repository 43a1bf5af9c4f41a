"""Every name that means something to the reader. Case is ignored, and ``~`` stands for a separator."""

import re
from typing import NamedTuple


def _whole(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"^(?:{pattern})$".replace("~", "[ _.-]"), re.I)


def _word(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![a-z0-9])({pattern})(?![a-z0-9])".replace("~", "[ _.-]"), re.I)


class Names(NamedTuple):
    plain: re.Pattern[str] = _whole("(?!)")
    """Names that hardly any predictor would have."""
    suggestive: re.Pattern[str] = _whole("(?!)")
    """Names that a predictor might have too."""

    def fit(self, names: list[str]) -> bool:
        return all(self.plain.match(name) or self.suggestive.search(name) for name in names)


OUTCOME = Names(
    _whole(
        "(true|actual|gold|ground|observed|class)~?(label|class|truth|value|y)s?"
        "|target|label|y_true|y_test|truth|observed|actual|oracle_value"
    ),
    _whole("y|class|outcome|gold|true|obs|(.*[^a-z])?(label|target|truth)s?"),
)
ID = Names(
    _whole(r"(.*~)?(id|idx|index)|row|obs|observation|example|item|no\.?|#|level_0|.*(?-i:[a-z]I)d")
)
CALENDAR = ("year", "quarter", "month", "week", "day", "hour")
_TIMES = "|".join(["date|time|datetime|timestamp|ds|period", *CALENDAR])
DATE = _whole("(.*~)?(date|datetime|timestamp)(~.*)?|ds")
TIME = Names(_whole(_TIMES), _whole(f"(.*~)?({_TIMES})(~.*)?"))
COUNTER = Names(
    _whole("(global~?|_)?step|epoch|iter(ation)?|trial|cutoff|horizon"),
    _word("steps?|epochs?|iter(ation)?s?|trial|round|batch"),
)
GROUP = Names(_whole("cluster|group|fold|seed|subject"))
WEIGHT = Names(_whole("(sample~)?weights?"))
COUNT = Names(_whole("counts?|freq(uency)?"))
LEVEL = Names(_whole("(.*~)?quantiles?(~level)?|level|tau|q|output_type_id"))
COST = Names(
    _whole(
        "((mean|std|avg|total)~)?((fit|score|train|training|wall|run|eval|inference)~?time|duration"
        r"|latency|elapsed(~time)?|_runtime|_timestamp|seconds)(~\(?(m?s|secs?|seconds)\)?)?"
    ),
    _word("time|seconds|secs?|ms|duration|latency|runtime|cost|tokens|length|size|memory"),
)
RANK = Names(_whole("rank|rank~test.*"), _word(r"(?<!low.)(?<!full.)rank(ing)?(?![ _.=-]*\d)"))
SPREAD = Names(suggestive=_word("std|sd|se|sem|stdev|stderr|var|variance|ci"))

MODEL = _whole(r"(\.?model|predictor|method|system|algorithm|estimator)s?(~?(name|id))?")
METRIC_COLUMN = Names(_whole("~?metrics?(~?name)?"), _whole("measures?(~?name)?"))
_LOSSES = "r?mse|rmsle|rmsse|mae|[sw]?mape|wape|mase|crps|wis|nll|log~?loss|brier|huber|pinball"
_SCORES = "accuracy|precision|recall|specificity|auc|auroc|r2|r~?sq(uared)?|bleu|rouge"
KINDS = {
    None: _word("neg|negative|minus"),
    "loss": _word(f"loss(es)?|errors?|err|{_LOSSES}"),
    "score": _word(rf"{_SCORES}|acc|f1|exact_match|correct|reward|pass@\d+"),
    "log_likelihood": _word("elpd|log~?lik(elihood)?"),
}
"""What a column of values holds, by the first of these that its name has. None is "cannot say"."""
SCORE = _word(_SCORES)
"""No model is named after one of these, as it may be after the loss that it was trained on."""
METRIC = _word(f"{_LOSSES}|{_SCORES}|acc|f1|exact_match")
MEASURE = _whole(
    f"(.*~)?(loss|error|err|score|value|result|metric|acc|correct|reward|f1|{_LOSSES}|{_SCORES}|elpd"
    r"|log_?lik(elihood)?|exact_match|pass@?\d*|prediction|predicted|pred|forecast)(e?s)?"
)

SUMMARY = _whole(
    r"(grand |sub-?)?(totals?|sum|mean|average|avg|overall|median|all"
    r"|std\.? ?(dev|err|error)?|stdev|standard (deviation|error)|variance)\W*"
)
SUMMARY_OR_NAME = _whole(r"(s\.?d|s\.?e|sem|var|min|max|minimum|maximum)\W*")
"""These may also be a state, a country or a person."""
AGGREGATE = _word("totals?|sum|mean|average|avg|overall|std|sd|se|sem|stdev|stderr|var|variance")
EDGE = _whole(
    r"(?:(?P<of>.*?)~+)?(?:ci~?)?(?:(?P<low>lo|low|lower|min|lwr)|hi|high|upper|max|upr)"
    r"(?P<width>~?(?:\d+%?|ci|bound))?"
)

# What Stan, R's loo and ArviZ call their columns.
OF_DRAWS = [{"lp__"}, {"accept_stat__"}, {".draw"}, {".chain"}, {"chain", "draw"}]
OF_A_RANKING = {"elpd_diff", "se_diff", "dse"}
OF_ONE_MODEL = {"elpd_loo", "mcse_elpd_loo", "p_loo", "looic", "influence_pareto_k", "pareto_k"}
OF_ONE_MODEL |= {"elpd_waic", "p_waic", "waic", "elpd_kfold", "p_kfold", "kfoldic"}
