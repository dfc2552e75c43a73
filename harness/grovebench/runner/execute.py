"""Runs the jobs that a folder lacks, and leaves the folder whole however that ends."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby

from grovebench.contracts.model import DEVICES
from grovebench.execution.assignments import predictions_of
from grovebench.execution.machine import describe_machine
from grovebench.execution.messages import Outcome
from grovebench.execution.pinned_code import PinnedCode
from grovebench.execution.pool import Pool
from grovebench.execution.supervisor import Supervisor
from grovebench.planning.catalog import TaskUnavailableError
from grovebench.planning.jobs import Job, TaskSummary
from grovebench.planning.table import Table
from grovebench.ranking.leaderboard import Leaderboard
from grovebench.reporting.blocks import counted
from grovebench.reporting.files import write_derived_files
from grovebench.reporting.progress import JobProgress, say, track_jobs
from grovebench.run_view import open_folders
from grovebench.runner.bookkeeping import record_plan, result_of, warn_of_hidden_results
from grovebench.runner.orders import by_order, order_for, outcome_for
from grovebench.runner.preparation import Prepared
from grovebench.scoring import FAILURES, score
from grovebench.store.database import Database, Result
from grovebench.store.folder import open_for_run
from grovebench.store.record import Record

log = logging.getLogger("grovebench")


@dataclass(frozen=True)
class Finished:
    """The whole folder's record, and how much of this command's plan went wrong."""

    record: Record
    leaderboard: Leaderboard
    failures: list[Job]
    missing_tasks: int


def execute(run: Prepared) -> Finished:
    with open_for_run(run.folder) as database:
        due = run.jobs_to_run(database.endings())
        warn_of_hidden_results(run, database)
        record_plan(run, database, will_run_jobs=bool(due))
        if run.options.progress:
            done = len(run.plan.jobs) - len(due)
            say(f"{counted(len(due), 'job')} to run, {done:,} already done, in {run.folder}")
        try:
            _JobRunner(run, database).run(due)
        finally:
            record, leaderboard = open_folders([run.folder], run.registry)
            write_derived_files(run.folder, record, leaderboard, to_share=False)
        endings = database.endings()
    failed = [job for job in run.plan.jobs if job.id in endings and endings[job.id][0] in FAILURES]
    lost = {job.task.reference for job in run.plan.jobs if job.id not in endings}
    return Finished(record, leaderboard, failed, len(run.plan.missing) + len(lost))


class _JobRunner:
    def __init__(self, run: Prepared, database: Database) -> None:
        self._run = run
        self._database = database
        self._metrics = list(run.registry.metrics.items.values())
        self._code = PinnedCode.of(run.recipes, run.registry.files)
        cpu = describe_machine()
        gpus = " + ".join(dict.fromkeys(run.gpus.values()))
        self._machines = {"cpu": cpu, "cuda": f"{cpu}, {gpus}"}

    def run(self, jobs: Sequence[Job]) -> None:
        settings, machine = self._run.settings, self._machines["cpu"]
        self._database.add(
            [
                result_of(job, Outcome(status="unsupported", error=why), settings, machine)
                for job in jobs
                if (why := job.why_unsupported)
            ]
        )
        supported = [job for job in jobs if not job.why_unsupported]
        with track_jobs(supported, self._run.options.progress) as progress:
            # One device after the other, so that a GPU's host threads have their cores too.
            for device in DEVICES:
                if on_device := [job for job in supported if job.device == device]:
                    self._run_on(device, on_device, progress)

    def _run_on(self, device: str, jobs: Sequence[Job], progress: JobProgress) -> None:
        run = self._run
        gpus = list(run.gpus)[: run.workers] if device == "cuda" else [""] * run.workers
        supervisors = [Supervisor(self._code, run.settings.threads, gpu) for gpu in gpus]
        with Pool(supervisors) as pool:
            for task, its_jobs in groupby(jobs, key=lambda job: job.task):
                if (table := self._reload(task)) is not None:
                    for answered in by_order(its_jobs):
                        on_end = partial(self._store, answered, table, progress)
                        order = order_for(answered[0], table, run.settings)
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
        self, jobs: list[Job], table: Table, progress: JobProgress, outcomes: list[Outcome]
    ) -> None:
        self._database.add([self._result(job, table, outcome_for(job, outcomes)) for job in jobs])
        for job in jobs:
            progress.advance(job, failed=outcome_for(job, outcomes).status != "ok")

    def _result(self, job: Job, table: Table, outcome: Outcome) -> Result:
        predictions = predictions_of(outcome, job, table)
        scores = score(predictions, table.problem, self._metrics)
        result = result_of(job, outcome, self._run.settings, self._machines[job.device])
        return replace(result, scores=scores, predictions=predictions)
