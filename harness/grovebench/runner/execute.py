"""Runs the jobs that a folder lacks, and leaves the folder whole however that ends."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from grovebench.cluster.pool import ClusterPool
from grovebench.contracts.errors import InputError
from grovebench.contracts.model import DEVICES
from grovebench.data.catalog import TaskUnavailableError
from grovebench.data.table import Table
from grovebench.execution.assignments import predictions_of
from grovebench.execution.machine import describe_machine
from grovebench.execution.messages import Outcome
from grovebench.execution.pool import Pool
from grovebench.planning.jobs import Job, TaskSummary
from grovebench.progress import JobProgress, say, track_jobs
from grovebench.ranking.leaderboard import Leaderboard
from grovebench.reporting.blocks import counted
from grovebench.reporting.files import write_derived_files
from grovebench.run_view import open_folders
from grovebench.runner.bookkeeping import record_plan, result_of, warn_of_hidden_results
from grovebench.runner.longest_first import Paces, largest_task_first
from grovebench.runner.orders import order_for, outcome_for
from grovebench.runner.pools import cluster_pool, local_pool
from grovebench.runner.preparation import Prepared
from grovebench.scoring import FAILURES, score
from grovebench.store.database import Database, Result
from grovebench.store.folder import FAILURES as LOG_FILE
from grovebench.store.folder import open_for_run
from grovebench.store.record import RunRecord

log = logging.getLogger("grovebench")


@dataclass(frozen=True)
class Finished:
    """The whole folder's record, and how much of this command's plan went wrong."""

    record: RunRecord
    leaderboard: Leaderboard
    failures: list[Job]
    missing_tasks: int


def execute(run: Prepared) -> Finished:
    with open_for_run(run.folder) as database:
        database.results()  # so that damage shows before anything is written
        due = run.jobs_to_run(database.endings())
        warn_of_hidden_results(run, database)
        # A shard with no share is recorded too, or a report would miss it.
        record_plan(run, database, will_run_jobs=bool(due) or not run.plan.jobs)
        if run.options.progress:
            done = len(run.plan.jobs) - len(due)
            say(f"{counted(len(due), 'job')} to run, {done:,} already done, in {run.folder}")
        try:
            _JobRunner(run, database).run(due)
        except BaseException:
            with suppress(InputError):  # a full disk fails this too, and has been named
                _derive_files(run)
            raise
        record, leaderboard = _derive_files(run)
        endings = database.endings()
    failed = [job for job in run.plan.jobs if job.id in endings and endings[job.id][0] in FAILURES]
    lost = {job.task.reference for job in run.plan.jobs if job.id not in endings}
    return Finished(record, leaderboard, failed, len(run.plan.missing) + len(lost))


def _derive_files(run: Prepared) -> tuple[RunRecord, Leaderboard]:
    record, leaderboard = open_folders([run.folder], run.registry)
    write_derived_files(run.folder, record, leaderboard, to_share=False)
    return record, leaderboard


class _JobRunner:
    def __init__(self, run: Prepared, database: Database) -> None:
        self._run = run
        self._database = database
        self._metrics = list(run.registry.metrics.items.values())
        self._warned_of: set[str] = set()
        self._paces = Paces(database.paces())

    def run(self, jobs: Sequence[Job]) -> None:
        run, machine = self._run, describe_machine()
        self._database.add(
            [
                result_of(job, Outcome(status="unsupported", error=why), run.settings, machine)
                for job in jobs
                if (why := job.why_unsupported)
            ]
        )
        supported = [job for job in jobs if not job.why_unsupported]
        # One device after the other, so that a GPU's host threads have their cores too.
        by_device = {
            d: on_it for d in DEVICES if (on_it := [j for j in supported if j.device == d])
        }
        with track_jobs(supported, run.options.progress) as progress:
            if run.executor is None:
                for device, on_device in by_device.items():
                    with local_pool(run, device) as pool:
                        self._submit(on_device, pool, progress)
            elif supported:
                with cluster_pool(run, run.executor) as cluster:
                    for on_device in by_device.values():
                        self._submit(on_device, cluster, progress)

    def _submit(self, jobs: Sequence[Job], pool: Pool | ClusterPool, progress: JobProgress) -> None:
        for task, its_jobs in largest_task_first(jobs):
            if (table := self._reload(task)) is not None:
                for answered in self._paces.slowest_model_first(its_jobs):
                    on_end = partial(self._store, answered, table, progress)
                    order = order_for(answered[0], table, self._run.settings)
                    pool.submit(order, table.features, table.hash, on_end)

    def _reload(self, task: TaskSummary) -> Table | None:
        """Planning let the table go. It must come back as it was, or its hashes would lie."""
        try:
            table = self._run.catalog.load(task.reference)
            if TaskSummary.of(table, task.reference, task.name).identity != task.identity:
                raise TaskUnavailableError("its source gave other data or splits the second time")
        except TaskUnavailableError as error:
            log.warning("the task %s did not run: %s", task.name, error)
            return None
        return table

    def _store(
        self,
        jobs: list[Job],
        table: Table,
        progress: JobProgress,
        outcomes: list[Outcome],
        machine: str,
    ) -> None:
        ended = [(job, outcome_for(job, outcomes)) for job in jobs]
        self._database.add([self._result(job, table, outcome, machine) for job, outcome in ended])
        for job, outcome in ended:
            self._paces.note(job, outcome.seconds or outcome.watched_seconds)
            progress.advance(job, failed=outcome.status != "ok")
        job, outcome = ended[0]
        if outcome.finished_trials and outcome.details and job.recipe.text not in self._warned_of:
            self._warned_of.add(job.recipe.text)
            first = outcome.details.splitlines()[0]
            log.warning(
                "%s on %s: %s. %s has all", job.recipe.label, job.task.name, first, LOG_FILE
            )

    def _result(self, job: Job, table: Table, outcome: Outcome, machine: str) -> Result:
        predictions = predictions_of(outcome, job, table)
        scores = score(predictions, table.problem, self._metrics)
        result = result_of(job, outcome, self._run.settings, machine)
        return replace(result, scores=scores, predictions=predictions)
