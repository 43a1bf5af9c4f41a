"""Keys that are wrong by themselves, or together."""

import inspect

import pandas as pd
import pytest

from mixjax import InputError, read_table
from mixjax._tables.keys import Keys, TableKeys

FRAME = pd.DataFrame({"a": [0.5, 1.5], "b": [2.5, 0.25], "w": [1, 2], "c": ["u", "v"]})


def test_every_keyword_can_be_passed_on():
    keywords = set(inspect.signature(read_table).parameters) - {"source"}
    assert keywords == set(TableKeys.__annotations__) < set(Keys.__annotations__)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"kind": "los"}, "table.kind is 'los'.*'loss', 'score'"),
        ({"missing": "drop"}, "table.missing is 'drop'.*'drop_rows'"),
        ({"sep": "::"}, "table.sep is '::'.*1 "),
        ({"decimal": ";"}, "table.decimal is ';'"),
        ({"header_row": -1}, "table.header_row is -1"),
        ({"columns": []}, r"table.columns is \[\].*at least 1"),
        ({"where": "c"}, "table.where is 'c'"),
        ({"where": {"d": 1}}, "table.where names 'd', but the columns are"),
        ({"where": {"c": "x"}}, "wants 'x', but 'c' holds only 'u', 'v'"),
        ({"id": "d", "transpose": True}, "table.id names 'd'"),
        ({"target": "w", "loss": "sqare"}, "table.loss is 'sqare'.*'square'"),
        ({"target": "w", "loss": "pinball", "level": 1.5}, "table.level is 1.5.*less than 1"),
        ({"target": "w", "loss": "pinball"}, "needs table.level"),
        ({"target": "w", "loss": "square", "level": 0.5}, "needs table.loss=pinball"),
        ({"target": "w", "loss": "square", "kind": "score"}, "Remove table.kind"),
        ({"repeats": "mean"}, "table.repeats=mean needs table.id or table.time"),
        ({"issued": "w"}, "table.issued needs table.time"),
        ({"time_format": "%Y"}, "table.time_format needs table.time"),
        ({"ignore": "rest"}, "table.columns=all and table.ignore=rest both claim"),
        (
            {"columns": ["a", "b", "w"], "weight": "w"},
            "Both table.weight and table.columns name 'w'",
        ),
        ({"id": "c"}, "Both table.id and table.ignore name 'c'"),
        ({"weight": "w", "count": "w"}, "table.weight or table.count, not both"),
        ({"weight": "w", "cluster": "c"}, "table.weight or table.cluster, not both"),
    ],
)
def test_the_message_names_the_key(keys, message):
    with pytest.raises(InputError, match=message):
        read_table(FRAME, **{"kind": "loss", "columns": "all", "ignore": "c"} | keys)
