"""Counts the threads that want a core, which does not depend on how many cores are free."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path

import psutil

from grovebench.execution.messages import Outcome
from grovebench.execution.supervisor import Supervisor

_PAUSE_SECONDS = 0.003


def watched(job: Callable[[], Outcome], supervisor: Supervisor) -> tuple[Outcome, list[int]]:
    """The job's outcome, and at each look how many of its worker's threads were ready to run."""
    counts = []
    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(job)
        try:
            while not wait([running], _PAUSE_SECONDS).done:
                if (pid := supervisor.pid) is not None:
                    with suppress(psutil.NoSuchProcess):
                        processes = psutil.Process(pid).children(recursive=True)
                        counts.append(sum(map(_n_ready, processes)))
        except KeyboardInterrupt:
            supervisor.interrupt()
            raise
    return running.result(), counts


def _n_ready(process: psutil.Process) -> int:
    """Zero where there is no /proc."""
    count = 0
    with suppress(OSError):
        for file in Path(f"/proc/{process.pid}/task").glob("*/stat"):
            count += file.read_text().rpartition(")")[2].split()[:1] == ["R"]
    return count
