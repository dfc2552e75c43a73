"""Hands jobs to supervisors, one each at a time."""

from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from types import TracebackType
from typing import ClassVar, Protocol

import pandas as pd

from grovebench.execution.messages import Assignment, Outcome
from grovebench.execution.supervisor import Supervisor

# It gets the outcomes of an order, and the machine that it ran on.
Callback = Callable[[list[Outcome], str], None]


class Order(Protocol):
    n_outcomes: ClassVar[int]

    @property
    def job(self) -> Assignment: ...

    def run(
        self, supervisor: Supervisor, features: pd.DataFrame, data_hash: str
    ) -> list[Outcome]: ...


class Pool:
    """Nothing is queued ahead, so the harness loads, scores and stores only while a worker idles.

    That keeps it from taking a core from a job on the clock. Callbacks run in the caller's thread.
    """

    def __init__(self, supervisors: Sequence[Supervisor], machine: str) -> None:
        self._machine = machine
        self._supervisors = supervisors
        self._idle = list(reversed(supervisors))
        self._threads = ThreadPoolExecutor(len(supervisors))
        self._running: dict[Future[list[Outcome]], tuple[Supervisor, Callback]] = {}

    def submit(
        self, order: Order, features: pd.DataFrame, data_hash: str, on_end: Callback
    ) -> None:
        """Start the job, and return once a worker is free for the next."""
        supervisor = self._idle.pop()
        future = self._threads.submit(order.run, supervisor, features, data_hash)
        self._running[future] = supervisor, on_end
        if not self._idle:
            self._collect(wait(self._running, return_when=FIRST_COMPLETED).done)

    def _collect(self, futures: set[Future[list[Outcome]]]) -> None:
        for future in futures:
            supervisor, on_end = self._running[future]
            on_end(future.result(), self._machine)
            del self._running[future]
            self._idle.append(supervisor)

    def __enter__(self) -> "Pool":
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: object, trace: TracebackType | None
    ) -> None:
        interrupted = kind is KeyboardInterrupt
        try:
            while kind is None and self._running:
                self._collect(wait(self._running, return_when=FIRST_COMPLETED).done)
        except KeyboardInterrupt:
            interrupted = True
            raise
        finally:
            # Noted before the kill, which makes every job still running look like a crash.
            finished = {future for future in self._running if future.done()}
            for supervisor in self._supervisors:
                supervisor.interrupt()
            self._threads.shutdown()
            for supervisor in self._supervisors:
                supervisor.close()
            if interrupted:
                self._collect(finished)
