"""Holds one job to its limits, from outside its worker."""

import time
from multiprocessing.connection import wait

from grovebench.contracts.model import Context
from grovebench.execution.memory import tree_memory
from grovebench.execution.messages import Allowance, Outcome
from grovebench.execution.worker_process import WorkerProcess
from grovebench.planning.limits import MIB

_POLL_SECONDS = 0.1
_STARTING = Allowance(stage="starting the worker", on_clock=False, seconds=300)


class Watch:
    def __init__(self, worker: WorkerProcess, context: Context) -> None:
        self._worker = worker
        self._context = context
        self._allowance = _STARTING
        self._stage_start = time.monotonic()
        self._earlier_stages = 0.0

    def seconds_on_clock(self, *, hung: bool = False) -> float:
        """A stage that hung counts even if it was off the clock."""
        this_stage = min(time.monotonic() - self._stage_start, self._allowance.seconds)
        return self._earlier_stages + max(this_stage, 0) * (hung or self._allowance.on_clock)

    def until_the_end(self) -> Outcome:
        worker, peak = self._worker, 0
        self._stage_start = last_poll = time.monotonic()
        while True:
            allowance = self._allowance
            deadline = self._stage_start + allowance.seconds
            wake = min(deadline, last_poll + _POLL_SECONDS)
            ready = wait([worker.connection, worker.output_descriptor], wake - time.monotonic())
            if worker.output_descriptor in ready:
                worker.read_output()
            if worker.connection in ready:
                message = worker.connection.recv()
                if isinstance(message, Outcome):
                    message.peak_memory = max(message.peak_memory or 0, peak)
                    return _held_to_limits(message, self._context)
                self._earlier_stages = self.seconds_on_clock()
                self._allowance, self._stage_start = message, time.monotonic()
                continue
            now = time.monotonic()
            if now >= deadline:
                limit = self._context.time_limit if allowance.on_clock else allowance.seconds
                return _over_time(limit, f" while {allowance.stage}", peak)
            if now >= last_poll + _POLL_SECONDS:
                last_poll = now
                used = tree_memory(allowance.pid) - allowance.memory_floor if allowance.pid else 0
                if used > allowance.memory_limit:
                    return _over_memory(allowance.memory_limit, f" while {allowance.stage}", used)
                if allowance.on_clock:
                    peak = max(peak, used)


def _held_to_limits(outcome: Outcome, context: Context) -> Outcome:
    """A job that passed a limit between two looks has still passed it."""
    peak = outcome.peak_memory or 0
    if peak > context.memory_limit:
        return _over_memory(context.memory_limit, "", peak)
    if outcome.seconds > context.time_limit:
        return _over_time(context.time_limit, "", peak)
    return outcome


def _over_time(limit: float, when: str, peak: int) -> Outcome:
    error = f"over the time limit of {limit:g} s{when}"
    return Outcome(status="timeout", error=error, peak_memory=peak, worker_reusable=False)


def _over_memory(limit: int, when: str, peak: int) -> Outcome:
    error = f"over the memory limit of {limit / MIB:.0f} MiB{when}"
    return Outcome(status="memory", error=error, peak_memory=peak, worker_reusable=False)
