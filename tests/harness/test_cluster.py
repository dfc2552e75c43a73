"""The Dask executor, against a real scheduler and real worker processes."""

import json
import shutil
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from importlib import metadata
from pathlib import Path

import distributed
import joblib
import pytest

import grovebench
from grovebench.execution.code_bundle import CodeBundle
from support import TOY_TASKS, TOYS, wait_until
from support.dask_processes import is_running

SAME = ["task", "model", "fold", "status", "accuracy", "log_loss", "rmse", "model_hash", "seed"]
FAKE_GPU = str(TOY_TASKS.parents[1] / "fake_gpu")
needs_two_cores = pytest.mark.skipif(joblib.cpu_count() < 2, reason="needs two cores")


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


def survivors(notes):
    """Of the four processes of the `hang` model's job, those that still run."""
    pids = [note["pid"] for note in notes("pid")]
    assert len(pids) == 4
    return list(filter(is_running, pids))


def on(dask):
    return ["--executor=dask", f"--address={dask.address}", "--out=run"]


def test_scores_equal_a_local_runs_without_a_shared_folder(dask, monkeypatch):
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

    pack = CodeBundle.for_other_machines

    def pack_and_remove(code):
        packed = pack(code)
        shutil.rmtree(own)  # as on a machine with another disk
        return packed

    monkeypatch.setattr(CodeBundle, "for_other_machines", pack_and_remove)
    remote = grovebench.run(tasks, models, out="remote", **dask.options, **settings)
    assert set(remote.results["status"]) == {"ok"}
    compared = [*SAME, "tune_parameters", "machine"]
    assert remote.results[compared].equals(local.results[compared])
    assert remote.predictions.equals(local.predictions)
    assert not list(dask.folder.glob("grovebench-*"))


def test_the_code_and_a_table_reach_a_worker_once(dask, run_toys, notes):
    dask.add_worker("only")
    run_toys("easy", "note-table-file", folds=4, **dask.options)
    assert len(notes("table")) == 4
    assert len({(note["path"], note["written"]) for note in notes("table")}) == 1


def test_a_large_table_reaches_a_model_whole(dask, run_toys, notes):
    dask.add_worker("only")
    results = run_toys("large", "checksum", folds=2, **dask.options).results
    assert list(results["rmse"]) == pytest.approx([0, 0], abs=1e-9)


def test_a_worker_with_a_fault_of_its_own_is_refused_and_costs_no_job(dask, cli):
    (preload := dask.folder / "full_disk.py").write_text(
        "from grovebench.cluster import session\n"
        "def full_disk(*arguments): raise OSError('No space left on device')\n"
        "session._TableOnDisk.replace = full_disk\n"
    )
    dask.add_worker("full", f"--preload={preload}")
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
    assert survivors(notes) == []


def test_a_worker_killed_in_mid_job_costs_a_retry(dask, run_toys, notes, caplog):
    """Its replacement has the same address, and must not be given a job before it is ready."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = f"--worker-port={free.getsockname()[1]}"

    def kill_and_replace():
        wait_until(lambda: notes("hanging"))
        dask.workers["first"].kill()
        dask.workers["first"].wait()
        dask.add_worker("second", port)

    dask.add_worker("first", port)
    with ThreadPoolExecutor() as threads:
        threads.submit(kill_and_replace)
        results = run_toys("easy", "hang-once", folds=2, **dask.options).results
    assert list(results["status"]) == ["ok", "ok"]
    assert "the worker first (tcp://127.0.0.1:" in caplog.text
    assert survivors(notes) == []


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
    wait_until(lambda: not survivors(notes), 20)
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
    def relocate(name, text):
        root = Path("/elsewhere/site-packages")
        return CodeBundle({root / name: text}, {}, {root / name: root}).relocate(tmp_path)

    with pytest.raises(grovebench.InputError, match=cause):
        relocate(name, b"pass")
    same = Path(json.__file__).resolve()
    assert list(relocate("json/__init__.py", same.read_bytes()).sources) == [same]


def test_gpu_jobs_go_only_to_a_worker_that_has_one(dask, run_toys):
    dask.add_worker("plain", PYTHONPATH=FAKE_GPU, FAKE_GPUS="0")
    dask.add_worker("gpu", PYTHONPATH=FAKE_GPU, FAKE_GPUS="1")
    results = run_toys(
        "easy", "needs-its-device", device="cpu,cuda", folds=4, **dask.options
    ).results
    assert set(results["error"]) == {""}
    has_gpu = results["machine"].str.endswith("Make-believe GPU")
    assert list(has_gpu) == list(results["device"] == "cuda") == [False] * 4 + [True] * 4


def test_workers_on_one_host_stay_within_its_cores(dask, run_toys, notes, caplog):
    for name in "ab":
        dask.add_worker(name, LOKY_MAX_CPU_COUNT="1")
    dask.wait_for_workers()
    run_toys("easy", "note-worker", folds=8, workers=None, **dask.options)
    assert len(notes("worker")) == 8
    assert len({note["pid"] for note in notes("worker")}) == 1
    assert "more workers than its cores hold" in caplog.text


@needs_two_cores
def test_workers_on_one_host_each_get_their_own_gpu(dask, run_toys, notes):
    for name in "ab":
        dask.add_worker(name, PYTHONPATH=FAKE_GPU, FAKE_GPUS="2")
    run_toys("easy", "meet-another-job", device="cuda", folds=4, workers=None, **dask.options)
    pairs = {(note["pid"], note["gpu"]) for note in notes("worker")}
    assert sorted(gpu for _, gpu in pairs) == ["0", "1"]


@needs_two_cores
def test_an_adaptive_cluster_sees_the_backlog_and_nothing_of_the_run_stays(dask, run_toys):
    def leftovers(dask_scheduler):
        kept = ("tasks", "task_metadata", "plugins", "worker_plugins")
        keys = [key for name in kept for key in getattr(dask_scheduler, name)]
        return [key for key in keys if "grovebench" in key]

    with (
        distributed.Client(dask.address, set_as_default=False) as client,
        ThreadPoolExecutor() as threads,
    ):
        settings = {"folds": 10, "workers": None, **dask.options}
        running = threads.submit(run_toys, "easy+three+rare", "meet-another-job", **settings)
        try:
            wait_until(lambda: client.sync(client.scheduler.adaptive_target) >= 2, 20)
        finally:
            dask.add_worker("a")
            dask.add_worker("b")
        assert list(running.result().results["status"]) == ["ok"] * 30
        wait_until(lambda: client.run_on_scheduler(leftovers) == [], 20)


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
