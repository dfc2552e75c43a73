"""The Dask executor, against a real scheduler and real worker processes."""

import json
import shutil
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from importlib import metadata
from pathlib import Path
from types import SimpleNamespace

import pytest

import grovebench
from grovebench.cluster import remote_worker, station
from grovebench.cluster.luggage import Luggage
from grovebench.cluster.roster import Roster
from grovebench.runner import pools
from support import TOY_TASKS, TOYS, wait_until
from support.dask_processes import is_running

SAME = ["task", "model", "fold", "status", "accuracy", "log_loss", "rmse", "model_hash", "seed"]


@pytest.fixture
def in_background():
    """Starts a command, with the test's own Ctrl-C handling left out of it."""
    started = []

    def start(*words):
        process = subprocess.Popen(
            [sys.executable, "-m", "grovebench", *words, *TOYS],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        started.append(process)
        return process

    yield start
    for process in started:
        process.kill()
        process.communicate()


def on(dask):
    return ["--executor=dask", f"--address={dask.address}", "--out=run"]


def test_scores_equal_a_local_runs_and_everything_travels_once(dask, monkeypatch):
    own = Path("own")
    own.mkdir()
    (own / "helper").mkdir()
    (own / "helper" / "__init__.py").write_text("from helper import unhashed\n")
    (own / "helper" / "unhashed.py").touch()
    (own / "helper" / "depths.py").write_text("DEPTH = 2\n")
    (own / "mine.py").write_text(
        "import grovebench, helper.depths\n"
        "def build(context):\n"
        "    from grovebench_plugins.register import cart\n"
        "    return cart.build(context).set_params(max_depth=helper.depths.DEPTH)\n"
        "@grovebench.hookimpl\n"
        "def grovebench_models():\n"
        "    return [grovebench.Model(name='mine', build=build, preprocessor='ordinal')]\n"
    )
    dask.add_worker("one")
    dask.add_worker("two")
    settings = {"plugins": [TOY_TASKS, own / "mine.py"], "folds": 3, "tune": 2, "progress": False}
    tasks, models = "toy/messy+line", ["cart", "mine"]
    local = grovebench.run(tasks, models, out="local", workers=1, **settings)

    sent, call, pack = [], remote_worker.RemoteWorker._call, pools.Luggage.of

    def noting(worker, function, *arguments):
        if function in (station.move_in, station.take_table, station.take_columns):
            sent.append((worker.address, function.__name__, repr(arguments[1])))
        return call(worker, function, *arguments)

    def pack_and_remove(code):
        luggage = pack(code)
        shutil.rmtree(own)  # as on a machine with another disk
        return luggage

    monkeypatch.setattr(remote_worker.RemoteWorker, "_call", noting)
    monkeypatch.setattr(pools.Luggage, "of", pack_and_remove)
    remote = grovebench.run(tasks, models, out="remote", **dask.options, **settings)
    assert set(remote.results["status"]) == {"ok"}
    compared = [*SAME, "tune_parameters", "machine"]
    assert remote.results[compared].equals(local.results[compared])
    assert remote.predictions.equals(local.predictions)
    assert len(sent) == len(set(sent)) >= 1 + 2  # the code, and two tables
    assert not list(dask.folder.glob("grovebench-*"))


def test_a_large_table_reaches_a_model_whole(dask, run_toys, notes):
    dask.add_worker("only")
    results = run_toys("large", "checksum", folds=2, **dask.options).results
    assert list(results["rmse"]) == pytest.approx([0, 0], abs=1e-9)


def test_a_worker_with_a_fault_of_its_own_is_refused_and_costs_no_job(dask, cli, monkeypatch):
    def full_disk(worker, *arguments):
        raise OSError("No space left on device")

    dask.add_worker("full")
    monkeypatch.setattr(remote_worker.RemoteWorker, "_send_table", full_disk)
    said = cli("run", "toy/easy", "-midle", "--folds=1", *on(dask), *TOYS)
    assert (said.code, "is refused: OSError: No space left" in said.err) == (2, True)
    assert grovebench.load("run").results.empty


def test_a_plugin_file_named_like_a_library_hides_it_on_no_worker(dask):
    Path("tabulate.py").write_text(
        "import grovebench, toy_models\n"
        "def build(context):\n"
        "    from tabulate import tabulate\n"
        "    return toy_models.Toy(toy_models.nothing, context)\n"
        "@grovebench.hookimpl\n"
        "def grovebench_models():\n"
        "    return [grovebench.Model(name='mine', build=build, preprocessor='untouched')]\n"
    )
    dask.add_worker("only")
    plugins = [TOY_TASKS, TOY_TASKS.with_name("toy_models.py"), "tabulate.py"]
    run = grovebench.run("toy/easy", "mine", plugins=plugins, folds=1, **dask.options)
    assert list(run.results["error"]) == [""]


def test_a_late_worker_holds_jobs_to_the_same_limits(dask, run_toys, notes, caplog):
    def join_late():
        wait_until(lambda: "waiting for a worker to join" in caplog.text)
        dask.add_worker("late")

    threading.Thread(target=join_late).start()
    models = ["hang", "hog", "segfault", "idle"]
    results = run_toys("easy", *models, time_limit=2, memory_limit="100M", **dask.options).results
    assert list(results["status"]) == ["timeout", "memory", "crashed", "ok"]
    assert not [note for note in notes("pid") if is_running(note["pid"])]


def test_a_worker_killed_in_mid_job_costs_a_retry(dask, run_toys, notes, caplog):
    def kill_and_replace():
        wait_until(lambda: notes("hanging"))
        dask.workers["first"].kill()
        dask.add_worker("second")

    dask.add_worker("first")
    with ThreadPoolExecutor() as threads:
        threads.submit(kill_and_replace)
        results = run_toys("easy", "hang-once", folds=2, **dask.options).results
    assert list(results["status"]) == ["ok", "ok"]
    assert "the worker first (tcp://127.0.0.1:" in caplog.text
    assert not [note for note in notes("pid") if is_running(note["pid"])]


def test_a_job_that_kills_every_worker_it_meets_has_crashed(dask, run_toys, notes):
    for name in "abcd":
        dask.add_worker(name)
    results = run_toys("easy", "kill-cluster-worker", "idle", **dask.options).results
    assert list(results["status"]) == ["crashed", "ok"]
    assert results["error"][0] == "3 of the cluster's workers were lost while they ran it"
    assert len(notes("fit")) == 3


def test_a_lost_scheduler_ends_the_run_and_the_same_command_resumes(
    dask, in_background, notes, cli
):
    dask.add_worker("first")
    command = ["run", "toy/easy", "-moracle", "-mhang-once", "--folds=2", *on(dask)]
    run = in_background(*command)
    wait_until(lambda: notes("hanging"))
    dask.scheduler.kill()
    message = run.communicate(timeout=60)[1]
    assert run.returncode == 2
    assert f"error: the Dask scheduler at {dask.address}" in message
    assert "the same command resumes" in message
    assert "Traceback" not in message
    dask.workers["first"].kill()
    dask.start_scheduler(port=dask.address.rpartition(":")[2])
    dask.add_worker("second")
    said = cli(*command, *TOYS)
    assert (said.code, "3 jobs to run, 1 already done" in said.err) == (0, True)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL], ids=lambda stop: stop.name)
def test_a_job_on_the_cluster_ends_with_its_run(dask, in_background, notes, stop):
    dask.add_worker("only")
    run = in_background("run", "toy/easy", "-mhang", "--folds=1", *on(dask))
    wait_until(lambda: notes("hanging"))
    run.send_signal(stop)
    assert "Traceback" not in run.communicate(timeout=30)[1]
    assert run.returncode == (130 if stop == signal.SIGINT else -stop)
    wait_until(lambda: not [note for note in notes("pid") if is_running(note["pid"])], 20)
    wait_until(lambda: not list(dask.folder.glob("grovebench-*")), 20)
    assert dask.workers["only"].poll() is None


def test_a_worker_with_other_versions_is_refused_by_name(dask, cli, tmp_path):
    (older := tmp_path / "site" / "scikit_learn-0.1.dist-info").mkdir(parents=True)
    (older / "METADATA").write_text("Name: scikit-learn\nVersion: 0.1\n")
    dask.add_worker("stale", PYTHONPATH=str(older.parent))
    command = ["run", "toy/easy", "-mone-second", "--folds=1", *on(dask), *TOYS]
    said = cli(*command)
    assert said.code == 2
    assert f"scikit-learn is 0.1 there, and {metadata.version('scikit-learn')} here" in said.err
    assert "error: every worker was refused: stale (tcp://" in said.err
    dask.add_worker("sound")
    dask.wait_for_workers()
    said = cli(*command)
    assert (said.code, "the worker stale (" in said.err) == (0, True)


@pytest.mark.parametrize(
    ("name", "cause"), [("json/tool.py", "differs"), ("no_such_plugin/model.py", "does not have")]
)
def test_an_installed_plugin_must_have_the_same_code_on_a_worker(tmp_path, name, cause):
    with pytest.raises(grovebench.InputError, match=cause):
        Luggage([], 0, {name: b"pass"}, {}).unpack(tmp_path)
    same = Path(json.__file__).resolve()
    code = Luggage([], 0, {"json/__init__.py": same.read_bytes()}, {}).unpack(tmp_path)
    assert list(code.sources) == [same]


def test_gpu_jobs_go_only_to_a_worker_that_has_one(dask, run_toys):
    fake = str(TOY_TASKS.parents[1] / "fake_gpu")
    dask.add_worker("plain", PYTHONPATH=fake, FAKE_GPUS="0")
    dask.add_worker("gpu", PYTHONPATH=fake, FAKE_GPUS="1")
    results = run_toys(
        "easy", "needs-its-device", device="cpu,cuda", folds=4, **dask.options
    ).results
    assert set(results["error"]) == {""}
    has_gpu = results["machine"].str.endswith("Make-believe GPU")
    assert list(has_gpu) == list(results["device"] == "cuda") == [False] * 4 + [True] * 4


def test_workers_on_one_host_share_its_cores_and_its_gpus(caplog):
    def roster():
        roster = Roster(SimpleNamespace(threads=2, memory_limit=1), most_jobs=None)
        host = SimpleNamespace(place="here", gpu_place="here", cores=4, memory=9, gpus={"0": "GPU"})
        for address in "abc":
            worker = remote_worker.RemoteWorker(None, address, address, None)
            worker.host = host
            roster.add(worker)
        return roster

    for device, room in (("cpu", 2), ("cuda", 1)):
        workers = roster()
        taken = list(filter(None, (workers.take(device, "") for _ in range(3))))
        assert len(taken) == room
        workers.release(taken[0][0])
        assert workers.take(device, "")
    assert "more workers than its cores hold" in caplog.text


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--executor=dusk"], "unknown executor 'dusk'; the nearest is 'dask'"),
        (["--executor=dask"], "needs the scheduler's --address"),
        (["--address=tcp://127.0.0.1:1"], "--address needs an --executor"),
        (["--executor=dask", "--address=nonsense://127.0.0.1:1"], "cannot reach a Dask scheduler"),
    ],
)
def test_a_cluster_that_cannot_be_used_is_named(cli, words, message):
    said = cli("run", "toy/easy", "-midle", *TOYS, *words)
    assert (said.code, message in said.err) == (2, True)
