"""The loop that drives every run, on this machine or on a cluster."""

import logging
import time
from collections import Counter
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from typing import Protocol

from grovebench.cluster.executor import open_cluster
from grovebench.contracts.errors import InputError
from grovebench.contracts.model import DEVICES
from grovebench.data.catalog import TaskUnavailableError
from grovebench.data.table import Table
from grovebench.execution.local import open_local
from grovebench.execution.machine import describe_machine
from grovebench.fit_request import FitRequest, FitResult, make_request
from grovebench.jobs import Job, TaskSummary
from grovebench.models.identity import TUNED_SUFFIXES
from grovebench.plan import Plan
from grovebench.progress import JobProgress, say, track_jobs
from grovebench.ranking.leaderboard import Leaderboard
from grovebench.reporting.blocks import counted
from grovebench.reporting.files import write_derived_files
from grovebench.resume import record_plan, reuse_first_labels, warn_of_hidden_results
from grovebench.run_results import open_folders
from grovebench.scheduler import JobGroup, LongestFirst
from grovebench.scoring import FAILURES, predictions_of, score
from grovebench.store.database import Database, Result
from grovebench.store.folder import FAILURE_LOG, open_for_run
from grovebench.store.record import RunRecord

log = logging.getLogger("grovebench")
_MOST_LOST_WORKERS = 3
# How soon the loop notices that a cluster has gained a worker.
_POLL_SECONDS = 0.1


class JobExecutor(Protocol):
    """This machine's workers, or a cluster's. Leaving its context cancels the running jobs."""

    def slots(self, backlog: int) -> int:
        """How many jobs may be in flight now. `backlog` is how many are waiting."""

    def submit(self, request: FitRequest, table: Table) -> Future[FitResult | None]:
        """The future gives None if the worker turned out to be unusable."""


@dataclass(frozen=True)
class RunSummary:
    """All the results in the folder, and what went wrong in this command."""

    record: RunRecord
    leaderboard: Leaderboard
    failed_jobs: list[Job]
    n_missing_tasks: int


def run_plan(plan: Plan) -> RunSummary:
    """Run the jobs that the folder lacks, and write the report even if the run is interrupted."""
    with open_for_run(plan.folder) as database:
        first_labels = reuse_first_labels(plan, database)
        due = plan.jobs_to_run(database.statuses())
        warn_of_hidden_results(plan, database)
        # A shard with no jobs is recorded too, or a report would call it missing.
        record_plan(plan, database, first_labels, record_command=bool(due) or not plan.jobs)
        if plan.config.progress:
            n_done = len(plan.jobs) - len(due)
            say(f"{counted(len(due), 'job')} to run, {n_done:,} already done, in {plan.folder}")
        try:
            _run_jobs(plan, database, due)
        except BaseException:
            with suppress(InputError):  # a full disk fails this too, and is already reported
                _write_report(plan)
            raise
        record, leaderboard = _write_report(plan)
        statuses = {job: status for job, (status, _) in database.statuses().items()}
    failed = [job for job in plan.jobs if statuses.get(job.id) in FAILURES]
    not_reloaded = {job.task.reference for job in plan.jobs if job.id not in statuses}
    return RunSummary(record, leaderboard, failed, len(plan.missing) + len(not_reloaded))


def _write_report(plan: Plan) -> tuple[RunRecord, Leaderboard]:
    record, leaderboard = open_folders([plan.folder], plan.registry)
    write_derived_files(plan.folder, record, leaderboard, to_share=False)
    return record, leaderboard


def _run_jobs(plan: Plan, database: Database, jobs: list[Job]) -> None:
    machine = describe_machine()
    database.add(
        Result(job, FitResult(status="unsupported", error=why, machine=machine))
        for job in jobs
        if (why := job.why_unsupported)
    )
    supported = [job for job in jobs if not job.why_unsupported]
    with track_jobs(supported, plan.config.progress) as progress:
        # One device runs after the other, so that a GPU job's host threads have their cores.
        for device in DEVICES:
            if on_device := [job for job in supported if job.device == device]:
                scheduler = LongestFirst(on_device, database.seconds_per_row())
                with _open_executor(plan, device) as executor:
                    _Loop(plan, scheduler, executor, database, progress).run()


def _open_executor(plan: Plan, device: str) -> AbstractContextManager[JobExecutor]:
    return open_cluster(plan, plan.executor, device) if plan.executor else open_local(plan, device)


class _Loop:
    """Nothing is queued ahead, so the harness loads, scores and stores only while a slot is idle.

    That keeps it from taking a core away from a job that is being timed.
    """

    def __init__(
        self,
        plan: Plan,
        scheduler: LongestFirst,
        executor: JobExecutor,
        database: Database,
        progress: JobProgress,
    ) -> None:
        self._plan = plan
        self._scheduler = scheduler
        self._executor = executor
        self._database = database
        self._progress = progress
        self._running: dict[Future[FitResult | None], tuple[JobGroup, Table]] = {}
        self._lost_workers: Counter[str] = Counter()
        self._unavailable_tasks: set[str] = set()
        self._warned_of_trials: set[str] = set()
        self._latest_machine = describe_machine()

    def run(self) -> None:
        scheduler, running = self._scheduler, self._running
        try:
            while scheduler.n_waiting or running:
                slots = self._executor.slots(scheduler.n_waiting)
                while scheduler.n_waiting and len(running) < slots:
                    self._submit(scheduler.take_next())
                if not running:
                    time.sleep(_POLL_SECONDS)
                for future in wait(running, _POLL_SECONDS, FIRST_COMPLETED).done:
                    self._finish(future)
        except (KeyboardInterrupt, ConnectionError):
            # The executor is still open, so no job looks like a crash for having been cancelled.
            for future in [each for each in running if each.done() and not each.exception()]:
                self._finish(future)
            raise

    def _submit(self, group: JobGroup) -> None:
        if (table := self._reload(group[0].task)) is not None:
            future = self._executor.submit(make_request(group[0], table), table)
            self._running[future] = group, table

    def _reload(self, task: TaskSummary) -> Table | None:
        """Load the task's table again, and check that it has the hashes that were planned."""
        if task.reference in self._unavailable_tasks:
            return None
        try:
            table = self._plan.catalog.load(task.reference)
            if table.identity != task.identity:
                raise TaskUnavailableError("its source gave other data or splits the second time")
        except TaskUnavailableError as error:
            log.warning("the task %s did not run: %s", task.name, error)
            self._unavailable_tasks.add(task.reference)
            return None
        return table

    def _finish(self, future: Future[FitResult | None]) -> None:
        group, table = self._running[future]
        try:
            fit_result = future.result()
        except ProcessLookupError as worker:
            log.warning("the worker %s was lost in the middle of a job", worker)
            fit_result = self._count_lost_worker(group[0])
        if fit_result is None:
            self._scheduler.put_back(group)
        else:
            self._store(group, table, fit_result)
        del self._running[future]

    def _count_lost_worker(self, job: Job) -> FitResult | None:
        """None while the job may start again."""
        self._lost_workers[job.id] += 1
        if self._lost_workers[job.id] < _MOST_LOST_WORKERS:
            return None
        error = f"{_MOST_LOST_WORKERS} of the cluster's workers were lost while they ran it"
        return FitResult(status="crashed", error=error, machine=self._latest_machine)

    def _store(self, group: JobGroup, table: Table, fit_result: FitResult) -> None:
        results = []
        for job in group:
            is_ensemble = job.model.tuning and job.model.tuning.suffix == TUNED_SUFFIXES[1]
            own = fit_result.ensemble if is_ensemble and fit_result.ensemble else fit_result
            predictions = predictions_of(own, table, job.split_index, job.seed)
            scores = score(predictions, table.problem, self._plan.registry.metrics.values())
            results.append(Result(job, own, predictions, scores))
        self._database.add(results)
        self._latest_machine = fit_result.machine
        for job in group:
            self._scheduler.record_time(job, fit_result.seconds or fit_result.supervised_seconds)
            self._progress.advance(job, failed=fit_result.status != "ok")
        if fit_result.finished_trials and fit_result.details:
            self._warn_of_failed_trials(group[0], fit_result.details.splitlines()[0])

    def _warn_of_failed_trials(self, job: Job, cause: str) -> None:
        if job.model.text not in self._warned_of_trials:
            self._warned_of_trials.add(job.model.text)
            log.warning(
                "%s on %s: %s. %s has all", job.model.label, job.task.name, cause, FAILURE_LOG
            )
