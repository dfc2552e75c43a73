import sys
import time

import psutil
import pytest

import grovebench
from grovebench.execution.machine import default_memory_limit
from support import TOYS

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="only Linux can find a daemon")


def by_model(run):
    return run.results.set_index("model")


@linux_only
def test_a_hanging_model_and_its_children_end_at_the_limit(run_toys, notes):
    results = by_model(run_toys("easy", "hang", "idle", time_limit=3))
    assert results["status"].to_dict() == {"hang": "timeout", "idle": "ok"}
    assert "time limit of 3 s" in results["error"]["hang"]
    assert len(notes("pid")) == 4
    assert not any(psutil.pid_exists(note["pid"]) for note in notes("pid"))


def test_the_time_limit_covers_predicting_too(run_toys):
    class Slow:
        def fit(self, X, y):
            time.sleep(0.7)

        def predict(self, X):
            time.sleep(0.7)
            return [0] * len(X)

    slow = grovebench.Model(name="slow", build=lambda context: Slow(), preprocessor="untouched")
    assert list(run_toys("easy", slow, time_limit=1).results["status"]) == ["timeout"]


def test_the_memory_limit_covers_a_model_its_children_and_a_brief_peak(run_toys, notes):
    greedy = ["hog", "hog-in-child", *["use-320-mib", "hog-shared"] * (sys.platform == "linux")]
    results = by_model(run_toys("easy", *greedy, "use-100-mib", memory_limit="300M", time_limit=60))
    assert results["status"].to_dict() == dict.fromkeys(greedy, "memory") | {"use-100-mib": "ok"}
    assert results["peak_memory_mb"]["hog"] < 1500  # of the 3,200 that it wants
    assert len(notes("pid")) == len({"hog-in-child", "hog-shared"} & set(greedy))
    assert not any(psutil.pid_exists(note["pid"]) for note in notes("pid"))


def test_a_job_that_ran_out_of_memory_runs_again_when_it_may_have_more(run_toys):
    def status(limit):
        return run_toys("easy", "hog-in-child", memory_limit=limit, time_limit=4).results["status"][
            0
        ]

    assert status("100M") == "memory"
    assert status("2G") == "timeout"


def test_the_default_memory_limit_leaves_the_machine_usable():
    assert 0 < 4 * default_memory_limit(4) <= 0.8 * psutil.virtual_memory().total


@linux_only
def test_peak_memory_is_each_jobs_own_in_a_warm_worker(run_toys):
    peaks = run_toys("easy", "use-100-mib", "idle", folds=3).results.groupby("model")[
        "peak_memory_mb"
    ]
    assert peaks.get_group("use-100-mib").between(95, 115).all()
    assert peaks.get_group("idle").max() < 10


def test_a_crash_costs_one_job_and_the_terminal_stays_clean(cli):
    models = ["segfault", "exit", "hard-exit", "flood", "idle"]
    said = cli("run", "toy/easy", *(f"-m{m}" for m in models), "--folds=1", "--out=run", *TOYS)
    assert said.code == 1
    assert "FLOOD" not in said.out + said.err
    results = by_model(grovebench.load("run"))
    assert list(results["status"][models]) == ["crashed"] * 3 + ["ok"] * 2
    assert "SIGSEGV" in results["error"]["segfault"]
    assert "code 3" in results["error"]["hard-exit"]


def test_workers_stay_warm(run_toys, notes):
    run_toys("easy+three", "spy", "fail", folds=2)
    assert len(notes("spy")) == 4
    assert len({note["pid"] for note in notes("spy")}) == 1


@pytest.mark.parametrize("model", ["leave-child", "leave-thread"])
def test_what_a_job_leaves_running_is_gone_before_the_next(run_toys, notes, model):
    class Inspector:
        def fit(self, X, y):
            import os
            import pathlib
            import pickle

            [left] = pathlib.Path(os.environ["TOY_NOTES"]).glob("*.pid")
            assert not psutil.pid_exists(pickle.loads(left.read_bytes())["pid"])

        def predict(self, X):
            return [0] * len(X)

    after = grovebench.Model(name="after", build=lambda c: Inspector(), preprocessor="untouched")
    assert list(run_toys("easy", model, after).results["status"]) == ["ok", "ok"]


def test_a_job_that_changes_global_settings_loses_its_worker(run_toys, notes):
    meddlers = ["set-sklearn", "set-numpy", "set-folder", "set-variable"]
    run_toys(
        "easy", *(m for at, one in enumerate(meddlers) for m in (f"spy:label={at}", one)), "spy"
    )
    assert len({note["pid"] for note in notes("spy")}) == 5


def test_a_plugin_files_functions_reach_its_child_processes(run_toys):
    assert list(run_toys("easy", "loky").results["error"]) == [""]
