"""What the commands' typed configs share. ``conf/`` holds the defaults."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, TypeVar

import pydantic

from mixjax._errors import InputError
from mixjax._runs.settings import Json
from mixjax._runs.tracker import WandbConfig
from mixjax._tables.keys import TableKeys


@dataclass(frozen=True)
class DistributedConfig:
    coordinator: str | None
    processes: int | None
    process_id: int | None


@pydantic.with_config(pydantic.ConfigDict(coerce_numbers_to_str=True))
@dataclass(frozen=True)
class CommonConfig:
    seed: int
    precision: Literal["auto", "float64", "float32"]
    device: Literal["auto", "cpu", "gpu", "tpu"]
    compilation_cache: str | None
    distributed: DistributedConfig
    wandb: WandbConfig


class TableConfig(TableKeys):
    path: str | list[str] | None


@dataclass(frozen=True)
class TableCommandConfig(CommonConfig):
    table: TableConfig

    @property
    def table_keys(self) -> TableKeys:
        return pydantic.TypeAdapter(TableKeys).validate_python(self.table)


@dataclass(frozen=True)
class ProblemConfig(TableCommandConfig):
    """For the commands that take a family or a table."""

    problem: dict[str, Json]
    """Its keys are those of the family's function."""
    n: int | list[int]

    def refuse_table_keys(self, remedy: str) -> None:
        """A ``table.*`` key with no table would otherwise be ignored in silence."""
        for key, value in self.table.items():
            if value not in (None, False, "error"):
                raise InputError(f"table.{key} is set, but no table is read. {remedy}")


Config = TypeVar("Config", bound=CommonConfig)


def parse(kind: type[Config], settings: Mapping[str, object]) -> Config:
    try:
        return pydantic.TypeAdapter(kind).validate_python(settings)
    except pydantic.ValidationError as error:
        fault = error.errors()[-1]
        # The location runs on into the names of types, which are no part of the key.
        keys: list[str] = []
        value: object = settings
        for part in fault["loc"]:
            if isinstance(value, Mapping) and part in value:
                keys, value = [*keys, str(part)], value[part]
        remedy = fault["msg"].replace("Input should be", "Give").partition(", unable")[0]
        raise InputError(f"{'.'.join(keys)} is {value!r}. {remedy}.") from error
