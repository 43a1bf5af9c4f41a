"""Short digests of arrays, traced programs and Python values. They are the same in every process."""

import hashlib
import pickle
import re

import jax
import numpy as np
from jax.extend.core import ClosedJaxpr, Jaxpr, JaxprEqn, Literal, Var

from mixjax._engine.reachable import reachable
from mixjax._engine.tracing import AsIs

try:
    from xxhash import xxh3_128 as _hasher  # as fast as memory is read
except ImportError:  # a machine with a card may have nothing but JAX
    _hasher = hashlib.sha1  # type: ignore[misc, assignment]

_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")
_PLAIN = (type(None), bool, int, float, complex, str, bytes, np.dtype)


def _digest(content: str | bytes | memoryview) -> str:
    return _hasher(content.encode() if isinstance(content, str) else content).hexdigest()


def without_addresses(value: object) -> str:
    return _ADDRESS.sub("", repr(value))


def _array_text(array: np.ndarray | np.generic | jax.Array) -> str:
    if isinstance(array, jax.core.Tracer):
        return str(jax.typeof(array))
    if isinstance(array, jax.Array) and jax.dtypes.issubdtype(array.dtype, jax.dtypes.prng_key):
        return f"{array.dtype} {_array_text(jax.random.key_data(array))}"
    values = np.asarray(array)
    if values.dtype.hasobject:
        return fingerprint(values.tolist())
    is_by_columns = values.flags.fnc  # and is read that way, since a copy would be slow
    content = np.ascontiguousarray(values.T if is_by_columns else values).reshape(-1)
    return f"{values.dtype.str}{values.shape}{is_by_columns} {_digest(content.view(np.uint8).data)}"


def _leaf_text(value: object) -> str:
    if isinstance(value, np.ndarray | np.generic | jax.Array):
        return _array_text(value)
    if isinstance(value, _PLAIN):
        return repr(value)
    try:
        return _digest(pickle.dumps(value))
    except Exception:  # any object may raise anything, such as an open file
        return type(value).__qualname__


def fingerprint(*values: object, known: dict[AsIs, str] | None = None) -> str:
    """Of numbers, arrays and containers of them; and of a function, by its code and what it can read.

    ``known`` keeps what it found of each array, for as long as the caller knows them to be unchanged.
    """
    texts = {} if known is None else known
    leaves = [AsIs(leaf) for leaf in reachable(values)]
    texts.update({leaf: _leaf_text(leaf.value) for leaf in set(leaves) if leaf not in texts})
    return _digest("\n".join(texts[leaf] for leaf in leaves))


class ProgramReader:
    """Takes the fingerprint of a traced program, and notes what in it is still Python.

    The text of a jaxpr would not do. It leaves out the constants of inner programs, and has functions' names.
    """

    def __init__(self) -> None:
        self.callbacks: list[object] = []
        self.primitives: set[str] = set()
        self.has_rules = False
        """Whether some function has a rule of its own for derivatives or for batches."""
        self._known: dict[int, str] = {}

    def fingerprint(self, program: ClosedJaxpr | Jaxpr) -> str:
        if id(program) not in self._known:
            jaxpr = program.jaxpr if isinstance(program, ClosedJaxpr) else program
            constants = program.consts if isinstance(program, ClosedJaxpr) else []
            lines = [*map(_leaf_text, constants), *self._lines(jaxpr)]
            self._known[id(program)] = _digest("\n".join(lines))
        return self._known[id(program)]

    def _lines(self, jaxpr: Jaxpr) -> list[str]:
        inputs = [*jaxpr.constvars, *jaxpr.invars]
        numbers = {variable: k for k, variable in enumerate(inputs)}

        def operand(atom: Var | Literal) -> int | str:
            if isinstance(atom, Literal):
                return f"{atom.aval} {_array_text(np.asarray(atom.val))}"
            return numbers[atom]

        lines = [str(variable.aval) for variable in inputs]
        for equation in jaxpr.eqns:
            operands = list(map(operand, equation.invars))
            self.primitives.add(equation.primitive.name)
            lines.append(f"{equation.primitive.name} {self._parameters(equation)} {operands}")
            for variable in equation.outvars:
                numbers[variable] = len(numbers)
        return [*lines, str(list(map(operand, jaxpr.outvars)))]

    def _parameters(self, equation: JaxprEqn) -> list[tuple[str, str]]:
        if "callback" in equation.params:
            self.callbacks.append(equation.params["callback"])
        named = sorted(equation.params.items())
        return [(key, self._parameter(x)) for key, x in named if key not in ("name", "callback")]

    def _parameter(self, value: object) -> str:
        if isinstance(value, _PLAIN):
            return repr(value)
        if isinstance(value, ClosedJaxpr | Jaxpr):
            return self.fingerprint(value)
        if isinstance(value, tuple | list):
            return str(list(map(self._parameter, value)))
        if isinstance(value, np.ndarray | jax.Array):
            return _array_text(value)
        if callable(value) or hasattr(value, "call_wrapped"):
            self.has_rules = True
            return "function"
        return without_addresses(value)
