"""The executor for this machine: one supervisor, and so one worker process, for each slot."""

from __future__ import annotations

from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from queue import LifoQueue
from typing import TYPE_CHECKING

from grovebench.data.table import Table
from grovebench.execution.code_bundle import CodeBundle
from grovebench.execution.machine import describe_machine
from grovebench.execution.supervisor import Supervisor
from grovebench.fit_request import FitRequest, FitResult, FunctionCall

if TYPE_CHECKING:
    from grovebench.plan import Plan


class LocalExecutor:
    def __init__(self, supervisors: list[Supervisor]) -> None:
        self._supervisors = supervisors
        self._threads = ThreadPoolExecutor(len(supervisors))
        # The most recently used goes first, since its worker has already done its imports.
        self._idle: LifoQueue[Supervisor] = LifoQueue()
        for supervisor in reversed(supervisors):
            self._idle.put(supervisor)

    def slots(self, backlog: int) -> int:
        return len(self._supervisors)

    def submit(self, request: FitRequest | FunctionCall, table: Table) -> Future[FitResult | None]:
        return self._threads.submit(self._run, request, table)

    def _run(self, request: FitRequest | FunctionCall, table: Table) -> FitResult:
        supervisor = self._idle.get()
        try:
            return supervisor.run(request, table.column_blocks)
        finally:
            self._idle.put(supervisor)

    def cancel(self) -> None:
        for supervisor in self._supervisors:
            supervisor.interrupt()
        self._threads.shutdown()
        for supervisor in self._supervisors:
            supervisor.close()


@contextmanager
def open_local(plan: Plan, device: str) -> Iterator[LocalExecutor]:
    code, machine = CodeBundle.of(plan.models, plan.registry.files), describe_machine()
    gpu_of_worker = [""] * plan.workers  # a CPU job sees no GPU
    if device == "cuda":
        gpu_of_worker = list(plan.gpus)[: plan.workers]
        machine += ", " + " + ".join(dict.fromkeys(plan.gpus.values()))
    executor = LocalExecutor(
        [Supervisor(code, plan.settings.threads, gpu, machine) for gpu in gpu_of_worker]
    )
    try:
        yield executor
    finally:
        executor.cancel()
