"""Runs jobs in one warm worker, holds it to its limits, and replaces it when it is lost."""

import threading
import time
from multiprocessing.connection import wait

import pandas as pd

from grovebench.execution.memory import tree_memory
from grovebench.execution.messages import Allowance, Assignment, Outcome
from grovebench.execution.pinned_code import PinnedCode
from grovebench.execution.worker_process import WorkerProcess
from grovebench.planning.limits import MIB

_POLL_SECONDS = 0.1
_STARTING = Allowance(stage="starting the worker", on_clock=False, seconds=300)


class Supervisor:
    def __init__(self, code: PinnedCode, threads: int, gpu: str = "") -> None:
        self._code = code
        self._threads = threads
        self._gpu = gpu
        self._worker: WorkerProcess | None = None
        self._held_data: str | None = None
        self._stopped = False
        self._lock = threading.Lock()

    def run(self, job: Assignment, features: pd.DataFrame, data_hash: str) -> Outcome:
        """Block until the job ends, in whatever way. The features travel once a worker."""
        if self._worker is not None and not self._worker.alive:
            self.close()
        is_new = self._worker is None
        worker = self._worker or self._start()
        try:
            if is_new:
                worker.connection.send(self._code)
            if data_hash != self._held_data:
                worker.connection.send(None)
                worker.connection.send(features)
                self._held_data = data_hash
            worker.connection.send(job)
            outcome = _watch(worker, job)
        except (EOFError, OSError):
            outcome = Outcome(status="crashed", error=worker.wait_for_end(), worker_reusable=False)
        output = worker.take_output()
        if outcome.status != "ok" and output:
            outcome.details += f"The end of its output:\n{output}"
        if not outcome.worker_reusable:
            self.close()
        return outcome

    @property
    def pid(self) -> int | None:
        """Of the process that the worker and its children descend from."""
        worker = self._worker
        return None if worker is None else worker.pid

    def interrupt(self) -> None:
        """From another thread: end the running job at once, and start no other."""
        with self._lock:
            self._stopped = True
            if self._worker is not None:
                self._worker.kill()

    def close(self) -> None:
        with self._lock:
            worker, self._worker, self._held_data = self._worker, None, None
        if worker is not None:
            worker.close()

    def _start(self) -> WorkerProcess:
        with self._lock:
            if self._stopped:
                raise InterruptedError
            self._worker = WorkerProcess(self._threads, self._gpu)
            return self._worker


def _watch(worker: WorkerProcess, job: Assignment) -> Outcome:
    allowance, peak = _STARTING, 0
    stage_start = last_poll = time.monotonic()
    while True:
        wake = min(stage_start + allowance.seconds, last_poll + _POLL_SECONDS)
        ready = wait([worker.connection, worker.output_descriptor], wake - time.monotonic())
        if worker.output_descriptor in ready:
            worker.read_output()
        if worker.connection in ready:
            message = worker.connection.recv()
            if isinstance(message, Outcome):
                message.peak_memory = max(message.peak_memory or 0, peak)
                return _held_to_limits(message, job)
            allowance, stage_start = message, time.monotonic()
            continue
        now = time.monotonic()
        if now >= stage_start + allowance.seconds:
            limit = job.context.time_limit if allowance.on_clock else allowance.seconds
            return _over_time(limit, f" while {allowance.stage}", peak)
        if now >= last_poll + _POLL_SECONDS:
            last_poll = now
            used = tree_memory(allowance.pid) - allowance.memory_floor if allowance.pid else 0
            if used > allowance.memory_limit:
                return _over_memory(allowance.memory_limit, f" while {allowance.stage}", used)
            if allowance.on_clock:
                peak = max(peak, used)


def _held_to_limits(outcome: Outcome, job: Assignment) -> Outcome:
    """A job that passed a limit between two looks has still passed it."""
    peak = outcome.peak_memory or 0
    if peak > job.context.memory_limit:
        return _over_memory(job.context.memory_limit, "", peak)
    if outcome.seconds > job.context.time_limit:
        return _over_time(job.context.time_limit, "", peak)
    return outcome


def _over_time(limit: float, when: str, peak: int) -> Outcome:
    error = f"over the time limit of {limit:g} s{when}"
    return Outcome(status="timeout", error=error, peak_memory=peak, worker_reusable=False)


def _over_memory(limit: int, when: str, peak: int) -> Outcome:
    error = f"over the memory limit of {limit / MIB:.0f} MiB{when}"
    return Outcome(status="memory", error=error, peak_memory=peak, worker_reusable=False)
