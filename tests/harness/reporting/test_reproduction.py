"""The command on a report's page runs the report's jobs, and no others."""

import re
import shlex
import shutil
import sys
import tomllib
from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import grovebench
from grovebench.data.suite import read_suite
from grovebench.registry import Registry
from grovebench.reporting.rerun_suite import rerun_suite
from grovebench.run_results import open_folders
from grovebench.store.record import ENSEMBLE
from support import ROOT, TOY_MODELS, TOY_TASKS, TOYS

SAME = ["task", "model", "repeat", "fold", "device", "data_hash", "split_hash", "model_id"]
SAME += ["seed", "threads", "time_limit", "status", "accuracy"]


def section(folder):
    return (Path(folder) / "leaderboard.md").read_text().partition("## How to reproduce")[2]


def lines_of(folder):
    """The install line and the command."""
    return re.findall(r"(?m)^    (.*)", section(folder))[:2]


def jobs_in(folder):
    return grovebench.load(folder).results[SAME].sort_values(SAME[:9], ignore_index=True)


@pytest.fixture(autouse=True)
def one_worker(monkeypatch):
    """Each worker costs a second to start."""
    monkeypatch.setattr("grovebench.execution.machine.count_workers", lambda *_: 1)


@pytest.fixture
def rerun(cli, monkeypatch):
    """Runs the page's command in the report's folder, and returns the folder that it makes."""

    def run(folder):
        words = shlex.split(lines_of(folder)[1])
        with chdir(folder):
            if words[0].startswith("PYTHONPATH="):
                monkeypatch.syspath_prepend(Path(words.pop(0).partition("=")[2]).resolve())
            said = cli(*words[1:])
        assert said.code == 0, said.err
        [made] = Path(folder, "runs").iterdir()
        return made

    return run


def assert_same_jobs(one, other):
    pd.testing.assert_frame_equal(jobs_in(one), jobs_in(other))


def test_many_commands_and_folders_become_one_command(cli, rerun):
    shutil.copy(TOY_TASKS, "tasks.py")
    shutil.copy(TOY_MODELS, "models.py")
    run = ["run", "--plugin=tasks.py", "--plugin=models.py", "--seed=3", "--seeds=2"]
    cli(*run, "toy/easy+three+rare", "-moracle", "-midle", "--folds=3", "--out=runs/a")
    Path("b.toml").write_text("""
        folds = 2
        tasks = ["toy/easy+three"]
        models = [
            { model = '''oracle:label="it's, [an] oracle"''', time_limit = 30.5 },
            { model = "idle:label=lazy", tune = 1 },
        ]
    """)
    cli(*run, "b.toml", "--out=b")
    words = ["report", "runs/a", "b", "--out=far/away"]
    assert cli(*words).code == 0
    assert lines_of("far/away") == [
        "pip install .",
        "grovebench run reproduce.toml --seed 3 --seeds 2 --plugin ../../models.py "
        "--plugin ../../tasks.py",
    ]
    ranked = jobs_in("far/away").query("task != 'rare' and fold < 2").reset_index(drop=True)
    assert ranked["model"].nunique() == 6
    pd.testing.assert_frame_equal(jobs_in(rerun("far/away")), ranked)


def test_a_data_file_keeps_its_options_and_a_local_module_its_place(cli, rerun, monkeypatch):
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.integers(0, 3, (90, 4)), columns=["y", "a", 'b "é"', "c"])
    Path("data").mkdir()
    table[:60].to_csv("data/train.csv", sep="\t", index=False)
    table[60:].to_csv("data/test.csv", sep="\t", index=False)
    Path("own_tree.py").write_text(
        "from sklearn.tree import ExtraTreeClassifier\nclass Tree(ExtraTreeClassifier): pass\n"
    )
    flags = ["--target=y", '--drop=b "é"', "--categorical=a", "--separator=tab", "--header-row=1"]
    flags += ["--test-file=data/test.csv", "--metric=auto", "--memory-limit=3G"]
    assert cli("run", "data/train.csv", "-mown_tree.Tree", *flags).code == 0
    assert lines_of("runs/train")[1] == "PYTHONPATH=../.. grovebench run reproduce.toml"
    assert "The suite reads ../../data/train.csv, ../../data/test.csv." in section("runs/train")
    suite = tomllib.loads(Path("runs/train/reproduce.toml").read_text())
    assert (suite["metric"], suite["memory_limit"]) == ("auto", "3G")
    monkeypatch.setattr(sys, "path", [path for path in sys.path if path != str(Path.cwd())])
    monkeypatch.delitem(sys.modules, "own_tree")
    assert_same_jobs(rerun("runs/train"), "runs/train")


def test_a_suites_own_splits_are_kept_and_a_loopback_server_is_not(cli, rerun, server, monkeypatch):
    table = pd.DataFrame({"x": np.arange(40.0), "y": pd.Categorical(["a", "b"] * 20)})
    for number in (1, 2):
        server.add_task(number, table.assign(x=table["x"] * number))
    Path("mine.toml").write_text(
        'tasks = ["openml/t/1", { ref = "openml/t/2", test_rows = "random 10", repeats = 3 }]'
    )
    assert cli("run", "mine.toml", "-midle", "--openml-server", server.url, *TOYS).code == 0
    assert "127.0.0.1" not in section("runs/mine")
    monkeypatch.setenv("GROVEBENCH_OPENML_SERVER", server.url)
    assert_same_jobs(rerun("runs/mine"), "runs/mine")


def test_the_page_names_what_the_command_cannot_repeat(run_toys):
    model = grovebench.Model(name="an.object", build=Registry([TOY_MODELS]).models["idle"].build)
    run_toys("easy", model, "oracle", seed=1)
    run_toys("easy", "idle", seed=2)
    assert "The suite leaves out an.object" in section("run")
    assert tomllib.loads(Path("run/reproduce.toml").read_text())["models"] == ["oracle", "idle"]
    assert " --seed 1 " in lines_of("run")[1]
    assert "gives the other models' seeds to idle too" in section("run")


def test_an_older_folders_commands_give_its_suite():
    folder = ROOT / "tests" / "support" / "formats" / "2"
    suite = rerun_suite(*open_folders([folder], Registry()))
    assert {"model": "cart", "tune": 2} in suite.table["models"]
    assert suite.table["folds"] == 2


@pytest.mark.parametrize(
    "file", sorted(ROOT.glob("results/*/reproduce.toml")), ids=lambda file: file.parent.name
)
def test_a_published_command_selects_the_ranked_tasks_and_models(file):
    folder = file.parent
    install, command = lines_of(folder)
    assert command == "grovebench run reproduce.toml"
    record, leaderboard = open_folders([folder], Registry())
    suite = read_suite(file)
    assert {entry.ref for entry in suite.tasks} == leaderboard.task_references
    assert sum(entry.folds or suite.folds for entry in suite.tasks) == leaderboard.n_splits
    ours = {name for name in record.results["model"] if not re.search(r"\(tuned|imported\)", name)}
    assert {text.rpartition("label=")[2] for text in suite.models} == ours - {ENSEMBLE}
    assert ("--ensemble" in section(folder)) == (ENSEMBLE in ours)
    needed = {name for name in ("catboost", "lightgbm", "xgboost") if name in ours}
    assert needed <= set(re.findall(r"\w+", install))
