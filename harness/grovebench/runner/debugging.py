"""Shows a model's author why a job failed, and runs jobs where a debugger can reach them."""

import sys
import traceback
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from grovebench.contracts.errors import InputError
from grovebench.execution.assignments import assign, predictions_of
from grovebench.execution.fitting import Fitter
from grovebench.execution.meter import Meter
from grovebench.execution.rows import take_rows
from grovebench.planning.jobs import Job
from grovebench.reporting.blocks import printable
from grovebench.runner.execute import Finished
from grovebench.runner.preparation import Prepared
from grovebench.scoring import score

_MOST_MODELS_SHOWN = 5


def show_failures(run: Prepared, finished: Finished) -> None:
    """Each model's first exception or crash in full. `failures.log` has all of them."""
    results = finished.record.results.set_index("job")
    first_of: dict[str, Job] = {}
    for job in finished.failures:
        if job.id in results.index and results.at[job.id, "status"] in ("failed", "crashed"):
            first_of.setdefault(job.recipe.text, job)
    for job in list(first_of.values())[:_MOST_MODELS_SHOWN]:
        result = results.loc[job.id]
        what = "its defaults" if job.recipe.tuning else "this job"
        lines = [
            "",
            f"{_name(job)} {result['status']}: {result['error']}",
            *result["details"].splitlines(),
            f"To run {what} alone, in the foreground:",
            f"    {_debug_command(run, job)}",
            "",
        ]
        print("\n".join(map(printable, lines)), file=sys.stderr)


def _debug_command(run: Prepared, job: Job) -> str:
    alone = replace(
        run.options,
        models=[job.recipe.text],
        tasks=[run.catalog.names[job.task.reference]] * (len(run.catalog.names) > 1),
        device=job.device,
        workers=None,
        tune=None,
        shard=None,
    )
    return alone.command_line("--debug", "--split", str(job.split_index))


def run_in_foreground(run: Prepared, split: int | None) -> bool:
    """Stops at the first job that fails, and says whether none did."""
    fitter = Fitter()
    for job in jobs_to_try(run, split):
        print(printable(f"Running {_name(job)}"), file=sys.stderr)
        if (result := fit_here(run, job, fitter)) is None:
            return False
        print(printable(f"{_name(job)}: {run.settings.metrics[job.task.problem]} {result:.4g}"))
    return not run.plan.missing


def jobs_to_try(run: Prepared, split: int | None) -> list[Job]:
    if not run.plan.jobs:
        raise InputError("no task could be loaded")
    jobs = [job for job in run.plan.jobs if split in (None, job.split_index)]
    if not jobs:
        last = max(job.split_index for job in run.plan.jobs)
        raise InputError(f"there is no split {split}: this command's count from 0 to {last}")
    if all(job.why_unsupported for job in jobs):
        raise InputError(f"{jobs[0].recipe.label} cannot run: {jobs[0].why_unsupported}")
    return [job for job in jobs if not job.why_unsupported]


def fit_here(
    run: Prepared, job: Job, fitter: Fitter, on_fitted: Callable[[Any, Any], None] | None = None
) -> float | None:
    """The job's score, or None once its traceback has been printed."""
    table = run.catalog.load(job.task.reference)
    assignment = assign(job, table, run.settings)
    unwatched = Meter(assignment.context, announce=lambda allowance: None)
    try:
        outcome = fitter.run(
            assignment, take_rows(table.features, assignment.parts), unwatched, on_fitted
        )
    except (Exception, SystemExit):
        traceback.print_exc()
        return None
    metric = run.registry.metrics[run.settings.metrics[table.problem]]
    return score(predictions_of(outcome, job, table), table.problem, [metric])[metric.name]


def _name(job: Job) -> str:
    return f"{job.recipe.label} on {job.task.name}, repeat {job.repeat}, fold {job.fold}"
