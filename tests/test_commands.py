"""That the parts which a command's description names exist, and fit each other."""

import dataclasses
import inspect
from collections.abc import Sequence

import pytest

import mixjax
from mixjax._commands import COMMANDS, Lazy
from tests.truth import ROOT


@pytest.mark.parametrize("name", COMMANDS)
def test_the_parts_fit(name):
    fields = vars(COMMANDS[name])
    part = {key: value.load() for key, value in fields.items() if isinstance(value, Lazy)}

    def takes(key):
        return [p.annotation for p in inspect.signature(part[key]).parameters.values()]

    record = part["record"]
    assert record.command == name
    assert issubclass(part["result"], record)
    assert getattr(mixjax, part["result"].__name__) is part["result"]
    assert dataclasses.is_dataclass(part["config"])
    assert takes("prepare")[0] is part["config"]
    assert takes("tables") == takes("page") == takes("metrics")[1:] == [record]
    assert takes("overview") == [Sequence[record]]


def test_each_command_has_its_defaults():
    assert {path.stem for path in (ROOT / "conf").glob("*.yaml")} == {*COMMANDS, "runtime"}
