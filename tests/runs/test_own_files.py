"""A user's files survive in a run's folder, and stay out of wandb."""

import hashlib
import re
import shutil
import stat
from pathlib import Path

import pytest

from mixjax import InputError
from mixjax._app import runtime
from mixjax._runs.authorship import RECORD
from mixjax._runs.own_files import write_own
from mixjax._runs.sweeps import forget_failures
from tests.truth import ROOT

TINY = ["rates", "problem=cube", "problem.m=2", "n=[4,8,16]", "replicates=20", "estimators=[erm]"]


RUN = [*TINY, "hydra.output_subdir=.hydra", "hydra.run.dir=out"]
SWEEP = [*TINY, "-m", "problem.m=2,0", "hydra.sweep.dir=out"]  # its second job fails
PASSING = [".owner", ".lease", ".run.json.partial", ".rates.csv.partial", "failures/notes.txt"]
"""Names that a finished folder does not show."""


def names_in(folder):
    files = [path.relative_to(folder) for path in Path(folder).rglob("*") if not path.is_dir()]
    return sorted(path.as_posix() for path in files)


def copy_without_hidden_files(source, target):
    shutil.copytree(source, target, ignore=shutil.ignore_patterns(".*"))


def plant(path, kind):
    """Put something of the user's at ``path``, and return a function that says if it is intact."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if kind == "link":
        path.symlink_to(Path("nowhere").absolute())
        return lambda: path.is_symlink() and not path.exists()
    file = path / "inside" if kind == "folder" else path
    file.parent.mkdir(exist_ok=True)
    file.write_text('{"command": "mine"}')
    return lambda: file.read_text() == '{"command": "mine"}'


@pytest.mark.slow
@pytest.mark.parametrize("words", [RUN, SWEEP], ids=["run", "sweep"])
def test_no_name_that_a_command_uses_costs_a_user_their_file(words, mixjax_cli):
    """The user has a file of every name, and moves away only those that a message names."""
    mixjax_cli(*words)
    names = [name for name in names_in("out") if not name.startswith("0/")]
    assert {"slopes.tex", "report.html", RECORD, ".lock"} < {*names}
    shutil.rmtree("out")
    theirs = {name: plant(Path("out", name), "file") for name in [*names, *PASSING]}
    while True:
        said = mixjax_cli(*words).err
        assert [name for name, is_intact in theirs.items() if not is_intact()] == []
        assert "Traceback" not in said
        named = [name for name in theirs if re.search(rf"[ /]{re.escape(name)}[ ,]", said)]
        if not named:
            break
        for name in named:
            Path("out", name).unlink()
            del theirs[name]
    assert "<html" in Path("out/report.html").read_text()
    assert {*theirs} <= {*PASSING, "failures/1.txt"}


@pytest.mark.parametrize("kind", ["file", "link", "folder"])
@pytest.mark.parametrize("name", ["run.json", "points/0_4.json", RECORD, ".lock", ".owner"])
def test_what_is_in_a_runs_way_is_named_before_any_work(name, kind, mixjax_cli):
    is_intact = plant(Path("out", name), kind)
    before = names_in("out")
    refused = mixjax_cli(*RUN)
    assert (refused.code, name in refused.err, is_intact()) == (2, True, True)
    assert names_in("out") == before


def test_a_refused_run_finishes_once_the_file_is_moved(mixjax_cli):
    for name in ("points", "rates.csv"):
        plant(Path("out", name), "file")
        assert f"overwrite {name} in" in mixjax_cli(*RUN).err
        Path("out", name).rename(name)
    assert mixjax_cli(*RUN).code == 0


def test_a_refused_config_leaves_hydras_saved_one(mixjax_cli):
    assert mixjax_cli(*RUN).code == 0
    assert mixjax_cli(*RUN, "seed=1").code == 2
    assert "seed: 0" in Path("out/.hydra/config.yaml").read_text()


def test_a_copy_without_hidden_files_grows_but_keeps_an_edit(mixjax_cli):
    mixjax_cli(*TINY, "hydra.run.dir=out")
    copy_without_hidden_files("out", "copy")
    assert mixjax_cli(*TINY, "n=[4,8,16,32]", "hydra.run.dir=copy").code == 0
    assert not Path("copy/replaced").exists()
    copy_without_hidden_files("out", "edited")
    Path("edited/slopes.tex").write_text("edited")
    for words in (["report", "edited"], [*TINY, "hydra.run.dir=edited"]):
        assert "overwrite slopes.tex" in mixjax_cli(*words).err
    assert Path("edited/slopes.tex").read_text() == "edited"


def test_a_sweep_clears_only_its_own_failures(mixjax_cli):
    theirs = [plant(Path("out/failures", name), "file") for name in ("1st.txt", "2024.txt")]
    for _ in range(2):
        assert "1 job of the sweep did not finish" in mixjax_cli(*SWEEP).err
    assert all(is_intact() for is_intact in theirs)
    forget_failures(Path("out"), 2)
    assert names_in("out/failures") == ["1st.txt", "2024.txt"]


def test_a_saved_file_that_has_changed_is_kept_when_it_is_repaired(mixjax_cli):
    mixjax_cli(*RUN)
    for name in ("result.json", "points/0_4.json"):
        Path("out", name).write_text(f"my notes on {name}")
    assert mixjax_cli(*RUN).code == 0
    kept = sorted(path.read_text() for path in Path("out/replaced").iterdir())
    assert kept == ["my notes on points/0_4.json", "my notes on result.json"]
    assert mixjax_cli("report", ".", "--out", "all").out.count("1 run finished. None failed") == 1


def test_a_line_of_the_record_that_was_cut_short_spoils_no_other(tmp_path):
    write_own(tmp_path, {"a.csv": "1"})
    with (tmp_path / RECORD).open("a") as record:
        record.write("\n12ab")
    for content in "23":
        write_own(tmp_path, {"a.csv": content, "b.csv": content})
    assert (tmp_path / "a.csv").read_text() == "3"


def test_only_one_module_replaces_or_deletes_files():
    calls = (
        r"\.(write_text|write_bytes|unlink|touch|to_csv)\(|rmtree|os\.remove|open\(.*\"[wax]b?\""
    )
    sources = (ROOT / "mixjax").rglob("*.py")
    assert [path.name for path in sources if re.search(calls, path.read_text())] == ["own_files.py"]


def test_a_report_replaces_only_what_mixjax_wrote(mixjax_cli, tmp_path):
    mixjax_cli(*TINY, "hydra.run.dir=runs/a")
    assert mixjax_cli("report", "runs", "--out", "out").code == 0
    mixjax_cli(*TINY, "seed=1", "hydra.run.dir=runs/b")
    assert mixjax_cli("report", "runs", "--out", "out").code == 0
    edited = tmp_path / "out" / "pooled_rates.csv"
    edited.write_text("edited")
    refused = mixjax_cli("report", "runs", "--out", "out")
    assert (edited.name in refused.err, edited.read_text()) == (True, "edited")


@pytest.mark.parametrize("release", ["format1", "format2", "format3"])
def test_a_run_of_an_earlier_format_is_redrawn_and_loses_no_edit(release, mixjax_cli):
    shutil.copytree(ROOT / "tests/stored" / release / "rates", "old")
    Path("old/report.html").write_text("the edited page")
    done = mixjax_cli("report", "old")
    assert (done.code, "old/replaced" in done.err) == (0, True)
    assert "<html" in Path("old/report.html").read_text()
    assert [path.read_text() for path in Path("old/replaced").iterdir()] == ["the edited page"]
    assert mixjax_cli("report", "old").err == ""


def test_the_hidden_record_of_an_earlier_release_still_counts(tmp_path):
    (tmp_path / "result.json").write_text('{"format": 4, "command": "rates"}')
    (tmp_path / ".written").write_text(hashlib.sha256(b"as written").hexdigest() + "\n")
    (tmp_path / "report.html").write_text("as written")
    (tmp_path / "slopes.tex").write_text("edited")
    write_own(tmp_path, {"report.html": "new"})
    with pytest.raises(InputError, match=r"slopes\.tex"):
        write_own(tmp_path, {"slopes.tex": "new"})
    (tmp_path / ".written").unlink()
    with pytest.raises(InputError, match=r"slopes\.tex"):
        write_own(tmp_path, {"slopes.tex": "new"})
    assert not (tmp_path / "replaced").exists()


def test_another_programs_sweep_file_makes_no_folder_ours(mixjax_cli):
    mixjax_cli(*TINY, "hydra.run.dir=run")
    plant(Path("out/sweep.json"), "file")
    is_intact = plant(Path("out/report.html"), "file")
    assert (mixjax_cli("report", "run", "--out", "out").code, is_intact()) == (2, True)


def test_only_the_results_own_figures_are_logged(mixjax_cli, tmp_path):
    mixjax_cli(*TINY, "hydra.run.dir=other")
    (tmp_path / "run").mkdir()
    shutil.copy("other/excess_risk.png", "run/private.png")
    assert mixjax_cli(*TINY, "hydra.run.dir=run", wandb="offline").code == 0
    logged = " ".join(path.name for path in (tmp_path / "run" / "wandb").rglob("*.png"))
    assert ("excess_risk" in logged, "private" in logged) == (True, False)


@pytest.mark.parametrize("existed", [False, True])
def test_the_default_cache_is_private(existed, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    if existed:
        (tmp_path / "mixjax").mkdir(0o777)
    assert stat.S_IMODE(Path(runtime._private_cache()).stat().st_mode) == 0o700
