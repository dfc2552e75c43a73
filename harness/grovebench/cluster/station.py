"""A run's foothold in one of a cluster's workers: its code, one table, and a supervisor.

Each public function is the far end of a call, and gets `cancelled` from the executor.
"""

import os
import pickle
import socket
import tempfile
import threading
import time
import uuid
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from grovebench.cluster.luggage import Luggage, versions
from grovebench.contracts.errors import InputError
from grovebench.execution import machine, memory
from grovebench.execution.messages import Outcome
from grovebench.execution.pool import Order
from grovebench.execution.supervisor import Supervisor
from grovebench.execution.table_on_disk import TableOnDisk

Cancelled = Callable[[], bool]
_LOOK_SECONDS = 0.2
# A run that was killed cannot say that it has left.
_MOST_IDLE_SECONDS = 60.0
_LAST_BREATH_SECONDS = 1.0
_PROCESS = uuid.uuid4().hex
_STATIONS: dict[str, "_Station"] = {}
# A worker runs one job at a time, whatever its threads, and however many runs use it.
_TURN = threading.Lock()


@dataclass(frozen=True, kw_only=True)
class Host:
    """Workers with one `place` share its cores and memory, and with one `gpu_place` its GPUs."""

    process: str
    place: object
    gpu_place: object
    machine: str
    cores: int
    memory: int
    gpus: dict[str, str]


@dataclass(frozen=True)
class Unknown:
    """The answer to a run that has no station here: it expired, or this is a new process."""

    process: str


def payload(function: Callable[..., object], *arguments: object) -> bytes:
    return pickle.dumps(partial(_answer, function, arguments), protocol=5)


def _answer(
    function: Callable[..., object], arguments: Sequence[Any], cancelled: Cancelled
) -> bytes:
    with _TURN:
        return pickle.dumps(function(*arguments, cancelled), protocol=5)


def tell_versions(distributions: Sequence[str], cancelled: Cancelled) -> dict[str, str]:
    return versions(distributions)


def move_in(run: str, luggage: Luggage, threads: int, find_gpus: bool, _: Cancelled) -> Host:
    gpus = {}
    if find_gpus:
        with suppress(InputError):
            gpus = machine.find_gpus()
    move_out(run, _)
    _STATIONS[run] = _Station(run, luggage, threads)
    affinity = sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else []
    return Host(
        process=_PROCESS,
        place=(socket.gethostname(), *affinity),
        # SLURM numbers the GPUs from 0 in each of its jobs.
        gpu_place=(socket.gethostname(), os.environ.get("SLURM_JOB_ID")),
        machine=machine.describe_machine(),
        cores=machine.usable_cores(),
        memory=machine.usable_memory(),
        gpus=gpus,
    )


def move_out(run: str, cancelled: Cancelled | None = None) -> None:
    if station := _STATIONS.pop(run, None):
        station.close()


def take_table(run: str, features: pd.DataFrame | None, _: Cancelled) -> Unknown | None:
    """None starts a large table, whose columns follow."""
    if (station := _STATIONS.get(run)) is None:
        return Unknown(_PROCESS)
    station.hold(TableOnDisk() if features is None else features)
    return None


def take_columns(run: str, columns: pd.DataFrame, _: Cancelled) -> Unknown | None:
    if (station := _STATIONS.get(run)) is None:
        return Unknown(_PROCESS)
    station.features.append(columns)
    station.last_used = time.monotonic()
    return None


def carry_out(
    run: str, order: Order, data_hash: str, gpu: str, cancelled: Cancelled
) -> list[Outcome] | Unknown:
    if (station := _STATIONS.get(run)) is None:
        return Unknown(_PROCESS)
    outcomes = station.carry_out(order, data_hash, gpu, cancelled)
    if any(outcome.status == "crashed" for outcome in outcomes):
        # A batch system may be ending every process here. Then the job is lost, not crashed.
        time.sleep(_LAST_BREATH_SECONDS)
    return outcomes


class _Station:
    def __init__(self, run: str, luggage: Luggage, threads: int) -> None:
        self._folder = tempfile.TemporaryDirectory(prefix="grovebench-")
        self._code = luggage.unpack(Path(self._folder.name))
        self._threads = threads
        self._gpu = ""
        self._supervisor = Supervisor(self._code, threads)
        self._cancelled: Cancelled | None = None
        self._closed = threading.Event()
        self.features: pd.DataFrame | TableOnDisk = None
        self.last_used = time.monotonic()
        threading.Thread(target=self._leave_when_abandoned, args=[run], daemon=True).start()

    def carry_out(
        self, order: Order, data_hash: str, gpu: str, cancelled: Cancelled
    ) -> list[Outcome]:
        if gpu != self._gpu:
            self._supervisor.close()
            self._gpu, self._supervisor = gpu, Supervisor(self._code, self._threads, gpu)
        if isinstance(self.features, TableOnDisk):
            memory.settle()  # of the pieces that it came in
        self._cancelled = cancelled
        try:
            return order.run(self._supervisor, self.features, data_hash)
        finally:
            self._cancelled, self.last_used = None, time.monotonic()

    def hold(self, features: pd.DataFrame | TableOnDisk | None) -> None:
        if isinstance(self.features, TableOnDisk):
            self.features.close()
        self.features, self.last_used = features, time.monotonic()

    def close(self) -> None:
        self.hold(None)
        self._closed.set()
        self._supervisor.close()
        self._folder.cleanup()

    def _leave_when_abandoned(self, run: str) -> None:
        while not self._closed.wait(_LOOK_SECONDS):
            cancelled = self._cancelled
            if abandoned := cancelled is not None and cancelled():
                self._supervisor.interrupt()
            if abandoned or (cancelled is None and self._is_idle()):
                with _TURN:
                    if _STATIONS.get(run) is self and (abandoned or self._is_idle()):
                        move_out(run)

    def _is_idle(self) -> bool:
        return time.monotonic() - self.last_used > _MOST_IDLE_SECONDS
