"""An executor written for release 669506b, with only `workers` and `call`, still runs."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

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
