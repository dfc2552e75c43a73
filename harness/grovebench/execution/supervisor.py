"""Runs jobs in one warm worker, holds it to its limits, and replaces it when it is lost."""

import threading

import pandas as pd

from grovebench.data.table import is_large
from grovebench.execution.messages import Assignment, Errand, Outcome
from grovebench.execution.pinned_code import PinnedCode
from grovebench.execution.streaming import send_rows
from grovebench.execution.watch import Watch
from grovebench.execution.worker_process import WorkerProcess


class Supervisor:
    def __init__(self, code: PinnedCode, threads: int, gpu: str = "") -> None:
        self._code = code
        self._threads = threads
        self._gpu = gpu
        self._worker: WorkerProcess | None = None
        self._held_data: str | None = None
        self._stopped = False
        self._lock = threading.Lock()

    def run(self, job: Assignment | Errand, features: pd.DataFrame, data_hash: str) -> Outcome:
        """Block until the job ends, in whatever way. A small table travels once a worker."""
        if self._worker is not None and not self._worker.alive:
            self.close()
        is_new = self._worker is None
        worker = self._worker or self._start()
        watch = Watch(worker, job.context)
        try:
            if is_new:
                worker.connection.send(self._code)
            if data_hash != self._held_data:
                worker.connection.send(None)
                if not is_large(features):
                    worker.connection.send(features)
                self._held_data = data_hash
            worker.connection.send(job)
            if is_large(features) and isinstance(job, Assignment):
                send_rows(worker.connection, features, job.parts)
            outcome = watch.until_the_end()
        except (EOFError, OSError):
            outcome = Outcome(status="crashed", error=worker.wait_for_end(), worker_reusable=False)
        outcome.watched_seconds = watch.seconds_on_clock(hung=outcome.status == "timeout")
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
            self._worker = WorkerProcess(self._threads, self._gpu, self._code.search_path())
            return self._worker
