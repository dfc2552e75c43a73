"""The loop that drives every run, on this machine or on a cluster."""

import logging
import re
import time
from collections import Counter, deque
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, replace
from typing import Protocol

from grovebench.budget import OutOfTime, interrupt_after
from grovebench.cluster.executor import open_cluster
from grovebench.contracts.errors import InputError
from grovebench.contracts.model import DEVICES
from grovebench.data.catalog import TaskUnavailableError
from grovebench.data.table import Table
from grovebench.execution.local import open_local
from grovebench.execution.machine import describe_machine
from grovebench.fit_request import FitRequest, FitResult, FunctionCall, make_request
from grovebench.jobs import Job, TaskSummary
from grovebench.plan import Plan
from grovebench.progress import JobProgress, say, track_jobs
from grovebench.ranking.leaderboard import Leaderboard
from grovebench.reporting.blocks import counted
from grovebench.reporting.files import write_derived_files
from grovebench.resume import jobs_to_run, record_plan, reuse_first_labels
from grovebench.run_results import open_folders
from grovebench.scheduler import CheapestSplitsFirst, LongestFirst, RuntimeEstimates, Scheduler
from grovebench.scoring import FAILURES, predictions_of, score
from grovebench.searches import Searches
from grovebench.signals import interrupt_on_stop_signals
from grovebench.store.database import Database, Result
from grovebench.store.folder import open_for_run
from grovebench.store.record import RunRecord

log = logging.getLogger("grovebench")
# A job's output is only stored, so a warning about the installation needs this prefix to be seen.
_WARNING_FOR_THE_USER = re.compile(r"Warning: grovebench: (.+)")
_MOST_LOST_WORKERS = 3
# How soon the loop notices that a cluster has gained a worker.
_POLL_SECONDS = 0.1


class JobExecutor(Protocol):
    """This machine's workers, or a cluster's. Leaving its context cancels the running jobs."""

    def slots(self, backlog: int) -> int:
        """How many jobs may be in flight now. `backlog` is how many are waiting."""

    def submit(self, request: FitRequest | FunctionCall, table: Table) -> Future[FitResult | None]:
        """The future gives None if the worker turned out to be unusable."""


@dataclass(frozen=True)
class RunSummary:
    """All the results in the folder, and what went wrong in this command."""

    record: RunRecord
    leaderboard: Leaderboard
    failed_jobs: list[Job]
    n_missing_tasks: int


def _write_own_report(plan: Plan) -> tuple[RunRecord, Leaderboard]:
    record, leaderboard = open_folders([plan.folder], plan.registry)
    write_derived_files(plan.folder, record, leaderboard, to_share=False)
    return record, leaderboard


def run_plan(
    plan: Plan, write_report: Callable[[Plan], tuple[RunRecord, Leaderboard]] = _write_own_report
) -> RunSummary:
    """Run the jobs that the folder lacks, and write the report even if the run is interrupted."""
    with interrupt_on_stop_signals(), open_for_run(plan.folder) as database:
        database.relabel(plan.untuned_models, reuse_first_labels(plan, database))
        due = jobs_to_run(plan, database)
        # A shard with no jobs is recorded too, or a report would call it missing.
        record_plan(plan, database, record_command=bool(due) or not plan.jobs)
        try:
            if plan.config.progress:
                n_done = len(plan.jobs) - len(due)
                say(f"{counted(len(due), 'job')} to run, {n_done:,} already done, in {plan.folder}")
            not_reloaded = _run_jobs(plan, database, due)
            database.check_in_place()
            record, leaderboard = write_report(plan)
        except BaseException:
            with suppress(InputError):  # a full disk fails this too, and is already reported
                database.check_in_place()
                write_report(plan)
            raise
        statuses = {job: status for job, (status, _) in database.statuses().items()}
    if plan.budget.seconds is not None:
        shown = set(record.results["model"])
        if absent := [model.label for model in plan.models if model.label not in shown]:
            log.warning("the budget left no result for %s", ", ".join(absent))
    failed = [job for job in plan.jobs if statuses.get(job.id) in FAILURES]
    return RunSummary(record, leaderboard, failed, len(plan.missing) + len(not_reloaded))


def _run_jobs(plan: Plan, database: Database, due: list[Job]) -> set[str]:
    """Returns the references of the tasks that could not be loaded a second time."""
    machine = describe_machine()
    database.add(
        Result(job, FitResult(status="unsupported", error=why, machine=machine))
        for job in due
        if (why := job.why_unsupported)
    )
    searches = Searches(plan, database, [job for job in due if not job.why_unsupported])
    if plan.config.progress and searches.n_trials:
        n_stored = searches.n_trials - searches.n_trials_due
        say(f"{counted(searches.n_trials_due, 'trial')} to run, {n_stored:,} already done")
    estimates = RuntimeEstimates(plan.jobs, database.mean_seconds(), database.cut_off_seconds())
    scheduler_type = LongestFirst if plan.budget.seconds is None else CheapestSplitsFirst
    devices = [device for device in DEVICES if any(job.device == device for job in searches.jobs)]
    seconds_allowed = plan.budget.seconds_for_jobs(len(plan.jobs))
    with track_jobs(searches.jobs, seconds_allowed, plan.config.progress) as progress:
        loop = _Loop(plan, database, searches, estimates, progress)
        # One device runs after the other, so that a GPU job's host threads have their cores.
        for n_done, device in enumerate(devices):
            jobs = [job for job in searches.jobs if job.device == device]
            seconds = plan.budget.seconds_for_jobs(len(plan.jobs)) / (len(devices) - n_done)
            deadline = time.monotonic() + seconds
            with _open_executor(plan, device) as executor:
                loop.run(scheduler_type(searches.startable(jobs), estimates), executor, deadline)
    return loop.unavailable_tasks


def _open_executor(plan: Plan, device: str) -> AbstractContextManager[JobExecutor]:
    return open_cluster(plan, plan.executor, device) if plan.executor else open_local(plan, device)


class _Loop:
    """A job is submitted only when a slot is free.

    So the harness loads, scores and stores only while a worker is idle, and takes no core from a
    job that is being timed.
    """

    def __init__(
        self,
        plan: Plan,
        database: Database,
        searches: Searches,
        estimates: RuntimeEstimates,
        progress: JobProgress,
    ) -> None:
        self._plan = plan
        self._database = database
        self._searches = searches
        self._estimates = estimates
        self._progress = progress
        self._running: dict[Future[FitResult | None], tuple[Job, Table, float]] = {}
        # Retries, and tuned models whose trials have finished, go before the scheduler's jobs.
        self._next_up: deque[tuple[Job, Table]] = deque()
        self._lost_workers: Counter[tuple[str, int | None]] = Counter()
        self._latest_machine = describe_machine()
        self._warnings_shown: set[str] = set()
        self.unavailable_tasks: set[str] = set()

    def run(self, scheduler: Scheduler, executor: JobExecutor, deadline: float) -> None:
        running, next_up = self._running, self._next_up
        try:
            while (scheduler.n_waiting or next_up or running) and time.monotonic() < deadline:
                slots = executor.slots(scheduler.n_waiting + len(next_up))
                while next_up and len(running) < slots:
                    self._submit(executor, *next_up.popleft())
                while scheduler.n_waiting and len(running) < slots:
                    job = scheduler.take_next(deadline - time.monotonic(), slots)
                    if (table := self._reload(job.task, deadline)) is not None:
                        self._submit(executor, job, table)
                    del table  # or two tables would be held while the next one loads
                if not running:
                    time.sleep(_POLL_SECONDS)
                for future in wait(running, _POLL_SECONDS, FIRST_COMPLETED).done:
                    self._finish(future)
        except OutOfTime:
            pass
        except (KeyboardInterrupt, ConnectionError):
            self._keep_finished_jobs()
            raise
        self._keep_finished_jobs()
        for job, _, started in running.values():  # the budget has run out, so these are not run
            if job.n_fits:
                self._database.add_cut_off(job, (time.monotonic() - started) / job.n_fits)
        running.clear()
        next_up.clear()

    def _reload(self, task: TaskSummary, deadline: float) -> Table | None:
        """Load the task's table again, and check that it has the hashes that were planned."""
        if task.reference in self.unavailable_tasks:
            return None
        try:
            with interrupt_after(deadline - time.monotonic()):
                table = self._plan.catalog.load(task.reference)
            if table.identity != task.identity:
                raise TaskUnavailableError("its source gave other data or splits the second time")
        except TaskUnavailableError as error:
            log.warning("the task %s did not run: %s", task.name, error)
            self.unavailable_tasks.add(task.reference)
            return None
        return table

    def _submit(self, executor: JobExecutor, job: Job, table: Table) -> None:
        request = (
            self._searches.request(job, table) if job.model.tuning else make_request(job, table)
        )
        if isinstance(request, FitResult):  # a search can answer without a worker
            future: Future[FitResult | None] = Future()
            future.set_result(replace(request, machine=self._latest_machine))
        else:
            future = executor.submit(request, table)
        self._running[future] = job, table, time.monotonic()

    def _finish(self, future: Future[FitResult | None]) -> None:
        job, table, _ = self._running[future]
        try:
            fit_result = future.result()
        except ProcessLookupError as error:
            log.warning("the worker %s was lost in the middle of a job", error)
            fit_result = self._count_lost_worker(job)
        if fit_result is None:
            self._next_up.append((job, table))
        else:
            self._store(job, table, fit_result)
        del self._running[future]

    def _count_lost_worker(self, job: Job) -> FitResult | None:
        """Returns None while the job may start again."""
        self._lost_workers[job.id, job.trial] += 1
        if self._lost_workers[job.id, job.trial] < _MOST_LOST_WORKERS:
            return None
        error = f"{_MOST_LOST_WORKERS} of the cluster's workers were lost while they ran it"
        return FitResult(status="crashed", error=error, machine=self._latest_machine)

    def _store(self, job: Job, table: Table, fit_result: FitResult) -> None:
        if job.trial is not None:
            if tuned_job := self._searches.store_trial(job, table, fit_result):
                self._next_up.append((tuned_job, table))
        elif job.model.tuning:
            results = self._searches.tuned_results(job, table, fit_result)
            self._database.add([self._score(each, table, result) for each, result in results])
        else:
            self._database.add([self._score(job, table, fit_result)])
        for warning in _WARNING_FOR_THE_USER.findall(fit_result.output):
            if warning not in self._warnings_shown:
                self._warnings_shown.add(warning)
                log.warning("%s", warning)
        self._latest_machine = fit_result.machine
        self._estimates.record(job, fit_result.seconds or fit_result.supervised_seconds)
        self._progress.advance(job, failed=fit_result.status in FAILURES)

    def _score(self, job: Job, table: Table, fit_result: FitResult) -> Result:
        predictions = predictions_of(fit_result, table, job.split_index, job.seed)
        scores = score(predictions, table.problem, self._plan.registry.metrics.values())
        return Result(job, fit_result, predictions, scores)

    def _keep_finished_jobs(self) -> None:
        """Store the jobs that have finished, before closing the executor kills the rest."""
        for future in [each for each in self._running if each.done() and not each.exception()]:
            self._finish(future)
