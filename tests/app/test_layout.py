"""Each command is one package, and nothing heavy loads before it is needed."""

import os
import subprocess
import sys

import pytest

import mixjax
from mixjax._app.commands import COMMANDS
from tests.truth import ROOT


@pytest.mark.parametrize("name", COMMANDS)
def test_a_command_has_one_exported_result_class(name):
    result_type = COMMANDS[name].result_type()
    assert (result_type.command, result_type.__abstractmethods__) == (name, frozenset())
    assert getattr(mixjax, result_type.__name__) is result_type


def test_each_command_has_its_defaults():
    assert {path.stem for path in (ROOT / "conf").glob("*.yaml")} == {*COMMANDS, "runtime"}


def test_every_export_exists_and_nothing_else_does():
    assert all(getattr(mixjax, name).__name__ == name for name in mixjax.__all__)
    assert {"losses", "families", "estimators", "learners"} < set(dir(mixjax))
    assert not hasattr(mixjax, "ast")


def loaded_by(code, folder):
    """The top-level modules in a new process, after it ran ``code``."""
    code += "\nimport sys; print(*{name.partition('.')[0] for name in sys.modules})"
    env = {**os.environ, "PYTHONPATH": str(ROOT)}
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=folder, env=env, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return set(done.stdout.splitlines()[-1].split())


def command(line):
    return f"import sys; from mixjax._app.cli import main; sys.argv = {line.split()}; main()"


@pytest.mark.parametrize("code", ["import mixjax", command("mixjax --help")])
def test_help_loads_nothing_heavy(code, tmp_path):
    assert not {"jax", "numpy", "hydra"} & loaded_by(code, tmp_path)


def test_reading_stored_results_loads_no_jax(tmp_path):
    code = "import mixjax, pathlib\n"
    code += f"for f in pathlib.Path({str(ROOT)!r}).glob('tests/stored/*/*'): str(mixjax.load(f))"
    assert "jax" not in loaded_by(code, tmp_path)


@pytest.mark.slow
def test_a_sweeps_parent_loads_no_jax(tmp_path):
    line = "mixjax rates -m launcher=local hydra.launcher.n_jobs=2 seed=0,1 problem.m=1 n=[8,16]"
    line += " replicates=20 wandb.mode=disabled hydra.sweep.dir=s"
    assert "jax" not in loaded_by(command(line), tmp_path)
    assert (tmp_path / "s/pooled_slopes.csv").exists()


def test_the_gpu_tests_need_only_jax(tmp_path):
    code = f"import sys; sys.path.insert(0, {str(ROOT)!r})\n"
    code += "import tests.conftest, tests.command_line, tests.engine.test_devices"
    assert not {"pydantic", "hydra", "matplotlib", "wandb", "wcwidth"} & loaded_by(code, tmp_path)


def test_the_kernels_and_the_rate_experiment_need_only_jax(tmp_path):
    code = "import mixjax; mixjax.critical_eta([[0, 1], [1, 0]], weights=[3, 1])\n"
    code += "mixjax.measure_rates(mixjax.families.bernoulli, ['erm'], n=[9, 16], replicates=9)"
    heavy = {"pandas", "pydantic", "hydra", "matplotlib", "wandb", "wcwidth"}
    assert not heavy & loaded_by(code, tmp_path)
