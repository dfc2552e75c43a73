"""Loads each selected task once, to learn its hashes and its jobs."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from grovebench.contracts.source import Listing
from grovebench.data.catalog import Catalog, TaskUnavailableError
from grovebench.data.table import Table
from grovebench.planning.jobs import Job, Settings, TaskSummary, jobs_of
from grovebench.planning.recipe import Recipe
from grovebench.planning.shards import Shard

log = logging.getLogger("grovebench")


@dataclass
class Plan:
    """The jobs of one command, done or not.

    Attributes:
        missing: Why each unavailable task is so, by reference.
        not_downloaded: Tasks that a dry run left alone.
    """

    tasks: list[TaskSummary] = field(default_factory=list)
    jobs: list[Job] = field(default_factory=list)
    missing: dict[str, str] = field(default_factory=dict)
    not_downloaded: list[Listing] = field(default_factory=list)


def make_plan(
    catalog: Catalog,
    references: Iterable[str],
    recipes: Sequence[Recipe],
    settings: Settings,
    *,
    download: bool = True,
    shard: Shard | None = None,
) -> Plan:
    plan = Plan()
    first_with_data: dict[str, str] = {}
    for position, reference in enumerate(references):
        name = catalog.names[reference]
        try:
            if not download and (listing := catalog.look_up(reference)).needs_download:
                plan.not_downloaded.append(listing)
                continue
            table = catalog.load(reference)
        except TaskUnavailableError as error:
            log.warning("the task %s is missing: %s", name, error)
            plan.missing[reference] = str(error)
            continue
        if reference in catalog.files:
            log.info("  splits: %s", _describe_splits(table))
        if (twin := first_with_data.setdefault(table.hash, name)) != name:
            log.warning("the tasks %s and %s hold the same data, which counts twice", twin, name)
        task = TaskSummary.of(table, reference, catalog.listings[reference].name)
        plan.tasks.append(task)
        jobs = list(jobs_of(task, table, recipes, settings))
        plan.jobs += shard.share(jobs, position) if shard else jobs
        del table  # or two tables would be held while the next one loads
    return plan


def _describe_splits(table: Table) -> str:
    first = table.splits[0]
    sizes = f"{len(first.train):,} rows to train on and {len(first.test):,} to test on"
    groups = "" if table.groups is None else f", of {table.groups.max() + 1:,} groups"
    return f"{len(table.splits)}{groups}; the first has {sizes} ({table.origin})"
