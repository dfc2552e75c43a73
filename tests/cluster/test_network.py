"""A scheduler, two workers and the run's command, each on a host of its own."""

import sys
import time
from collections import Counter

import pandas as pd
import pytest

import grovebench
from cluster.hosts import ADDRESSES, HERE, Network
from support import wait_until

N_JOBS = 6
ADDRESS = f"tcp://{ADDRESSES['scheduler']}:8786"
SAME = ["task", "model", "fold", "status", "accuracy", "log_loss", "model_hash", "seed"]
TIME_OUTS = {
    "DASK_DISTRIBUTED__COMM__TIMEOUTS__TCP": "20s",
    "DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT": "15s",
}
SHORT_CUT_SECONDS = 4


def start_run(desk, plugin, *flags):
    words = ["run", f"blobs/{N_JOBS}", "-mdiarist", f"--plugin={plugin}", "--out=run"]
    return desk.start("run", sys.executable, "-m", "grovebench", *words, *flags)


class Cluster:
    def __init__(self, network):
        self.network = network
        hosts = [network.add(name) for name in ("desk", "scheduler", "one", "two")]
        self.desk, self.scheduler, self.one, self.two = hosts
        for host in hosts:
            host.environment |= TIME_OUTS
        self.plugin = self.desk.install_plugin()
        self._start_dask(self.scheduler, "scheduler")
        wait_until(lambda: "Scheduler at:" in self.scheduler.log("dask"), 120)
        for host in (self.one, self.two):
            self._start_dask(host, "worker", ADDRESS, f"--name={host.name}", "--nthreads=1")
        for host in (self.one, self.two):
            wait_until(lambda host=host: "Registered to:" in host.log("dask"), 120)

    def _start_dask(self, host, *words):
        flags = [f"--host={host.address}", "--no-dashboard", "--dashboard-address=127.0.0.1:0"]
        host.start("dask", sys.executable, "-m", "dask", *words, *flags)

    def start_run(self):
        return start_run(self.desk, self.plugin, "--executor=dask", f"--address={ADDRESS}")

    def start_run_and_hold_both_workers(self):
        self.one.hold()
        self.two.hold()
        run = self.start_run()
        return run, self.one.wait_until_held(), self.two.wait_until_held()

    def cut_in_mid_job(self, host, worker, held):
        assert host.reaches(self.scheduler)
        self.network.cut(host)
        assert not host.reaches(self.scheduler)
        assert all(map(worker.runs, held["pids"]))
        assert held["job"] not in jobs("ended", worker)

    def stored(self):
        return grovebench.load(self.desk.folder / "run")

    def starts(self):
        return Counter(jobs("began", self.one, self.two))


def jobs(event, *hosts):
    return [note["job"] for host in hosts for note in host.noted(event)]


def wait_until_gone(worker, held):
    wait_until(lambda: not any(map(worker.runs, held["pids"])), 90)


def assert_same(remote, local):
    assert list(remote.results["status"]) == ["ok"] * N_JOBS
    pd.testing.assert_frame_equal(remote.results[SAME], local.results[SAME], check_exact=True)
    pd.testing.assert_frame_equal(remote.predictions, local.predictions, check_exact=True)


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    with Network(tmp_path_factory.mktemp("local")) as network:
        desk = network.add("desk")
        assert start_run(desk, desk.install_plugin(), "--workers=1").wait(120) == 0
    run = grovebench.load(desk.folder / "run")
    # Otherwise a result that was stored under another fold would go unnoticed.
    assert run.results["log_loss"].nunique() == N_JOBS
    return run


@pytest.fixture
def cluster(tmp_path):
    with Network(tmp_path) as network:
        yield Cluster(network)


def test_workers_with_no_shared_folder_give_a_local_runs_scores(cluster, local):
    desk, one, two = cluster.desk, cluster.one, cluster.two
    run, _, _ = cluster.start_run_and_hold_both_workers()
    desks = [desk.folder / "run", cluster.plugin, cluster.plugin.with_name("centroids.py")]
    assert all(map(desk.sees, desks))
    for worker, other in ((one, two), (two, one)):
        worker.call("touch", f"/tmp/of-{worker.name}")
        own = [worker.tmp, f"/tmp/of-{worker.name}"]
        assert all(map(worker.sees, own))
        assert not any(map(other.sees, [*own, *desks, HERE / "plugin"]))
        worker.release()
    assert run.wait(120) == 0
    assert_same(cluster.stored(), local)
    assert jobs("ended", one)
    assert jobs("ended", two)
    assert not jobs("began", desk)
    assert list(cluster.starts().values()) == [1] * N_JOBS


def test_a_short_cut_of_a_workers_link_loses_nothing_and_repeats_nothing(cluster, local):
    one, two = cluster.one, cluster.two
    run, held, _ = cluster.start_run_and_hold_both_workers()
    cluster.cut_in_mid_job(one, one, held)
    # The job ends during the cut, so its result has to wait for the link.
    one.release()
    two.release()
    time.sleep(SHORT_CUT_SECONDS)
    assert held["job"] in jobs("ended", one)
    assert run.poll() is None
    cluster.network.connect(one)
    assert run.wait(120) == 0
    assert_same(cluster.stored(), local)
    assert list(cluster.starts().values()) == [1] * N_JOBS


def test_a_long_cut_of_a_workers_link_moves_its_job_and_leaves_no_process(cluster, local):
    one, two = cluster.one, cluster.two
    run, lost, _ = cluster.start_run_and_hold_both_workers()
    cluster.cut_in_mid_job(one, one, lost)
    # The second try is held too, so that the link comes back while the run goes on.
    two.hold(lost["job"])
    two.release()
    assert two.wait_until_held(2)["job"] == lost["job"]
    cluster.network.connect(one)
    assert one.reaches(cluster.scheduler)
    # The first try is never released, so it ends only if it is killed.
    wait_until_gone(one, lost)
    two.release()
    assert run.wait(120) == 0
    assert_same(cluster.stored(), local)
    assert lost["job"] not in jobs("ended", one)
    starts = cluster.starts()
    assert starts.pop(lost["job"]) == 2
    assert list(starts.values()) == [1] * (N_JOBS - 1)


def test_a_long_cut_of_the_runs_link_ends_it_and_the_same_command_resumes(cluster, local):
    desk, one, two = cluster.desk, cluster.one, cluster.two
    run, on_one, done = cluster.start_run_and_hold_both_workers()
    two.hold()
    two.release()
    on_two = two.wait_until_held(2)
    wait_until(lambda: len(cluster.stored().results) == 1)
    cluster.cut_in_mid_job(desk, one, on_one)
    assert run.wait(180) == 2
    message = desk.log("run")
    assert f"error: the Dask scheduler at {ADDRESS}" in message
    assert "the same command resumes" in message
    assert "Traceback" not in message
    # Neither job is released, so the workers are free again only if they kill them.
    wait_until_gone(one, on_one)
    wait_until_gone(two, on_two)
    cluster.network.connect(desk)
    assert cluster.start_run().wait(120) == 0
    assert f"{N_JOBS - 1} jobs to run, 1 already done" in desk.log("run")
    assert_same(cluster.stored(), local)
    assert cluster.starts()[done["job"]] == 1
