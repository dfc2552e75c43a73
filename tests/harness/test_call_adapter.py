"""An executor written for release 669506b, with only `workers` and `call`, still runs."""

import pickle
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, nullcontext

import pytest

import grovebench
from support import RELEASE, TOY_MODELS, TOY_TASKS, TOYS, wait_until
from support.dask_processes import DaskProcesses, is_running

PLUGIN = RELEASE / "dask_by_call.py"


@pytest.fixture
def dask(tmp_path, monkeypatch):
    """The scheduler and the workers can import the executor, as if it were installed there."""
    monkeypatch.setenv("PYTHONPATH", str(RELEASE))
    with closing(DaskProcesses(tmp_path / "cluster")) as processes:
        yield processes


def run(dask, tasks, *models):
    return grovebench.run(
        f"toy/{tasks}",
        models,
        plugins=[TOY_TASKS, TOY_MODELS, PLUGIN],
        executor="by-call",
        address=dask.address,
        folds=2,
        progress=False,
    )


def test_it_gives_a_local_runs_predictions(dask, run_toys):
    dask.add_worker("one")
    dask.add_worker("two")
    remote = run(dask, "large+line", "checksum")
    assert list(remote.results["status"]) == ["ok"] * 4
    assert remote.predictions.equals(run_toys("large+line", "checksum", folds=2).predictions)
    assert not list(dask.folder.glob("grovebench-*"))


def test_a_lost_workers_job_runs_again(dask, notes, caplog):
    def kill_and_replace():
        wait_until(lambda: notes("hanging"))
        dask.workers["first"].kill()
        dask.add_worker("second")

    dask.add_worker("first")
    with ThreadPoolExecutor() as threads:
        threads.submit(kill_and_replace)
        assert list(run(dask, "easy", "hang-once").results["status"]) == ["ok", "ok"]
    assert "the worker first (tcp://127.0.0.1:" in caplog.text


def test_a_job_ends_when_its_run_is_killed(dask, notes):
    dask.add_worker("only")
    words = ["run", "toy/easy", "-mhang", "--folds=1", *TOYS, "--plugin", PLUGIN]
    words += ["--executor=by-call", f"--address={dask.address}"]
    with subprocess.Popen([sys.executable, "-m", "grovebench", *words]) as process:
        try:
            wait_until(lambda: notes("hanging"))
        finally:
            process.kill()
    pids = [note["pid"] for note in notes("pid")]
    assert len(pids) == 4
    wait_until(lambda: not any(map(is_running, pids)), 20)


class InProcess:
    """One worker of one core, in this process. `on_run` is called before each of its jobs."""

    def __init__(self, on_run):
        self.on_run, self.listed, self.jobs = on_run, {"a": "a"}, []

    def workers(self):
        return dict(self.listed)

    def call(self, address, payload):
        function = pickle.loads(payload)
        if function.args[1] == "run":
            self.jobs.append(address)
            self.on_run(self, address)
        return function(lambda: False)


def run_in_process(cluster, monkeypatch):
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    executor = grovebench.Executor(name="mine", connect=lambda address: nullcontext(cluster))
    monkeypatch.setattr("grovebench.plan._find_executor", lambda config, registry: executor)
    run = grovebench.run("toy/easy", "idle", plugins=[TOY_TASKS, TOY_MODELS], folds=3, budget=30)
    assert list(run.results["status"]) == ["ok"] * 3


def test_a_worker_whose_call_was_dropped_gets_its_core_back_at_once(monkeypatch):
    def drop_the_first_call(cluster, address):
        if len(cluster.jobs) == 1:
            raise ProcessLookupError

    run_in_process(InProcess(drop_the_first_call), monkeypatch)


def test_a_worker_that_is_no_longer_listed_gets_no_more_jobs(monkeypatch):
    def replace_the_first_worker(cluster, address):
        if address == "a":
            cluster.listed = {"b": "b"}
            time.sleep(1.5)

    run_in_process(cluster := InProcess(replace_the_first_worker), monkeypatch)
    assert cluster.jobs == ["a", "b", "b"]
