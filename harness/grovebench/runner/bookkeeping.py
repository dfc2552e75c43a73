"""What a run writes down: its plan and circumstances first, then a result for each job."""

import logging
import platform
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from importlib import metadata

from grovebench.contracts.task import PROBLEMS
from grovebench.execution.machine import describe_machine
from grovebench.execution.messages import Outcome
from grovebench.planning.jobs import Job, Settings
from grovebench.planning.limits import MIB
from grovebench.planning.tuned_recipes import TUNED_ENDINGS
from grovebench.reporting.blocks import counted
from grovebench.runner.preparation import Prepared
from grovebench.scoring import (
    GPU_MEMORY,
    TUNE_BASE,
    TUNE_FINISHED,
    TUNE_METRIC,
    TUNE_PARAMETERS,
    TUNE_TRIALS,
)
from grovebench.store.database import Database, Result
from grovebench.store.record import Command, TaskMetadata
from grovebench.store.rescoring import registered_metrics, rescore, stale_metrics

log = logging.getLogger("grovebench")
_ALWAYS_RECORDED = ("grovebench", "numpy", "pandas", "scipy", "scikit-learn", "openml")


def record_plan(run: Prepared, database: Database, will_run_jobs: bool) -> None:
    metadata = database.metadata()
    stale = stale_metrics(metadata.metrics, run.registry)
    database.update_scores(rescore(database, database.scored_jobs(), stale))
    if will_run_jobs:
        metadata.commands.append(_command(run))
        # The new jobs will lack the scores of any metric whose plugin is not here now.
        metadata.metrics = {
            name: replace(known, code="") for name, known in metadata.metrics.items()
        }
    metadata.metrics |= registered_metrics(run.registry)
    metadata.metric = run.metric
    if run.suite.name not in metadata.suites:
        metadata.suites.append(run.suite.name)

    listings = run.catalog.listings
    # Forget a missing entry that is no longer asked for, such as a suite that now lists its tasks.
    planned = database.planned_tasks()
    metadata.tasks = {
        ref: task
        for ref, task in metadata.tasks.items()
        if ref in listings or ref in planned or not task.missing
    }
    for reference, listing in listings.items():
        metadata.tasks.setdefault(reference, TaskMetadata(name=listing.name))
    for reference, cause in run.plan.missing.items():
        metadata.tasks[reference].missing = cause
    for task in run.plan.tasks:
        metadata.tasks[task.reference] = TaskMetadata(name=task.name, origin=task.origin)

    variants = [(*key, variant) for key, variant in _variants(run).items()]
    database.adopt_plan(metadata, run.plan.tasks, variants, run.plan.jobs, _defaults(run))


def warn_of_hidden_results(run: Prepared, database: Database) -> None:
    """Of those that a changed model takes off the board, and that this command does not renew."""
    variants = _variants(run)
    renewed = {
        (j.recipe.label, j.task.reference, j.repeat, j.fold, j.device) for j in run.plan.jobs
    }
    hidden = Counter(
        model
        for model, problem, variant, *place in database.shown_jobs()
        if variants.get((model, problem), variant) != variant and (model, *place) not in renewed
    )
    planned = {recipe.label for recipe in run.recipes}
    for label, default in _defaults(run):
        if label not in planned:
            hidden += Counter({label: database.count_searches_of_other_code(label, default)})
    for model, count in hidden.items():
        log.warning(
            "this command hides %s of %s that ran with other code or settings; "
            "undoing the change shows them again, and another --out keeps both",
            counted(count, "job"),
            model,
        )


def _defaults(run: Prepared) -> list[tuple[str, str]]:
    """The hash behind each tuned label, even without --tune: an old search must not stay shown."""
    return [
        (recipe.label + ending, recipe.hash) for recipe in run.recipes for ending in TUNED_ENDINGS
    ]


def _variants(run: Prepared) -> dict[tuple[str, str], str]:
    return {
        (recipe.label, problem): run.settings.variant(recipe, problem)
        for recipe in run.recipes
        for problem in PROBLEMS
    }


def _command(run: Prepared) -> Command:
    packages = {"python": platform.python_version()}
    for name in (*_ALWAYS_RECORDED, *(name for r in run.recipes for name in r.model.requires)):
        with suppress(metadata.PackageNotFoundError):
            packages[name] = metadata.version(name)
    return Command(
        command=run.options.command_line(),
        started=datetime.now(UTC).isoformat(timespec="seconds"),
        workers=0 if run.executor else run.workers,
        threads=run.settings.threads,
        seed=run.settings.seed,
        time_limit=run.settings.time_limit,
        memory_limit_mb=run.settings.memory_limit // MIB,
        cpu=describe_machine(),
        gpus=list(run.gpus.values()),
        packages=packages,
    )


def result_of(job: Job, outcome: Outcome, settings: Settings, machine: str) -> Result:
    columns = {
        "task": job.task.name,
        "task_ref": job.task.reference,
        "problem": job.task.problem,
        "model": job.recipe.label,
        "repeat": job.repeat,
        "fold": job.fold,
        "device": job.device,
        "status": outcome.status,
        "error": outcome.error,
        "n_train": job.n_train,
        "n_test": job.n_test,
        "preprocess_seconds": _microseconds(outcome.preprocess_seconds),
        "fit_seconds": _microseconds(outcome.fit_seconds),
        "predict_seconds": _microseconds(outcome.predict_seconds),
        "cpu_seconds": _microseconds(outcome.cpu_seconds),
        "peak_memory_mb": _mebibytes(outcome.peak_memory),
        GPU_MEMORY: _mebibytes(outcome.peak_gpu_memory),
        "data_hash": job.task.data_hash,
        "split_hash": job.task.split_hashes[job.split_index],
        "model_hash": job.recipe.hash,
        "seed": job.seed,
        "threads": settings.threads,
        "time_limit": settings.time_limit,
        "machine": machine,
    }
    if tuning := job.recipe.tuning:
        columns |= {
            TUNE_BASE: tuning.default.hash,
            TUNE_METRIC: settings.metrics[job.task.problem],
            TUNE_TRIALS: tuning.n_trials,
            TUNE_FINISHED: outcome.finished_trials,
            TUNE_PARAMETERS: outcome.parameters,
        }
    return Result(
        job=job.id, columns=columns, memory_limit=settings.memory_limit, details=outcome.details
    )


def _mebibytes(size: int | None) -> float | None:
    return None if size is None else round(size / MIB, 2)


def _microseconds(seconds: float | None) -> float | None:
    return None if seconds is None else round(seconds, 6)
