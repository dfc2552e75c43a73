"""Turns a `RunConfig` into a list of jobs. All bad input is refused here, before any job runs."""

import logging
import re
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

from grovebench.config import RunConfig
from grovebench.contracts.errors import InputError, require_among
from grovebench.contracts.executor import LOCAL_EXECUTOR, Executor
from grovebench.contracts.model import DEVICES
from grovebench.contracts.source import Listing
from grovebench.data.catalog import Catalog, TaskUnavailableError
from grovebench.data.suite import DEFAULT_SUITE, Suite, find_suite
from grovebench.execution import machine
from grovebench.jobs import Job, JobSettings, TaskSummary, make_jobs
from grovebench.models.config import ModelConfig, resolve_models, with_tuned_rows
from grovebench.progress import track_tasks
from grovebench.registry import Registry
from grovebench.schema import size_in_bytes
from grovebench.scoring import FAILURES, check_metric_applies, choose_metrics
from grovebench.store.folder import check_usable_for_run
from grovebench.store.rescoring import registered_metrics

log = logging.getLogger("grovebench")
_DEFAULT_TIME_LIMIT = 3600.0


@dataclass(kw_only=True)
class Plan:
    """The jobs of one command, finished or not, and what is needed to run them.

    Attributes:
        executor: None if the jobs run on this machine.
        gpus: The names of this machine's GPUs by id, if any job needs one.
        missing: For each task that could not be loaded, the cause, by reference.
        not_downloaded: The tasks that a dry run did not load.
    """

    config: RunConfig
    registry: Registry
    catalog: Catalog
    folder: Path
    models: list[ModelConfig]
    metric: str | None
    settings: JobSettings
    workers: int
    executor: Executor | None
    gpus: Mapping[str, str]
    tasks: list[TaskSummary] = field(default_factory=list)
    jobs: list[Job] = field(default_factory=list)
    missing: dict[str, str] = field(default_factory=dict)
    not_downloaded: list[Listing] = field(default_factory=list)

    def jobs_to_run(self, statuses: Mapping[str, tuple[str, int]]) -> list[Job]:
        """`statuses` gives each stored job's status, and the memory limit that it ran under."""

        def is_due(job: Job) -> bool:
            if self.config.force or job.id not in statuses:
                return True
            status, memory_limit = statuses[job.id]
            if status == "memory" and self.settings.memory_limit > memory_limit:
                return True
            return self.config.retry_failed and status in FAILURES

        return list(filter(is_due, self.jobs))


def make_plan(
    config: RunConfig,
    registry: Registry,
    *,
    download: bool = True,
    will_store: bool = True,
    one_task: bool = False,
) -> Plan:
    catalog = Catalog(config.suite, registry, config.source_options)
    shard, n_shards = _parse_shard(config.shard)
    folder_suffix = "" if config.shard is None else f"-shard-{shard}-of-{n_shards}"
    folder = Path(config.out or f"{catalog.suite.default_folder}{folder_suffix}")
    if will_store:
        check_usable_for_run(folder)
    executor = _find_executor(config, registry)
    if executor is None:
        workers = machine.count_workers(config.workers, config.threads)
    else:  # this only sets the default memory limit: each worker checks its own cores
        workers = machine.count_workers(None, 1)
    metric = config.metric or catalog.suite.metric
    metrics = choose_metrics(metric, registered_metrics(registry))
    settings = _job_settings(config, catalog.suite, metrics, workers)
    wanted_models = config.models or catalog.suite.models or find_suite(DEFAULT_SUITE).models
    defaults = models = resolve_models(wanted_models, registry)
    if config.tune is not None:
        models = with_tuned_rows(defaults, config.tune, metrics, registry)
    plan = Plan(
        config=config,
        registry=registry,
        catalog=catalog,
        folder=folder,
        models=models,
        metric=metric,
        settings=settings,
        workers=workers,
        executor=executor,
        gpus=machine.find_gpus() if "cuda" in settings.devices and not executor else {},
    )

    selected = catalog.select(config.tasks, config.skip_tasks)
    if one_task and len(selected) > 1:
        raise InputError(
            f"{catalog.suite.name} has {len(selected)} tasks; choose one with --task, "
            f"such as {catalog.names[selected[0]]}"
        )
    with closing(track_tasks(selected, config.progress)) as references:
        for position, reference in enumerate(references):
            jobs = _add_task(plan, reference, download)
            # Splits go to shards round-robin. The offset does not depend on other tasks' splits,
            # because one shard may fail to load a task that the others load.
            offset = position * len({job.split_index for job in jobs})
            plan.jobs += [job for job in jobs if (offset + job.split_index) % n_shards == shard - 1]
    if not plan.not_downloaded:
        problems = {task.problem for task in plan.tasks}
        check_metric_applies(metric, metrics, problems)
        for model in defaults:
            model.check_parameters(problems)
    return plan


def _add_task(plan: Plan, reference: str, download: bool) -> list[Job]:
    """Load the task to learn its hashes and splits, and return its jobs."""
    catalog, name = plan.catalog, plan.catalog.names[reference]
    try:
        if not download and (listing := catalog.look_up(reference)).needs_download:
            plan.not_downloaded.append(listing)
            return []
        table = catalog.load(reference)
    except TaskUnavailableError as error:
        log.warning("the task %s is missing: %s", name, error)
        plan.missing[reference] = str(error)
        return []
    if catalog.entries[reference].options:
        log.info("  splits: %s", table.describe_splits())
    if twin := next((task for task in plan.tasks if task.data_hash == table.hash), None):
        twin_name = catalog.names[twin.reference]
        log.warning("the tasks %s and %s hold the same data, which counts twice", twin_name, name)
    task = TaskSummary.of(table, catalog.listings[reference].name)
    plan.tasks.append(task)
    return list(make_jobs(task, table, plan.models, plan.settings))


def _parse_shard(text: str | None) -> tuple[int, int]:
    found = re.fullmatch(r"(\d{1,6})/(\d{1,6})", "1/1" if text is None else str(text))
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise InputError(f"--shard must be I/N with I from 1 to N, such as 2/8, not {text!r}")
    return int(found[1]), int(found[2])


def _find_executor(config: RunConfig, registry: Registry) -> Executor | None:
    if config.executor is None or config.executor == LOCAL_EXECUTOR:
        if config.address is not None:
            raise InputError("--address needs an --executor, such as --executor dask")
        return None
    executor = registry.executors[config.executor]
    plugin = registry.executors.plugins[executor.name]
    plugin.require_installed("executor", executor.name, executor.requires)
    return executor


def _job_settings(
    config: RunConfig, suite: Suite, metrics: Mapping[str, str], workers: int
) -> JobSettings:
    """A flag overrides the suite's value, which overrides the default."""
    devices = tuple(dict.fromkeys(name.strip() for name in config.device.split(",")))
    require_among("device", devices, DEVICES)
    size = config.memory_limit or suite.memory_limit
    return JobSettings(
        seed=config.seed,
        threads=config.threads,
        time_limit=config.time_limit or suite.time_limit or _DEFAULT_TIME_LIMIT,
        memory_limit=size_in_bytes(size) if size else machine.default_memory_limit(workers),
        metrics=metrics,
        devices=devices,
        folds=config.folds or suite.folds,
    )
