"""`kill -9` of the harness at seeded moments. `make faults` tries fifty."""

import os
import random
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

import grovebench
from support import TOYS, wait_until
from support.dask_processes import is_running

COMMAND = ["run", "toy/easy+three+hundreds", "-mguesser", "--workers=2", *TOYS]
N_JOBS = 30
MOMENTS = range(int(os.environ.get("KILL_MOMENTS", 3)))


def start(folder, notes):
    """Returns once the run has made its folder, since a kill before that can harm nothing."""
    process = subprocess.Popen(
        [sys.executable, "-m", "grovebench", *COMMAND, "--out", folder],
        env={**os.environ, "TOY_NOTES": str(notes), "KILLED_RUN": str(folder)},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    while not folder.exists():
        assert process.poll() is None
        time.sleep(0.001)
    return process


def processes_of(folder):
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.environ().get("KILLED_RUN") == str(folder) and is_running(process.pid):
                found.append(process)
    return found


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    """Its results, and how long it took."""
    home = tmp_path_factory.mktemp("undisturbed")
    process = start(home / "run", home)
    began = time.monotonic()
    assert processes_of(home / "run")
    assert process.wait(120) == 0
    return time.monotonic() - began, grovebench.load(home / "run")


@pytest.mark.parametrize("moment", MOMENTS)
def test_a_killed_run_loses_nothing(moment, undisturbed, tmp_path, notes, cli, record_property):
    seconds, whole = undisturbed
    folder = tmp_path / "run"
    process = start(folder, tmp_path / "notes")
    draw = random.Random(moment)
    if moment % 3:  # most of a short run is its start and its end, and these are its jobs
        n_jobs = draw.randint(1, N_JOBS)
        while len(list((tmp_path / "notes").glob("*.guessed"))) < n_jobs:
            assert process.poll() is None
            time.sleep(0.001)
        seconds = 0.03
    time.sleep(draw.uniform(0, seconds))
    process.kill()
    record_property("killed", process.wait() < 0)
    wait_until(lambda: not processes_of(folder), 20)

    stored = whole.results[:0]
    if (folder / "run.db").exists() and cli("report", folder).code == 0:
        stored = grovebench.load(folder).results
    record_property("stored", len(stored))
    # Each of the two workers may have had one job on its way.
    assert len(stored) <= (n_guessed := len(notes("guessed"))) <= len(stored) + 2

    assert cli(*COMMAND, "--out", folder).code == 0
    resumed = grovebench.load(folder)
    assert len(notes("guessed")) - n_guessed == N_JOBS - len(stored)
    kept = ["task", "fold", "predict_seconds"]
    assert len(stored[kept].merge(resumed.results[kept])) == len(stored)
    scores = ["task", "fold", "status", "accuracy", "seed"]
    assert resumed.results[scores].equals(whole.results[scores])
    assert resumed.predictions.equals(whole.predictions)
    assert cli("verify", folder).code == 0
    assert not list(Path(folder).glob("*-journal"))
