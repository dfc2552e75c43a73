"""The run's side of a cluster: it counts the workers that are ready, and submits to them."""

from __future__ import annotations

import logging
import pickle
import time
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING

from grovebench.cluster.call_adapter import CallAdapter
from grovebench.cluster.session import WorkerRequirements, WorkerSession, installed_versions
from grovebench.contracts.errors import InputError
from grovebench.contracts.executor import Cluster, Executor
from grovebench.data.table import Table
from grovebench.execution.code_bundle import CodeBundle
from grovebench.fit_request import FitRequest, FitResult, FunctionCall

if TYPE_CHECKING:
    from grovebench.plan import Plan

log = logging.getLogger("grovebench")
_ALWAYS_COMPARED = ("grovebench", "numpy", "pandas", "scipy", "scikit-learn", "cloudpickle")
_SECONDS_BEFORE_WAITING_NOTICE = 1.0


class ClusterExecutor:
    def __init__(self, cluster: Cluster, device: str, most_jobs: int | None) -> None:
        self._cluster = cluster
        self._device = device
        self._most_jobs = most_jobs
        self._accepted: set[str] = set()
        self._warnings: set[str] = set()
        self._last_had_worker = time.monotonic()
        self._said_waiting = False

    def slots(self, backlog: int) -> int:
        workers = self._cluster.slots(backlog)
        states = [state for state, _ in workers.values()]
        for name, (state, message) in workers.items():
            if state == "ready":
                self._accepted.add(name)
            elif state == "refused":
                self._accepted.discard(name)
                message = f"the worker {name} is refused: {message}"
            if message and message not in self._warnings:
                self._warnings.add(message)
                log.warning("%s", message)
        # If an accepted worker has left, a batch system may yet replace it.
        if set(states) == {"refused"} and not self._accepted:
            raise InputError(f"every worker was refused: {', '.join(workers)}")
        self._say_if_waiting(has_worker="ready" in states or "starting" in states)
        return min(states.count("ready"), self._most_jobs or len(states))

    def _say_if_waiting(self, has_worker: bool) -> None:
        if has_worker:
            self._last_had_worker, self._said_waiting = time.monotonic(), False
        waited = time.monotonic() - self._last_had_worker
        if waited > _SECONDS_BEFORE_WAITING_NOTICE and not self._said_waiting:
            self._said_waiting = True
            worker = "a worker with a GPU" if self._device == "cuda" else "a worker"
            log.warning("waiting for %s to join", worker)

    def submit(self, request: FitRequest | FunctionCall, table: Table) -> Future[FitResult | None]:
        return self._cluster.submit(
            request, table.hash, lambda: map(partial(pickle.dumps, protocol=5), table.column_blocks)
        )


@contextmanager
def open_cluster(plan: Plan, executor: Executor, device: str) -> Iterator[ClusterExecutor]:
    names = [*_ALWAYS_COMPARED, *(name for model in plan.models for name in model.distributions)]
    requirements = WorkerRequirements(
        code=CodeBundle.of(plan.models, plan.registry.files).for_other_machines(),
        distributions=names,
        versions=installed_versions(names),
        device=device,
        threads=plan.settings.threads,
        memory_limit=plan.settings.memory_limit,
    )
    try:
        with executor.connect(plan.config.address) as connection:
            cluster = CallAdapter(connection) if hasattr(connection, "call") else connection
            try:
                cluster.start(pickle.dumps(partial(WorkerSession, requirements)))
                yield ClusterExecutor(cluster, device, plan.config.workers)
            finally:
                cluster.cancel()
    except ConnectionError as error:
        raise InputError(
            f"{error}. Finished jobs are kept, and the same command resumes."
        ) from error
