"""Hands orders to a cluster's workers as they come and go."""

import logging
import queue
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import pandas as pd

from grovebench.cluster.remote_worker import RemoteWorker, Terms
from grovebench.cluster.roster import Roster
from grovebench.contracts.errors import InputError, one_line
from grovebench.contracts.executor import Cluster
from grovebench.execution.messages import Outcome
from grovebench.execution.pool import Callback, Order

log = logging.getLogger("grovebench")
MOST_LOSSES = 3
_LOOK_SECONDS = 0.5
_LEAVING_SECONDS = 5.0


@dataclass
class _Parcel:
    order: Order
    features: pd.DataFrame
    data_hash: str
    on_end: Callback
    losses: int = 0


class ClusterPool:
    """An order goes only to an idle worker, so none waits behind a long job or shares its blame.

    Calls block in threads of their own. All else, callbacks too, is in the caller's thread.
    """

    def __init__(self, cluster: Cluster, terms: Terms, most_jobs: int | None) -> None:
        self._cluster = cluster
        self._terms = terms
        self._roster = Roster(terms, most_jobs)
        self._met: set[str] = set()
        self._refused: dict[str, str] = {}
        self._waiting: deque[_Parcel] = deque()
        self._ended: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self._n_admitting = self._n_admitted = 0
        self._next_look = 0.0
        self._said_waiting = False

    def submit(
        self, order: Order, features: pd.DataFrame, data_hash: str, on_end: Callback
    ) -> None:
        """Return once the order has started."""
        self._waiting.append(_Parcel(order, features, data_hash, on_end))
        self._work_while(lambda: bool(self._waiting))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *error: object) -> None:
        try:
            if kind is None:
                self._work_while(lambda: bool(self._waiting or self._roster.n_busy))
        finally:
            self._keep_what_has_arrived()
            leaving = [
                self._start(idle.leave, lambda *_: None) for idle in self._roster.idle.values()
            ]
            deadline = time.monotonic() + _LEAVING_SECONDS
            for thread in leaving:
                thread.join(max(0, deadline - time.monotonic()))

    def _keep_what_has_arrived(self) -> None:
        while not self._ended.empty():
            with suppress(ConnectionError):
                self._ended.get()()

    def _work_while(self, condition: Callable[[], bool]) -> None:
        while True:
            if time.monotonic() >= self._next_look:
                self._look_at_workers()
            self._dispatch()
            if not condition():
                return
            try:
                handle = self._ended.get(timeout=_LOOK_SECONDS)
            except queue.Empty:
                continue
            handle()

    def _look_at_workers(self) -> None:
        present = self._cluster.workers()
        self._next_look = time.monotonic() + _LOOK_SECONDS
        for known in (self._roster.idle, self._refused):
            for address in known.keys() - present.keys():
                del known[address]
                self._met.discard(address)
        for address, name in present.items():
            if address not in self._met:
                self._met.add(address)
                self._n_admitting += 1
                worker = RemoteWorker(self._cluster, address, name, self._terms)
                self._start(worker.admit, partial(self._admitted, worker))

    def _admitted(self, worker: RemoteWorker, _: None, error: BaseException | None) -> None:
        self._n_admitting -= 1
        if error is None:
            self._n_admitted += 1
            self._roster.add(worker)
        elif isinstance(error, ProcessLookupError):
            self._met.discard(worker.address)
        elif isinstance(error, ConnectionError):
            raise error
        else:
            self._refuse(worker, error)

    def _refuse(self, worker: RemoteWorker, error: BaseException) -> None:
        cause = str(error) if isinstance(error, InputError) else one_line(error)
        self._refused[worker.address] = worker.name
        log.warning("the worker %s is refused: %s", worker.name, cause)

    def _dispatch(self) -> None:
        while self._waiting:
            parcel = self._waiting[0]
            device = parcel.order.job.context.device
            if (taken := self._roster.take(device, parcel.data_hash)) is None:
                self._explain_waiting(device)
                return
            worker, gpu = taken
            self._waiting.popleft()
            self._said_waiting = False
            work = partial(worker.carry_out, parcel.order, parcel.features, parcel.data_hash, gpu)
            self._start(work, partial(self._carried_out, parcel, worker, gpu))

    def _explain_waiting(self, device: str) -> None:
        if self._n_admitting or self._roster.has_a_worker_for(device):
            return
        if self._refused and not self._n_admitted:
            raise InputError(f"every worker was refused: {', '.join(self._refused.values())}")
        if not self._said_waiting:
            self._said_waiting = True
            log.warning("waiting for a worker%s to join", " with a GPU" * (device == "cuda"))

    def _carried_out(
        self,
        parcel: _Parcel,
        worker: RemoteWorker,
        gpu: str,
        outcomes: list[Outcome],
        error: BaseException | None,
    ) -> None:
        self._roster.release(worker, lost=error is not None)
        machine = worker.host.machine + (f", {worker.host.gpus[gpu]}" if gpu else "")
        if error is None:
            parcel.on_end(outcomes, machine)
            return
        if isinstance(error, ConnectionError):
            raise error
        if not isinstance(error, ProcessLookupError):  # no fault of the job's, such as a full disk
            self._n_admitted -= 1
            self._refuse(worker, error)
            self._waiting.appendleft(parcel)
            return
        self._met.discard(worker.address)
        parcel.losses += 1
        log.warning("the worker %s was lost in the middle of a job", worker.name)
        if parcel.losses < MOST_LOSSES:
            self._waiting.appendleft(parcel)
        else:
            why = f"{MOST_LOSSES} of the cluster's workers were lost while they ran it"
            parcel.on_end([Outcome(status="crashed", error=why)] * parcel.order.n_outcomes, machine)

    def _start(
        self, work: Callable[[], object], on_end: Callable[[Any, Any], None]
    ) -> threading.Thread:
        def run() -> None:
            try:
                self._ended.put(partial(on_end, work(), None))
            except BaseException as error:
                self._ended.put(partial(on_end, None, error))

        thread = threading.Thread(target=run, daemon=True)
        thread.start()
        return thread
