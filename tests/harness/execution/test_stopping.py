import os
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

import grovebench
from support import TOYS, wait_until

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux can find a daemon")
COMMAND = ["run", "toy/easy", "-moracle", "-mhang-if-told", "--folds=2", "--workers=1", "--out=run"]


@pytest.fixture
def hanging(notes):
    """A run that has finished one job, and hangs in its second."""
    with subprocess.Popen(
        [sys.executable, "-m", "grovebench", *COMMAND, *TOYS],
        env={**os.environ, "TOY_HANG": "1"},
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        # A test run in the background would pass on that it ignores SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            wait_until(lambda: notes("hanging"))
            yield process
        finally:
            process.kill()


def survivors(notes):
    pids = [note["pid"] for note in notes("pid")]
    assert len(pids) == 4
    return list(filter(psutil.pid_exists, pids))


def assert_resumes(cli, notes):
    assert list(grovebench.load("run").results["status"]) == ["ok"]
    said = cli(*COMMAND, *TOYS)
    assert said.code == 0
    assert "3 jobs to run, 1 already done" in said.err
    assert len(notes("fit")) == len(grovebench.load("run").results) == 4


def test_ctrl_c_stops_everything_and_the_same_command_resumes(hanging, cli, notes):
    os.killpg(hanging.pid, signal.SIGINT)
    assert hanging.wait(30) == 130
    message = hanging.stderr.read()
    assert "the same command resumes" in message
    assert "Traceback" not in message
    assert not survivors(notes)
    assert "3 jobs still to do" in Path("run/leaderboard.md").read_text()
    assert_resumes(cli, notes)


def test_no_process_outlives_a_killed_harness(hanging, cli, notes):
    hanging.kill()
    hanging.wait()
    wait_until(lambda: not survivors(notes))
    assert_resumes(cli, notes)


def test_a_second_run_is_refused_but_a_report_is_not(hanging, cli):
    said = cli(*COMMAND, *TOYS)
    assert (said.code, said.err) == (2, "error: another run is writing to run\n")
    assert "oracle" in cli("report", "run").out
