"""From ``_target_`` entries in a config to functions."""

import functools
import hashlib
import inspect
import itertools
import math
import pkgutil
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from mixjax._app.errors import unknown_key
from mixjax._learn.estimators import BUILT_IN
from mixjax._problems import cube, grids
from mixjax._report.store import Row

FAMILIES = {
    f.__name__: f
    for f in (cube.hypercube, cube.cube, grids.bernoulli, grids.gaussian, grids.diabetes)
}
_PRIORS = {"label_prior": cube.label_prior}


def digest(path: str | Path) -> str:
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class Resolver:
    """Binds config nodes to functions, and fingerprints the user's code that they come from."""

    def __init__(self) -> None:
        self.sources: dict[str, str] = {}

    def _find(self, where: str, target: Any, built_in: Mapping[str, Any]) -> Callable:
        if isinstance(target, str) and target in built_in:
            return built_in[target]
        remedy = (
            f"Give module.function, with its folder on PYTHONPATH, or one of {', '.join(built_in)}."
        )
        try:
            function = pkgutil.resolve_name(str(target))
        except (ImportError, AttributeError, ValueError) as error:
            raise ValueError(
                f"{where}._target_={target} cannot be imported ({error}). {remedy}"
            ) from error
        if not callable(function):
            raise ValueError(f"{where}._target_={target} is not a function. {remedy}")
        module = pkgutil.resolve_name(str(target).rpartition(":" if ":" in target else ".")[0])
        if file := getattr(inspect.getmodule(module), "__file__", None):
            self.sources[target] = digest(file)
        return function

    def bind(
        self, where: str, node: Any, built_in: Mapping[str, Any], *args: str, **kwargs: Any
    ) -> Callable:
        """The node's function with its other keys as keywords. It will be called with ``args``."""
        if not isinstance(node, dict) or "_target_" not in node:
            raise ValueError(
                f"{where} has no _target_. Check the spelling, or add +{where}._target_=..."
            )
        function = self._find(where, node["_target_"], built_in)
        # YAML reads a bare inf as text.
        options = {
            k: math.inf if v == "inf" else v
            for k, v in node.items()
            if k not in ("_target_", "_partial_")
        }
        signature = inspect.signature(function)
        try:
            signature.bind(*args, **kwargs, **options)
        except TypeError as error:
            stray = [key for key in options if key not in signature.parameters]
            if stray and node["_target_"] in built_in:
                raise unknown_key(
                    f"{where}.{stray[0]}", (f"{where}.{k}" for k in signature.parameters)
                ) from None
            wanted = ", ".join([*args, *(f"{key}=" for key in [*kwargs, *options])])
            hint = " For a family of your own, start from problem=custom." * (
                where == "problem" and bool(stray)
            )
            raise ValueError(
                f"{where}: {node['_target_']} cannot be called with ({wanted}): {error}.{hint}"
            ) from None
        return (
            functools.update_wrapper(functools.partial(function, **options), function)
            if options
            else function
        )

    def estimators(self, config: Row) -> dict[str, Row]:
        """The chosen estimators as ``measure_rates`` takes them. Unused ones are checked too."""
        defined = {}
        for name, node in config["estimator"].items():
            where, node = f"estimator.{name}", dict(node) if isinstance(node, dict) else {}
            rate, prior = node.pop("learning_rate", None), node.pop("prior", None)
            if isinstance(prior, dict):
                prior = self.bind(f"{where}.prior", prior, _PRIORS, "problem")
            if isinstance(rate, dict):
                rate = self.bind(f"{where}.learning_rate", rate, {}, "n")
            keywords = dict.fromkeys(("key", "learning_rate", "prior"))
            function = self.bind(where, node, BUILT_IN, "losses", "sample", **keywords)
            defined[name] = {
                "_target_": function,
                "learning_rate": math.inf if rate == "inf" else rate,
                "prior": prior,
            }
        chosen = (
            config["estimators"]
            if isinstance(config["estimators"], list)
            else [config["estimators"]]
        )
        for name in chosen:
            if not isinstance(name, str) or name not in defined:
                raise ValueError(
                    f"estimators lists {name!r}, which is none of {', '.join(defined)}. "
                    f"Define it with +estimator.{name}._target_=module.function."
                )
        return {name: defined[name] for name in chosen}

    def families(self, problem: Row, along: str = "n") -> list[tuple[str, Callable]]:
        """One labelled family per combination of the lists under the keys in ``problem.vary``.

        The values of the key ``along`` share a label, so that they form one curve.
        """
        node = {key: value for key, value in problem.items() if key != "vary"}
        lists = {
            key: node[key] for key in problem.get("vary") or [] if isinstance(node.get(key), list)
        }
        if along != "n" and along not in lists:
            raise ValueError(
                f"along={along} needs a list of values under problem.{along}. Give one."
            )
        for key, values in lists.items():
            if not values or len(set(map(str, values))) < len(values):
                raise ValueError(
                    f"problem.{key} is {values}. Give at least one value, and each only once."
                )
        families = []
        for combination in itertools.product(*lists.values()):
            chosen = dict(zip(lists, combination, strict=True))
            function = self.bind("problem", {**node, **chosen}, FAMILIES, "n")
            name = str(node["_target_"]).rpartition(".")[2]
            settings = [f"{key}={value}" for key, value in chosen.items() if key != along]
            families.append((" ".join([name, *settings]), function))
        return families
