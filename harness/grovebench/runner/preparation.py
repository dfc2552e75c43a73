"""Turns options into a plan. Everything that can be refused is refused here, before any job."""

from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from grovebench.contracts.errors import InputError, require_among
from grovebench.contracts.executor import LOCAL_EXECUTOR, Executor
from grovebench.contracts.model import DEVICES
from grovebench.data.catalog import Catalog, source_options
from grovebench.data.suite import DEFAULT_SUITE, Suite, find_suite
from grovebench.execution import machine
from grovebench.planning import limits
from grovebench.planning.jobs import Job, Settings
from grovebench.planning.metric_choice import check_metric_applies, choose_metrics
from grovebench.planning.plan import Plan, make_plan
from grovebench.planning.recipe import Recipe, resolve_recipes
from grovebench.planning.requirements import require_installed
from grovebench.planning.shards import Shard
from grovebench.planning.tuned_recipes import with_tuned_recipes
from grovebench.progress import track_tasks
from grovebench.registry import Registry
from grovebench.runner.options import Options
from grovebench.scoring import FAILURES
from grovebench.store.folder import check_usable_for_run
from grovebench.store.rescoring import registered_metrics

_DEFAULT_TIME_LIMIT = 3600.0


@dataclass(frozen=True, kw_only=True)
class Prepared:
    options: Options
    suite: Suite
    folder: Path
    registry: Registry
    catalog: Catalog
    recipes: list[Recipe]
    metric: str | None
    settings: Settings
    workers: int
    gpus: Mapping[str, str]
    executor: Executor | None
    plan: Plan

    def jobs_to_run(self, endings: Mapping[str, tuple[str, int]]) -> list[Job]:
        """Given how each stored job ended, and under what memory limit."""

        def is_due(job: Job) -> bool:
            if self.options.force or job.id not in endings:
                return True
            status, memory_limit = endings[job.id]
            if status == "memory" and self.settings.memory_limit > memory_limit:
                return True
            return self.options.retry_failed and status in FAILURES

        return list(filter(is_due, self.plan.jobs))


def prepare(
    options: Options, *, download: bool = True, stores: bool = True, one_task: bool = False
) -> Prepared:
    suite = find_suite(options.suite, options.about_file)
    shard = None if options.shard is None else Shard.parse(options.shard)
    folder = Path(options.out or f"{suite.default_folder}{shard.folder_ending if shard else ''}")
    if stores:
        check_usable_for_run(folder)
    registry = Registry(options.plugins)
    metric = options.metric or suite.metric
    known = {name: facts.problems for name, facts in registered_metrics(registry).items()}
    threads = limits.whole_number("--threads", options.threads)
    wanted = None if options.workers is None else limits.whole_number("--workers", options.workers)
    executor = _executor(options, registry)
    # A cluster's cores and GPUs are looked at as its workers join.
    workers = machine.fit_workers(None, 1) if executor else machine.fit_workers(wanted, threads)
    settings = _settings(options, suite, choose_metrics(metric, known), threads, workers)
    models = options.models or suite.models or find_suite(DEFAULT_SUITE).models
    recipes = resolve_recipes(models, registry)
    if options.tune is not None:
        n_trials = limits.whole_number("--tune", options.tune)
        recipes = with_tuned_recipes(recipes, n_trials, settings.metrics, registry)
    gpus = machine.find_gpus() if "cuda" in settings.devices and not executor else {}

    catalog = Catalog(suite, registry, source_options(options.openml_server))
    selected = catalog.select(options.tasks)
    if one_task and len(selected) > 1:
        raise InputError(
            f"{suite.name} has {len(selected)} tasks; choose one with --task, "
            f"such as {catalog.names[selected[0]]}"
        )
    with closing(track_tasks(selected, options.progress)) as references:
        plan = make_plan(catalog, references, recipes, settings, download=download, shard=shard)
    if not plan.not_downloaded:
        problems = {task.problem for task in plan.tasks}
        check_metric_applies(metric, settings.metrics, problems)
        for recipe in recipes:
            if recipe.tuning is None:
                recipe.check_parameters_fit(problems)
    return Prepared(
        options=options,
        suite=suite,
        folder=folder,
        registry=registry,
        catalog=catalog,
        recipes=recipes,
        metric=metric,
        settings=settings,
        workers=workers,
        gpus=gpus,
        executor=executor,
        plan=plan,
    )


def _executor(options: Options, registry: Registry) -> Executor | None:
    """None for this machine."""
    if options.executor in (None, LOCAL_EXECUTOR):
        if options.address is not None:
            raise InputError("--address needs an --executor, such as --executor dask")
        return None
    executor = registry.executors[str(options.executor)]
    home = registry.executors.distributions[executor.name]
    require_installed("executor", executor.name, home, executor.requires)
    return executor


def _settings(
    options: Options, suite: Suite, metrics: Mapping[str, str], threads: int, workers: int
) -> Settings:
    if not isinstance(options.device, str):
        raise InputError(f"--device must be cpu, cuda or cpu,cuda, not {options.device!r}")
    devices = tuple(dict.fromkeys(name.strip() for name in options.device.split(",")))
    require_among("device", devices, DEVICES)
    folds, time_limit, memory_limit = suite.folds, suite.time_limit, suite.memory_limit
    if options.folds is not None:
        folds = limits.whole_number("--folds", options.folds)
    if options.time_limit is not None:
        time_limit = limits.seconds("--time-limit", options.time_limit)
    if options.memory_limit is not None:
        memory_limit = limits.size_in_bytes("--memory-limit", options.memory_limit)
    return Settings(
        seed=limits.whole_number("--seed", options.seed, least=0),
        threads=threads,
        time_limit=time_limit or _DEFAULT_TIME_LIMIT,
        memory_limit=memory_limit or machine.default_memory_limit(workers),
        metrics=metrics,
        devices=devices,
        folds=folds,
    )
