"""`--budget`: how a command's time is shared between loading, the jobs and the report."""

import math
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

_LOADING_SHARE = 0.4
_REPORT_SHARE = 0.1
_LEAST_REPORT_SECONDS = 3.0
_REPORT_SECONDS_PER_JOB = 1e-4


class OutOfTime(BaseException):
    """Like `KeyboardInterrupt`, this passes through a plugin's `except Exception`."""


@dataclass(frozen=True)
class Budget:
    """`seconds` is None if there is no budget. `started` is a reading of `time.monotonic`."""

    seconds: float | None
    started: float

    def seconds_to_load(self, *, is_last: bool, has_tasks: bool) -> float:
        """How long the next task may take to load.

        Loading stops at its share of the budget, unless there is nothing to run yet. One task
        gets half of what is left, so that a slow download does not keep the others out.
        """
        left = self._seconds_until(_LOADING_SHARE if has_tasks else 1)
        return left if is_last else left / 2

    def seconds_for_jobs(self, n_jobs: int) -> float:
        """What is left, less the time that the report should take, up to its share."""
        for_report = _LEAST_REPORT_SECONDS + n_jobs * _REPORT_SECONDS_PER_JOB
        return self._seconds_until(1) - min(for_report, _REPORT_SHARE * (self.seconds or 0))

    def _seconds_until(self, share: float) -> float:
        if self.seconds is None:
            return math.inf
        return self.started + share * self.seconds - time.monotonic()


@contextmanager
def interrupt_after(seconds: float) -> Iterator[None]:
    """Raise `OutOfTime` in the block after this long. Only the main thread can be interrupted."""
    if seconds <= 0:
        raise OutOfTime
    if seconds == math.inf or threading.current_thread() is not threading.main_thread():
        yield
        return

    def interrupt(*_: object) -> None:
        raise OutOfTime

    previous = signal.signal(signal.SIGALRM, interrupt)
    try:
        signal.setitimer(signal.ITIMER_REAL, min(seconds, 10**8))  # the timer has a limit
        try:
            yield
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
    finally:
        signal.signal(signal.SIGALRM, previous)
