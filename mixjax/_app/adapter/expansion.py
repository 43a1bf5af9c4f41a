"""A sweep's jobs, once it is sure that Hydra will run those that were asked for.

Hydra 1.3 sorts and casts a ``range`` by its ends alone, adds a step's rounding error up until it passes
the end, and reads each value again from text. So the sweep is also worked out value by value, and compared.
"""

import dataclasses
import itertools
import math
from collections.abc import Sequence
from fractions import Fraction
from typing import cast

from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.overrides_parser import OverridesParser, create_functions
from hydra.core.override_parser.types import ChoiceSweep, Override, RangeSweep
from omegaconf import DictConfig, OmegaConf, read_write

from mixjax._errors import InputError, listing

MAX_JOBS = 10_000

_ROUNDING = 1e-12
"""Relative to a sweep's largest value."""


def _too_many() -> InputError:
    return InputError(f"This sweep has more than {MAX_JOBS:,} jobs. Split it up.")


def _exact_range(
    start: int | float, stop: int | float | None = None, step: int | float = 1
) -> ChoiceSweep:
    """Hydra's ``range`` as the list of its values, in the decimal numbers that were written."""
    written = (0, start, step) if stop is None else (start, stop, step)
    first, end, stride = (Fraction(str(number)) for number in written)
    if not stride:
        raise ValueError("its step is 0")
    count = math.ceil((end - first) / stride)
    if not 0 < count <= MAX_JOBS:
        raise ValueError(f"it has {max(count, 0):,} values, and a sweep takes 1 to {MAX_JOBS:,}")
    kind = int if all(isinstance(number, int) for number in written) else float
    return ChoiceSweep(list=[kind(first + k * stride) for k in range(count)])


def _parser(is_exact: bool) -> OverridesParser:
    functions = create_functions()
    if is_exact:
        functions.functions["range"] = _exact_range
    return OverridesParser(functions, GlobalHydra.instance().config_loader())


def _values(sweep: Override) -> list[object]:
    """As a job's config would have them."""
    return [dataclasses.replace(sweep, _value=part).value() for part in sweep.sweep_iterator()]


def _words(override: Override) -> list[str]:
    """One for each value, as Hydra's sweeper spells them."""
    if override.is_discrete_sweep():
        values = list(itertools.islice(override.sweep_string_iterator(), MAX_JOBS + 1))
    else:
        values = [override.get_value_element_as_str()]
    if len(values) > MAX_JOBS:
        raise _too_many()
    return [f"{override.get_key_element()}={value}" for value in values]


def _are_same(asked: Sequence[object], given: Sequence[object]) -> bool:
    """In any order, and up to rounding."""
    if sorted(map(repr, asked)) == sorted(map(repr, given)):
        return True
    floats = [sorted(x for x in values if isinstance(x, float)) for values in (asked, given)]
    if not len(asked) == len(given) == len(floats[0]) == len(floats[1]):
        return False
    room = _ROUNDING * max(map(abs, floats[0]))
    return all(abs(a - b) <= room for a, b in zip(*floats, strict=True))


def _require_asked_values(line: str, asked: Override, words: list[str]) -> None:
    given = [override.value() for override in _parser(False).parse_overrides(words)]
    if not _are_same(_values(asked), given):
        raise InputError(
            f"Hydra would expand {line} to {listing(map(repr, given)) or 'nothing'}, and not to "
            f"{listing(map(repr, _values(asked)))}. List the values, with commas between them."
        )


def _is_shuffled(override: Override) -> bool:
    sweep = override.value()
    return isinstance(sweep, ChoiceSweep | RangeSweep) and sweep.shuffle


def _fix_order(config: DictConfig, override: Override, words: list[str]) -> None:
    """Hydra's sweeper would shuffle again, and give the jobs other numbers than those recorded."""
    key, task = override.get_key_element(), config.hydra.overrides.task
    values = ",".join(word.removeprefix(f"{key}=") for word in words)
    with read_write(task):
        task.append(f"{key}={values}")  # the last word on a key counts


def expand(config: DictConfig) -> list[list[str]]:
    """Each job's overrides, as Hydra's own sweeper spells and numbers them."""
    preset = [f"{key}={value}" for key, value in (config.hydra.sweeper.params or {}).items()]
    written = OmegaConf.to_container(config.hydra.overrides.task)  # each job fills in its ${keys}
    lines = [*preset, *cast(list[str], written)]
    last = {
        override.get_key_element(): (line, override)
        for line, override in zip(lines, _parser(False).parse_overrides(lines), strict=True)
    }
    choices: list[list[str]] = []
    swept: dict[str, str] = {}
    for key, (line, override) in last.items():
        if hidden := swept.get(key.lstrip("+~")):
            raise InputError(f"{line} would replace each value of {hidden}. Give the key once.")
        if override.is_discrete_sweep():
            swept[key.lstrip("+~")] = line
            asked = _parser(True).parse_overrides([line])[0]
            choices.append(_words(override))
            _require_asked_values(line, asked, choices[-1])
        else:
            choices.append(_words(override))
        if _is_shuffled(override):
            _fix_order(config, override, choices[-1])
    if math.prod(map(len, choices)) > MAX_JOBS:
        raise _too_many()
    if not all(choices):
        raise InputError(
            "This sweep has no jobs, since a glob matches no option. Check its pattern."
        )
    return [list(job) for job in itertools.product(*choices)]
