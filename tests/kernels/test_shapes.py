"""The kernels' annotations: that they are true, and that they use the manual's names for axes."""

import ast
import re
import subprocess
import sys

import pytest

from tests.truth import ROOT


@pytest.mark.slow
def test_every_kernels_arrays_have_the_shapes_that_it_states():
    command = [sys.executable, "-B", "-m", "tests.kernels.with_shape_checks"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]
    never_called = [name for name in done.stdout.split() if name.startswith("mixjax._kernels")]
    assert never_called == []


def axes_in(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Subscript) and ast.unparse(node.value) in ("Float", "Int", "Bool"):
            yield from re.findall(r"[a-z]+", node.slice.elts[1].value)


def test_the_axes_are_those_of_the_glossary():
    used = {axis for path in (ROOT / "mixjax").rglob("*.py") for axis in axes_in(path)}
    section = (ROOT / "docs/architecture.md").read_text().split("### Axes")[1].split("\n#")[0]
    assert used == set(re.findall(r"^\| `(\w+)`", section, re.M))
