"""A job's account of time and memory, across the stages that are on the clock."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from grovebench.contracts.model import Context
from grovebench.execution import memory
from grovebench.execution.messages import Allowance

# Off the clock a job must be able to import its libraries, however tight its limits.
SET_UP_SECONDS = 30.0
SET_UP_MEMORY = 2**30


class Meter:
    """Tells the supervisor of each stage, since only another process can enforce a limit."""

    def __init__(self, context: Context, announce: Callable[[Allowance], None]) -> None:
        self._context = context
        self._announce = announce
        self._spent = 0.0
        self._held = 0
        self.floor = memory.resident()
        self.peak_memory = 0

    def set_up(self, stage: str) -> None:
        self._announce(
            Allowance(
                stage=stage,
                on_clock=False,
                seconds=max(self._context.time_limit, SET_UP_SECONDS),
                pid=os.getpid(),
                memory_floor=memory.resident(),
                memory_limit=max(self._context.memory_limit, SET_UP_MEMORY),
            )
        )

    @contextmanager
    def on_clock(self, stage: str) -> Iterator[None]:
        """Memory that an earlier stage on the clock still holds counts in this one too."""
        self.floor = memory.settle() - self._held
        mark = memory.HighWaterMark()
        self._announce(
            Allowance(
                stage=stage,
                on_clock=True,
                seconds=self._context.time_limit - self._spent,
                pid=os.getpid(),
                memory_floor=self.floor,
                memory_limit=self._context.memory_limit,
            )
        )
        start = time.perf_counter()
        try:
            yield
        finally:
            self._spent += time.perf_counter() - start
            self.peak_memory = max(self.peak_memory, mark.read() - self.floor)
        self.set_up("cleaning up")
        self._held = max(0, memory.settle() - self.floor)
