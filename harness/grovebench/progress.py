"""Progress on standard error: a bar on a terminal, and a line now and then in a log."""

import time
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

from grovebench.jobs import Job
from grovebench.reporting.blocks import printable

_LOG_EVERY_SECONDS = 30


def say(message: str) -> None:
    Console(stderr=True).print(printable(message), markup=False, highlight=False, soft_wrap=True)


@contextmanager
def _bar(label: str, total: int, shown: bool) -> Iterator[Progress]:
    console = Console(stderr=True)
    columns = (
        label,
        BarColumn(),
        MofNCompleteColumn(),
        TextColumn("{task.description}", markup=False),
    )
    live = shown and (console.is_terminal or console.is_jupyter)
    # It is redrawn seldom, since it shares the cores with jobs that are being timed.
    with Progress(
        *columns, console=console, transient=True, refresh_per_second=2, disable=not live
    ) as bar:
        bar.add_task("", total=total)
        yield bar


def track_tasks(references: Sequence[str], shown: bool) -> Generator[str, None, None]:
    with _bar("loading tasks", len(references), shown) as bar:
        for done, reference in enumerate(references):
            bar.update(bar.task_ids[0], completed=done, description=printable(reference))
            yield reference


class JobProgress:
    """The time left goes by the jobs' sizes, which differ a hundredfold, not by their count.

    Under a budget, it is never more than what remains of `seconds_allowed`.
    """

    def __init__(
        self, jobs: Sequence[Job], seconds_allowed: float, bar: Progress, log_lines: bool
    ) -> None:
        self._bar = bar
        self._log_lines = log_lines
        self._total = len(jobs)
        self._done = self._failed = 0
        self._work_done = 0.0
        self._work = sum(job.size * job.n_fits for job in jobs)
        self._start = self._last_line = time.monotonic()
        self._deadline = self._start + seconds_allowed
        bar.update(bar.task_ids[0], description="0 failed")

    def advance(self, job: Job, failed: bool) -> None:
        self._done += 1
        self._failed += failed
        self._work_done += job.size * job.n_fits
        now = time.monotonic()
        needed = (now - self._start) * (self._work - self._work_done) / (self._work_done or 1)
        left = max(0, min(needed, self._deadline - now))
        state = f"{self._failed} failed, {timedelta(seconds=round(left))} left"
        self._bar.update(self._bar.task_ids[0], completed=self._done, description=state)
        if self._log_lines and now - self._last_line >= _LOG_EVERY_SECONDS:
            self._last_line = now
            say(f"{self._done}/{self._total} jobs done, {state}")


@contextmanager
def track_jobs(jobs: Sequence[Job], seconds_allowed: float, shown: bool) -> Iterator[JobProgress]:
    with _bar("jobs", len(jobs), shown) as bar:
        yield JobProgress(jobs, seconds_allowed, bar, log_lines=shown and bar.disable)
