"""The behaviours of Hydra's that the adapter works around. When one changes, remove its code."""

import sys
from types import SimpleNamespace

import hydra
import pytest
from hydra.core.hydra_config import HydraConfig
from hydra.errors import ConfigCompositionException, OverrideParseException
from hydra.experimental.callback import Callback

from mixjax._app.adapter import arguments, errors, expansion

EVENTS = []


class Spy(Callback):
    def __init__(self, fail=None):
        self.fail = fail

    def on_run_start(self, config, **kwargs):
        if self.fail == "carried":
            with errors.carried():
                raise RuntimeError("refused")
        if self.fail:
            raise RuntimeError("refused")

    def on_multirun_start(self, config, **kwargs):
        EVENTS.append(expansion.expand(config))

    def on_multirun_end(self, config, **kwargs):
        EVENTS.append("ended")


@pytest.fixture
def plain_hydra(tmp_path, monkeypatch):
    """A bare Hydra application, which returns what each of its jobs saw."""
    (tmp_path / "app.yaml").write_text(
        f"a: 0\nb: 0\nhydra:\n  callbacks:\n    spy: {{_target_: {__name__}.Spy, fail: null}}\n"
        "  job_logging: {version: 1, disable_existing_loggers: false}\n"
    )
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HYDRA_FULL_ERROR", "1")
    monkeypatch.setattr("logging.config.dictConfig", lambda config: None)
    EVENTS.clear()
    jobs = []

    def task(config):
        state = HydraConfig.get()
        jobs.append(SimpleNamespace(config=config, overrides=list(state.overrides.task)))
        if config.a == "fail":
            raise RuntimeError("job failed")

    def run(*words):
        monkeypatch.setattr(sys, "argv", ["app", *words])
        hydra.main(str(tmp_path), "app", version_base="1.3")(task)()

    return SimpleNamespace(run=run, jobs=jobs)


def test_plus_adds_any_key_and_tilde_deletes_one(plain_hydra):
    plain_hydra.run("+typo=3", "~b")
    assert plain_hydra.jobs[0].config == {"a": 0, "typo": 3}


def test_an_unknown_key_is_reported_in_the_words_that_are_matched(plain_hydra):
    with pytest.raises(ConfigCompositionException) as caught:
        plain_hydra.run("typo=3")
    assert errors._message(caught.value).startswith("Unknown key 'typo'")


def test_a_callbacks_error_is_only_a_warning_unless_carried(plain_hydra):
    with pytest.warns(UserWarning, match="refused"):
        plain_hydra.run("hydra.callbacks.spy.fail=plain")
    with pytest.raises(errors.Carried):
        plain_hydra.run("hydra.callbacks.spy.fail=carried")
    assert len(plain_hydra.jobs) == 1


def test_jobs_are_numbered_as_the_preflight_expects(plain_hydra):
    plain_hydra.run("-m", "b=range(2)", "a=x,'y,z'")
    assert [[job.overrides for job in plain_hydra.jobs], "ended"] == EVENTS


def test_a_failed_job_spares_the_others_but_skips_the_closing_hook(plain_hydra):
    with pytest.raises(RuntimeError, match="job failed"):
        plain_hydra.run("-m", "a=fail,1")
    assert (len(plain_hydra.jobs), "ended" in EVENTS) == (2, False)


def test_a_launcher_is_ignored_without_a_sweep(plain_hydra):
    plain_hydra.run("hydra/launcher=submitit_slurm")
    assert len(plain_hydra.jobs) == 1


def test_overrides_may_not_surround_a_flag(plain_hydra):
    words = ["a=1", "-m", "b=2"]
    with pytest.raises(SystemExit):
        plain_hydra.run(*words)
    plain_hydra.run(*arguments.overrides_first(words))
    assert plain_hydra.jobs[0].config == {"a": 1, "b": 2}


def test_a_file_name_is_no_valid_value(plain_hydra):
    with pytest.raises(OverrideParseException):
        plain_hydra.run("a=scores (1).csv")
    (file,), rest = arguments.split_files(["scores (1).csv", "a=1"])
    assert (file.endswith("/scores (1).csv"), rest) == (True, ["a=1"])
