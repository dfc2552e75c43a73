"""Sends requests to one worker process, holds it to its limits, and replaces it if it dies."""

import threading
import time
from collections.abc import Iterable
from functools import partial
from multiprocessing.connection import wait

import pandas as pd

from grovebench.contracts.model import Context
from grovebench.execution.code_bundle import CodeBundle
from grovebench.execution.worker_process import WorkerProcess
from grovebench.fit_request import FitRequest, FitResult, FunctionCall
from grovebench.schema import MIB
from grovebench.tuning.trial import run_trial
from grovebench.worker.memory import process_tree_memory
from grovebench.worker.resources import StageLimits
from grovebench.worker.rows import send_rows

_POLL_SECONDS = 0.1
_STARTING = StageLimits(stage="starting the worker", timed=False, seconds=300)


class Supervisor:
    """`gpu` is the id of the one GPU that the worker may see, and `machine` goes in its results."""

    def __init__(self, code: CodeBundle, threads: int, gpu: str = "", machine: str = "") -> None:
        self._code = code
        self._threads = threads
        self._gpu = gpu
        self._machine = machine
        self._interrupted = False
        self._lock = threading.Lock()
        self.worker: WorkerProcess | None = None

    def run(
        self, request: FitRequest | FunctionCall, column_blocks: Iterable[pd.DataFrame]
    ) -> FitResult:
        """Block until the request has ended, in whatever way."""
        run_in_worker = partial(self._run_in_worker, column_blocks)
        if isinstance(request, FitRequest) and request.trial is not None:
            result = run_trial(request, run_in_worker)
        else:
            result = run_in_worker(request)
        result.machine = self._machine
        return result

    def _run_in_worker(
        self, column_blocks: Iterable[pd.DataFrame], request: FitRequest | FunctionCall
    ) -> FitResult:
        if self.worker is not None and not self.worker.alive:
            self.close()
        is_new = self.worker is None
        worker = self.worker or self._start_worker()
        monitor = _LimitMonitor(worker, request.context)
        try:
            if is_new:
                worker.connection.send(self._code)
            worker.connection.send(request)
            if isinstance(request, FitRequest):
                send_rows(worker.connection, column_blocks, request)
            result = monitor.wait_for_result()
        except (EOFError, OSError):
            result = FitResult(status="crashed", error=worker.wait_for_end(), worker_reusable=False)
        result.supervised_seconds = monitor.timed_seconds(hung=result.status == "timeout")
        result.output = worker.take_output()
        if result.status != "ok" and result.output:
            result.details += f"Its output:\n{result.output}"
        if not result.worker_reusable:
            self.close()
        return result

    def _start_worker(self) -> WorkerProcess:
        with self._lock:
            if self._interrupted:
                raise InterruptedError
            self.worker = WorkerProcess(self._threads, self._gpu, self._code.search_path())
            return self.worker

    def interrupt(self) -> None:
        """End the running request at once, and start no other. Any thread may call this."""
        with self._lock:
            self._interrupted = True
            if self.worker is not None:
                self.worker.kill()

    def close(self) -> None:
        with self._lock:
            worker, self.worker = self.worker, None
        if worker is not None:
            worker.close()


class _LimitMonitor:
    """Before each stage of a request the worker sends its `StageLimits`. This enforces them."""

    def __init__(self, worker: WorkerProcess, context: Context) -> None:
        self._worker = worker
        self._context = context
        self._limits = _STARTING
        self._stage_start = time.monotonic()
        self._earlier_seconds = 0.0

    def timed_seconds(self, *, hung: bool = False) -> float:
        """The time of the timed stages so far. A stage that hung counts even if it is untimed."""
        if not (hung or self._limits.timed):
            return self._earlier_seconds
        this_stage = min(time.monotonic() - self._stage_start, self._limits.seconds)
        return self._earlier_seconds + max(this_stage, 0)

    def wait_for_result(self) -> FitResult:
        worker, peak = self._worker, 0
        self._stage_start = last_poll = time.monotonic()
        while True:
            limits = self._limits
            deadline = self._stage_start + limits.seconds
            wake = min(deadline, last_poll + _POLL_SECONDS)
            ready = wait([worker.connection, worker.output_descriptor], wake - time.monotonic())
            if worker.output_descriptor in ready:
                worker.read_output()
            if worker.connection in ready:
                message = worker.connection.recv()
                if isinstance(message, FitResult):
                    return self._check_final_usage(message, max(message.peak_memory or 0, peak))
                self._earlier_seconds = self.timed_seconds()
                self._limits, self._stage_start = message, time.monotonic()
                continue
            now = time.monotonic()
            if now >= deadline:
                limit = self._context.time_limit if limits.timed else limits.seconds
                return _over_time(limit, f" while {limits.stage}", peak)
            if now >= last_poll + _POLL_SECONDS:
                last_poll = now
                used = process_tree_memory(limits.pid) - limits.memory_baseline if limits.pid else 0
                if used > limits.memory_limit:
                    return _over_memory(limits.memory_limit, f" while {limits.stage}", used)
                if limits.timed:
                    peak = max(peak, used)

    def _check_final_usage(self, result: FitResult, peak: int) -> FitResult:
        """A job that passed a limit between two polls has still passed it."""
        if peak > self._context.memory_limit:
            return _over_memory(self._context.memory_limit, "", peak)
        if result.seconds > self._context.time_limit:
            return _over_time(self._context.time_limit, "", peak)
        result.peak_memory = peak
        return result


def _over_time(limit: float, when: str, peak: int) -> FitResult:
    error = f"over the time limit of {limit:g} s{when}"
    return FitResult(status="timeout", error=error, peak_memory=peak, worker_reusable=False)


def _over_memory(limit: int, when: str, peak: int) -> FitResult:
    error = f"over the memory limit of {limit / MIB:.0f} MiB{when}"
    return FitResult(status="memory", error=error, peak_memory=peak, worker_reusable=False)
