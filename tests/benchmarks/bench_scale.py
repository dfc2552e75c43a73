"""The targets for clusters and for size."""

import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import joblib
import psutil
import pytest

import grovebench
from benchmarks.timing import in_turns, seconds
from support import TOY_MODELS, TOY_TASKS

SOURCES = Path(__file__).with_name("sources.py")
PLUGINS = [SOURCES, TOY_TASKS, TOY_MODELS]
TEN_MODELS = [f"-mcart:max_depth={depth}" for depth in range(1, 11)]
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")


def run_all(model, count, **options):
    results = grovebench.run(
        "many/iris", model, folds=count, plugins=PLUGINS, force=True, progress=False, **options
    ).results
    assert set(results["status"]) == {"ok"}


@pytest.mark.skipif(joblib.cpu_count() < 2, reason="needs two cores")
def test_one_dask_worker_against_two(benchmark, hold_to, dask):
    """Each of 30 jobs computes for a second. The time is that of the whole `run` call."""

    def with_one_more_worker():
        dask.add_worker(str(len(dask.workers)))
        dask.wait_for_workers()
        return seconds(lambda: run_all("one-second", 30, **dask.options))

    run_all("idle", 1, executor="canned", out="warm")  # this process's imports
    hold_to(*in_turns(benchmark, *[with_one_more_worker] * 2, rounds=1), "s", at_least=1.7)


def test_results_that_the_coordinator_takes_in_a_second(benchmark, hold_to, dask):
    """Alone, with workers that answer at once; and by its own CPU time, through real Dask."""

    def one_more(clock, **options):
        def taken(count):
            start = clock()
            run_all("idle", count, out=f"{options['executor']}-{count}", **options)
            return clock() - start

        taken(2)
        return (taken(1000) - taken(20)) / 980

    dask.add_worker("one")
    dask.add_worker("two")
    alone, through_dask = in_turns(
        benchmark,
        lambda: one_more(time.perf_counter, executor="canned"),
        lambda: one_more(time.process_time, **dask.options),
        rounds=1,
    )
    hold_to(1, alone, "s alone", at_least=200)
    hold_to(1, through_dask, "CPU s through Dask", at_least=200)


def seconds_and_peak_mib(*words):
    script = (
        "import atexit, sys; from grovebench.cli import main; "
        "atexit.register(lambda: print(open('/proc/self/status').read(), file=sys.stderr)); main()"
    )
    start = time.perf_counter()
    command = [sys.executable, "-c", script, *map(str, words)]
    said = subprocess.run(command, check=True, capture_output=True, text=True).stderr
    return time.perf_counter() - start, int(said.split("VmHWM:")[1].split()[0]) / 1024


@on_linux
@pytest.mark.parametrize("kind", ["jobs", "trials"])
def test_100_000_against_10_000(benchmark, hold_to, kind):
    """Ten models, with ten folds or ten trials, on 1,000 or 100 tasks. A fifth is for noise."""
    flags = ["--folds=1", "--tune=10"] if kind == "trials" else []

    def stages(n_tasks):
        run = ["run", f"small/{n_tasks}", *TEN_MODELS, "--plugin", SOURCES, "--executor=canned"]
        run += flags
        commands = {
            "plan": [*run, "--dry-run"],
            "run": run,
            "resume": run,
            "report": ["report", f"runs/small-{n_tasks}"],
        }
        return {stage: seconds_and_peak_mib(*words) for stage, words in commands.items()}

    small, large = benchmark.pedantic(lambda: (stages(100), stages(1000)), rounds=1)
    for stage in small:
        for at, unit in enumerate(("s", "MiB")):
            hold_to(large[stage][at], small[stage][at], f"{unit} to {stage}", at_most=12)


@on_linux
@pytest.mark.parametrize("where", ["local", "dask"])
def test_copies_of_a_million_rows_in_a_worker(benchmark, hold_to, where, request):
    """Beyond what it holds for a tiny table, with a model that makes no copy of its own."""
    options = {"workers": 1}
    if where == "dask":
        dask = request.getfixturevalue("dask")
        dask.add_worker("one", "--memory-limit=0")
        options = dask.options

    def most_mib(task):
        """Polled, since the worker resets the kernel's own mark at each stage."""
        roots = [dask.workers["one"].pid] if where == "dask" else []
        with ThreadPoolExecutor() as thread:
            run = thread.submit(grovebench.run, task, "nap", plugins=PLUGINS, folds=2, **options)
            most = 0
            while not run.done():
                with suppress(psutil.Error):
                    root = psutil.Process(*roots)
                    tree = root.children(recursive=True) + [root] * bool(roots)
                    most = max(most, sum(process.memory_info().rss for process in tree))
                time.sleep(0.01)
        assert set(run.result().results["status"]) == {"ok"}
        return most / 2**20

    small, large = in_turns(
        benchmark, lambda: most_mib("many/iris"), lambda: most_mib("million/rows"), rounds=1
    )
    # A tenth is for row numbers, labels and the column that is on its way.
    hold_to(large - small, 8e8 / 2**20, "MiB", at_most=1.1)
